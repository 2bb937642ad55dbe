package format

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sftpipe/sftpipe/internal/expr"
)

// untouched keeps numbers, escapes and keys as they were typed.
var untouched = []jsontext.Options{
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true),
}

var byteOrderMark = []byte("\uFEFF")

func appendJSON(dst []byte, event *expr.Env, _ *state) ([]byte, error) {
	return appendCompact(dst, event.Payload)
}

// appendCompact adds one JSON value without the white space between its tokens.
func appendCompact(dst, payload []byte) ([]byte, error) {
	payload = bytes.TrimPrefix(payload, byteOrderMark)
	if !utf8.Valid(payload) {
		return nil, errors.New("not JSON: the text is not UTF-8")
	}
	if tooDeep(payload) {
		return nil, fmt.Errorf("nested deeper than the limit of %d", maxDepth)
	}
	dst, err := jsontext.AppendFormat(dst, payload, untouched...)
	if err != nil {
		return nil, notJSON(err)
	}
	return dst, nil
}

func notJSON(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("not JSON: %w at byte %d", syntax.Err, syntax.ByteOffset+1)
	}
	return fmt.Errorf("not JSON: %w", err)
}

// tooDeep leaves one level for the array that may enclose the value.
func tooDeep(value []byte) bool {
	if len(value) < 2*maxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(value) && depth < maxDepth; i++ {
		switch c := value[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return depth >= maxDepth
}
