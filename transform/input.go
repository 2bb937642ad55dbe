package transform

import (
	"errors"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/sftpipe/sftpipe/internal/xpath"
)

// path says where a record has a value. The same text is a column's name, a gjson path or an XPath, as the file's
// format decides.
type path struct {
	id       int
	option   string // for messages, such as "fields.price.from"
	text     string
	at       Range
	isNumber bool // its sign may be overpunched in a fixed-width record
	xpath    *xpath.Query
	xpathErr error
}

type valueKind uint8

const (
	missingValue   valueKind = iota
	textValue                // written as the field's format and decimalSeparator say
	numberValue              // a JSON number, whatever the options say
	timeValue                // ISO 8601, whatever the options say
	compositeValue           // a JSON object or array
)

// value is what a record has at a path. It shares the record's memory.
// The compiler keeps a struct of up to four words in registers, and a larger one makes every field slower.
type value struct {
	text    string
	kind    valueKind
	isJSON  bool    // text is JSON as it stands, which that of a string is not
	escaped *string // the JSON of a string that has escapes
}

// isText reports whether text is all that there is to know of a value.
func (v value) isText() bool { return v.kind == textValue && !v.isJSON && v.escaped == nil }

// input is a record of one format, or an element within it.
type input interface {
	get(p *path) (value, error)
	each(p *path) ([]input, error)
	self() value
	// appendOthers adds the members that o neither reads nor has, each after a comma.
	appendOthers(dst []byte, o *object) []byte
}

// asString avoids a copy. The result is valid as long as b is unchanged.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// jsonInput is the text of a JSON value.
type jsonInput string

func (in jsonInput) get(p *path) (value, error) { return jsonValue(gjson.Get(string(in), p.text)), nil }

func (in jsonInput) self() value { return jsonValue(gjson.Parse(string(in))) }

// jsonValue uses Raw, since gjson's String rounds numbers.
func jsonValue(r gjson.Result) value {
	switch r.Type {
	case gjson.Null:
		return value{}
	case gjson.String:
		if strings.Contains(r.Raw, `\`) {
			return value{kind: textValue, text: r.Str, escaped: new(r.Raw)}
		}
		return value{kind: textValue, text: r.Str}
	case gjson.Number:
		return value{kind: numberValue, text: r.Raw, isJSON: true}
	case gjson.JSON:
		return value{kind: compositeValue, text: r.Raw, isJSON: true}
	}
	return value{kind: textValue, text: r.Raw, isJSON: true}
}

// each takes anything but an array for a list of one.
func (in jsonInput) each(p *path) ([]input, error) {
	var elements []input
	for _, element := range gjson.Get(string(in), p.text).Array() {
		elements = append(elements, jsonInput(element.Raw))
	}
	return elements, nil
}

func (in jsonInput) member(name string) jsonInput {
	return jsonInput(gjson.Get(string(in), gjson.Escape(name)).Raw)
}

func (in jsonInput) appendOthers(dst []byte, o *object) []byte {
	record := gjson.Parse(string(in))
	if !record.IsObject() {
		return dst
	}
	for key, member := range record.ForEach {
		if o.readPaths[key.Str] || o.readPaths[gjson.Escape(key.Str)] || o.member(key.Str) != nil {
			continue
		}
		dst = append(dst, ',')
		dst = append(dst, key.Raw...)
		dst = append(dst, ':')
		dst = append(dst, member.Raw...)
	}
	return dst
}

// xmlInput is a node of an XML record.
type xmlInput struct{ node xpath.Node }

func (in xmlInput) get(p *path) (value, error) {
	text, found, err := p.xpath.Text(in.node)
	if !found {
		return value{}, err
	}
	if p.xpath.Type() == xpath.Number {
		return value{kind: numberValue, text: text}, nil
	}
	return value{kind: textValue, text: text}, nil
}

func (in xmlInput) self() value { return value{kind: textValue, text: in.node.Text()} }

func (in xmlInput) each(p *path) ([]input, error) {
	if p.xpath.Type() != xpath.NodeSet {
		return nil, errors.New("the path of each must select nodes")
	}
	nodes, err := p.xpath.Select(in.node, xpath.MaxSteps)
	elements := make([]input, len(nodes))
	for i, node := range nodes {
		elements[i] = xmlInput{node}
	}
	return elements, err
}

func (xmlInput) appendOthers(dst []byte, _ *object) []byte { return dst }
