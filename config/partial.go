package config

import (
	"cmp"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/yamltree"
)

// sharedSection finds the name of a section that says where the broker or the process is, but not a URL's scheme.
var sharedSection = regexp.MustCompile(`\b(nats|checkpoint|http)\b:?[^:/]`)

// LoadValidPart is for commands that must reach a running process although Load has found mistakes. It leaves out the
// workflows that have one, which may be all. It reports false if a mistake may concern what workflows share.
func LoadValidPart(path string, environ []string) (c *Config, ok bool) {
	path = cmp.Or(path, DefaultFile)
	files, err := Files(path)
	if err != nil {
		return nil, false
	}
	s := newScope()
	root := &setting{kind: yamltree.Map}
	for _, name := range files {
		if s.addFile(root, name) != nil && !holdsOnlyWorkflows(name) {
			return nil, false
		}
	}
	s.applyEnvironment(root, environ)
	c = &Config{File: path}
	s.decodeSection(reflect.ValueOf(c).Elem(), root)
	s.checkConfig(c)
	c.fingerprints = fingerprintsOf(c, root)

	others := slices.DeleteFunc(s.problems, func(p Problem) bool { return p.Reason == howToStart })
	for _, w := range c.Workflows() {
		before := len(others)
		others = slices.DeleteFunc(others, w.has)
		if len(others) < before {
			delete(c.Sources, w.Name)
			delete(c.Sinks, w.Name)
		}
	}
	return c, len(others) == 0
}

// has reports whether a problem lies in the workflow's options.
func (w Workflow) has(p Problem) bool {
	return strings.HasPrefix(p.Option+".", string(w.Kind)+"s."+w.Name+".")
}

// holdsOnlyWorkflows judges a file that is not valid YAML by its text.
func holdsOnlyWorkflows(name string) bool {
	text, err := os.ReadFile(name)
	return err == nil && !sharedSection.Match(text)
}
