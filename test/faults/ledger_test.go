//go:build unix

package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// file is one content that was put on the server. Its records say which file they are of, and their numbers.
type file struct {
	id      int
	name    string
	records int
	// badEvery makes each record with a multiple of this number a reject, unless it is 0.
	badEvery int
	// replaced means that another file took its name, so that any beginning of it may be stored.
	replaced bool

	delivery              string
	lastEvent, lastReject int
	lastStored            time.Time
	completions           int
}

func (f *file) bad(n int) bool { return f.badEvery > 0 && n%f.badEvery == 0 }

// next returns the number of the first event, or the first reject, after a number.
func (f *file) next(after int, bad bool) int {
	n := after + 1
	for n <= f.records && f.bad(n) != bad {
		n++
	}
	return n
}

func (f *file) whole() bool {
	return f.next(f.lastEvent, false) > f.records && f.next(f.lastReject, true) > f.records
}

// content returns the records after a number. Both formats make the same events.
func (f *file) content(after int) []byte {
	good, bad := "%d,%d\n", "%d,%d,surplus\n"
	if f.name[len(f.name)-1] != 'v' {
		good, bad = `{"file":"%d","n":"%d"}`+"\n", `{"file":"%d","n":"%d"]`+"\n"
	}
	var text []byte
	for n := after + 1; n <= f.records; n++ {
		if f.bad(n) {
			text = fmt.Appendf(text, bad, f.id, n)
		} else {
			text = fmt.Appendf(text, good, f.id, n)
		}
	}
	return text
}

// record names a record by its file's id and its number.
type record struct{ file, n int }

func (r record) payload(to []byte) []byte {
	to = strconv.AppendInt(append(to, `{"file":"`...), int64(r.file), 10)
	return append(strconv.AppendInt(append(to, `","n":"`...), int64(r.n), 10), `"}`...)
}

// recordOf reads the first two numbers of a text.
func recordOf(text []byte) record {
	var numbers [2]int
	for i := range numbers {
		text = text[max(0, bytes.IndexAny(text, "0123456789")):]
		for ; len(text) > 0 && text[0]-'0' <= 9; text = text[1:] {
			numbers[i] = numbers[i]*10 + int(text[0]-'0')
		}
	}
	return record{numbers[0], numbers[1]}
}

// deletion is the last record that a file held when it was deleted, and the time.
type deletion struct {
	record
	at time.Time
}

// ledger is the one checker. It is told what was put in, stored, deleted and written, and notes each broken promise.
// Only wrong and deleted may be called from other goroutines than the test's.
type ledger struct {
	// inTurn demands that file follows file, and mayRepeat lets a file's events start again from an earlier one.
	inTurn, mayRepeat bool

	files      map[int]*file // those not yet judged whole
	deliveries map[string]*file
	events     int
	latest     int      // the file of the last event
	unwritten  []record // stored, and in no file of the sink yet
	outputs    int
	announced  map[string]bool // the sink's files

	mu        sync.Mutex // guards the rest
	deletions []deletion
	broken    []string
}

func newLedger() *ledger {
	return &ledger{files: map[int]*file{}, deliveries: map[string]*file{}, announced: map[string]bool{}}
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
	last := &f.lastEvent
	if bad {
		last = &f.lastReject
	} else {
		l.events, l.unwritten = l.events+1, append(l.unwritten, r)
		if l.inTurn && r.file < l.latest {
			l.wrong("out of order: %s follows an event of file %d", data, l.latest)
		}
		l.latest = r.file
	}
	switch due := f.next(*last, bad); {
	case r.n > due:
		l.wrong("lost or out of order: record %d of file %d is stored where %d was due", r.n, f.id, due)
	case r.n < due && !l.mayRepeat:
		l.wrong("repeated: record %d of file %d is stored after %d", r.n, f.id, *last)
	}
	if *last = r.n; at.After(f.lastStored) {
		f.lastStored = at
	}
	if f.delivery == "" {
		f.delivery = header.Get("File-Delivery")
		l.deliveries[f.delivery] = f
	}
	var buffer [64]byte
	if header.Get("File-Delivery") != f.delivery || header.Get("File-Record") != strconv.Itoa(r.n) || header.Get("File-Path") != f.name ||
		!bad && !bytes.Equal(data, r.payload(buffer[:0])) {
		l.wrong("altered: %s of the delivery %s of %s has the headers %v", data, f.delivery, f.name, header)
	}
}

// noticed takes the next notice.
func (l *ledger) noticed(data []byte) {
	var n struct {
		Kind, Delivery, Path, Error string
		Records, Rejected           int
	}
	if err := json.Unmarshal(data, &n); err != nil {
		l.wrong("altered: the notice %s: %v", data, err)
	}
	switch f := l.deliveries[n.Delivery]; {
	case n.Kind == "file.written" && !l.announced[n.Path]:
		l.announced[n.Path] = true
	case n.Kind == "file.completed" && f != nil && n.Records+n.Rejected > f.completions:
		f.completions = n.Records + n.Rejected // a file that grows is completed again
	case n.Kind == "file.failed" && n.Error == "superseded" && f != nil && f.replaced:
	default:
		l.wrong("repeated or unexpected: the notice %s", data)
	}
}

// deleted takes the content of a file that is about to be deleted.
func (l *ledger) deleted(content []byte) {
	lastLine := content[bytes.LastIndexByte(content[:len(content)-1], '\n')+1:]
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deletions = append(l.deletions, deletion{recordOf(lastLine), time.Now()})
}

// judge is for when no file is left on the server, and all that is stored has been read.
func (l *ledger) judge() {
	l.mu.Lock()
	deletions := l.deletions
	l.deletions = nil
	l.mu.Unlock()
	for _, d := range deletions {
		// The broker runs on this machine, so its times and ours are of one clock.
		if f := l.files[d.file]; f != nil && (!f.whole() || f.lastStored.After(d.at)) {
			l.wrong("deleted too soon: file %d went at %s, and its last record came at %s", f.id, d.at, f.lastStored)
		}
	}
	for _, f := range l.files {
		if !f.replaced && !f.whole() {
			l.wrong("lost: file %d is gone with %d records, and is stored up to event %d and reject %d", f.id, f.records, f.lastEvent, f.lastReject)
		} else if !f.replaced && f.completions != f.records {
			l.wrong("lost: file %d has no notice of its %d records", f.id, f.records)
		}
	}
	clear(l.files)
	clear(l.deliveries)
}

// written takes the sink's next file.
func (l *ledger) written(name string, content []byte) {
	if l.outputs++; name != outputName(l.outputs) || len(content) == 0 {
		l.wrong("repeated or lost: the sink's file %d is %s, of %d bytes", l.outputs, name, len(content))
	}
	var due []byte
	for line := range bytes.Lines(content) {
		if len(l.unwritten) == 0 {
			l.wrong("repeated: %s holds %q, and the stream has no more", name, line)
			return
		}
		if due = append(l.unwritten[0].payload(due[:0]), '\n'); !bytes.Equal(line, due) {
			l.wrong("lost, repeated or out of order: %s holds %q where %q was due", name, line, due)
			return
		}
		l.unwritten = l.unwritten[1:]
	}
}

func outputName(index int) string { return fmt.Sprintf("events-%06d.txt", index) }
