package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/yamltree"
)

const (
	// DefaultFile is read, if it is there, when no file is named.
	DefaultFile = "sftpipe.yaml"
	// URLWorkflow is the name of the source that FromURL or ParseSplit makes.
	URLWorkflow = "default"
)

// Load reads the file at path, or the .yaml files of the folder at path, and lays environ over it. With an empty path
// it reads DefaultFile if that is there. Its error is an *Error, which holds every mistake.
func Load(path string, environ []string) (*Config, error) {
	if _, err := os.Stat(DefaultFile); path == "" && errors.Is(err, fs.ErrNotExist) {
		return Parse(nil, environ)
	}
	path = cmp.Or(path, DefaultFile)
	files, err := Files(path)
	if err != nil {
		return nil, unreadable(err)
	}
	s, root := newScope(), &setting{kind: yamltree.Map}
	for _, name := range files {
		if err := s.addFile(root, name); err != nil {
			return nil, err
		}
	}
	s.applyEnvironment(root, environ)
	c, err := s.finish(root)
	if err == nil {
		c.File = path
	}
	return c, err
}

// Parse is Load for YAML that is in memory.
func Parse(yaml []byte, environ []string) (*Config, error) {
	s, root := newScope(), &setting{kind: yamltree.Map}
	if err := s.add(root, bytes.NewReader(yaml), DefaultFile); err != nil {
		return nil, err
	}
	s.applyEnvironment(root, environ)
	return s.finish(root)
}

func unreadable(err error) error {
	return &Error{[]Problem{{Reason: "cannot read the configuration: " + err.Error()}}}
}

func (s scope) addFile(root *setting, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return unreadable(err)
	}
	defer file.Close()
	return s.add(root, file, name)
}

// add merges one file into root. It returns the errors after which nothing more can be checked.
func (s scope) add(root *setting, r io.Reader, name string) error {
	documents, err := yamltree.Read(r)
	place := inFile(name)
	if fault, ok := errors.AsType[*yamltree.Error](err); ok {
		return &Error{[]Problem{{Place: place(fault.Line), Reason: fault.Reason}}}
	}
	if err != nil {
		return unreadable(err)
	}
	if len(documents) == 0 {
		return nil
	}
	if len(documents) > 1 {
		s.problems = append(s.problems, Problem{Place: place(documents[1].Line), Reason: "a configuration is one document; remove the ---"})
	}
	file := settingOf(documents[0], place)
	if file.get("spring") != nil || file.get("solace") != nil {
		return &Error{[]Problem{{Place: name, Reason: "this is a Solace connector's configuration; convert it with: sftpipe import " + name}}}
	}
	s.places[""] = file.place
	root.merge(s.entries(file))
	return nil
}

func newScope() scope {
	return scope{findings: &findings{places: map[string]string{}, faulty: map[string]bool{}}}
}

func (s scope) finish(root *setting) (*Config, error) {
	c := &Config{}
	s.decodeSection(reflect.ValueOf(c).Elem(), root)
	s.checkConfig(c)
	s.reportQuotedVariables()
	if len(s.problems) > 0 {
		return nil, &Error{s.problems}
	}
	c.Warnings = s.warnings
	c.fingerprints = fingerprintsOf(c, root)
	return c, nil
}

// FromURL returns a configuration with the one source URLWorkflow. Each pair is "option=value", for an option of the
// source or for one such as nats.url; the URL's query may hold more. They override environ.
func FromURL(address string, pairs, environ []string) (*Config, error) {
	s, root := newScope(), &setting{}
	s.implied = "sources." + URLWorkflow
	s.applyEnvironment(root, environ)
	if sources := root.get("sources"); sources != nil {
		sources.children = slices.DeleteFunc(sources.children, func(w *setting) bool { return w.key != URLWorkflow })
	}
	root.children = slices.DeleteFunc(root.children, func(section *setting) bool { return section.key == "sinks" })

	address, query, _ := strings.Cut(address, "?")
	all := []string{"url=" + address}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		plain, err := url.PathUnescape(pair)
		if err != nil {
			s.fail(s.implied+".url", "its query has a bad escape: write a %% as %%25")
		}
		all = append(all, plain)
	}
	for key, value := range s.readPairs(append(all, pairs...)) {
		path := optionPath(key)
		if !slices.Contains([]string{"nats", "checkpoint", "http", "log", "notify"}, path[0]) {
			path = append([]string{"sources", URLWorkflow}, path...)
		}
		root.override(path, value, "")
	}
	return s.finish(root)
}

// ParseSplit reads the "option=value" pairs of the split command. It takes every option of a source, so that a
// source's can be pasted, and checks those of splitting and transforming.
func ParseSplit(pairs []string) (*Source, error) {
	s, root, source := newScope(), &setting{}, &Source{Name: URLWorkflow}
	for key, value := range s.readPairs(pairs) {
		if value == "" && (key == "jsonPath" || key == "xPath") { // as from a shell variable that is not set
			s.fail(key, "is empty")
		}
		root.override(optionPath(key), value, "")
	}
	s.decodeSection(reflect.ValueOf(source).Elem(), root)
	s.checkSplitting(source)
	s.checkTransforming(source)
	if len(s.problems) > 0 {
		return nil, &Error{s.problems}
	}
	return source, nil
}

// readPairs yields the key and value of each pair, in order.
func (s scope) readPairs(pairs []string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		previous := ""
		for _, pair := range pairs {
			key, value, ok := strings.Cut(pair, "=")
			if !ok || key == "" {
				// It is not quoted, since it may be the second word of a password.
				reason := "an argument is not of the form option=value"
				if previous != "" {
					reason = fmt.Sprintf("the argument after %s is not of the form option=value; a value with spaces needs quotes", previous)
				}
				s.problems = append(s.problems, Problem{Reason: reason})
				continue
			}
			previous = keyStart.FindString(key)
			if !yield(key, value) {
				return
			}
		}
	}
}

// optionPath splits "batch.dependsOn.b.csv" into batch, dependsOn and b.csv.
func optionPath(key string) []string {
	if rest, ok := strings.CutPrefix(key, "fields."); ok {
		return fieldOptionPath(rest)
	}
	if path := strings.SplitN(key, ".", 3); len(path) == 3 && path[0] == "recordTypes" {
		return append(path[:2], optionPath(path[2])...)
	}
	if strings.HasPrefix(key, "batch.") {
		return strings.SplitN(key, ".", 3)
	}
	return strings.SplitN(key, ".", 2)
}
