package history

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/terminal"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Reject is a record that is no event, or an event that is in no file. It is open for as long as it is in the stream.
type Reject struct {
	Workflow string `json:"workflow"`
	// Sequence is its place in the stream of rejects.
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
	// Origin names the file and record, or the subject and sequence.
	Origin string `json:"origin"`
	// Path, Entry, Delivery and Record are set for a source's reject.
	Path     wire.Path `json:"path,omitempty"`
	Entry    wire.Path `json:"entry,omitempty"`
	Delivery string    `json:"delivery,omitempty"`
	Record   int64     `json:"record,omitempty"`
	// Part, such as "1/2", marks a piece of an event that is too large for one reject.
	Part   string `json:"part,omitempty"`
	Reason string `json:"reason"`
	// Excerpt is the beginning of the record, and Text all of it. One of them is set. Control characters and bytes
	// that are not UTF-8 are escaped.
	Excerpt string `json:"excerpt"`
	Text    string `json:"text,omitempty"`
}

var rejectPrefix = strings.TrimSuffix(wire.RejectSubjects, ">")

func describeReject(m *broker.Stored, workflows Workflows) Reject {
	h := m.Header
	r := Reject{
		Workflow: workflows[strings.TrimPrefix(m.Subject, rejectPrefix)],
		Sequence: m.Sequence,
		Time:     m.Time,
		Origin:   Origin(m),
		Part:     wire.Line(h.Get(wire.RejectPart)),
		Reason:   wire.Line(h.Get(wire.RejectReason)),
	}
	if h.Get(wire.RejectedSequence) == "" {
		r.Path = headerPath(m, wire.FilePath)
		r.Entry = headerPath(m, wire.FileEntry)
		r.Delivery = wire.Line(h.Get(wire.FileDelivery))
		r.Record, _ = strconv.ParseInt(h.Get(wire.FileRecord), 10, 64) // another publisher's message has none
	}
	return r
}

func headerPath(m *broker.Stored, name string) wire.Path { return wire.HeaderPath(m.Header.Get(name)) }

// Origin says where an event or a reject comes from, in one printable line.
func Origin(m *broker.Stored) string {
	h := m.Header
	switch {
	case h.Get(wire.RejectedSequence) != "":
		return wire.Line(h.Get(wire.RejectedSubject) + " #" + h.Get(wire.RejectedSequence))
	case h.Get(wire.FilePath) == "":
		return wire.Line(fmt.Sprintf("%s #%d", m.Subject, m.Sequence))
	}
	file := headerPath(m, wire.FilePath).Readable()
	if h.Get(wire.FileEntry) != "" {
		file += ":" + headerPath(m, wire.FileEntry).Readable()
	}
	return file + " #" + wire.Line(h.Get(wire.FileRecord))
}

// RejectQuery selects open rejects.
type RejectQuery struct {
	Workflows Workflows
	// Path, if not empty, selects those of one file of a source.
	Path wire.Path
	// FirstEvent and LastEvent, if not zero, select those of a sink by the sequences of their events.
	FirstEvent, LastEvent uint64
	Range
}

// RejectPage returns up to limit rejects in full: one file's in their order, and otherwise newest first.
// A page of large rejects ends early.
func (x *Index) RejectPage(ctx context.Context, b *broker.Broker, q RejectQuery, limit int) (Page[Reject], error) {
	const pageBytes = 1 << 20
	f := filter{subject: wire.RejectSubjects, keyOf: rejectKey, match: q.matches, oldestFirst: q.Path != "" || q.LastEvent != 0}
	page := Page[Reject]{Items: []Reject{}}
	size := 0
	next, err := x.search(ctx, b, f, q.Range, func(m *broker.Stored) bool {
		if len(page.Items) == limit || size > pageBytes {
			return false
		}
		r := describeReject(m, q.Workflows)
		r.Text = terminal.Lines(string(m.Data))
		size += len(r.Text)
		page.Items = append(page.Items, r)
		return true
	})
	page.Next = next
	return page, err
}

// rejectKey is the sequence of a sink's event, or the path of a source's file.
func rejectKey(m *broker.Stored) string {
	if sequence := m.Header.Get(wire.RejectedSequence); sequence != "" {
		return wire.Line(sequence)
	}
	return headerPath(m, wire.FilePath).String()
}

func (q RejectQuery) matches(subject, key string) bool {
	switch {
	case q.Workflows[strings.TrimPrefix(subject, rejectPrefix)] == "":
		return false
	case q.Path != "":
		path, err := wire.ParsePath(key)
		return err == nil && path == q.Path
	case q.LastEvent != 0:
		sequence, err := strconv.ParseUint(key, 10, 64)
		return err == nil && q.FirstEvent <= sequence && sequence <= q.LastEvent
	}
	return true
}

// excerptBytes is how much of a reject LatestRejects keeps.
const excerptBytes = 500

// LatestRejects follows the number and the last few of each workflow's open rejects. The zero value is ready.
// Update must not run beside any other call.
type LatestRejects struct {
	subjects latestBySubject
}

// Update reads what has changed.
func (l *LatestRejects) Update(ctx context.Context, b *broker.Broker, workflows Workflows) error {
	wanted := func(subject string) bool { return workflows[strings.TrimPrefix(subject, rejectPrefix)] != "" }
	return l.subjects.update(ctx, b, wire.RejectSubjects, wanted, cutToExcerpt)
}

func cutToExcerpt(m *broker.Stored) {
	if len(m.Data) <= excerptBytes {
		return
	}
	end := excerptBytes
	for end > excerptBytes-utf8.UTFMax && !utf8.RuneStart(m.Data[end]) {
		end--
	}
	m.Data = slices.Concat(m.Data[:end], []byte("…"))
}

// Of returns how many open rejects the workflows have, and the latest, newest first.
func (l *LatestRejects) Of(workflows Workflows) (count int, latest []Reject) {
	var subjects []string
	for name := range workflows {
		subjects = append(subjects, wire.RejectSubject(name))
	}
	count, messages := l.subjects.of(subjects)
	for _, m := range messages {
		r := describeReject(m, workflows)
		r.Excerpt = terminal.Line(string(m.Data))
		latest = append(latest, r)
	}
	return count, latest
}
