package state_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

type entry = checkpoint.File

var (
	noon    = time.Unix(1_700_000_000, 0)
	read    = checkpoint.Version{Size: 100, Modified: noon.Unix()}
	longer  = checkpoint.Version{Size: 200, Modified: noon.Unix() + 60}
	shorter = checkpoint.Version{Size: 50, Modified: noon.Unix() + 60}
	file    = checkpoint.Seen{Path: "a.csv", Version: read}
	claim   = state.Claim{Seen: file, Owner: "me", Options: "now", Floor: &checkpoint.Floor{}}
)

// trait makes an entry a special case.
type trait func(*entry)

func inGrace(e *entry)    { e.GraceUntil = noon.Add(10 * time.Minute) }
func hasFailed(e *entry)  { e.Error = "broken" }
func hidden(e *entry)     { e.Location = "in/.sftpipe-D" }
func setAside(e *entry)   { e.Location = "in/.failed/a.csv" }
func wasRefused(e *entry) { e.Refusal = "denied" }
func toDelete(e *entry)   { state.Aim(e, state.Destination{Target: "in/.sftpipe-D", Delete: true}) }
func toMove(e *entry)     { state.Aim(e, state.Destination{Target: "in/.done/a.csv"}) }
func archived(e *entry) {
	e.Location = "in/.done/a.csv"
	e.Archived = true
}

func entryIn(s checkpoint.State, traits ...trait) *entry {
	e := &entry{Seen: file, State: s, Delivery: "D", Options: "now"}
	for _, t := range traits {
		t(e)
	}
	return e
}

// A step returns the entry after a transition, or nil if it is removed.
type step func(*entry) *entry

func inPlace(change func(*entry)) step {
	return func(e *entry) *entry {
		change(e)
		return e
	}
}

func unlessRemoved(change func(*entry) bool) step {
	return func(e *entry) *entry {
		if change(e) {
			return nil
		}
		return e
	}
}

func changedTo(v checkpoint.Version) step {
	return unlessRemoved(func(e *entry) bool { return state.Changed(e, v, &checkpoint.Floor{}) })
}

var (
	begin    step = func(e *entry) *entry { return state.Begin(e, "E", claim) }
	resume   step = func(e *entry) *entry { return state.Resume(e, claim) }
	follow   step = func(e *entry) *entry { return new(state.Follow(e)) }
	goBack   step = func(e *entry) *entry { return new(state.Return(e)) }
	spend    step = func(*entry) *entry { return new(state.Spend(file, "D", "")) }
	stay          = inPlace(state.Stay)
	endGrace      = unlessRemoved(state.EndGrace)
	detach        = unlessRemoved(func(e *entry) bool { return state.Detach(e, "E") })
)

const none = "none"

