package sink

import (
	"errors"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/sink/internal/feed"
	"github.com/sftpipe/sftpipe/sink/internal/format"
)

const (
	// windowGrace lets events that were stamped just before the end of a window be stored.
	windowGrace = 100 * time.Millisecond
	// rewriteGrace lets a file whose interval ran out during a break catch up, and not close at its first events.
	rewriteGrace = time.Second
)

// rotator writes events to text files. The files that are open together share a number, cover one range of the stream
// and are committed together.
type rotator struct {
	*run

	limits limits
	sorted bool
	env    expr.Env
	event  feed.Event // whose headers env reads
	key    []byte

	files    map[string]*textFile // by key
	last     *textFile
	deadline time.Time
	window   window
	receipts feed.Receipts
	// taken counts the events since the last commit, and rejected those of them that are in no file.
	taken, rejected int64
}

type textFile struct {
	*output

	layout *format.Layout
	size   int64 // before compression, with the closing text
}

func newRotator(r *run) *rotator {
	w := &rotator{
		run: r, limits: limits{r.cfg.RotateEvents, int64(r.cfg.RotateSize)}, sorted: r.names.file.Uses(expr.PerEvent),
		env: r.names.env(), files: map[string]*textFile{},
	}
	w.env.Header = func(name string) string { return w.event.Header.Get(name) }
	if !r.cfg.WriteEmpty {
		r.record.Window = time.Time{} // or turning it on again would make up for all the time between
	}
	return w
}

func (w *rotator) scheduled() bool { return !w.cfg.RotateSchedule.IsZero() }

func (w *rotator) held() uint64 { return uint64(w.taken - w.rejected) }

func (w *rotator) write(e feed.Event) error {
	if e.Sequence <= w.resumed {
		w.feed.Keep(&w.settled, e)
		return nil
	}
	if w.scheduled() {
		if err := w.enterWindow(time.Unix(0, e.Stored)); err != nil {
			return err
		}
	}
	f, unfit, err := w.place(e)
	if unfit != nil {
		w.rejected++
		err = w.reject(e, unfit)
	}
	if err != nil {
		return err
	}
	w.taken++
	w.pass(e)
	w.feed.Keep(&w.receipts, e)
	if f != nil && w.limits.full(f.Events, f.size) || len(w.files) == 0 && w.rejected >= mostReceipts {
		return w.rotate()
	}
	return nil
}

// place writes an event to its file, after a rotation if it takes one. It returns the reason if it fits no file.
func (w *rotator) place(e feed.Event) (f *textFile, unfit, err error) {
	var piece format.Piece
	if f = w.fileOf(e); f != nil {
		piece, unfit = w.encoder.Encode(f.layout, e.Data)
		if errors.Is(unfit, format.ErrNewColumn) || unfit == nil && w.limits.overflows(f.size, int64(len(piece.Bytes))) {
			// An event that no new file would take either is no reason to close these.
			if _, unfit = w.encoder.Encode(nil, e.Data); unfit != nil {
				return nil, unfit, nil
			}
			if err := w.rotate(); err != nil {
				return nil, nil, err
			}
			return w.place(e)
		}
	} else if piece, unfit = w.encoder.Encode(nil, e.Data); unfit == nil {
		var names checkpoint.SinkFile
		if names, unfit = w.names.resolve(w.env, w.nextTag()); unfit != nil {
			return nil, unfit, nil
		}
		if !w.outputs.hasRoom(names) {
			if err := w.rotate(); err != nil {
				return nil, nil, err
			}
			return w.place(e)
		}
		names.FirstSequence = e.Sequence
		f, err = w.open(names)
	}
	if unfit != nil || err != nil {
		return nil, unfit, err
	}
	f.layout, f.LastSequence = piece.Layout, e.Sequence
	f.Events++
	f.Escaped += int64(piece.Escaped)
	f.size += int64(len(piece.Bytes))
	if w.last = f; f.Events%burst == 1 {
		f.showProgress()
	}
	return f, nil, f.write(piece.Bytes)
}

func (f *textFile) showProgress() {
	f.meter.Records.Store(f.Events)
	f.meter.Bytes.Store(f.size)
}

// fileOf returns an event's file if that is open, and otherwise leaves in env what names it.
func (w *rotator) fileOf(e feed.Event) *textFile {
	if len(w.files) == 0 {
		w.beginGroup()
	}
	if !w.sorted {
		return w.last
	}
	w.event, w.env.Subject, w.env.Payload = e, e.Subject, e.Data
	w.key = w.names.file.AppendPath(w.key[:0], &w.env)
	return w.files[string(w.key)]
}

