package transform

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sftpipe/sftpipe/internal/xpath"
	"github.com/sftpipe/sftpipe/splitter"
)

// Bounds on what Suggest looks at.
const (
	sampleRecords = 1000
	sampleBytes   = 32 << 20
	sampleColumns = 1000 // of one record or list item
	sampleDepth   = 20
)

// sample is the values of a file's first records.
type sample struct {
	format  inputFormat
	records int
	rejects int
	first   string // the first record's event
	unnamed bool
	isEDI   bool
	columns
}

// columns are the places at which records, or the items of a list, have values.
type columns []*column

type column struct {
	path   string
	words  string // what to name the field after
	values []value
	list   bool
	items  columns // of a list of objects
}

func (c *columns) at(path, words string) *column {
	i := slices.IndexFunc(*c, func(known *column) bool { return known.path == path })
	if i >= 0 {
		return (*c)[i]
	}
	added := &column{path: strings.Clone(path), words: strings.Clone(words)}
	if len(*c) < sampleColumns {
		*c = append(*c, added)
	}
	return added
}

func (c *column) add(v value) {
	if text := strings.TrimSpace(v.text); text != "" && len(c.values) < sampleRecords {
		c.values = append(c.values, value{kind: v.kind, text: strings.Clone(text)})
	}
}

func readSample(split splitter.Options, name string, file io.ReadSeeker) (*sample, error) {
	t, err := New(split, Options{})
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	r := t.Split(Env{Name: name}, file)
	defer r.Close()
	s := &sample{}
	reason := "the file has no records"
	for size := 0; s.records+s.rejects < sampleRecords && size < sampleBytes; {
		record, err := r.Next()
		if err == io.EOF {
			break
		}
		if err != nil {
			return nil, err
		}
		size += len(record.Payload)
		if record.Reject != "" {
			s.rejects++
			reason = "no record can be read: " + record.Reject
			continue
		}
		if err := s.add(&r.converter, record.Payload); err != nil {
			return nil, r.fault(record.Entry, record.Line, err.Error())
		}
	}
	if s.records == 0 {
		return nil, r.fault("", 0, reason)
	}
	s.unnamed = r.Summary().Unnamed
	return s, nil
}

func (s *sample) add(c *converter, event []byte) error {
	if s.records == 0 {
		s.format = c.format
		s.first = string(event)
	}
	s.records++
	s.isEDI = c.records.FileType() == splitter.EDI
	switch c.format {
	case tableFormat:
		row := c.table.row
		for i, name := range row.Columns()[:row.Len()] {
			cell := tableInput{row: row, columns: []int{i}}
			v, _ := cell.get(&path{}) // reading a cell does not fail
			s.at(name, name).add(v)
		}
	case jsonFormat:
		s.addJSON(gjson.ParseBytes(event), "", 0)
	case xmlFormat:
		element, err := xpath.ParseRecord(event)
		if err != nil {
			return errors.New("the record is not an element, so it has no fields")
		}
		s.addXML(element, "", 0)
	default:
		return errors.New("the record is text or binary, so it has no fields")
	}
	return nil
}

func (c *columns) addJSON(object gjson.Result, prefix string, depth int) {
	if !object.IsObject() || depth == sampleDepth {
		return
	}
	for key, member := range object.ForEach {
		path := prefix + gjson.Escape(key.Str)
		switch {
		case member.IsObject():
			c.addJSON(member, path+".", depth+1)
		case member.IsArray():
			list := c.at(path, path)
			list.list = true
			for _, item := range member.Array() {
				list.items.addJSON(item, "", depth+1)
				list.add(jsonValue(item))
			}
		default:
			c.at(path, path).add(jsonValue(member))
		}
	}
}

// Both paths are constant and valid.
var (
	childElements, _ = xpath.Compile("*", nil)
	attributes, _    = xpath.Compile("@*", nil)
)

// below returns an element's children or attributes, which are too few to reach the step limit.
func below(element xpath.Node, query *xpath.Query) []xpath.Node {
	nodes, _ := query.Select(element, xpath.MaxSteps)
	return nodes
}

func countNames(nodes []xpath.Node) map[string]int {
	counts := map[string]int{}
	for _, node := range nodes {
		counts[node.Name()]++
	}
	return counts
}

func (c *columns) addXML(element xpath.Node, prefix string, depth int) {
	if depth == sampleDepth {
		return
	}
	children, attrs := below(element, childElements), below(element, attributes)
	text := value{kind: textValue, text: element.Text()}
	switch {
	case len(children) > 0:
	case prefix != "":
		path := strings.TrimSuffix(prefix, "/")
		c.at(path, path).add(text)
	case strings.TrimSpace(text.text) != "":
		c.at(".", "value").add(text)
	}
	for _, attribute := range attrs {
		path := prefix + "@" + attribute.Name()
		c.at(path, path).add(value{kind: textValue, text: attribute.Text()})
	}
	counts := countNames(children)
	for _, child := range children {
		path := prefix + child.Name()
		isList := slices.ContainsFunc(*c, func(known *column) bool { return known.list && known.path == path })
		if counts[child.Name()] == 1 && !isList {
			c.addXML(child, path+"/", depth+1)
			continue
		}
		// Earlier records may have had only one such element.
		*c = slices.DeleteFunc(*c, func(known *column) bool { return strings.HasPrefix(known.path, path+"/") })
		list := c.at(path, path)
		list.list = true
		list.items.addXML(child, "", depth+1)
	}
}

// repeatedElement finds the element with children or attributes that has the most siblings of its name, among the
// highest that have any. It returns its path, and the number of such elements under one parent.
func repeatedElement(root xpath.Node) (path string, count int) {
	type located struct {
		node xpath.Node
		path string
	}
	level := []located{{root, "/" + root.Name()}}
	for len(level) > 0 && count < 2 {
		var next []located
		for _, parent := range level {
			children := slices.DeleteFunc(below(parent.node, childElements), func(child xpath.Node) bool {
				return len(below(child, childElements))+len(below(child, attributes)) == 0
			})
			counts := countNames(children)
			for _, child := range children {
				next = append(next, located{child, parent.path + "/" + child.Name()})
				if counts[child.Name()] > count {
					path, count = parent.path+"/"+child.Name(), counts[child.Name()]
				}
			}
		}
		level = next
	}
	return path, count
}

// longestArray finds the longest array of objects that only objects enclose. It returns its JSONPath and length.
func longestArray(object gjson.Result, prefix string) (path string, length int) {
	if !object.IsObject() {
		return "", 0
	}
	for key, member := range object.ForEach {
		step := "." + key.Str
		if !plainWord.MatchString(key.Str) {
			step = "[" + strconv.Quote(key.Str) + "]"
		}
		candidate, items := longestArray(member, prefix+step)
		if member.IsArray() && member.Get("0").IsObject() {
			candidate, items = prefix+step+"[*]", len(member.Array())
		}
		if items > length {
			path, length = candidate, items
		}
	}
	return path, length
}
