package splitter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit"
)

// jsonPath and xmlPath are compiled paths with the names of their context paths, in the order of the values.
type (
	jsonPath struct {
		*jsonsplit.Path
		context []string
	}
	xmlPath struct {
		*xmlsplit.Path
		context []string
	}
)

// compilePaths compiles each context path by itself first, so that a mistake is reported for the right option.
func (s *Splitter) compilePaths(m *mistakes) {
	o := s.options
	var inJSON, inXML []string
	for _, name := range slices.Sorted(maps.Keys(o.Context)) {
		path := o.Context[name]
		var err error
		if strings.HasPrefix(path, "$") {
			_, err = jsonsplit.Compile("$", []string{path})
			if err == nil {
				inJSON = append(inJSON, path)
				s.json.context = append(s.json.context, name)
			}
		} else {
			_, err = xmlsplit.Compile("/", []string{path}, o.Namespaces)
			if err == nil {
				inXML = append(inXML, path)
				s.xml.context = append(s.xml.context, name)
			}
		}
		if err != nil {
			m.add("context", fmt.Errorf("%s: %w", name, err))
		}
	}
	if len(o.Context) > 0 && (o.FileType == Delimited || o.FileType == Fixed || o.FileType == Binary) {
		m.add("context", fmt.Errorf("a %s file has no paths", o.FileType))
	}
	var err error
	s.json.Path, err = jsonsplit.Compile(cmp.Or(o.JSONPath, "$"), inJSON)
	m.add("jsonPath", err)
	s.xml.Path, err = xmlsplit.Compile(cmp.Or(o.XPath, "/"), inXML, o.Namespaces)
	m.add("xPath", err)
}
