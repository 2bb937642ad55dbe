package rotate

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/sink/internal/commit"
	"github.com/sftpipe/sftpipe/sink/internal/feed"
	"github.com/sftpipe/sftpipe/sink/internal/format"
	"github.com/sftpipe/sftpipe/sink/internal/naming"
)

// recorder is an Output that notes each finished file and reject.
type recorder struct{ log []string }

func (*recorder) HasRoom(checkpoint.SinkFile) bool { return true }
func (*recorder) Skip(feed.Event)                  {}

func (*recorder) Open(o commit.FileOptions) (*commit.File, error) {
	return &commit.File{Info: o.Info, Content: &bytes.Buffer{}}, nil
}

func (r *recorder) Reject(e feed.Event, _ error) error {
	r.log = append(r.log, "reject "+string(e.Data))
	return nil
}

func (r *recorder) Commit(g commit.Group, _ ...feed.Acks) error {
	for _, f := range g.Files {
		name := f.Info.Name.String()
		if f.Info.Part {
			name += " (part)"
		}
		r.log = append(r.log, fmt.Sprintf("%s=%s", name, f.Content))
	}
	return nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, options string) *config.Sink {
	t.Helper()
	all, err := config.Parse(fmt.Appendf(nil, "sinks: {o: {url: 'sftp://u@h/', password: p, subject: s, timezone: UTC, %s}}", options), nil)
	check(t, err)
	return all.Sinks["o"]
}

var midnight = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// play follows a script of events and commands: "wait DURATION" polls after that time, "maxAge DURATION" and "purge"
// change the stream, and "stop" and "drain" finish.
func play(t *testing.T, cfg *config.Sink, script []string) []string {
	t.Helper()
	names, err := naming.New(cfg, "0123456789")
	check(t, err)
	fileFormat, err := format.New(cfg, nil)
	check(t, err)
	status := feed.Status{CaughtUp: true, Now: midnight}
	out := &recorder{}
	w := New(Options{
		Config: cfg, Format: fileFormat, Names: names, Output: out,
		Ignore: func(e feed.Event) bool { return string(e.Data) == "unwanted" },
		Now:    func() time.Time { return status.Now.Add(-7 * time.Second) }, // the clocks differ
	})
	defer w.Close()
	for _, line := range script {
		command, argument, _ := strings.Cut(line, " ")
		duration, _ := time.ParseDuration(argument)
		switch command {
		case "wait":
			status.Now = status.Now.Add(duration)
			before := len(out.log)
			due := w.Due()
			check(t, w.Advance(status))
			if len(out.log) > before && status.FirstSequence == 0 && (due.IsZero() || due.After(w.opts.Now())) {
				t.Errorf("a file was finished at %s, and due at %s", w.opts.Now(), due)
			}
		case "maxAge":
			status.MaxAge = duration
			check(t, w.Advance(status))
		case "purge":
			status.FirstSequence = status.Through.Sequence + 1
		case "stop", "drain":
			check(t, w.Finish(status, command == "drain"))
		default:
			e := feed.Event{Msg: &nats.Msg{Data: []byte(line)}, Sequence: status.Through.Sequence + 1, Stored: status.Now}
			status.Through = e.Place()
			check(t, w.Write(e))
		}
	}
	return out.log
}

func list(items ...string) []string { return items }

