package batch

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// The limits of a manifest. A run, with all its names, is stored as one message.
const (
	MaxManifestSize  = 1 << 20
	maxManifestFiles = 5000
	maxManifestNames = 112 << 10
)

var (
	declaration      = regexp.MustCompile(`^\s*<\?xml\s[^>]*\?>`)
	declaredEncoding = regexp.MustCompile(`encoding\s*=\s*["']([^"']*)`)
	windowsRoot      = regexp.MustCompile(`^(\\|[A-Za-z]:[\\/])`)
	// unmarked is how "<" begins a file in the encodings that are no extension of ASCII.
	unmarked = []struct{ start, charset string }{
		{"<\x00\x00\x00", "UTF-32LE"}, {"\x00\x00\x00<", "UTF-32BE"}, {"<\x00", "UTF-16LE"}, {"\x00<", "UTF-16BE"}, {"\x4c\x6f\xa7\x94", "IBM037"},
	}
)

// ParseManifest returns a manifest's stages. Each <parallel> is one, and so is a <file> outside any.
// check may refuse a name. An error begins with its line.
func ParseManifest(data []byte, check func(wire.Path) error) ([][]wire.Path, error) {
	text, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("line 1: %w", err)
	}
	d, m := xml.NewDecoder(bytes.NewReader(text)), manifest{check: check, listed: map[wire.Path]bool{}}
	for {
		line, _ := d.InputPos()
		token, err := d.Token()
		if err == nil {
			err = m.take(d, token)
		}
		switch syntax, malformed := errors.AsType[*xml.SyntaxError](err); {
		case malformed && syntax.Msg == "invalid UTF-8":
			return nil, fmt.Errorf(`line %d: bytes that its encoding lacks; save it as UTF-8, or begin it with <?xml version="1.0" encoding="…"?>`, syntax.Line)
		case malformed:
			return nil, fmt.Errorf("line %d: %s", syntax.Line, syntax.Msg)
		case err == io.EOF && len(m.listed) == 0:
			return nil, errors.New("line 1: no <file> is listed")
		case err == io.EOF:
			return slices.DeleteFunc(m.stages, func(stage []wire.Path) bool { return len(stage) == 0 }), nil
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
}

// decode returns a manifest as UTF-8 with line feeds, and without its declaration, which may have ceased to be true:
// editors save a file in another encoding and leave its first line alone.
func decode(data []byte) ([]byte, error) {
	name := ""
	if found := declaredEncoding.FindSubmatch(declaration.Find(data)); found != nil {
		name = string(found[1])
	}
	if upper := strings.ToUpper(name); strings.HasPrefix(upper, "UTF-") || upper == "UNICODE" {
		name = "" // it could be read as ASCII, so it is not UTF-16, whatever it says
	}
	if i := slices.IndexFunc(unmarked, func(u struct{ start, charset string }) bool { return bytes.HasPrefix(data, []byte(u.start)) }); i >= 0 {
		name = unmarked[i].charset
	}
	set, err := charset.Lookup(name)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(charset.NewReader(bytes.NewReader(data), set))
	text = bytes.TrimRight(text, "\x00\x1a")
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	head := declaration.Find(text)
	return append(bytes.Repeat([]byte("\n"), bytes.Count(head, []byte("\n"))), text[len(head):]...), err
}

type manifest struct {
	check    func(wire.Path) error
	stages   [][]wire.Path
	listed   map[wire.Path]bool
	bytes    int
	parallel bool
}

func (m *manifest) take(d *xml.Decoder, token xml.Token) error {
	if end, ok := token.(xml.EndElement); ok && strings.EqualFold(end.Name.Local, "parallel") {
		m.parallel = false
	}
	start, _ := token.(xml.StartElement)
	switch strings.ToLower(start.Name.Local) {
	case "parallel":
		if m.parallel {
			return errors.New("a <parallel> lies inside another")
		}
		m.stages = append(m.stages, nil)
		m.parallel = true
	case "file":
		var file struct {
			Name  string     `xml:",chardata"`
			Inner []struct{} `xml:",any"`
		}
		if err := d.DecodeElement(&file, &start); err != nil {
			return err
		}
		if len(file.Inner) > 0 {
			return errors.New("a <file> holds an element, and not only a name")
		}
		return m.add(strings.TrimSpace(file.Name))
	}
	return nil
}

func (m *manifest) add(name string) error {
	clean := wire.Path(path.Clean(name))
	m.bytes += storedSize(clean)
	switch {
	case clean == ".":
		return errors.New("a <file> has no name, which is its text, as in <file>a.csv</file>")
	case strings.Contains(name, "\n"):
		return errors.New("a <file> has several lines: give each name its own")
	case path.IsAbs(name) || windowsRoot.MatchString(name) ||
		slices.Contains(strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '\\' }), ".."):
		return fmt.Errorf("%s lies outside the directory", wire.Path(name))
	case strings.Contains(name, `\`): // it would be missing, and might be skipped
		return fmt.Errorf(`%s has a \, and folders are separated by /`, wire.Path(name))
	case m.listed[clean]:
		return fmt.Errorf("%s is listed twice", clean)
	case len(m.listed) == maxManifestFiles || m.bytes > maxManifestNames:
		return fmt.Errorf("more than the limit of %d files, or %d KiB of names", maxManifestFiles, maxManifestNames>>10)
	}
	if err := m.check(clean); err != nil {
		return err
	}
	if !m.parallel {
		m.stages = append(m.stages, nil)
	}
	m.listed[clean] = true
	m.stages[len(m.stages)-1] = append(m.stages[len(m.stages)-1], clean)
	return nil
}
