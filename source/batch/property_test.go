package batch

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// model is a generated set of files, and what the options promise of it, worked out without the planner.
type model struct {
	*world
	names                                     []wire.Path
	before                                    map[wire.Path][]wire.Path // all that must have ended before a file starts
	stages                                    []string
	scheduled, marker, manifest, skip, goesOn bool

	absent   map[wire.Path]bool
	outcomes map[wire.Path]checkpoint.Outcome
}

var mostly = rapid.SampledFrom([]bool{true, false, true})

func newModel(t *rapid.T) *model {
	m := &model{
		before: map[wire.Path][]wire.Path{}, scheduled: rapid.Bool().Draw(t, "schedule"), marker: mostly.Draw(t, "marker"),
		manifest: rapid.Bool().Draw(t, "manifest"), goesOn: rapid.Bool().Draw(t, "continue"),
	}
	m.skip = m.marker && mostly.Draw(t, "skip")
	// The order of the names is not that of the graph.
	m.names = rapid.Permutation([]wire.Path{"a", "b", "c", "d", "e", "f", "g%"}).Draw(t, "names")[:7-rapid.IntRange(0, 6).Draw(t, "fewer files")]
	var expect, dependsOn []string
	for i, name := range m.names {
		var needs []string
		for _, earlier := range m.names[:i] {
			if !mostly.Draw(t, "no edge") {
				needs = append(needs, string(earlier))
				m.before[name] = slices.Concat(m.before[name], m.before[earlier], []wire.Path{earlier})
			}
		}
		if expect = append(expect, string(name)); needs != nil {
			dependsOn = append(dependsOn, fmt.Sprintf("%s: [%s]", string(name), strings.Join(needs, ", ")))
		}
		if i == 0 || rapid.Bool().Draw(t, "new stage") {
			m.stages = append(m.stages, "")
		}
		last := len(m.stages) - 1
		m.stages[last] = strings.TrimSpace(m.stages[last] + " " + string(name))
		for _, earlier := range strings.Fields(strings.Join(m.stages[:last], " ")) {
			if m.manifest {
				m.before[name] = append(m.before[name], wire.Path(earlier))
			}
		}
	}
	option := func(on bool, text string) string { return map[bool]string{true: text}[on] }
	m.world = newWorld(t, option(rapid.Bool().Draw(t, "delete"), "delete: true, ")+option(m.marker, "doneFileName: END, ")+"batch: {"+
		option(m.scheduled, nightly)+option(m.skip, "onMissing: skip, ")+option(m.goesOn, "onFailure: continue, ")+
		option(dependsOn != nil, "dependsOn: {"+strings.Join(dependsOn, ", ")+"}, ")+
		option(m.manifest, "manifest: plan")+option(!m.manifest, "expect: ["+strings.Join(expect, ", ")+"]")+"}")
	if m.marker && m.manifest && rapid.Bool().Draw(t, "the marker travels") {
		m.stages, m.before["END"] = append(m.stages, "END"), m.names
	}
	return m
}

func (m *model) ended(name wire.Path) bool {
	return m.absent[name] || m.outcomes[name] == stored || m.outcomes[name] == failed && m.goesOn
}

func (m *model) free(name wire.Path) bool {
	return !slices.ContainsFunc(m.before[name], func(other wire.Path) bool { return !m.ended(other) })
}

func (m *model) with(presence Presence) (names []wire.Path) {
	for _, name := range slices.Sorted(maps.Keys(m.files)) {
		if m.files[name].presence == presence && name != "plan" && (name != "END" || m.before[name] != nil) {
			names = append(names, name)
		}
	}
	return names
}

func (m *model) checkStarts(started []wire.Path) {
	for _, name := range started {
		if !m.free(name) {
			m.t.Fatalf("%s has started before all of %s have ended: %v", name, m.before[name], m.outcomes)
		}
		if m.outcomes[name] == stored {
			m.t.Fatalf("%s has started again", name)
		}
	}
}

