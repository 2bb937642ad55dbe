//go:build unix

package faults

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// outputFormat is a format of the sink's files.
type outputFormat struct {
	extension string
	options   string
	// row is the template of an event's line, if that is not its payload.
	row string
	// lines checks what surrounds the events in a file, and returns a line for each. Without it, the file is those lines.
	lines func(content []byte) ([]byte, error)
}

var (
	textOutput   = outputFormat{extension: "txt"}
	ndjsonOutput = outputFormat{extension: "ndjson"}
	jsonOutput   = outputFormat{extension: "json", lines: arrayItems}
	xmlOutput    = outputFormat{extension: "xml", lines: xmlElements}
	csvOutput    = outputFormat{extension: "csv", options: `, trailer: "T,${count}"`, row: "%d,%d", lines: csvRows}
	fixedOutput  = outputFormat{extension: "dat", options: ", fileType: fixed, " + fixedFields, row: fixedEvent}
)

// writing says what the sink's files are. The zero value is plain text.
type writing struct {
	output            outputFormat
	outputCompression string // a suffix
}

func (w writing) suffix() string {
	return "." + cmp.Or(w.output.extension, textOutput.extension) + w.outputCompression
}

func (w writing) outputName(index int) string {
	return fmt.Sprintf("events-%06d%s", index, w.suffix())
}

// appendLine adds the line that stands for an event.
func (w writing) appendLine(to, payload []byte, r record) []byte {
	if w.output.row != "" {
		return append(fmt.Appendf(to, w.output.row, r.file, r.n), '\n')
	}
	return append(append(to, payload...), '\n')
}

// linesOf returns a line for each event in a file.
func (w writing) linesOf(content []byte) ([]byte, error) {
	content, err := decompress(content, w.outputCompression)
	if err != nil || w.output.lines == nil {
		return content, err
	}
	return w.output.lines(content)
}

func decompress(content []byte, suffix string) ([]byte, error) {
	switch suffix {
	case ".gz":
		from, err := gzip.NewReader(bytes.NewReader(content))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(from)
	case ".zst":
		decoder := must(zstd.NewReader(nil))
		defer decoder.Close()
		return decoder.DecodeAll(content, nil)
	}
	return content, nil
}

func arrayItems(content []byte) ([]byte, error) {
	var items []json.RawMessage
	err := json.Unmarshal(content, &items)
	var lines []byte
	for _, item := range items {
		lines = append(append(lines, item...), '\n')
	}
	return lines, err
}

var xmlStart = regexp.MustCompile(`^(<\?xml[^>]*>\s*)?<events>\n`)

func xmlElements(content []byte) ([]byte, error) {
	start := xmlStart.Find(content)
	elements, closed := bytes.CutSuffix(content[len(start):], []byte("</events>\n"))
	if start == nil || !closed {
		return nil, errors.New("its root element is not whole")
	}
	return elements, nil
}

func csvRows(content []byte) ([]byte, error) {
	trailer := fmt.Appendf(nil, "T,%d\n", bytes.Count(content, []byte("\n"))-2)
	rows, hasHeader := bytes.CutPrefix(content, []byte("file,n\n"))
	rows, hasTrailer := bytes.CutSuffix(rows, trailer)
	if !hasHeader || !hasTrailer {
		return nil, errors.New("its header or its trailer is wrong")
	}
	return rows, nil
}
