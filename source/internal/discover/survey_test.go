package discover_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/source/internal/discover"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

var noon = time.Unix(1_700_000_000, 0)

// folder surveys a start directory at chosen times.
type folder struct {
	cfg      *config.Source
	surveyor *discover.Surveyor
	entries  *state.Entries
}

func newFolder(t *testing.T, options string, entries ...*checkpoint.File) *folder {
	t.Helper()
	cfg, err := config.Parse([]byte(`sources: {s: {url: "sftp://host/in/", username: u, password: p, `+options+`}}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	f := &folder{cfg: cfg.Sources["s"], entries: state.NewEntries()}
	f.surveyor = discover.NewSurveyor(discover.NewSelector(f.cfg))
	for _, e := range entries {
		f.entries.Set(e.Place(), e)
	}
	return f
}

// survey takes files that are sorted by name.
func (f *folder) survey(after time.Duration, files ...remote.Entry) discover.Work {
	at := noon.Add(after)
	return f.surveyor.Survey(discover.Input{
		Listing: &discover.Listing{Began: at, Ended: at, Folders: map[string][]remote.Entry{".": files}},
		Entries: f.entries, Rules: state.Rules{Config: f.cfg}, BackoffUntil: func(string) time.Time { return time.Time{} },
	})
}

func listed(name string, size int64, age time.Duration) remote.Entry {
	return remote.Entry{Name: name, Size: size, ModTime: noon.Add(-age)}
}

func TestReadinessAndGrace(t *testing.T) {
	fresh, old := listed("a", 1, time.Minute), listed("a", 1, time.Hour)
	type files = []remote.Entry
	for name, c := range map[string]struct {
		options string
		polls   []files // 20 seconds apart
		why     string
		grace   time.Duration // from the first poll
	}{
		"just seen":             {"", []files{{old}}, "must stay unchanged", 0},
		"settled and old":       {"", []files{{old}, {old}}, "", 0},
		"settled and fresh":     {"", []files{{fresh}, {fresh}}, "", 10 * time.Minute},
		"old, but seen to grow": {"", []files{{listed("a", 0, time.Hour)}, {old}, {old}}, "", 10*time.Minute + 20*time.Second},
		"without a time":        {"", []files{{{Name: "a"}}, {{Name: "a"}}}, "", 10 * time.Minute},
		"only the time changes": {"uploadGrace: 0", []files{{old}, {fresh}}, "readLock: none", 0},
		"no readLock":           {"readLock: none", []files{{fresh}}, "", 0},
		"too young":             {"readLock: none, readLockMinAge: 2m", []files{{fresh}}, "readLockMinAge", 0},
		"no marker":             {"doneFileName: z", []files{{old}}, "done marker z", 0},
		"its marker":            {"doneFileName: z", []files{{fresh, listed("z", 0, 0)}}, "", 0},
		"an older marker":       {"doneFileName: z", []files{{fresh, listed("z", 0, time.Hour)}}, "must stay unchanged", 10 * time.Minute},
	} {
		f := newFolder(t, c.options)
		var got *discover.Candidate
		for i, poll := range c.polls {
			got = f.survey(time.Duration(i)*20*time.Second, poll...).Candidates[0]
		}
		if !strings.Contains(got.Why, c.why) || c.why == "" && got.Why != "" {
			t.Errorf("%s: it waits because %q, want %q", name, got.Why, c.why)
		}
		if got.GraceUntil.IsZero() != (c.grace == 0) || c.grace != 0 && got.GraceUntil.Sub(noon) != c.grace {
			t.Errorf("%s: its grace ends at %s, want %s after %s", name, got.GraceUntil, c.grace, noon)
		}
	}
}

func TestChores(t *testing.T) {
	file := listed("a", 1, time.Hour)
	begun := checkpoint.Progress{Events: checkpoint.Tally{Last: 1}}
	for name, c := range map[string]struct {
		entry  checkpoint.File
		listed bool
		want   discover.ChoreKind
	}{
		"delivered":            {checkpoint.File{State: checkpoint.Done}, true, 0},
		"gone":                 {checkpoint.File{State: checkpoint.Done}, false, discover.MarkAbsent},
		"gone for a day":       {checkpoint.File{State: checkpoint.Done, Absent: noon.AddDate(0, 0, -1).Unix()}, false, 0},
		"gone for eight days":  {checkpoint.File{State: checkpoint.Done, Absent: noon.AddDate(0, 0, -8).Unix()}, false, discover.Forget},
		"back":                 {checkpoint.File{State: checkpoint.Done, Absent: 1}, true, discover.MarkPresent},
		"gone while read":      {checkpoint.File{State: checkpoint.Reading, Stored: begun}, false, discover.Abandon},
		"gone before a record": {checkpoint.File{State: checkpoint.Reading}, false, discover.Forget},
		"to be moved":          {checkpoint.File{State: checkpoint.Published}, false, discover.Dispose},
		"in moveFailed":        {checkpoint.File{State: checkpoint.Failed, Location: "x"}, false, discover.Check},
	} {
		c.entry.Seen = checkpoint.Seen{Path: "a", Version: state.VersionOf(file)}
		var files []remote.Entry
		if c.listed {
			files = append(files, file)
		}
		var got discover.ChoreKind
		for _, chore := range newFolder(t, "", &c.entry).survey(0, files...).Chores {
			got = 10*got + chore.Kind
		}
		if got != c.want {
			t.Errorf("%s: the chores are %d, want %d", name, got, c.want)
		}
	}
}

func watched() *checkpoint.File {
	return &checkpoint.File{
		Seen: checkpoint.Seen{Path: "a", Version: checkpoint.Version{Size: 1, Modified: noon.Unix()}}, Location: "in/.done/a",
		State: checkpoint.Watched, Delivery: "D", Stored: checkpoint.Progress{Events: checkpoint.Tally{Last: 1}}, GraceUntil: noon.Add(10 * time.Minute),
	}
}

func TestAWatchedFileIsCheckedLessAndLessOftenAndWhenItsGraceEnds(t *testing.T) {
	f := newFolder(t, "", watched())
	var checks []time.Duration
	for after := time.Duration(0); after <= 10*time.Minute; after += 5 * time.Second {
		if len(f.survey(after).Chores) > 0 {
			checks = append(checks, after)
		}
	}
	if len(checks) > 16 || !slices.Equal(checks[:2], []time.Duration{0, 15 * time.Second}) || checks[len(checks)-1] != 10*time.Minute {
		t.Errorf("it is checked after %v", checks)
	}
}

func TestAWatchedFileIsKeptWhileALongerOneOfItsNameArrives(t *testing.T) {
	earlier := watched()
	f := newFolder(t, "", earlier)
	f.survey(9*time.Minute, listed("a", 5, -time.Hour))
	work := f.survey(20*time.Minute, listed("a", 9, -2*time.Hour))
	if len(work.Chores) > 0 || work.Candidates[0].Earlier != earlier {
		t.Errorf("the chores are %v, and the file may continue %v", work.Chores, work.Candidates[0].Earlier)
	}
}
