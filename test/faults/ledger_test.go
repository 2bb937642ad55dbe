//go:build unix

package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// file is one content that was put on the server. Its records say which file they are of, and their numbers.
type file struct {
	reading
	id      int
	name    string
	records int
	// badEvery makes each record with a multiple of this number a reject, unless it is 0.
	badEvery int
	// replaced means that another file took its name, so that any beginning of it may be stored.
	replaced bool
	// paused means that its upload has paused, so that it may fail as cut off before it is completed.
	paused bool

	delivery              string
	lastEvent, lastReject int
	lastStored            time.Time
	highest               int       // of its events
	lastNew               time.Time // when the last record came that was no repeat
	completed             counts    // of its last notice
	completedAt           time.Time
	failedAtSize          int
}

// counts are those of a notice.
type counts struct{ Records, Rejected, Filtered int }

func (c counts) sum() int { return c.Records + c.Rejected + c.Filtered }

func (f *file) bad(n int) bool { return f.badEvery > 0 && n%f.badEvery == 0 }

func (f *file) leftOut(n int) bool { return f.filtered && n > filterFrom && n <= filterTo }

// nextKept returns the first record after a number that belongs in an event. It may lie beyond the file's end.
func (f *file) nextKept(after int) int {
	n := after + 1
	for f.bad(n) || f.leftOut(n) {
		n++
	}
	return n
}

// nextReject is nextKept for rejects.
func (f *file) nextReject(after int) int {
	if f.badEvery == 0 {
		return f.records + 1
	}
	return (after/f.badEvery + 1) * f.badEvery
}

func (f *file) whole() bool {
	return f.nextKept(f.lastEvent) > f.records && f.nextReject(f.lastReject) > f.records
}

// appendEvent adds the payload of the event that begins with a record, and returns the number of its last record too.
func (f *file) appendEvent(to []byte, first int) (payload []byte, last int) {
	if f.groupSize == 0 {
		return fmt.Appendf(to, f.eventTemplate(), f.id, first), first
	}
	separator := byte('[')
	for n, members := first, 0; n <= f.records && members < f.groupSize; n, members = f.nextKept(n), members+1 {
		to = fmt.Appendf(append(to, separator), f.eventTemplate(), f.id, n)
		separator = ','
		last = n
	}
	return append(to, ']'), last
}

// totals are what the file's last notice must say.
func (f *file) totals() counts {
	var c counts
	for n := 1; n <= f.records; n++ {
		switch {
		case f.bad(n):
			c.Rejected++
		case f.leftOut(n):
			c.Filtered++
		default:
			c.Records++
		}
	}
	if f.groupSize > 0 {
		c.Records = (c.Records + f.groupSize - 1) / f.groupSize
	}
	return c
}

// record names a record by its file's id and its number.
type record struct{ file, n int }

// recordOf reads the first two numbers of a text.
func recordOf(text []byte) record {
	var numbers [2]int
	for i := range numbers {
		for len(text) > 0 && text[0]-'0' > 9 {
			text = text[1:]
		}
		for ; len(text) > 0 && text[0]-'0' <= 9; text = text[1:] {
			numbers[i] = numbers[i]*10 + int(text[0]-'0')
		}
	}
	return record{numbers[0], numbers[1]}
}

// deletion is the time at which a file was deleted. The file is known by its id or else by its delivery.
type deletion struct {
	file     int
	delivery string
	at       time.Time
}

// checkpoint says that a delivery's entry held its events up to a record from some time on.
type checkpoint struct {
	record int
	at     time.Time
}

