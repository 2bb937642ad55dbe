//go:build unix

package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/test/rig"
)

const (
	typedFields     = "fields: {file: integer, n: integer}"
	transformedRows = 60_000
)

// transformedPipe is one instance without a sink. The ledger knows only plain events, so these tests read the streams.
type transformedPipe struct {
	*pipe
	plainConfig string
}

func newTransformedPipe(t *testing.T, l layout, options string) transformedPipe {
	l.alone = true
	l.noSink = true
	p := transformedPipe{pipe: newPipe(t, l)}
	in := p.instances[0]
	text, err := os.ReadFile(in.config)
	check(t, err)
	p.plainConfig = string(text)
	in.Kill()
	p.setOptions(options)
	in.start()
	return p
}

// setOptions takes effect when the instance next starts.
func (p transformedPipe) setOptions(options string) {
	p.instances[0].config = rig.Config(p.t, strings.Replace(p.plainConfig, "delete: true,", "delete: true, "+options+",", 1))
}

// putRows makes a file appear whose record n has the values that row returns.
func (p transformedPipe) putRows(name string, row func(n int) (file int, value string)) {
	format := "%d,%s\n"
	if strings.HasSuffix(name, ".ndjson") {
		format = `{"file":"%d","n":"%s"}` + "\n"
	}
	var content []byte
	for n := 1; n <= transformedRows; n++ {
		file, value := row(n)
		content = fmt.Appendf(content, format, file, value)
	}
	p.disk.PutAt("in/"+name, content, time.Unix(1e9, 0))
}

func plainRow(n int) (file int, value string) { return 1, fmt.Sprint(n) }

type fileNotice struct {
	Kind, Error                 string
	Records, Rejected, Filtered int
}

// outcome waits until the file is deleted. It returns events as "NUMBER PAYLOAD", and the numbers of rejects.
func (p transformedPipe) outcome() (events, rejects []string, notices []fileNotice) {
	p.await("the source to delete the file", func() bool { return len(p.disk.Files("in")) == 0 })
	read := func(stream string, visit func(jetstream.Msg)) {
		p.readUpTo(stream, p.state(stream).State.LastSeq, func(m jetstream.Msg, _ time.Time) { visit(m) })
	}
	read(streamName, func(m jetstream.Msg) { events = append(events, m.Headers().Get("File-Record")+" "+string(m.Data())) })
	read("SFTPIPE_REJECTS", func(m jetstream.Msg) { rejects = append(rejects, m.Headers().Get("File-Record")) })
	read("SFTPIPE_NOTICES", func(m jetstream.Msg) {
		var n fileNotice
		check(p.t, json.Unmarshal(m.Data(), &n))
		notices = append(notices, n)
	})
	return events, rejects, notices
}

func wantSame[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s: number %d is %v, want %v", what, i+1, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: there are %d, want %d", what, len(got), len(want))
	}
}

// A CSV file resumes at an offset, and JSON Lines is read again from its start.
func forEachWayToResume(t *testing.T, test func(t *testing.T, l layout, name string)) {
	for _, c := range []struct {
		title, name string
		chained     bool
	}{{"csv", "a.csv", false}, {"ndjson", "a.ndjson", false}, {"csv without fast ingest", "a.csv", true}} {
		t.Run(c.title, func(t *testing.T) {
			t.Parallel()
			test(t, layout{chained: c.chained}, c.name)
		})
	}
}

