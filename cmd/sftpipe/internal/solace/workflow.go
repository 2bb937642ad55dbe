package solace

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/sftpipe/sftpipe/config"
)

const stream = "spring.cloud.stream."

// workflow is a source or a sink in the making.
type workflow struct {
	section string // "sources" or "sinks"
	name    string
	from    *property // its SFTP destination
	options []*option

	// fieldOf gives the field of the event that holds a value of the record, both as gjson paths.
	fieldOf map[string]string
	// keepsOthers is the mapping that copies the whole payload, if there is one.
	keepsOthers *property
}

// option is one option of the result, and the key that it came from.
type option struct {
	name   string
	values []string
	from   *property
	// isYAML marks a value that is written as it is.
	isYAML bool
}

func (w *workflow) isSource() bool { return w.section == "sources" }

func (w *workflow) mayBeDelimited() bool {
	if fileType := w.text("fileType"); fileType != "" {
		return strings.EqualFold(fileType, "delimited")
	}
	return w.get("jsonPath") == nil && w.get("xPath") == nil
}

func (w *workflow) get(name string) *option {
	if i := slices.IndexFunc(w.options, func(o *option) bool { return o.name == name }); i >= 0 {
		return w.options[i]
	}
	return nil
}

func (w *workflow) text(name string) string {
	if o := w.get(name); o != nil {
		return strings.Join(o.values, ",")
	}
	return ""
}

func (w *workflow) set(name string, from *property, values ...string) {
	if o := w.get(name); o != nil {
		o.values, o.from = values, from
		return
	}
	w.options = append(w.options, &option{name: name, values: values, from: from})
}

func (w *workflow) remove(name string) {
	w.options = slices.DeleteFunc(w.options, func(o *option) bool { return o.name == name })
}

var bindingPath = regexp.MustCompile(`^spring\.cloud\.stream\.bindings\.(?:input|output)(\d{1,4})\.`)

func (ps *properties) workflowIDs() []int {
	ids := map[int]bool{}
	for path := range ps.current {
		if m := bindingPath.FindStringSubmatch(path); m != nil {
			id, _ := strconv.Atoi(m[1])
			ids[id] = true
		}
	}
	return slices.Sorted(maps.Keys(ids))
}

// workflow converts the pair of bindings input-id and output-id, or returns nil and says why on their keys.
func (ps *properties) workflow(id int) *workflow {
	w := &workflow{section: "sources", name: fmt.Sprintf("workflow-%d", id), fieldOf: map[string]string{}}
	files, events, role := fmt.Sprintf("input%d", id), fmt.Sprintf("output%d", id), "consumer"
	if !ps.isSFTP(files) {
		w.section, role = "sinks", "producer"
		files, events = events, files
	}
	w.from = ps.current[stream+"bindings."+files+".destination"]
	why := ""
	if strings.EqualFold(ps.text(fmt.Sprintf("solace.connector.workflows.%d.enabled", id)), "false") {
		why = fmt.Sprintf("workflow %d is not enabled", id)
	} else if w.from == nil || !ps.isSFTP(files) || ps.isSFTP(events) {
		why = fmt.Sprintf("workflow %d does not go between an SFTP server and the broker", id)
	}
	if why != "" {
		for _, p := range ps.all {
			if strings.Contains(p.path, "bindings."+files+".") || strings.Contains(p.path, "bindings."+events+".") {
				p.leave(why)
			}
		}
		return nil
	}

	query := ps.convertDestination(w)
	ps.convertTopic(w, events)
	// What is said for one binding overrides what is said for all.
	var parameters []parameter
	for _, prefix := range []string{"camel.default.", "camel.bindings.default.", "camel.bindings." + files + "."} {
		for _, p := range ps.all {
			if name, ok := strings.CutPrefix(p.path, stream+prefix+role+"."); ok && ps.current[p.path] == p {
				name = strings.TrimPrefix(strings.TrimPrefix(name, "endpoint."), "queryparameters.")
				values, known := ps.valuesOf(p, w, name)
				parameters = append(parameters, parameter{name, values, p, !known})
			}
		}
	}
	w.convertParameters(append(parameters, query...))
	if w.isSource() && w.mayBeDelimited() && w.get("ignoreHeaderLine") == nil {
		w.set("ignoreHeaderLine", w.from, "false") // Solace's default, where ours looks at the first row
	}
	w.convertMappings(ps.mappingsOf(id))
	return w
}

