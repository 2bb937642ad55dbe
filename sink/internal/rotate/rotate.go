// Package rotate writes events to text files, and decides when those are finished.
//
// Its invariants: the files that are open together share a number, cover one range of the stream and are committed
// together; and every event in that range is in one of them, rejected or filtered out.
package rotate

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/sink/internal/commit"
	"github.com/sftpipe/sftpipe/sink/internal/feed"
	"github.com/sftpipe/sftpipe/sink/internal/format"
	"github.com/sftpipe/sftpipe/sink/internal/naming"
)

const (
	// maxUnfiled is how many events that are in no file may wait for their acks, when no file is open.
	maxUnfiled = 10_000
	// maxKnownColumns bounds the columns that are remembered for later files, over all names.
	maxKnownColumns = 10_000
)

// Output is where files and rejects go.
type Output interface {
	HasRoom(checkpoint.SinkFile) bool
	Open(commit.FileOptions) (*commit.File, error)
	Commit(commit.Group, ...feed.Acks) error
	Reject(e feed.Event, reason error) error
	// Skip takes a repeated event, which only needs acknowledging.
	Skip(feed.Event)
}

// Options are what a Writer works with.
type Options struct {
	Config   *config.Sink
	Format   *format.Format
	Names    *naming.Namer
	Output   Output
	Progress commit.Progress
	// Reopened is when the last run had opened the files that are now written again, if there were any.
	Reopened time.Time
	// Ignore reports whether an event is left out whatever filterRecord says.
	Ignore func(feed.Event) bool
	Now    func() time.Time
}

// Writer serves one run, and is not safe for concurrent use.
type Writer struct {
	opts   Options
	limits limits
	// sorts is set if names depend on events, so that several files can be open.
	sorts bool
	// filterReadsJSON is set if the filter means nothing for another payload.
	filterReadsJSON bool

	progress commit.Progress
	// uncommitted says that progress has changed since the last commit.
	uncommitted bool
	group       group
	// rejected and filtered count the events that are in no file, until the notice of a file reports them.
	rejected, filtered int64
	window             window
	// status is the stream's at the last poll, which was at polled by the local clock.
	status feed.Status
	polled time.Time
	// columns are, by file name, those of a file that a new key has closed, and that key. Later files begin with them.
	columns     map[string][]string
	columnCount int

	env   expr.Env
	event feed.Event // whose headers env reads
	// key is the event's file name without the number and the dates, so that it lasts across rotations.
	key    []byte
	keyEnv expr.Env
}

// group is the files that are open together.
type group struct {
	files []*file
	byKey map[string]*file
	acks  feed.Acks
	// events counts those in the files.
	events uint64
	// opened is the time in the files' names, and began when this run began to write them.
	opened, began time.Time
	// first is the place of the first event in a file.
	first checkpoint.Place
}

type file struct {
	out    *commit.File
	format *format.File
}

// New returns a Writer that continues from o.Progress.
func New(o Options) *Writer {
	w := &Writer{
		opts:     o,
		limits:   limits{events: o.Config.RotateEvents, bytes: int64(o.Config.RotateSize)},
		sorts:    o.Config.FileName.Uses(expr.PerEvent),
		progress: o.Progress,
		columns:  map[string][]string{},
		env:      o.Names.Env(),
	}
	w.env.Header = func(name string) string { return w.event.Header.Get(name) }
	w.keyEnv = w.env
	w.filterReadsJSON = slices.ContainsFunc(o.Config.FilterRecord.Placeholders(expr.Payload), func(p string) bool {
		return strings.Contains(p, "json.")
	})
	if !o.Config.WriteEmpty {
		w.progress.Window = time.Time{} // or turning it on again would make up for all the time between
	}
	return w
}

// Held counts the events that are in open files.
func (w *Writer) Held() uint64 { return w.group.events }

// Write takes the next event.
func (w *Writer) Write(e feed.Event) error {
	if e.Repeated {
		w.opts.Output.Skip(e)
		return nil
	}
	if w.scheduled() {
		if err := w.enterWindow(e.Stored); err != nil {
			return err
		}
	}
	w.event = e
	w.env.Subject, w.env.Payload = e.Subject, e.Data
	f, err := w.filterAndPlace(e)
	if err != nil {
		return err
	}
	w.progress.Through = e.Place()
	w.uncommitted = true
	g := &w.group
	g.acks.Add(e)
	if f != nil && w.limits.full(f.out.Info.Events, f.format.Size()) || len(g.files) == 0 && g.acks.Len() >= maxUnfiled {
		return w.rotate()
	}
	return nil
}

// filterAndPlace is place for an event that passes the filter. Any other has no file.
func (w *Writer) filterAndPlace(e feed.Event) (*file, error) {
	filter := &w.opts.Config.FilterRecord
	switch {
	case w.opts.Ignore(e):
	case filter.IsZero() || filter.Match(&w.env):
		return w.place(e)
	case w.filterReadsJSON && !json.Valid(e.Data):
		return nil, w.reject(e, errors.New("not JSON, so filterRecord cannot tell whether it is wanted"))
	}
	w.filtered++
	return nil, nil
}

