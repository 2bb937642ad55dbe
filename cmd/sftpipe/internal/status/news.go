package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// excerptBytes is how much of a reject is shown.
	excerptBytes = 160
	// warnFor is how long a notice of trouble is shown.
	warnFor = 7 * 24 * time.Hour
)

// feed is the last few messages on one subject, newest first.
type feed struct {
	created  time.Time // of the stream
	mark     uint64
	messages []*broker.Stored
}

// latest returns the last few of the count messages on a subject, newest first, each cut to a length.
func (r *Reader) latest(ctx context.Context, stream *broker.Stream, subject string, count uint64, length int) ([]*broker.Stored, error) {
	f, end := r.feeds[subject], stream.Info.State.LastSeq
	if f == nil || !f.created.Equal(stream.Info.Created) || f.mark > end {
		f = &feed{created: stream.Info.Created}
		r.feeds[subject] = f
	}
	if count > 0 && f.mark < end {
		news, err := stream.Latest(ctx, subject, f.mark, int(min(count, Shown)))
		if err != nil {
			return nil, err
		}
		for _, m := range news {
			m.Data = slices.Clone(m.Data[:min(len(m.Data), length)])
		}
		slices.Reverse(news)
		f.mark, f.messages = end, append(news, f.messages...)
	}
	f.messages = f.messages[:min(uint64(len(f.messages)), count, Shown)] // the oldest are the ones that expire
	return f.messages, nil
}

// countSubjects returns the stream that takes a subject, or nil, and the number of its messages by subject.
func countSubjects(ctx context.Context, b *broker.Broker, subject string) (*broker.Stream, map[string]uint64, error) {
	stream, err := b.FindStream(ctx, subject)
	if errors.Is(err, broker.ErrNoStream) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	counts, err := stream.Subjects(ctx, subject)
	return stream, counts, err
}

func (r *Reader) readRejects(ctx context.Context, b *broker.Broker, w *Workflow) error {
	subject := wire.RejectSubject(w.Name)
	stream, counts, err := countSubjects(ctx, b, subject)
	if err != nil || counts[subject] == 0 {
		return err
	}
	messages, err := r.latest(ctx, stream, subject, counts[subject], excerptBytes+1)
	w.Rejects.Count, w.RejectsCommand = int(counts[subject]), r.command("tail --rejects", w.Name)
	for _, m := range messages {
		excerpt := string(m.Data)
		if len(excerpt) > excerptBytes {
			excerpt = strings.ToValidUTF8(excerpt[:excerptBytes], "") + "…"
		}
		w.Rejects.Items = append(w.Rejects.Items, Reject{
			Time: m.Time, Origin: Origin(m), Reason: wire.Line(m.Header.Get(wire.RejectReason)), Excerpt: wire.Line(excerpt),
		})
	}
	return err
}

// Origin says where an event or a reject comes from, in one printable line.
func Origin(m *broker.Stored) string {
	h := m.Header
	switch {
	case h.Get(wire.RejectedSequence) != "":
		return wire.Line(h.Get(wire.RejectedSubject) + " #" + h.Get(wire.RejectedSequence))
	case h.Get(wire.FileEntry) != "":
		return wire.Line(h.Get(wire.FilePath) + ":" + h.Get(wire.FileEntry) + " #" + h.Get(wire.FileRecord))
	case h.Get(wire.FilePath) != "":
		return wire.Line(h.Get(wire.FilePath) + " #" + h.Get(wire.FileRecord))
	}
	return wire.Line(fmt.Sprintf("%s #%d", m.Subject, m.Sequence))
}

func (r *Reader) readNotices(ctx context.Context, b *broker.Broker, w *Workflow) error {
	stream, counts, err := countSubjects(ctx, b, wire.NoticeSubject(w.Name, wire.AnyKind))
	if err != nil || stream == nil {
		return err
	}
	// A source's failures are read from its entries, which know whether they have been mended.
	kinds := []wire.Kind{wire.FileCompleted, wire.BatchFailed, wire.BatchOverdue, wire.SourceSilent}
	if w.Kind == config.KindSink {
		kinds = []wire.Kind{wire.FileWritten, wire.FileFailed, wire.SinkGap}
	}
	for _, kind := range kinds {
		subject := wire.NoticeSubject(w.Name, kind)
		messages, err := r.latest(ctx, stream, subject, counts[subject], stream.MaxMessage())
		if err != nil {
			return err
		}
		for _, m := range messages {
			var n wire.Notice
			if json.Unmarshal(m.Data, &n) == nil && n.Kind == kind { // anyone may publish here
				r.addNotice(w, n, int(counts[subject]))
			}
		}
	}
	slices.SortStableFunc(w.Warnings, func(a, b Warning) int { return b.Time.Compare(a.Time) })
	w.Warnings = w.Warnings[:min(len(w.Warnings), Shown/2)]
	return nil
}

func (r *Reader) addNotice(w *Workflow, n wire.Notice, ofItsKind int) {
	switch {
	case n.File == nil:
		if time.Since(n.Time) < warnFor {
			w.Warnings = append(w.Warnings, Warning{Time: n.Time, Kind: n.Kind, Text: wire.Line(warningOf(n)), run: n.Batch})
		}
	case n.Kind == wire.FileFailed:
		w.Failed = List[Failure]{ofItsKind, append(w.Failed.Items, Failure{
			Path: n.Path, Time: n.Time, Error: wire.Line(n.Error), Advice: "Replay the file at the source that sent it.",
		})}
	default:
		w.Done = List[Done]{ofItsKind, append(w.Done.Items, Done{n.Path, n.Time, n.Size, n.Records, n.Rejected})}
	}
}

func warningOf(n wire.Notice) string {
	text := "the run " + n.Batch + " passed its deadline"
	switch {
	case n.Gap != nil:
		return fmt.Sprintf("the events %d to %d left the stream before they were written", n.Gap.FirstSequence, n.Gap.LastSequence)
	case n.Kind == wire.SourceSilent:
		return "no file had come since " + n.Since.Local().Format(time.DateTime)
	case n.Kind == wire.BatchFailed:
		text = "the run " + n.Batch + " failed: " + n.Error
	}
	if len(n.Missing) > 0 {
		text += "; it lacked " + Names(listOf(n.Missing, Shown))
	}
	return text
}

// Names joins paths for a sentence.
func Names(paths List[wire.Path]) string {
	names := make([]string, len(paths.Items))
	for i, path := range paths.Items {
		names[i] = path.String()
	}
	if more := paths.Count - len(names); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}
