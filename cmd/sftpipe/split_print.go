package main

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/sftpipe/sftpipe/internal/terminal"
	"github.com/sftpipe/sftpipe/splitter"
	"github.com/sftpipe/sftpipe/transform"
)

// eventPrinter writes the events of the split command to standard output.
type eventPrinter struct {
	out              *bufio.Writer
	lines            *json.Encoder // nil without --json
	context          map[string]string
	binary, terminal bool
}

// eventLine is what --json prints.
type eventLine struct {
	Record   int64             `json:"record"`
	Payload  string            `json:"payload"`
	Encoding string            `json:"encoding,omitempty"`
	Entry    string            `json:"entry,omitempty"`
	Context  map[string]string `json:"context,omitempty"`
}

func newEventPrinter(o splitter.Options, asJSON bool) *eventPrinter {
	p := &eventPrinter{
		out: bufio.NewWriterSize(os.Stdout, 64<<10), context: map[string]string{},
		binary: o.FileType == splitter.Binary, terminal: isTerminal(os.Stdout),
	}
	for name := range o.Context {
		p.context[name] = ""
	}
	if asJSON {
		p.lines = json.NewEncoder(terminalSafeJSON(p.out, os.Stdout))
		p.lines.SetEscapeHTML(false)
	}
	return p
}

// printAll prints the events, and the rejects to messages, until the file ends or fails.
func (p *eventPrinter) printAll(records *transform.Reader, name string, messages io.Writer) (rejected bool, err error) {
	for {
		r, err := records.Next()
		switch {
		case err == io.EOF:
			return rejected, p.out.Flush()
		case err != nil:
		case r.Reject == "":
			err = p.print(r, records)
		default:
			rejected = true
			err = p.out.Flush() // so that the reject shows in its place
			reason := &splitter.Error{File: name, Entry: r.Entry, Line: r.Line, Reason: fmt.Sprintf("record %d is rejected: %s", r.Number, r.Reject)}
			fmt.Fprintf(messages, "sftpipe: %v\n\t%s\n", reason, excerpt(r))
		}
		if err != nil {
			return rejected, cmp.Or(p.out.Flush(), err)
		}
	}
}

func (p *eventPrinter) print(r splitter.Record, records *transform.Reader) error {
	if p.lines != nil {
		for name := range p.context {
			p.context[name] = records.Context(name)
		}
		line := eventLine{Record: r.Number, Payload: string(r.Payload), Entry: r.Entry, Context: p.context}
		if p.binary {
			line.Payload, line.Encoding = base64.StdEncoding.EncodeToString(r.Payload), "base64"
		}
		return p.lines.Encode(line)
	}
	if p.terminal {
		r.Payload = []byte(terminal.Lines(string(r.Payload)))
	}
	if _, err := p.out.Write(r.Payload); err != nil || p.binary {
		return err
	}
	return p.out.WriteByte('\n')
}

// excerpt is as much of a reject as anyone would read.
func excerpt(r splitter.Record) []byte {
	const longest = 64 << 10
	if len(r.Payload) <= longest {
		return []byte(terminal.Lines(string(r.Payload)))
	}
	return append([]byte(terminal.Lines(string(r.Payload[:longest]))), "…"...)
}
