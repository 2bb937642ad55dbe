package splitter

import (
	"errors"
	"io"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// Path stands in for the XML reader.
type Path struct{}

func compileXML(string, []string, map[string]string) (*Path, error) { return &Path{}, nil }
func (p *Path) Reader(io.Reader, string, record.Limits) *Path       { return p }
func (*Path) Next() (record.Record, error)                          { return record.Record{}, errors.ErrUnsupported }
func (*Path) Unselected() bool                                      { return false }