func (w *rotator) beginGroup() {
	w.env.Index, w.env.Now, w.env.Window = w.record.Index+1, time.Now(), w.window.start
	// Files that are written again keep their names and their deadline.
	if opened := w.outputs.inherited.opened; !opened.IsZero() && opened.Before(w.env.Now) {
		w.env.Now = opened
	}
}

func (w *rotator) open(names checkpoint.SinkFile) (*textFile, error) {
	if len(w.files) == 0 {
		w.outputs.opened = w.env.Now
		if interval := w.cfg.RotateInterval; interval > 0 {
			w.deadline = w.env.Now.Add(interval)
			if least := time.Now().Add(min(interval, rewriteGrace)); w.deadline.Before(least) {
				w.deadline = least
			}
		}
	}
	o, err := w.openOutput(names, 0, false)
	if err != nil {
		return nil, err
	}
	f := &textFile{output: o, size: int64(len(w.encoder.End()))}
	w.files[string(w.key)] = f
	return f, nil
}

// rotate commits all open files and with them the run's place, if there is anything to commit.
func (w *rotator) rotate() error {
	if len(w.files) == 0 && w.taken == 0 && w.sequence == w.record.Through.Sequence {
		return nil
	}
	files := append([]*output(nil), w.outputs.open...)
	for _, o := range files {
		end := w.encoder.End()
		if o.Events == 0 {
			end = w.encoder.Empty()
		}
		if err := o.write(end); err != nil {
			return err
		}
	}
	if len(files) > 0 {
		files[0].Rejected = w.rejected
		w.outputs.inherited.opened = time.Time{}
	}
	clear(w.files)
	w.last, w.deadline, w.taken, w.rejected = nil, time.Time{}, 0, 0
	err := w.commit(change{files: files, receipts: &w.receipts, amend: func(record *checkpoint.Sink) {
		if len(files) == 0 {
			return
		}
		if record.Index++; w.cfg.WriteEmpty && w.window.end.After(record.Window) {
			record.Window = w.window.end
		}
	}})
	w.rest()
	return err
}

// enterWindow closes the windows that have ended by t.
func (w *rotator) enterWindow(t time.Time) error {
	if !w.window.start.IsZero() && !w.window.endedBy(t) && (len(w.files) > 0 || !t.Before(w.window.start)) {
		return nil
	}
	if len(w.files) > 0 {
		if err := w.rotate(); err != nil {
			return err
		}
	}
	for w.cfg.WriteEmpty && !w.record.Window.IsZero() {
		if w.window = windowAt(w.cfg.RotateSchedule, w.record.Window); !w.window.endedBy(t) {
			break
		}
		if err := w.writeEmpty(); err != nil {
			return err
		}
	}
	if w.window = windowAt(w.cfg.RotateSchedule, t); w.cfg.WriteEmpty && w.record.Window.IsZero() {
		w.record.Window = w.window.start
		return w.save()
	}
	return nil
}

func (w *rotator) writeEmpty() error {
	if err := w.stop.Err(); err != nil {
		return err
	}
	w.beginGroup()
	names, err := w.names.resolve(w.env, w.nextTag())
	if err != nil {
		return err
	}
	if _, err := w.open(names); err != nil {
		return err
	}
	return w.rotate()
}

func (w *rotator) due() time.Time {
	if w.scheduled() && !w.window.end.IsZero() && (len(w.files) > 0 || w.cfg.WriteEmpty) {
		// The window ends by the broker's clock.
		return w.looked.Add(w.window.end.Add(windowGrace).Sub(w.stream.Info.TimeStamp))
	}
	return w.deadline
}

func (w *rotator) advance(at sighting) error {
	for _, f := range w.files {
		f.showProgress()
	}
	if now := at.now.Add(-windowGrace); w.scheduled() && at.caughtUp && (w.window.start.IsZero() || w.window.endedBy(now)) {
		if err := w.enterWindow(now); err != nil {
			return err
		}
	}
	if len(w.files) == 0 || !w.deadline.IsZero() && !time.Now().Before(w.deadline) {
		return w.rotate()
	}
	return nil
}

func (w *rotator) finish(drained bool) error {
	// A restart does not cut a window's file in two: it is written again.
	if w.scheduled() && !drained && len(w.files) > 0 {
		return nil
	}
	if w.scheduled() && drained && w.cfg.WriteEmpty {
		if err := w.enterWindow(w.stream.Info.TimeStamp.Add(-windowGrace)); err != nil {
			return err
		}
	}
	err := w.rotate()
	w.Board.SetLag(w.feed.Waiting())
	return err
}
