package solace

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// output is the configuration in the making.
type output struct{ workflows []*workflow }

// find returns the workflow and the option at a path such as "sources.workflow-0.delay", or nil for each.
func (o *output) find(path string) (*workflow, *option) {
	for _, w := range o.workflows {
		if name, ok := strings.CutPrefix(path, w.section+"."+w.name+"."); ok {
			return w, w.get(name)
		}
	}
	return nil, nil
}

func (o *output) render() []byte {
	var b bytes.Buffer
	b.WriteString("# Converted from the configuration of Solace's connector for SFTP. Try it with: sftpipe check\n")
	if slices.ContainsFunc(o.workflows, func(w *workflow) bool { return w.get("delete") != nil && !strings.EqualFold(w.text("delete"), "false") }) {
		b.WriteString("nats:\n  url: nats://localhost:4222 # put your broker here\n")
	} else {
		b.WriteString("# Without nats.url, a broker runs inside sftpipe.\n# nats:\n#   url: nats://localhost:4222\n")
	}
	for _, section := range []string{"sources", "sinks"} {
		heading := section + ":\n"
		for _, w := range o.workflows {
			if w.section == section {
				b.WriteString(heading)
				w.render(&b)
				heading = ""
			}
		}
	}
	return b.Bytes()
}

func (w *workflow) render(b *bytes.Buffer) {
	fmt.Fprintf(b, "  %s:\n", w.name)
	for _, o := range w.options {
		if !strings.Contains(o.name, ".") {
			fmt.Fprintf(b, "    %s: %s\n", o.name, o.yaml())
		}
	}
	for _, section := range []string{"fields", "headers", "batch"} {
		heading := "    " + section + ":\n"
		for _, o := range w.options {
			if name, ok := strings.CutPrefix(o.name, section+"."); ok {
				fmt.Fprintf(b, "%s      %s: %s\n", heading, yamlValue([]string{name}), o.yaml())
				heading = ""
			}
		}
	}
	for _, difference := range w.differences() {
		fmt.Fprintf(b, "    # %s\n", difference)
	}
}

// differences tells of the defaults that apply to this workflow, and that are not the connector's.
func (w *workflow) differences() []string {
	var found []string
	unless := func(option, text string) {
		if w.get(option) == nil {
			found = append(found, text)
		}
	}
	if w.get("knownHostsFile") != nil {
		unless("strictHostKeyChecking", "strictHostKeyChecking is yes, where Camel's is no: the server's key must be in knownHostsFile.")
	} else {
		unless("strictHostKeyChecking", "strictHostKeyChecking is accept-new, where Camel's is no: the server's first key is pinned.")
	}
	unless("soTimeout", "soTimeout is 60s, where Camel's is 5m.")
	if !w.isSource() {
		unless("fileExist", "fileExist is Fail, where Camel's is Override: the sink waits for a name that is taken.")
		unless("fileType", "fileType goes by the extension of fileName, where Solace's is delimited.")
		unless("numbered", "Files are numbered, and closed by rotateInterval (1m), rotateSize (128MiB) or rotateEvents.")
		if strings.EqualFold(w.text("fileType"), "delimited") || w.get("fileType") == nil && strings.Contains(w.text("fileName"), ".csv") {
			unless("payloadFormat", "Events must be JSON objects. If each is a row already, set payloadFormat: text.")
		}
		return found
	}
	unless("fileType", "fileType goes by each file's extension, where Solace's is delimited.")
	if w.mayBeDelimited() {
		unless("paramDelimiter", "paramDelimiter is what the file plainly uses, where Solace's is always a comma.")
	}
	unless("maxFileSize", "maxFileSize has no limit, where Solace's is 2 MB.")
	unless("readLock", "readLock is changed, where Camel's is none: a file is read once it has stopped changing.")
	if w.text("readLock") == "changed" {
		unless("readLockCheckInterval", "readLockCheckInterval is 15s, where Camel's is 5s.")
	}
	unless("sortBy", "Files go oldest first, where Camel does not sort them.")
	if w.get("move") == nil && !strings.EqualFold(w.text("delete"), "true") {
		found = append(found, "Files stay in place, and the connector's record of them is not imported: those that are there will be",
			"delivered again, unless the first run has startFrom: now.")
	}
	return found
}

func (o *option) yaml() string {
	if o.isYAML {
		return o.values[0]
	}
	return yamlValue(o.values)
}

// plainValue matches what every YAML reader takes as it stands.
var plainValue = regexp.MustCompile(`^[\w/.]([\w/.:@-]*[\w/])?$`)

func yamlValue(values []string) string {
	if len(values) == 1 && plainValue.MatchString(values[0]) && !strings.EqualFold(values[0], "null") {
		return values[0]
	}
	quoted := make([]string, len(values))
	for i, value := range values {
		if strings.ContainsFunc(value, func(r rune) bool { return !strconv.IsPrint(r) }) {
			quoted[i] = strconv.Quote(value) // Go's escapes are YAML's too
		} else {
			quoted[i] = "'" + strings.ReplaceAll(value, "'", "''") + "'"
		}
	}
	if len(values) == 1 {
		return quoted[0]
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
