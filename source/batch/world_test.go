package batch

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world plays a source's part towards a planner: a clock, a directory, deliveries and a store.
type world struct {
	t       failer
	cfg     *config.Source
	once    bool
	now     time.Time
	planner *Planner
	state   *checkpoint.Batch
	stored  []byte

	files    map[wire.Path]*file
	versions int64
	unlisted bool // a folder cannot be listed
	held     map[wire.Path]string
	notices  []wire.Notice
}

type file struct {
	version checkpoint.Version
	text    string
	// presence is 0 once the file has been dealt with, and then outcome says how.
	presence Presence
	outcome  checkpoint.Outcome
	run      string
}

// newWorld takes a source's options in YAML's flow style. Its clock starts at noon on 1 March 2027.
func newWorld(t failer, options string) *world {
	t.Helper()
	return newWorldAt(t, options, time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC))
}

func newWorldAt(t failer, options string, now time.Time) *world {
	t.Helper()
	w := &world{t: t, now: now, stored: []byte("{}"), files: map[wire.Path]*file{}}
	w.configure(options)
	return w
}

func (w *world) configure(options string) {
	w.t.Helper()
	if !strings.Contains(options, "timezone") {
		options = strings.Replace(options, "batch: {", "batch: {timezone: UTC, ", 1)
	}
	all, err := config.Parse(fmt.Appendf(nil, "nats: {url: \"nats://localhost\"}\nsources: {s: {url: \"sftp://u@localhost/\", password: p, %s}}", options), nil)
	w.check(err)
	w.cfg = all.Sources["s"]
	w.restart()
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("%v", err)
	}
}

