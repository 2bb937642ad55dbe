package transform

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/sftpipe/sftpipe/internal/xpath"
	"github.com/sftpipe/sftpipe/splitter"
)

// Suggest returns a source's options for a sample file, as YAML. They include a field for each of its values.
// A comment that starts with CHECK marks what the sample does not settle. split holds what is known already.
func Suggest(split splitter.Options, name string, file io.ReadSeeker) (string, error) {
	g := &suggester{split: split, name: name, file: file, checks: map[string]string{}}
	if err := g.findRecords(); err != nil {
		return "", err
	}
	g.chooseSeparator()
	fmt.Fprintf(&g.yaml, "# From %d record(s). Paste this under a source, and see to each CHECK.\n", g.sample.records)
	if g.sample.rejects > 0 {
		fmt.Fprintf(&g.yaml, "# CHECK: %d more were rejected; split the file without --suggest to see why.\n", g.sample.rejects)
	}
	g.writeOptions()
	if len(g.sample.columns) > 0 {
		g.writeFields(g.sample.columns, "")
	}
	return g.yaml.String(), nil
}

type suggester struct {
	split splitter.Options
	name  string
	file  io.ReadSeeker

	sample    *sample
	separator string // the value of decimalSeparator
	// separatorKnown tells that some numbers show which mark is the decimal one.
	separatorKnown bool
	checks         map[string]string // what is uncertain, by option
	yaml           strings.Builder
}

// findRecords settles the options that say what a record is, and reads the sample with them.
func (g *suggester) findRecords() (err error) {
	g.sample, err = readSample(g.split, g.name, g.file)
	if fault, ok := errors.AsType[*splitter.Error](err); ok && g.split.IgnoreHeaderLine == nil && strings.Contains(fault.Reason, "ignoreHeaderLine") {
		g.split.IgnoreHeaderLine = new(true)
		g.checks["ignoreHeaderLine"] = "the rows do not show whether the first is a header; set false if it is data"
		g.sample, err = readSample(g.split, g.name, g.file)
	}
	if err != nil {
		return err
	}
	whole := g.sample.records == 1
	switch {
	case g.sample.format == tableFormat:
		if g.split.IgnoreHeaderLine == nil && len(g.split.ParamNames) == 0 {
			g.split.IgnoreHeaderLine = new(!g.sample.unnamed)
		}
		return nil
	case g.sample.format == jsonFormat && whole && g.split.JSONPath == "":
		g.split.JSONPath, _ = longestArray(gjson.Parse(g.sample.first), "$")
		g.checks["jsonPath"] = "this is the longest list of objects; remove it if the whole file is one event"
	case g.sample.format == xmlFormat && whole && g.split.XPath == "":
		root, err := xpath.ParseRecord([]byte(g.sample.first))
		if err != nil {
			return err
		}
		if path, count := repeatedElement(root); count > 1 {
			g.split.XPath = path
		}
		g.checks["xPath"] = "this is the element that repeats most; if the records are others, pass xPath=PATH with --suggest"
	default:
		return nil
	}
	g.sample, err = readSample(g.split, g.name, g.file)
	return err
}

func (g *suggester) writeOptions() {
	o := g.split
	for _, option := range [][2]string{
		{"fileType", o.FileType}, {"charset", o.Charset}, {"compression", o.Compression}, {"eventDelimiter", o.EventDelimiter},
		{"paramDelimiter", o.ParamDelimiter}, {"quote", o.Quote}, {"escape", o.Escape}, {"comment", o.Comment},
		{"jsonPath", o.JSONPath}, {"xPath", o.XPath}, {"decimalSeparator", g.separator},
	} {
		if option[1] != "" {
			g.writeLine(option[0]+": "+yamlText(option[1]), g.checks[option[0]])
		}
	}
	if o.SkipLines != nil {
		g.writeLine(fmt.Sprint("skipLines: ", *o.SkipLines), "")
	}
	if o.SkipTrailingLines != nil {
		g.writeLine(fmt.Sprint("skipTrailingLines: ", *o.SkipTrailingLines), "")
	}
	if o.IgnoreHeaderLine != nil {
		g.writeLine(fmt.Sprint("ignoreHeaderLine: ", *o.IgnoreHeaderLine), g.checks["ignoreHeaderLine"])
	}
	if len(o.ParamNames) > 0 {
		var names []string
		for _, name := range o.ParamNames {
			names = append(names, yamlText(name))
		}
		g.writeLine("paramNames: ["+strings.Join(names, ", ")+"]", "")
	}
}

func (g *suggester) writeLine(line, check string) {
	if check != "" {
		line += "  # CHECK: " + check
	}
	g.yaml.WriteString(line + "\n")
}

func (g *suggester) writeFields(all columns, indent string) {
	g.writeLine(indent+"fields:", "")
	indent += "  "
	taken := map[string]bool{}
	for _, c := range all {
		name := fieldName(c.words)
		for n := 2; taken[name]; n++ {
			name = fieldName(c.words) + strconv.Itoa(n)
		}
		taken[name] = true
		label := indent + yamlText(name) + ":"
		typed := c
		if len(c.items) == 1 && c.items[0].path == "." {
			typed = c.items[0]
		} else if len(c.items) > 0 {
			g.writeLine(label, "")
			g.writeLine(indent+"  each: "+yamlText(c.path), "")
			g.writeFields(c.items, indent+"  ")
			continue
		}
		var keys []string
		if c.list {
			keys = append(keys, "each: "+yamlText(c.path))
		} else if c.path != name {
			keys = append(keys, "from: "+yamlText(c.path))
		}
		guess := guess{kind: String}
		if !g.sample.isEDI || c.list { // the values of an EDI envelope are identifiers, even if they are digits
			guess = g.guessType(typed.values)
		}
		if guess.kind != "" {
			keys = append(keys, "type: "+string(guess.kind))
		}
		if guess.format != "" {
			keys = append(keys, "format: "+yamlText(guess.format))
		}
		g.writeLine(label+" {"+strings.Join(keys, ", ")+"}", guess.check)
	}
}

var (
	plainWord = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)
	plainYAML = regexp.MustCompile(`^[\pL_/][\pL\pN_/@. -]*[\pL\pN_.]$|^\pL$`)
)

// fieldName makes "Gültig ab" gültigAb, and keeps a name that is one word already.
func fieldName(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	var name []rune
	for i, word := range strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if word == strings.ToUpper(word) {
			word = strings.ToLower(word)
		}
		letters := []rune(word)
		letters[0] = unicode.ToUpper(letters[0])
		if i == 0 {
			letters[0] = unicode.ToLower(letters[0])
		}
		name = append(name, letters...)
	}
	if len(name) == 0 {
		return "field"
	}
	return string(name)
}

// yamlText quotes what YAML or a terminal would take for more than text.
func yamlText(text string) string {
	if plainYAML.MatchString(text) && !slices.Contains([]string{"null", "true", "false"}, strings.ToLower(text)) {
		return text
	}
	return strconv.Quote(text)
}
