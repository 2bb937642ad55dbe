package solace

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sftpipe/sftpipe/config"
)

// parameter is one option of a Camel endpoint.
type parameter struct {
	name       string // relaxed
	values     []string
	from       *property
	unresolved bool
}

// withoutEquivalent explains Camel's options that sftpipe lacks, where there is something to say.
var withoutEquivalent = map[string]string{
	"streamdownload":           "files are always streamed",
	"localworkdirectory":       "files are always streamed",
	"stepwise":                 "the working directory is never changed",
	"idempotent":               "finished files are always remembered; see onChange",
	"idempotentkey":            "a file is known by its path, size and time; see onChange",
	"idempotentrepository":     "finished files are always remembered, in checkpoint.bucket",
	"eagermaxmessagesperpoll":  "files are always sorted before they are counted",
	"readlocktimeout":          "no file is waited on, so nothing times out",
	"premove":                  "a file is read where it is",
	"presort":                  "use sortBy",
	"sorter":                   "use sortBy",
	"filter":                   "use filterFile",
	"useuserknownhostsfile":    "name the file in knownHostsFile",
	"knownhosts":               "use knownHostsFile or hostKey",
	"preferredauthentications": "the key and the password that are given are both offered",
	"timeout":                  "Camel uses it for FTP only; see soTimeout",
	"jschlogginglevel":         "see log.level",
}

// optionName returns the option of this workflow that has this relaxed name, or "".
func (w *workflow) optionName(name string) string {
	known := config.SinkOptions()
	if w.isSource() {
		known = config.SourceOptions()
	}
	if i := slices.IndexFunc(known, func(option string) bool { return relaxed(option) == name }); i >= 0 {
		return known[i]
	}
	return ""
}

func withoutRaw(value string) string {
	if len(value) > 4 && (strings.HasPrefix(value, "RAW(") && strings.HasSuffix(value, ")") || strings.HasPrefix(value, "RAW{") && strings.HasSuffix(value, "}")) {
		return value[4 : len(value)-1]
	}
	return value
}

// convertParameters sets the options. Of two parameters with one name, the later counts.
func (w *workflow) convertParameters(parameters []parameter) {
	last := map[string]parameter{}
	for _, p := range parameters {
		for i, value := range p.values {
			p.values[i] = withoutRaw(value)
		}
		last[p.name] = p
	}
	lostFilter := false
	for _, p := range parameters {
		if last[p.name].from != p.from {
			continue
		}
		why := ""
		if !p.unresolved {
			why = w.convert(p, last)
		}
		if why != "" {
			p.from.leave(why)
		}
		lostFilter = lostFilter || (why != "" || p.unresolved) && selectsFiles(p.name)
	}

	if w.isSource() && w.get("delete") != nil && strings.EqualFold(w.text("delete"), "true") {
		why := ""
		if lostFilter {
			why = "a filter was left out, so other files would be deleted too; put this back once the filter is"
		} else if w.text("move") != "" {
			why = "move is set too, and loses nothing"
		}
		if why != "" {
			w.get("delete").from.leave(why)
			w.remove("delete")
		}
	}
}

func selectsFiles(name string) bool {
	return name == "filename" || name == "donefilename" || strings.HasSuffix(name, "depth") ||
		slices.ContainsFunc([]string{"filter", "include", "exclude"}, func(word string) bool { return strings.Contains(name, word) })
}

// convert sets the option that p stands for, or says why there is none.
func (w *workflow) convert(p parameter, all map[string]parameter) (whyNot string) {
	value := strings.Join(p.values, ",")
	number, numberErr := strconv.Atoi(value)
	switch {
	case p.name == "bulkrequests":
		w.set("maxRequests", p.from, value)
	case p.name == "privatekeyuri" || p.name == "knownhostsuri":
		file, ok := strings.CutPrefix(value, "file:")
		option := w.optionName(strings.TrimSuffix(p.name, "uri") + "file")
		if !ok {
			return "there is no class path; set " + option
		}
		w.set(option, p.from, strings.TrimPrefix(file, "//"))
	case p.name == "compression" && numberErr == nil:
		return "this is SSH's compression, which is not offered; sftpipe's option of this name is for files"
	case p.name == "maxmessagesperpoll" && number < 0 && w.isSource():
		w.set("maxMessagesPerPoll", p.from, "0")
	case p.name == "readlock" && value != "none" && value != "changed" && w.isSource():
		return "there are changed, which is the default, and none"
	case p.name == "fileexist" && !w.isSource() && !strings.EqualFold(value, "Fail") && !strings.EqualFold(value, "Override"):
		return "each file is written once, under a new number; there are Fail and Override"
	case p.name == "tempprefix" && !w.isSource():
		if _, ok := all["tempfilename"]; ok {
			return "tempFileName is set too"
		}
		w.set("tempFileName", p.from, value+"${file:onlyname}")
	case p.name == "filename" && w.isSource():
		if _, ok := all["filterfile"]; ok || strings.Contains(value, `"`) {
			return "add it to filterFile, as ${file:name} == 'NAME'"
		}
		w.set("filterFile", p.from, `${file:name} == "`+value+`"`)
	case p.name == "jsonpath" && w.isSource():
		w.set("jsonPath", p.from, standardPath(value))
	case strings.HasPrefix(p.name, "scheduler") && w.isSource():
		return w.convertScheduler(p, all)
	case p.name == "url" || p.name == "subject":
		return "the binding's destination says this"
	case w.optionName(p.name) != "":
		w.set(w.optionName(p.name), p.from, p.values...)
	default:
		return cmp.Or(withoutEquivalent[p.name], "a "+strings.TrimSuffix(w.section, "s")+" has no such option")
	}
	return ""
}

func (w *workflow) convertScheduler(p parameter, all map[string]parameter) (whyNot string) {
	// In a URL, Camel has + for a space.
	cron := strings.ReplaceAll(strings.Join(all["scheduler.cron"].values, ","), "+", " ")
	fields := strings.Fields(cron)
	quartz := strings.HasPrefix(strings.Join(all["scheduler"].values, ""), "quartz")
	switch {
	case cron == "":
		return "there is no scheduler.cron"
	case !quartz && len(fields) == 6 && strings.ContainsAny(fields[5], "01234567"):
		return "Spring and Quartz number the weekdays differently; set batch.schedule, with their names"
	case p.name == "scheduler.cron":
		w.set("batch.schedule", p.from, cron)
	case p.name == "scheduler.timezone":
		w.set("batch.timezone", p.from, p.values...)
	case p.name != "scheduler":
		return "a schedule has no such option"
	}
	return ""
}

// pathPiece is a quoted string or a pattern, which stay as they are, or dots and the bracket or name that follows them.
var pathPiece = regexp.MustCompile(`'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|/(?:\\.|[^/\\])*/|\.\.?(?:\[|[\pL_][\pL\pN_-]*)`)

// standardPath respells what Jayway's JSONPath allows and RFC 9535 does not: $.[*] and $.order-lines.
func standardPath(path string) string {
	return pathPiece.ReplaceAllStringFunc(path, func(piece string) string {
		switch {
		case piece == ".[":
			return "["
		case piece[0] != '.' || !strings.Contains(piece, "-"):
			return piece
		case piece[1] == '.':
			return "..['" + piece[2:] + "']"
		}
		return "['" + piece[1:] + "']"
	})
}