func want[T any](t failer, what string, got []T, wanted ...T) {
	t.Helper()
	if diff := cmp.Diff(wanted, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// restart forgets all but what was stored, and tells the planner of the entries again.
func (w *world) restart() {
	w.state = &checkpoint.Batch{}
	w.check(json.Unmarshal(w.stored, w.state))
	w.planner = New(w.cfg, w.state, w.once)
	for _, name := range slices.Sorted(maps.Keys(w.files)) {
		if f := w.files[name]; f.outcome != "" {
			w.planner.Record(f.run, name, f.outcome)
		}
	}
	w.tend()
}

func (w *world) removes() bool { return w.cfg.Delete }

// tend is what a source does before it starts any job. It checks that no change goes untold.
func (w *world) tend() (poll bool) {
	w.t.Helper()
	poll = w.planner.Tick(w.now)
	text, err := json.Marshal(w.state)
	if w.check(err); !w.planner.Changed() && string(text) != string(w.stored) {
		w.t.Fatalf("an untold change from\n%s to\n%s", w.stored, text)
	}
	if len(text) > 1<<20-4096 {
		w.t.Fatalf("a state of %d bytes", len(text))
	}
	for _, spent := range w.state.Spent {
		if w.removes() && same(&spent, w.Find(spent.Path)) {
			delete(w.files, spent.Path)
		}
	}
	w.notices, w.state.Notices, w.state.Spent = append(w.notices, w.state.Notices...), nil, nil
	w.stored, _ = json.Marshal(w.state)
	maps.DeleteFunc(w.files, func(_ wire.Path, f *file) bool { return w.removes() && f.outcome == checkpoint.FileStored })
	return poll
}

func (w *world) Find(name wire.Path) *checkpoint.Seen {
	if f := w.files[name]; f != nil {
		return &checkpoint.Seen{Path: name, Version: f.version}
	}
	return nil
}

func (w *world) Lacks(n checkpoint.Node) bool {
	f := w.files[n.Name]
	return !w.unlisted && (f == nil || f.outcome == checkpoint.FileStored)
}

// Removed is true as soon as it is asked, since this world's tend removes at once.
func (w *world) Removed(wire.Path) bool { return w.removes() }

func (w *world) write(name wire.Path, text string, presence Presence) {
	w.versions++
	w.files[name] = &file{version: checkpoint.Version{Modified: w.versions}, text: text, presence: presence}
}

func (w *world) put(names ...wire.Path) {
	for _, name := range names {
		w.write(name, "", Ready)
	}
}

// list writes a manifest. Spaces separate the names of a stage.
func (w *world) list(name wire.Path, stages ...string) {
	text := "<files>"
	for _, stage := range stages {
		text += "<parallel><file>" + strings.ReplaceAll(stage, " ", "</file><file>") + "</file></parallel>"
	}
	w.write(name, text+"</files>", Ready)
}

// pollOnce is one listing. It returns the files that start, and whether the planner wants another at once.
func (w *world) pollOnce() (started []wire.Path, again bool) {
	w.t.Helper()
	if again = w.tend(); !w.planner.WantsPolls() {
		return nil, false
	}
	for _, wanted := range w.planner.Look(w.now, w) {
		f := w.files[wanted.Manifest.Path]
		if f.presence != Ready {
			continue
		}
		stages, err := ParseManifest([]byte(f.text), anyName)
		if err == nil {
			err = w.planner.List(w.now, wanted, stages)
		}
		if err != nil {
			w.planner.Broken(w.now, wanted, err.Error())
		}
	}
	found := map[wire.Path]Presence{}
	for name, f := range w.files {
		run := w.planner.RunOf(name)
		trigger := w.cfg.DoneFileName.MarkerMatcher("s").Match(string(name)) || w.cfg.Batch.Manifest.Matcher("s").Match(string(name))
		switch {
		case f.presence == Busy:
			found[name] = Busy
		case f.presence == 0 || run == nil || trigger && (!w.planner.Travels(run) || name != run.Marker.Path):
		case w.planner.hasMarker() && run.Marker == nil:
			found[name] = Arriving
		default:
			found[name] = f.presence
		}
	}
	plan := w.planner.Observe(w.now, found)
	for name, run := range plan.Start {
		w.files[name].presence, w.files[name].run = Busy, run.ID
	}
	w.held = plan.Held
	return slices.Sorted(maps.Keys(plan.Start)), w.tend() || again || plan.Again
}

// poll lists until the planner is content, and returns the files that have started.
func (w *world) poll() (started []wire.Path) {
	w.t.Helper()
	for n, again := 0, true; again; n++ {
		if n > 1000 {
			w.t.Fatalf("the planner asks for poll after poll")
		}
		var more []wire.Path
		more, again = w.pollOnce()
		started = append(started, more...)
	}
	return started
}

// starts polls, and checks which files start.
func (w *world) starts(names ...wire.Path) {
	w.t.Helper()
	want(w.t, "files that start", w.poll(), names...)
}

// delivers is starts, after which those files are stored.
func (w *world) delivers(names ...wire.Path) {
	w.t.Helper()
	w.starts(names...)
	w.end(checkpoint.FileStored, names...)
}

func (w *world) end(outcome checkpoint.Outcome, names ...wire.Path) {
	for _, name := range names {
		f := w.files[name]
		f.presence, f.outcome = 0, outcome
		w.planner.Record(f.run, name, outcome)
	}
}

func (w *world) pass(d time.Duration) { w.now = w.now.Add(d) }

// told polls, and checks the notices since the last call. Each is its kind, and then its missing names after "-".
func (w *world) told(wanted ...string) {
	w.t.Helper()
	w.starts()
	var got []string
	for _, n := range w.notices {
		text := strings.TrimPrefix(string(n.Kind), "batch.")
		for _, name := range n.Missing {
			text += " -" + string(name)
		}
		got = append(got, text)
	}
	w.notices = nil
	want(w.t, "notices", got, wanted...)
}

func (w *world) wantAwake(awake bool) {
	w.t.Helper()
	want(w.t, "awake", []bool{w.planner.WantsPolls()}, awake)
}

func (w *world) wantFiles(names ...wire.Path) {
	w.t.Helper()
	want(w.t, "files on the server", slices.Sorted(maps.Keys(w.files)), names...)
}

func anyName(wire.Path) error { return nil }