var transitions = []struct {
	name string
	from *entry
	step step
	want string // the state, and then the location if there is one
}{
	{"a new file is claimed", nil, begin, "reading"},
	{"a file is there before startFrom: now", nil, func(*entry) *entry { return state.Remember(file) }, "done"},
	{"a marker is used", nil, spend, "spent"},
	{"a changed file is delivered again", entryIn(checkpoint.Done), begin, "reading"},
	{"a moved file is replayed", entryIn(checkpoint.Done, archived), begin, "reading in/.done/a.csv"},
	{"a watched file is replayed", entryIn(checkpoint.Watched, hidden), begin, "reading in/.sftpipe-D"},
	{"a failed file is retried", entryIn(checkpoint.Failed, hasFailed, setAside), resume, "reading in/.failed/a.csv"},
	{"reading pauses", entryIn(checkpoint.Reading), inPlace(state.Pause), "reading"},
	{"the end is held", entryIn(checkpoint.Reading), inPlace(func(e *entry) { state.Hold(e, "why") }), "reading"},
	{"all is stored", entryIn(checkpoint.Reading), inPlace(func(e *entry) { state.Complete(e, false) }), "published"},
	{"reading fails", entryIn(checkpoint.Reading), inPlace(func(e *entry) { state.Fail(e, "broken", false) }), "failing"},

	{"a delivered file stays", entryIn(checkpoint.Published, inGrace), stay, "done"},
	{"a moved file has been continued", entryIn(checkpoint.Published, archived, inGrace), stay, "watched in/.done/a.csv"},
	{"a file is moved within its grace", entryIn(checkpoint.Published, toMove, inGrace), follow, "watched in/.done/a.csv"},
	{"a file is hidden within its grace", entryIn(checkpoint.Published, toDelete, inGrace), follow, "watched in/.sftpipe-D"},
	{"a file cannot be renamed within its grace", entryIn(checkpoint.Published, inGrace), inPlace(state.Watch), "watched"},
	{"a retried file goes back", entryIn(checkpoint.Published, setAside, toMove), goBack, "done"},
	{"a hidden file is checked", entryIn(checkpoint.Published, toDelete), inPlace(state.Take), "taken"},
	{"a file grows before it is moved", entryIn(checkpoint.Published), changedTo(longer), "reading"},
	{"a file is replaced before it is moved", entryIn(checkpoint.Published), changedTo(shorter), none},
	{"a file that could not be moved changes", entryIn(checkpoint.Published, wasRefused), changedTo(longer), "done"},
	{"a replayed file changes", entryIn(checkpoint.Published, archived), changedTo(longer), none},
	{"a file cannot be deleted", entryIn(checkpoint.Taken, toDelete), func(e *entry) *entry { return new(state.Undeletable(e, "denied")) }, "taken in/.sftpipe-D"},

	{"a hidden file grows", entryIn(checkpoint.Watched, hidden, inGrace), changedTo(longer), "reading in/.sftpipe-D"},
	{"a hidden file is rewritten", entryIn(checkpoint.Watched, hidden, inGrace), changedTo(shorter), "reading in/.sftpipe-D"},
	{"a moved file grows", entryIn(checkpoint.Watched, archived, inGrace), changedTo(longer), "reading in/.done/a.csv"},
	{"a hidden file's grace ends", entryIn(checkpoint.Watched, hidden, inGrace), endGrace, "published in/.sftpipe-D"},
	{"a moved file's grace ends", entryIn(checkpoint.Watched, archived, inGrace), endGrace, none},
	{"another file continues a hidden one", entryIn(checkpoint.Watched, hidden, inGrace), detach, "watched in/.sftpipe-D"},
	{"another file continues a moved one", entryIn(checkpoint.Watched, archived, inGrace), detach, none},

	{"a failed file stays", entryIn(checkpoint.Failing, hasFailed), stay, "failed"},
	{"a failed file is moved", entryIn(checkpoint.Failing, hasFailed, toMove), follow, "failed in/.done/a.csv"},
	{"a hidden file that has failed goes back", entryIn(checkpoint.Failing, hasFailed, hidden, toMove), goBack, "failed"},
	{"a failed file changes before it is moved", entryIn(checkpoint.Failing, hasFailed), changedTo(longer), "failed"},
	{"a hidden file that has failed changes", entryIn(checkpoint.Failing, hasFailed, hidden), changedTo(longer), "reading in/.sftpipe-D"},
	{"a failed file grows where it was moved", entryIn(checkpoint.Failed, hasFailed, setAside, inGrace), changedTo(longer), "reading in/.failed/a.csv"},
	{"a failed file's grace ends", entryIn(checkpoint.Failed, hasFailed, setAside, inGrace), endGrace, "failed in/.failed/a.csv"},
	{"another file continues a failed one", entryIn(checkpoint.Failed, hasFailed, setAside), detach, none},

	{"a hidden marker is checked", entryIn(checkpoint.Spent, toDelete), inPlace(state.Take), "taken"},
	{"a marker is written again", entryIn(checkpoint.Spent), changedTo(longer), none},
}

func describe(e *entry) string {
	if e == nil {
		return none
	}
	return strings.TrimSpace(fmt.Sprint(e.State, " ", e.Location))
}

func TestEveryTransition(t *testing.T) {
	for _, c := range transitions {
		from := c.from
		if from != nil {
			from = from.Clone()
		}
		e := c.step(from)
		if got := describe(e); got != c.want {
			t.Errorf("%s: %s, want %s", c.name, got, c.want)
		}
		if e == nil {
			continue
		}
		if failed := e.State == checkpoint.Failed || e.State == checkpoint.Failing; failed != (e.Error != "") {
			t.Errorf("%s: it is %s with the error %q", c.name, e.State, e.Error)
		}
		if e.State == checkpoint.Reading && describe(c.from) != "reading" && (e.Floor == nil || e.Target != "") {
			t.Errorf("%s: it is being read with the floor %v and the target %q", c.name, e.Floor, e.Target)
		}
	}
}

func TestProgressIsTrustedOnlyForTheSameFileAndOptions(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*state.Claim)
		trusted bool
	}{
		"the same":      {func(*state.Claim) {}, true},
		"other version": {func(c *state.Claim) { c.Version = longer }, false},
		"other options": {func(c *state.Claim) { c.Options = "other" }, false},
	} {
		prior, next := entryIn(checkpoint.Reading), claim
		prior.Bookmark = &checkpoint.Bookmark{}
		c.change(&next)
		if e := state.Resume(prior, next); e.Unverified == c.trusted || (e.Bookmark != nil) != c.trusted || prior.Bookmark == nil {
			t.Errorf("%s: %+v", name, e)
		}
	}
}