func TestKilledInAGroup(t *testing.T) {
	t.Parallel()
	const groupRows = 10
	bad := func(n int) bool { return n%97 == 0 } // so a reject takes each place in a group
	var wantEvents, wantRejects, group []string
	last := 0
	for n := 1; n <= transformedRows; n++ {
		if bad(n) {
			wantRejects = append(wantRejects, fmt.Sprint(n))
		} else {
			group = append(group, fmt.Sprintf(`{"file":%d,"n":%d}`, (n-1)/groupRows, n))
			last = n
		}
		if n%groupRows == 0 {
			wantEvents = append(wantEvents, fmt.Sprintf("%d [%s]", last, strings.Join(group, ",")))
			group = nil
		}
	}
	forEachWayToResume(t, func(t *testing.T, l layout, name string) {
		p := newTransformedPipe(t, l, typedFields+", groupBy: file")
		p.dawdle.Store(true)
		// A held read leaves the reader inside a group.
		h := p.catch(readOn, 1, func() {
			p.putRows(name, func(n int) (int, string) {
				if bad(n) {
					return (n - 1) / groupRows, "x"
				}
				return (n - 1) / groupRows, fmt.Sprint(n)
			})
		})
		for _, next := range []struct {
			step
			skip int
		}{{event, 200}, {reject, 3}, {event, 5}} {
			p.doing = "killed before " + string(next.step)
			h = p.catch(next.step, next.skip, func() { p.kill(h) })
			// The tap counts, since the broker may not yet have stored all that was sent.
			sent := p.trap.count(firstEvent) + p.trap.count(event) + p.trap.count(commit)
			if sent >= len(wantEvents)-10 {
				break // too few events are left for a further trap
			}
		}
		p.kill(h)
		events, rejects, notices := p.outcome()
		wantSame(t, "events", events, wantEvents)
		wantSame(t, "rejects", rejects, wantRejects)
		wantSame(t, "notices", notices, []fileNotice{{Kind: "file.completed", Records: len(wantEvents), Rejected: len(wantRejects)}})
	})
}

func TestKilledInALongFilteredStretch(t *testing.T) {
	t.Parallel()
	const kept = 300 // at each end, of which every other one is filtered too
	var want []string
	row := func(n int) (int, string) {
		if n%2 == 0 && (n <= kept || n > transformedRows-kept) {
			return 1, fmt.Sprint(n)
		}
		return 0, fmt.Sprint(n)
	}
	for n := 1; n <= transformedRows; n++ {
		if file, _ := row(n); file == 1 {
			want = append(want, fmt.Sprintf(`%d {"file":1,"n":%[1]d}`, n))
		}
	}
	forEachWayToResume(t, func(t *testing.T, l layout, name string) {
		p := newTransformedPipe(t, l, typedFields+", filterRecord: '${json.file} == 1'")
		h := p.catch(readOn, 8, func() { p.putRows(name, row) })
		p.await("the events before the stretch", func() bool { return p.state(streamName).State.Msgs == kept/2 })
		h = p.catch(readOn, 3, func() { p.kill(h) })
		h = p.catch(event, 20, func() { p.kill(h) })
		p.kill(h)
		events, _, notices := p.outcome()
		wantSame(t, "events", events, want)
		wantSame(t, "notices", notices, []fileNotice{{Kind: "file.completed", Records: len(want), Filtered: transformedRows - len(want)}})
	})
}

func TestFieldsChangeUnderAFile(t *testing.T) {
	t.Parallel()
	numbered := func(format string) (events []string) {
		for n := 1; n <= transformedRows; n++ {
			events = append(events, fmt.Sprintf("%[1]d "+format, n))
		}
		return events
	}
	before := numbered(`{"file":1,"n":%[1]d}`)
	completed := fileNotice{Kind: "file.completed", Records: transformedRows}
	change := func(t *testing.T, options string) ([]string, []fileNotice) {
		p := newTransformedPipe(t, layout{}, typedFields)
		h := p.catch(event, 500, func() { p.putRows("a.csv", plainRow) })
		p.setOptions(options)
		p.kill(h)
		events, _, notices := p.outcome()
		return events, notices
	}
	t.Run("to the same events", func(t *testing.T) {
		t.Parallel()
		events, notices := change(t, "fields: {file: decimal, n: {type: integer, required: true}}")
		wantSame(t, "events", events, before)
		wantSame(t, "notices", notices, []fileNotice{completed})
	})
	t.Run("to other events", func(t *testing.T) {
		t.Parallel()
		events, notices := change(t, "fields: {n: string}")
		after := numbered(`{"n":"%[1]d"}`)
		superseded := slices.Index(events, after[0])
		if superseded < 500 {
			t.Fatalf("the new delivery begins at event %d", superseded+1)
		}
		wantSame(t, "events", events, slices.Concat(before[:superseded], after))
		wantSame(t, "notices", notices, []fileNotice{{Kind: "file.failed", Error: "superseded", Records: superseded}, completed})
	})
}
