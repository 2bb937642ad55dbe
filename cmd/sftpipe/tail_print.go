package main

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/history"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/terminal"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// messagePrinter writes what the tail command finds. Its first error stays.
type messagePrinter struct {
	out   *bufio.Writer
	lines *json.Encoder // nil without --json
	count int
	err   error
}

// messageLine is what --json prints.
type messageLine struct {
	Time     time.Time   `json:"time"`
	Subject  string      `json:"subject"`
	Sequence uint64      `json:"sequence"`
	Headers  nats.Header `json:"headers,omitempty"`
	Payload  string      `json:"payload"`
	Encoding string      `json:"encoding,omitempty"`
}

func newMessagePrinter(out io.Writer, asJSON bool) *messagePrinter {
	p := &messagePrinter{out: bufio.NewWriterSize(out, 64<<10)}
	if asJSON {
		p.lines = json.NewEncoder(terminalSafeJSON(p.out, os.Stdout))
		p.lines.SetEscapeHTML(false)
	}
	return p
}

func (p *messagePrinter) print(m *broker.Stored) error {
	if p.count++; p.lines != nil {
		line := messageLine{Time: m.Time, Subject: m.Subject, Sequence: m.Sequence, Headers: m.Header, Payload: string(m.Data)}
		if !utf8.Valid(m.Data) {
			line.Payload, line.Encoding = base64.StdEncoding.EncodeToString(m.Data), "base64"
		}
		p.err = p.lines.Encode(line)
		return p.err
	}
	// Further lines are indented, so that no payload can pass for a message of its own.
	origin, body := history.Origin(m), strings.ReplaceAll(terminal.Lines(string(m.Data)), "\n", "\n    ")
	if m.Header.Get(wire.FileSize) != "" {
		body = fmt.Sprintf("(a chunk of %d bytes)", len(m.Data))
	}
	if reason := m.Header.Get(wire.RejectReason); reason != "" {
		body = fmt.Sprintf("%s\n    %s", wire.Line(reason), body)
	} else if rest, ok := strings.CutPrefix(m.Subject, strings.TrimSuffix(wire.NoticeSubjects, ">")); ok {
		_, origin, _ = strings.Cut(wire.Line(rest), ".")
	}
	_, p.err = fmt.Fprintf(p.out, "%s  %s  %s\n", m.Time.Local().Format(time.DateTime), origin, body)
	return p.err
}

func (p *messagePrinter) flush() error {
	if p.err == nil {
		p.err = p.out.Flush()
	}
	return p.err
}
