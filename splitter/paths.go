package splitter

import (
	"errors"
	"io"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

type (
	jsonPath struct{ context []string }
	xmlPath  struct{ context []string }
	unwired  struct{}
)

func (jsonPath) Reader(io.Reader, bool, record.Limits) unwired  { return unwired{} }
func (xmlPath) Reader(io.Reader, string, record.Limits) unwired { return unwired{} }
func (unwired) Next() (record.Record, error)                    { return record.Record{}, errors.ErrUnsupported }
func (unwired) Unselected() bool                                { return false }
func (s *Splitter) compilePaths(*mistakes)                      {}