// ledger is the one checker. It is told what was put in, stored, deleted and written, and notes each broken promise.
// Only wrong, deleted and deletedAs may be called from other goroutines than the test's.
type ledger struct {
	// inTurn demands that file follows file, and mayRepeat lets a file's events start again from an earlier one.
	inTurn, mayRepeat bool
	// checkpoints, if not nil, let the events after a delivery's last checkpoint repeat, and no others.
	checkpoints map[string][]checkpoint
	sink        writing

	files      map[int]*file // those not yet judged whole
	deliveries map[string]*file
	events     int
	repeats    int // the times that a delivery went back, where that is allowed
	latest     int // the file of the last event
	payload    []byte
	unwritten  []byte // a line for each event that is stored, and in no file of the sink yet
	outputs    int
	announced  int // of the sink's files

	mu        sync.Mutex // guards the rest
	deletions []deletion
	broken    []string
}

func newLedger() *ledger {
	return &ledger{files: map[int]*file{}, deliveries: map[string]*file{}}
}

func (l *ledger) wrong(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.broken) < 10 {
		l.broken = append(l.broken, fmt.Sprintf(format, args...))
	}
}

func (l *ledger) brokenPromises() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.broken
}

// stored takes the next event or the next reject.
func (l *ledger) stored(header nats.Header, data []byte, at time.Time, bad bool) {
	r := recordOf(data)
	f := l.files[r.file]
	if f == nil {
		l.wrong("repeated: %s is of no file, or of one that was whole", data)
		return
	}
	if f.delivery == "" {
		f.delivery = header.Get("File-Delivery")
		l.deliveries[f.delivery] = f
	}
	if at.After(f.lastStored) {
		f.lastStored = at
	}
	number := r.n
	if bad {
		l.demandOrder(f, r.n, f.nextReject(f.lastReject), l.mayRepeat)
		f.lastReject = r.n
	} else {
		l.storedEvent(f, r, data, at)
		number = f.lastEvent
	}
	if (bad || number > f.highest) && at.After(f.lastNew) {
		f.lastNew = at
	}
	f.highest = max(f.highest, f.lastEvent)
	if header.Get("File-Delivery") != f.delivery || header.Get("File-Record") != strconv.Itoa(number) || header.Get("File-Path") != f.name {
		l.wrong("altered: %s of the delivery %s of %s has the headers %v", data, f.delivery, f.name, header)
	}
}

func (l *ledger) storedEvent(f *file, r record, data []byte, at time.Time) {
	if l.inTurn && r.file < l.latest {
		l.wrong("out of order: %s follows an event of file %d", data, l.latest)
	}
	l.latest = r.file
	l.events++
	due := f.nextKept(f.lastEvent)
	l.demandOrder(f, r.n, due, l.mayRepeat || r.n < due && l.afterLastCheckpoint(f, r.n, at))
	l.payload, f.lastEvent = f.appendEvent(l.payload[:0], r.n)
	if !bytes.Equal(data, l.payload) {
		l.wrong("altered: %s is stored where %s was due", data, l.payload)
	}
	l.unwritten = l.sink.appendLine(l.unwritten, data, r)
}

func (l *ledger) demandOrder(f *file, n, due int, mayRepeat bool) {
	switch {
	case n > due:
		l.wrong("lost or out of order: record %d of file %d is stored where %d was due", n, f.id, due)
	case n < due && mayRepeat:
		l.repeats++
	case n < due:
		l.wrong("repeated: record %d of file %d is stored where %d was due", n, f.id, due)
	}
}

// afterLastCheckpoint reports whether a repeat is one of those that a stream may have if events leave it.
func (l *ledger) afterLastCheckpoint(f *file, n int, at time.Time) bool {
	for _, c := range l.checkpoints[f.delivery] {
		if c.at.Before(at) && c.record >= n {
			return false
		}
	}
	return l.checkpoints != nil
}