func (ps *properties) isSFTP(binding string) bool {
	binder, destination := ps.text(stream+"bindings."+binding+".binder"), ps.text(stream+"bindings."+binding+".destination")
	return strings.EqualFold(binder, "camel") || strings.HasPrefix(strings.ToLower(destination), "sftp:")
}

// valuesOf resolves a key's placeholders. If it cannot, it names the variable that sets the option.
func (ps *properties) valuesOf(p *property, w *workflow, name string) (values []string, ok bool) {
	r := resolver{properties: ps}
	for _, value := range p.values {
		values = append(values, r.resolve(value))
	}
	p.used = true
	variable := config.Variable(w.section, w.name, cmp.Or(w.optionName(name), name))
	if len(r.missing) > 0 {
		p.leave(fmt.Sprintf("%s has no value here; set it and import again, or set %s for sftpipe", r.missing[0], variable))
		return nil, false
	}
	if len(r.taken) > 0 {
		p.note(fmt.Sprintf("the result holds the present value of %s; to keep it out of the file, set %s instead", r.taken[0], variable))
	}
	return values, true
}

// queryPair is name=value, in which Camel's RAW(…) keeps & and + as they are.
var queryPair = regexp.MustCompile(`(?s)([^&=]+)(?:=(RAW\(.*?\)|RAW\{.*?\}|[^&]*))?(?:&|$)`)

// convertDestination sets url, and returns the options in its query.
func (ps *properties) convertDestination(w *workflow) (query []parameter) {
	values, ok := ps.valuesOf(w.from, w, "url")
	if !ok {
		return nil
	}
	address, rawQuery, _ := strings.Cut(strings.TrimSpace(strings.Join(values, ",")), "?")
	if scheme, rest, _ := strings.Cut(address, ":"); strings.EqualFold(scheme, "sftp") {
		host, dir, _ := strings.Cut(strings.TrimPrefix(rest, "//"), "/")
		if strings.HasPrefix(dir, "/") {
			w.from.note("Camel reads //dir as relative to the login directory, and so does the result; in sftpipe, //dir would be absolute")
		}
		address = "sftp://" + host + "/" + strings.TrimLeft(dir, "/")
	}
	w.set("url", w.from, address)
	for _, pair := range queryPair.FindAllStringSubmatch(rawQuery, -1) {
		p := &property{key: w.from.key + "?" + keyStart.FindString(pair[1]), line: w.from.line, used: true}
		ps.all = append(ps.all, p)
		value := pair[2]
		if plain, err := url.QueryUnescape(value); err == nil && withoutRaw(value) == value {
			value = plain
		}
		query = append(query, parameter{name: relaxed(pair[1]), values: []string{value}, from: p})
	}
	return query
}

// convertTopic sets subject from the binding on the broker's side.
func (ps *properties) convertTopic(w *workflow, binding string) {
	ps.text(stream + "bindings." + binding + ".binder")
	from := ps.current[stream+"bindings."+binding+".destination"]
	if !w.isSource() && from != nil {
		topics := ps.current[stream+"solace.bindings."+binding+".consumer.queueadditionalsubscriptions"]
		if topics != nil && len(topics.values) == 1 && !strings.Contains(topics.values[0], ",") {
			from.leave("a sink reads a subject, which is taken from the queue's subscription")
			from = topics
		} else {
			from.note("a sink reads a subject, not a queue; the result's is made from this name, so check that the events are published there")
		}
	}
	if from == nil {
		return
	}
	if values, ok := ps.valuesOf(from, w, "subject"); ok {
		topic := strings.TrimSpace(strings.Join(values, ","))
		subject := subjectOf(topic, !w.isSource())
		if subject != strings.ReplaceAll(topic, "/", ".") {
			from.note("a subject cannot say exactly this; the result has " + subject)
		}
		w.set("subject", from, subject)
	}
}

func subjectOf(topic string, wildcards bool) string {
	levels := strings.FieldsFunc(topic, func(r rune) bool { return r == '/' || r == '.' })
	for i, level := range levels {
		switch {
		case wildcards && strings.HasSuffix(level, "*"):
			levels[i] = "*" // NATS has no wildcard for the rest of a token
		case wildcards && level == ">" && i == len(levels)-1:
		default:
			levels[i] = strings.Map(func(r rune) rune {
				if r == '*' || r == '>' || unicode.IsSpace(r) || unicode.IsControl(r) {
					return '_'
				}
				return r
			}, level)
		}
	}
	return strings.Join(levels, ".")
}
