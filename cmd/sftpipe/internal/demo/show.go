package demo

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/status"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/plural"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// shownLines is how much is shown of a file's events or lines.
const shownLines = 6

// show prints what the notices tell of.
type show struct {
	out   io.Writer
	app   *sftpipe.Connector
	files string // the SFTP server's folder

	notices          uint64 // the last sequence shown
	ended            int64  // files that were delivered or failed
	toWrite, written int64  // events
}

func (s *show) printNew(ctx context.Context) error {
	client := s.app.Client()
	if client == nil {
		return nil
	}
	stream, err := client.Broker.FindStream(ctx, wire.NoticeSubjects)
	if errors.Is(err, broker.ErrNoStream) {
		return nil
	} else if err != nil {
		return err
	}
	var notices []*broker.Stored
	if err := stream.Scan(ctx, wire.NoticeSubjects, s.notices, func(m *broker.Stored) { notices = append(notices, m) }); err != nil {
		return err
	}
	for _, m := range notices {
		var n wire.Notice
		if err := json.Unmarshal(m.Data, &n); err != nil {
			return err
		}
		s.notices = m.Sequence
		switch n.Kind {
		case wire.FileCompleted:
			err = s.delivered(ctx, client.Broker, n.Workflow, n.File)
		case wire.FileFailed:
			s.ended++
			fmt.Fprintf(s.out, "\n%s/%s failed: %s\n", s.folderOf(n.Workflow), n.Path, wire.Line(n.Error))
		case wire.FileWritten:
			s.wrote(n.File)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *show) folderOf(workflow string) string {
	folder := "outbox"
	if source := s.app.Config().Sources[workflow]; source != nil {
		folder = source.Dir()
	}
	return folder
}

func (s *show) delivered(ctx context.Context, b *broker.Broker, workflow string, f *wire.File) error {
	s.ended++
	if workflow == "inbox" {
		s.toWrite += f.Records
	}
	fmt.Fprintf(s.out, "\n%s/%s became %s", s.folderOf(workflow), f.Path, plural.Count(f.Records, "event"))
	if f.Rejected > 0 {
		fmt.Fprintf(s.out, " and %s", plural.Count(f.Rejected, "reject"))
	}
	fmt.Fprintln(s.out)
	subject := s.app.Config().Sources[workflow].Subject.SubjectPattern(workflow)
	stream, err := b.FindStream(ctx, subject)
	if err != nil {
		return err
	}
	// One file follows another, so its events are the last that many before its last sequence.
	loose := false
	for i := range uint64(min(f.Records, shownLines)) {
		m, err := stream.Next(ctx, subject, f.LastSequence-uint64(f.Records)+i)
		if err != nil || m == nil {
			return err
		}
		fmt.Fprintf(s.out, "  %s #%s  %s\n", m.Subject, m.Header.Get(wire.FileRecord), wire.Line(string(m.Data)))
		loose = loose || !bytes.HasPrefix(m.Data, []byte("{")) && !bytes.HasPrefix(m.Data, []byte("<"))
	}
	if loose && workflow == "inbox" {
		fmt.Fprintln(s.out, "  These are the values at the document's top. To pick others, try: sftpipe split FILE 'jsonPath=$.items'")
	}
	if f.Rejected == 0 {
		return nil
	}
	return s.rejected(ctx, b, workflow, f.Delivery)
}

// rejected shows why the first few records of a delivery were rejected.
func (s *show) rejected(ctx context.Context, b *broker.Broker, workflow, delivery string) error {
	subject, shown := wire.RejectSubject(workflow), 0
	stream, err := b.FindStream(ctx, subject)
	if err != nil {
		return err
	}
	return stream.Scan(ctx, subject, 0, func(m *broker.Stored) {
		if m.Header.Get(wire.FileDelivery) == delivery && shown < shownLines {
			shown++
			fmt.Fprintf(s.out, "  rejected #%s  %s\n", m.Header.Get(wire.FileRecord), wire.Line(m.Header.Get(wire.RejectReason)))
		}
	})
}

func (s *show) wrote(f *wire.File) {
	s.written += f.Records
	fmt.Fprintf(s.out, "\noutbox/%s was written from %s\n", f.Path, plural.Count(f.Records, "event"))
	file, err := os.Open(filepath.Join(s.files, "outbox", string(f.Path)))
	if err != nil {
		return // the user has taken it
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for i := 0; i < shownLines && lines.Scan(); i++ {
		fmt.Fprintln(s.out, " ", wire.Line(lines.Text()))
	}
}

func (s *show) invite(once bool) {
	if once {
		fmt.Fprintln(s.out, "\nWithout --once the demo stays up, with a status page, and takes files of your own.")
		return
	}
	fmt.Fprintf(s.out, `
The status page is at http://%s/

Now drop in a file of your own, from another terminal, and ask what became of it:

  cp yours.csv %s
  sftpipe status -c %s

It takes CSV with a header line, JSON Lines, the items of a JSON array, and the children of an XML root.
The events of files that end in .csv, .json or .xml are written back.
To try other options on a file, see "sftpipe split --help". Ctrl-C ends the demo and removes its folder.
`, s.app.Config().HTTP.Listen, shellPath(filepath.Join(s.files, "inbox")+string(filepath.Separator)), shellPath(s.app.Config().File))
}

func shellPath(path string) string { return status.Quote(filepath.ToSlash(path)) }