// noticed takes the next notice.
func (l *ledger) noticed(data []byte, at time.Time) {
	var n struct {
		counts
		Kind, Delivery, Path, Error string
		Size                        int
	}
	if err := json.Unmarshal(data, &n); err != nil {
		l.wrong("altered: the notice %s: %v", data, err)
	}
	f, cutOff := l.deliveries[n.Delivery], l.pausedUpload(n.Path)
	switch {
	case n.Kind == "file.written" && path.Base(n.Path) == l.sink.outputName(l.announced+1):
		l.announced++
	case n.Kind == "file.completed" && f != nil && n.sum() > f.completed.sum():
		f.completed = n.counts // a file that grows is completed again
		f.completedAt = at
	case n.Kind == "file.failed" && n.Error == "superseded" && f != nil && f.replaced:
	case n.Kind == "file.failed" && cutOff != nil && n.Size > cutOff.failedAtSize && cutOff.completed != cutOff.totals():
		cutOff.failedAtSize = n.Size
	default:
		l.wrong("repeated, out of order or unexpected: the notice %s", data)
	}
}

func (l *ledger) pausedUpload(name string) *file {
	for _, f := range l.files {
		if f.paused && f.name == name {
			return f
		}
	}
	return nil
}

// allCompleted reports whether every file has had its last notice.
func (l *ledger) allCompleted() bool {
	for _, f := range l.files {
		if !f.replaced && f.completed != f.totals() {
			return false
		}
	}
	return true
}

// deleted takes the content of a file of lines that is about to be deleted.
func (l *ledger) deleted(content []byte) {
	l.addDeletion(deletion{file: recordOf(content).file, at: time.Now()})
}

// takenPrefix and a delivery are the name that a file gets before it is deleted.
const takenPrefix = ".sftpipe-"

// deletedAs takes the last name of a file of any format that is deleted.
func (l *ledger) deletedAs(name string) {
	delivery, renamed := strings.CutPrefix(path.Base(name), takenPrefix)
	if !renamed {
		l.wrong("deleted too soon: %s was not renamed first", name)
	}
	l.addDeletion(deletion{delivery: delivery, at: time.Now()})
}

func (l *ledger) addDeletion(d deletion) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deletions = append(l.deletions, d)
}

// judge is for when the source has finished every file, and all that is stored has been read.
func (l *ledger) judge() {
	l.mu.Lock()
	deletions := l.deletions
	l.deletions = nil
	l.mu.Unlock()
	for _, d := range deletions {
		f := l.files[d.file]
		if d.delivery != "" {
			f = l.deliveries[d.delivery]
		}
		// The broker runs on this machine, so its times and ours are of one clock.
		if f != nil && (!f.whole() || f.lastStored.After(d.at)) {
			l.wrong("deleted too soon: file %d went at %s, and its last record came at %s", f.id, d.at, f.lastStored)
		}
	}
	for _, f := range l.files {
		switch {
		case f.replaced:
		case !f.whole():
			l.wrong("lost: file %d is gone with %d records, and is stored up to event %d and reject %d", f.id, f.records, f.lastEvent, f.lastReject)
		case f.completed != f.totals():
			l.wrong("lost: file %d has the notice %+v, and none of %+v", f.id, f.completed, f.totals())
		case f.completedAt.Before(f.lastNew):
			l.wrong("out of order: the notice of file %d came at %s, and its last record at %s", f.id, f.completedAt, f.lastNew)
		}
	}
	clear(l.files)
	clear(l.deliveries)
}

// written takes the sink's next file.
func (l *ledger) written(name string, content []byte) {
	l.outputs++
	lines, err := l.sink.linesOf(content)
	if err != nil {
		l.wrong("not whole: %s: %v", name, err)
	}
	if name != l.sink.outputName(l.outputs) || len(lines) == 0 {
		l.wrong("repeated or lost: the sink's file %d is %s, of %d bytes", l.outputs, name, len(lines))
	}
	for line := range bytes.Lines(lines) {
		if len(l.unwritten) == 0 {
			l.wrong("repeated: %s holds %q, and the stream has no more", name, line)
			return
		}
		due := l.unwritten[:bytes.IndexByte(l.unwritten, '\n')+1]
		if !bytes.Equal(line, due) {
			l.wrong("lost, repeated or out of order: %s holds %q where %q was due", name, line, due)
			return
		}
		l.unwritten = l.unwritten[len(due):]
	}
}
