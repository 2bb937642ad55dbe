package batch

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// The limits of a manifest. A run, with all its names, is stored as one message.
const (
	MaxManifestSize  = 1 << 20
	maxManifestFiles = 5000
	maxManifestNames = 200 << 10
)

// ParseManifest returns a manifest's stages. Each <parallel> is one, and so is a <file> outside any.
// An error begins with its line.
func ParseManifest(r io.Reader) ([][]wire.Path, error) {
	text := charset.NewReader(r, charset.Charset{})
	d := xml.NewDecoder(text)
	d.CharsetReader = func(name string, input io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(name), "utf-") {
			return input, nil // its byte order mark has been followed already
		}
		c, err := charset.Lookup(name)
		return charset.NewReader(input, c), err
	}
	m := manifest{listed: map[wire.Path]bool{}}
	for {
		token, err := d.Token()
		if err == nil {
			err = m.take(d, token)
		}
		if err == io.EOF && len(m.listed) > 0 {
			return slices.DeleteFunc(m.stages, func(stage []wire.Path) bool { return len(stage) == 0 }), nil
		}
		if err == io.EOF {
			err = errors.New("no <file> is listed")
		}
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d: %s", syntax.Line, syntax.Msg)
		}
		if err != nil {
			line, _ := d.InputPos()
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
}

type manifest struct {
	stages   [][]wire.Path
	listed   map[wire.Path]bool
	bytes    int
	parallel bool
}

func (m *manifest) take(d *xml.Decoder, token xml.Token) error {
	if end, ok := token.(xml.EndElement); ok && end.Name.Local == "parallel" {
		m.parallel = false
	}
	start, _ := token.(xml.StartElement)
	switch start.Name.Local {
	case "parallel":
		if m.parallel {
			return errors.New("a <parallel> lies inside another")
		}
		m.stages, m.parallel = append(m.stages, nil), true
	case "file":
		var name string
		if err := d.DecodeElement(&name, &start); err != nil {
			return err
		}
		return m.add(strings.TrimSpace(name))
	}
	return nil
}

func (m *manifest) add(name string) error {
	clean := wire.Path(path.Clean(name))
	m.bytes += len(clean)
	switch {
	case clean == ".":
		return errors.New("a <file> has no name")
	case path.IsAbs(name) || slices.Contains(strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '\\' }), ".."):
		return fmt.Errorf("%s lies outside the directory", wire.Path(name))
	case m.listed[clean]:
		return fmt.Errorf("%s is listed twice", clean)
	case len(m.listed) == maxManifestFiles || m.bytes > maxManifestNames:
		return fmt.Errorf("more than the limit of %d files, or %d KiB of names", maxManifestFiles, maxManifestNames>>10)
	}
	if !m.parallel {
		m.stages = append(m.stages, nil)
	}
	m.listed[clean] = true
	m.stages[len(m.stages)-1] = append(m.stages[len(m.stages)-1], clean)
	return nil
}