// playRun brings one set in a generated order, with failures, breaks and restarts, until its run ends.
func (m *model) playRun(t *rapid.T) {
	m.absent, m.outcomes, m.notices = map[wire.Path]bool{}, map[wire.Path]checkpoint.Outcome{}, nil
	coming := slices.Clone(m.names)
	if m.manifest {
		coming = append(coming, "plan")
	}
	if m.marker && !m.skip {
		coming = append(coming, "END")
	}
	coming = rapid.Permutation(coming).Draw(t, "arrivals")
	if m.marker && m.manifest && !m.skip { // a marker vouches for the manifest that is there
		plan, marker := slices.Index(coming, "plan"), slices.Index(coming, "END")
		coming[min(plan, marker)], coming[max(plan, marker)] = "plan", "END"
	}
	if m.skip {
		coming = append(slices.DeleteFunc(coming, func(name wire.Path) bool {
			// One that has failed and is still there is not absent.
			m.absent[name] = name != "plan" && (m.files[name] == nil || m.files[name].outcome == stored) && !mostly.Draw(t, "present")
			return m.absent[name]
		}), "END")
	}
	pick := func(names []wire.Path) wire.Path { return rapid.SampledFrom(names).Draw(t, "file") }
	for step := 0; len(m.notices) == 0; step++ {
		action := step % 6 // in the end all goes well
		if step < 60 {
			action = rapid.IntRange(0, 9).Draw(t, "action")
		} else if step > 600 {
			t.Fatalf("the run does not end: %s", m.stored)
		}
		busy, arriving := m.with(Busy), m.with(Arriving)
		switch {
		case action == 0 && len(coming) > 0:
			if coming[0] == "plan" {
				m.list("plan", m.stages...)
			} else if m.write(coming[0], "", Arriving); coming[0] == "END" {
				m.files["END"].presence = Ready
			}
			coming = coming[1:]
		case action == 1 && arriving != nil:
			m.files[pick(arriving)].presence = Ready
		case (action == 2 || action == 6) && busy != nil:
			name, outcome := pick(busy), map[int]checkpoint.Outcome{2: stored, 6: failed}[action]
			m.end(outcome, name)
			m.outcomes[name] = outcome
		case action == 3 && !m.goesOn:
			for _, name := range slices.Sorted(maps.Keys(m.outcomes)) {
				if f := m.files[name]; m.outcomes[name] == failed && f.presence == 0 {
					f.presence = Ready // as on a retry
				}
			}
		case action == 4:
			m.checkStarts(m.poll())
			m.checkNoneIsKeptWaiting(coming)
		case action == 5:
			m.pass(time.Second)
		case action == 7:
			started, _ := m.pollOnce()
			m.checkStarts(started)
		case action == 8 && busy != nil: // a break before anything of the file is stored
			m.files[pick(busy)].presence = Ready
		case action == 9:
			m.restart()
		}
	}
	m.checkEnd()
}

func (m *model) checkNoneIsKeptWaiting(coming []wire.Path) {
	for _, name := range m.with(Ready) {
		if m.free(name) && len(m.notices) == 0 && !slices.Contains(coming, "END") && !slices.Contains(coming, "plan") {
			m.t.Fatalf("%s could start, and %s: %s", name, m.held[name], m.stored)
		}
	}
}

func (m *model) checkEnd() {
	kind := wire.BatchCompleted
	var files, missing []wire.Path
	for _, name := range append(slices.Clone(m.names), "END") {
		switch {
		case name == "END" && m.before[name] == nil:
		case !m.ended(name):
			m.t.Fatalf("the run has ended without %s: %+v", name, m.notices)
		case m.outcomes[name] == stored:
			files = append(files, name)
		default:
			if missing = append(missing, name); !m.absent[name] {
				kind = wire.BatchFailed
			}
		}
	}
	m.restart()
	m.starts()
	n := m.notices[0]
	want(m.t, "notices", []wire.Kind{n.Kind, wire.Kind(fmt.Sprint(len(m.notices)))}, kind, "1")
	want(m.t, "files", n.Files, slices.Sorted(slices.Values(files))...)
	want(m.t, "missing", slices.Sorted(slices.Values(n.Missing)), slices.Sorted(slices.Values(missing))...)
	m.wantAwake(!m.scheduled)
}

// A failure prints the seed, which -rapid.seed takes.
func TestGeneratedRuns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t)
		for range 3 {
			m.pass(day)
			m.playRun(t)
		}
	})
}