func TestRotation(t *testing.T) {
	const (
		hourly     = `rotateSchedule: "0 * * * *"`
		byWindow   = hourly + `, numbered: false, fileName: "${date:window:HH}.csv"`
		iban, card = `{"id":1,"iban":2}`, `{"id":3,"card":4}`
	)
	for name, c := range map[string]struct {
		options      string
		script, want []string
	}{
		"by events":           {"rotateEvents: 2", list("a", "unwanted", "b", "c"), list("o-000001.txt=a\nb\n")},
		"by size":             {"rotateSize: 5", list("a", "b", "c", "longer"), list("o-000001.txt=a\nb\n", "o-000002.txt=c\n", "o-000003.txt=longer\n")},
		"before the interval": {"", list("a", "wait 59s"), nil},
		"after the interval":  {"", list("wait 1h", "a", "wait 59s", "b", "wait 1s"), list("o-000001.txt=a\nb\n")},
		"by window":           {hourly, list("wait 0s", "a", "wait 59m", "b", "wait 61s"), list("o-000001.txt=a\nb\n")},
		"quiet windows": {
			byWindow + ", writeEmpty: true", list("wait 1s", "wait 2h", iban, "wait 1h"), list("00.csv=", "01.csv=", "02.csv=id,iban\n1,2\n"),
		},
		"a stop finishes a file":     {"", list("a", "stop"), list("o-000001.txt=a\n")},
		"a stop leaves a window":     {hourly, list("a", "stop"), nil},
		"unless it is the only copy": {byWindow, list(iban, "purge", "wait 1s", card, "stop"), list("00.csv=id,iban,card\n1,2,\n3,,4\n")},
		"a purge closes a file":      {hourly, list("a", "purge", "wait 1s"), list("o-000001.txt=a\n")},
		"before events expire":       {hourly, list("maxAge 30m", "a", "wait 26m", "b", "wait 1m"), list("o-000001.txt=a\nb\n")},
		"a reject closes no file":    {"fileName: o.csv", list(iban, `{"x":1,"x":2}`, iban, "drain"), list(`reject {"x":1,"x":2}`, "o-000001.csv=id,iban\n1,2\n1,2\n")},
		"optional keys close one file": {
			"fileName: o.csv, rotateEvents: 2", list(iban, card, iban, iban, card),
			list("o-000001.csv=id,iban\n1,2\n", "o-000002.csv=id,iban,card\n3,,4\n1,2,\n", "o-000003.csv=id,iban,card\n1,2,\n3,,4\n"),
		},
		"each name has its own columns": {
			`fileName: "${json.id}.csv"`, list(iban, card, `{"id":1,"x":5}`, card, "drain"),
			list("1-000001.csv=id,iban\n1,2\n", "3-000001.csv=id,card\n3,4\n", "1-000002.csv=id,iban,x\n1,,5\n", "3-000002.csv=id,card\n3,4\n"),
		},
		"a filter": {
			`filterRecord: "${json.id} == 3"`, list(iban, card, "bad", "drain"), list("reject bad", "o-000001.txt="+card+"\n"),
		},
		"header and trailer": {
			byWindow + `, writeEmpty: true, fields: {id: integer}, header: "H ${file:name} ${index}", trailer: "T ${count} ${sum:id}"`,
			list("wait 1s", iban, `{"id":"x"}`, card, "wait 2h"),
			list(`reject {"id":"x"}`, "00.csv=H 00.csv 000001\nid\n1\n3\nT 2 4\n", "01.csv=H 01.csv 000002\nid\nT 0 0\n"),
		},
		"a full trailer closes a file": {
			`trailer: "${sum:n:1}"`, list(`{"n":5}`, `{"n":10}`, `{"n":4}`, `{"n":1}`, "drain"),
			list(`reject {"n":10}`, "o-000001.txt={\"n\":5}\n{\"n\":4}\n9\n", "o-000002.txt={\"n\":1}\n1\n"),
		},
		"the trailer counts towards the size": {
			`rotateSize: 8, trailer: "T${count}"`, list("a", "b", "c", "drain"), list("o-000001.txt=a\nb\nT2\n", "o-000002.txt=c\nT1\n"),
		},
		"later parts of a window": {
			byWindow + ", rotateEvents: 1", list(iban, iban, "wait 1h", iban),
			list("00.csv=id,iban\n1,2\n", "00.csv (part)=id,iban\n1,2\n", "01.csv=id,iban\n1,2\n"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, play(t, parse(t, c.options), c.script)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestCheckMaxAge(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		options string
		maxAge  time.Duration
		fits    bool
	}{
		{`rotateSchedule: "0 0 * * *"`, time.Hour, true},
		{`numbered: false, rotateSchedule: "0 0 * * *"`, 0, true},
		{`numbered: false, rotateSchedule: "0 0 * * *"`, day, false},
		{`numbered: false, rotateSchedule: "0 0 * * *"`, 2 * day, true},
		{`numbered: false, rotateSchedule: "0 0 * * MON-FRI"`, 2 * day, false},
		{"numbered: false, rotateInterval: 2h", time.Hour, false},
		{"numbered: false", time.Hour, true},
		{"numbered: false, rotateEvents: 1", time.Second, true},
	} {
		if err := CheckMaxAge(parse(t, c.options), c.maxAge, midnight); (err == nil) != c.fits {
			t.Errorf("%s with %s: %v", c.options, c.maxAge, err)
		}
	}
}