// place writes an event to its file, after a rotation if that takes one. If the event fits no file it is rejected, and
// the file is nil.
func (w *Writer) place(e feed.Event) (*file, error) {
	f := w.fileOf(e)
	if f == nil {
		return w.placeInNewFile(e)
	}
	size, unfit := f.format.Encode(&w.env)
	newColumn := errors.Is(unfit, format.ErrNewColumn)
	if unfit != nil && !newColumn && !errors.Is(unfit, format.ErrFull) {
		return nil, w.reject(e, unfit)
	}
	if unfit == nil && !w.limits.exceeded(size) {
		return f, w.append(f, e)
	}
	// An event that no new file would take either is no reason to close these.
	known := w.columns[string(w.key)]
	if newColumn && len(f.format.Columns()) <= maxKnownColumns {
		known = f.format.Columns()
	}
	trial := w.newFormat(f.out.Info, known)
	if _, unfit := trial.Encode(&w.env); unfit != nil {
		return nil, w.reject(e, unfit)
	}
	if newColumn {
		w.rememberColumns(trial.Columns())
	}
	if err := w.rotate(); err != nil {
		return nil, err
	}
	return w.place(e)
}

func (w *Writer) placeInNewFile(e feed.Event) (*file, error) {
	info, unfit := w.opts.Names.Resolve(w.env)
	if unfit != nil {
		return nil, w.reject(e, unfit)
	}
	encoder := w.newFormat(info, w.columns[string(w.key)])
	if _, unfit := encoder.Encode(&w.env); unfit != nil {
		return nil, w.reject(e, unfit)
	}
	if !w.opts.Output.HasRoom(info) {
		if err := w.rotate(); err != nil {
			return nil, err
		}
		return w.place(e)
	}
	if len(w.group.files) == 0 {
		w.group.first = e.Place()
	}
	info.FirstSequence = e.Sequence
	f, err := w.open(info, encoder)
	if err != nil {
		return nil, err
	}
	return f, w.append(f, e)
}

func (w *Writer) append(f *file, e feed.Event) error {
	w.group.events++
	f.out.Info.Events++
	f.out.Info.LastSequence = e.Sequence
	return f.format.Append(f.out.Content)
}

func (w *Writer) reject(e feed.Event, reason error) error {
	w.rejected++
	return w.opts.Output.Reject(e, reason)
}

// fileOf returns an event's file if that is open. It leaves in env and key what would name a new one.
func (w *Writer) fileOf(e feed.Event) *file {
	if len(w.group.files) == 0 {
		w.nameNextGroup()
	} else if !w.sorts {
		return w.group.files[0]
	}
	w.keyEnv.Subject, w.keyEnv.Payload = e.Subject, e.Data
	w.key = w.opts.Config.FileName.AppendPath(w.key[:0], &w.keyEnv)
	return w.group.byKey[string(w.key)]
}

func (w *Writer) nameNextGroup() {
	w.env.Index = w.progress.Index + 1
	w.env.Window = w.window.start
	w.env.Now = w.opts.Now()
	// Files that are written again keep their names and their deadline.
	if reopened := w.opts.Reopened; !reopened.IsZero() && reopened.Before(w.env.Now) {
		w.env.Now = reopened
	}
}

func (w *Writer) newFormat(info checkpoint.SinkFile, columns []string) *format.File {
	env := w.env
	env.Name = string(info.Name)
	env.Payload = nil // the file would keep it in memory
	return w.opts.Format.NewFile(env, columns)
}

// rememberColumns makes later files of the current name begin with columns, so that a key which only some events have
// closes one file and not every one.
func (w *Writer) rememberColumns(columns []string) {
	w.columnCount += len(columns) - len(w.columns[string(w.key)])
	w.columns[string(w.key)] = columns
	if w.columnCount > maxKnownColumns {
		clear(w.columns)
		w.columnCount = 0
	}
}

func (w *Writer) open(info checkpoint.SinkFile, encoder *format.File) (*file, error) {
	g := &w.group
	if len(g.files) == 0 {
		g.opened = w.env.Now
		g.began = w.opts.Now()
		g.byKey = map[string]*file{}
	}
	info.Opened = g.opened
	info.Window = w.window.start
	if !w.opts.Config.HasIndex() && !w.window.end.IsZero() && w.window.end.Equal(w.progress.LastWindow) {
		info.Part = true
		info.Override = false
	}
	out, err := w.opts.Output.Open(commit.FileOptions{Info: info, Opened: g.opened})
	if err != nil {
		return nil, err
	}
	f := &file{out: out, format: encoder}
	g.files = append(g.files, f)
	g.byKey[string(w.key)] = f
	return f, nil
}

// rotate commits all open files, and with them the sink's progress, if there is anything to commit.
func (w *Writer) rotate() error {
	g := w.group
	if len(g.files) == 0 && !w.uncommitted {
		return nil
	}
	var files []*commit.File
	for _, f := range g.files {
		if err := f.format.Finish(f.out.Content); err != nil {
			return err
		}
		f.out.Info.Escaped = f.format.Escaped()
		files = append(files, f.out)
	}
	if len(files) > 0 {
		files[0].Info.Rejected, files[0].Info.Filtered = w.rejected, w.filtered
		w.rejected, w.filtered = 0, 0
		w.opts.Reopened = time.Time{}
		w.progress.Index++
		w.progress.LastWindow = w.window.end
		if w.opts.Config.WriteEmpty && w.window.end.After(w.progress.Window) {
			w.progress.Window = w.window.end
		}
	}
	w.group = group{}
	w.uncommitted = false
	return w.opts.Output.Commit(commit.Group{Files: files, Progress: w.progress}, g.acks)
}

// Close frees what the open files hold locally.
func (w *Writer) Close() {
	for _, f := range w.group.files {
		f.format.Release()
	}
}