func source(t *testing.T, options string) *config.Source {
	t.Helper()
	cfg, err := config.Parse([]byte(`nats: {embedded: true}
sources: {s: {url: "sftp://host/in/", username: u, password: p, `+options+`}}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	return cfg.Sources["s"]
}

func TestNeedAndCanResume(t *testing.T) {
	muchLater := checkpoint.Version{Size: 200, Modified: noon.Unix() + 3600}
	with := func(options string) trait { return func(e *entry) { e.Options = options } }
	held := func(e *entry) { e.Held = "why" }
	for _, c := range []struct {
		name    string
		options string
		entry   *entry
		version checkpoint.Version
		after   time.Duration
		need    state.Need
		resumes bool
	}{
		{"new", "", nil, read, 0, state.NeedNew, false},
		{"unfinished", "", entryIn(checkpoint.Reading), read, 0, state.NeedAgain, true},
		{"unfinished and changed", "", entryIn(checkpoint.Reading), shorter, 0, state.NeedNew, true},
		{"delivered", "", entryIn(checkpoint.Done), read, 0, state.NeedNothing, false},
		{"changed", "", entryIn(checkpoint.Done), longer, 0, state.NeedNew, false},
		{"appended to", "onChange: append", entryIn(checkpoint.Done), longer, time.Hour, state.NeedNew, true},
		{"ignored", "onChange: ignore", entryIn(checkpoint.Done, inGrace), longer, 0, state.NeedNothing, false},
		{"back after an absence", "onChange: ignore", entryIn(checkpoint.Done, func(e *entry) { e.Absent = 1 }), longer, 0, state.NeedNew, false},
		{"longer within the grace", "", entryIn(checkpoint.Done, inGrace), muchLater, time.Minute, state.NeedNew, true},
		{"longer within the grace, and seen later", "", entryIn(checkpoint.Done, inGrace), longer, time.Hour, state.NeedNew, true},
		{"longer after the grace", "", entryIn(checkpoint.Done, inGrace), muchLater, time.Hour, state.NeedNew, false},
		{"shorter within the grace", "", entryIn(checkpoint.Done, inGrace), shorter, 0, state.NeedNew, false},
		{"longer, with onChange", "onChange: restart", entryIn(checkpoint.Done, inGrace), longer, 0, state.NeedNew, false},
		{"watched", "", entryIn(checkpoint.Watched, inGrace), longer, 0, state.NeedNothing, true},
		{"about to be moved", "", entryIn(checkpoint.Published), longer, 0, state.NeedNothing, true},
		{"failed", "", entryIn(checkpoint.Failed), read, 0, state.NeedNothing, true},
		{"failed and changed", "onChange: restart", entryIn(checkpoint.Failed), shorter, time.Hour, state.NeedNew, true},
		{"failed under other options", "", entryIn(checkpoint.Failed, with("other")), read, 0, state.NeedAgain, true},
		{"failed under the last release", "", entryIn(checkpoint.Failed, with("previous")), read, 0, state.NeedNothing, true},
		{"unreadable", "", entryIn(checkpoint.Failed, func(e *entry) { e.Unreadable = true }), read, 0, state.NeedAgain, true},
		{"replayed", "", entryIn(checkpoint.Reading, func(e *entry) { e.Ask = checkpoint.Replay }), read, 0, state.NeedAgain, false},
		{"binary and unfinished", "fileType: binary", entryIn(checkpoint.Reading), read, 0, state.NeedAgain, true},
		{"binary and changed", "fileType: binary", entryIn(checkpoint.Reading), longer, 0, state.NeedNew, false},
		{"binary and held", "fileType: binary", entryIn(checkpoint.Reading, held), longer, 0, state.NeedNew, true},
		{"binary and delivered", "fileType: binary", entryIn(checkpoint.Done, inGrace), longer, 0, state.NeedNew, false},
		{"binary and failed", "fileType: binary", entryIn(checkpoint.Failed), longer, 0, state.NeedNew, false},
	} {
		rules := state.Rules{Config: source(t, c.options), Options: "now", PreviousOptions: "previous"}
		if got := rules.Need(c.entry, c.version); got != c.need {
			t.Errorf("%s: the need is %d, want %d", c.name, got, c.need)
		}
		if got := rules.CanResume(c.entry, c.version, noon.Add(c.after)); got != c.resumes {
			t.Errorf("%s: resumes is %t", c.name, got)
		}
	}
}

func TestDestination(t *testing.T) {
	const both = "delete: true, moveFailed: .failed"
	for _, c := range []struct {
		options string
		traits  []trait
		want    string
	}{
		{"", nil, ""},
		{"move: .done", nil, "/in/.done/a.csv"},
		{"move: .done", []trait{archived}, ""},
		{"move: .done", []trait{hasFailed}, ""},
		{both, nil, "/in/.sftpipe-D"},
		{both, []trait{func(e *entry) { e.Truncated = true }}, ""},
		{both, []trait{func(e *entry) { e.Unselected = true }}, ""},
		{both, []trait{hasFailed}, "/in/.failed/a.csv"},
		{both, []trait{hasFailed, func(e *entry) { e.Unreadable = true }}, ""},
		{both, []trait{hasFailed, setAside}, ""},
		{both, []trait{hasFailed, hidden}, "/in/.failed/a.csv"},
		{"delete: true", []trait{hasFailed, hidden}, "/in/a.csv"},
		{"", []trait{setAside}, "/in/a.csv"},
	} {
		e := entryIn(checkpoint.Published, c.traits...)
		got := state.DestinationOf(source(t, c.options), e, noon)
		if strings.TrimPrefix(got.Target, "/") != strings.TrimPrefix(c.want, "/") || got.Delete != strings.Contains(c.want, ".sftpipe-") {
			t.Errorf("%q with %+v: %+v, want %q", c.options, e, got, c.want)
		}
	}
}
