package config

import (
	"crypto/sha256"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/option"
)

// fingerprints tell what differs between two configurations. Comments, layout and the order of options do not count.
type fingerprints struct {
	sections, workflows map[string]fingerprint
}

type fingerprint [sha256.Size]byte

// SameWorkflow reports whether both configurations have a workflow, with the same options.
func (c *Config) SameWorkflow(other *Config, name string) bool {
	return c.Declares(name) && c.fingerprints.workflows[name] == other.fingerprints.workflows[name]
}

// SameSection reports whether a section such as "nats" is the same in both configurations.
func (c *Config) SameSection(other *Config, name string) bool {
	return c.fingerprints.sections[name] == other.fingerprints.sections[name]
}

func fingerprintsOf(c *Config, root *setting) fingerprints {
	f := fingerprints{sections: map[string]fingerprint{}, workflows: map[string]fingerprint{}}
	for _, section := range root.children {
		if !section.unset() {
			f.sections[section.key] = fingerprintOf(section, nil)
		}
	}
	for name, source := range c.Sources {
		f.workflows[name] = fingerprintOf(root.get("sources").get(name), filesReadAtStart(reflect.ValueOf(*source)))
	}
	for name, sink := range c.Sinks {
		f.workflows[name] = fingerprintOf(root.get("sinks").get(name), filesReadAtStart(reflect.ValueOf(*sink)))
	}
	return f
}

// filesReadAtStart lists a workflow's local files, such as PGP keys. Those of the connection are read at each login.
func filesReadAtStart(workflow reflect.Value) []string {
	connection := keysOf(reflect.TypeFor[Connection]())
	var files []string
	for _, o := range optionsOf(workflow.Type()) {
		if o.is("local") && !slices.Contains(connection, o.key) {
			files = append(files, workflow.FieldByIndex(o.Index).String())
		}
	}
	return files
}

func fingerprintOf(section *setting, files []string) fingerprint {
	hash := sha256.New()
	byKey := func(a, b *setting) int { return strings.Compare(a.key, b.key) }
	for _, option := range slices.SortedStableFunc(slices.Values(section.children), byKey) {
		option.writeTo(hash)
	}
	for _, name := range files {
		content, _ := option.ReadFile("", name) // a file that cannot be read differs from one that can
		fmt.Fprintf(hash, "%q", content)
	}
	return fingerprint(hash.Sum(nil))
}

// writeTo keeps the order of what is nested, since that of fields matters.
func (s *setting) writeTo(w io.Writer) {
	fmt.Fprintf(w, "%q=%q(", s.key, s.text)
	for _, child := range s.children {
		child.writeTo(w)
	}
	fmt.Fprint(w, ")")
}
