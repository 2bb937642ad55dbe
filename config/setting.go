package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/yamltree"
)

// setting is what the file, the environment or the command line says, not yet interpreted.
type setting struct {
	kind     yamltree.Kind
	key      string
	text     string
	quoted   bool
	children []*setting
	place    string
	// plain marks the text of a variable or an argument, which stands for a list or a map if it is JSON.
	plain bool
}

func settingOf(n *yamltree.Node, place func(line int) string) *setting {
	s := &setting{kind: n.Kind, key: n.Key, text: n.Text, quoted: n.Quoted, place: place(n.Line)}
	for _, child := range n.Children {
		s.children = append(s.children, settingOf(child, place))
	}
	return s
}

func inFile(name string) func(int) string {
	return func(line int) string { return fmt.Sprintf("%s:%d", name, line) }
}

func (s *setting) get(key string) *setting {
	if s != nil && s.kind == yamltree.Map {
		if i := slices.IndexFunc(s.children, func(c *setting) bool { return c.key == key }); i >= 0 {
			return s.children[i]
		}
	}
	return nil
}

// unset reports whether there is no value. A variable that is empty restores the default.
func (s *setting) unset() bool {
	return s == nil || s.kind == yamltree.Null || s.kind == yamltree.Scalar && s.text == ""
}

// expand turns plain text that is a JSON list or map into one.
func (s *setting) expand() {
	var compact bytes.Buffer
	if !s.plain || json.Compact(&compact, []byte(s.text)) != nil {
		return
	}
	if documents, err := yamltree.Read(&compact); err == nil && len(documents) == 1 && documents[0].Kind != yamltree.Scalar {
		documents[0].Key = s.key
		*s = *settingOf(documents[0], func(int) string { return s.place })
	}
}

// override sets the value at a path below s.
func (s *setting) override(path []string, text, place string) {
	for i, key := range path {
		if s.expand(); s.unset() {
			s.kind, s.plain = yamltree.Map, false
		}
		child := s.get(key)
		if child == nil {
			if text == "" && place != "" {
				return // an empty variable, as Compose passes for one that is not set, makes no workflow
			}
			child = &setting{key: key, place: place}
			s.children = append(s.children, child)
		}
		s = child
		if i == len(path)-1 {
			*s = setting{kind: yamltree.Scalar, key: key, text: text, place: place, plain: true}
		}
	}
}

// splitList splits at the commas that are not within braces, as those of *.{csv,tsv} are.
func splitList(text string) []string {
	var items []string
	depth := 0
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool {
		switch r {
		case '{':
			depth++
		case '}':
			depth--
		}
		return r == '\n' || r == ',' && depth <= 0
	}) {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}
