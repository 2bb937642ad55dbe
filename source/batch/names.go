package batch

import (
	"encoding/json"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// everything is the glob of a batch that names no files: its run is whatever is there.
const everything = "**"

func (p *Planner) render(t expr.Template, at time.Time) wire.Path {
	if t.IsZero() {
		return ""
	}
	return wire.Path(path.Clean(t.Render(&expr.Env{Workflow: p.source.Name, Now: at, Location: p.rules.Timezone})))
}

func dated(t expr.Template) bool { return t.Uses(expr.Now) }

func (p *Planner) datedTriggers() bool {
	return dated(p.rules.Manifest) || p.hasMarker() && dated(p.source.DoneFileName)
}

// datedNames reports whether the names that a run waits for change with its time.
func (p *Planner) datedNames() bool {
	return p.datedTriggers() || slices.ContainsFunc(p.rules.Expect, dated) ||
		slices.ContainsFunc(p.rules.DependsOn, func(d config.Dependency) bool { return dated(d.File) || slices.ContainsFunc(d.Needs, dated) })
}

// triggers are the names of a run's done marker and manifest. Either may be empty.
type triggers struct{ marker, manifest wire.Path }

func (p *Planner) triggers(scheduled time.Time) triggers {
	t := triggers{manifest: p.render(p.rules.Manifest, scheduled)}
	if p.hasMarker() {
		t.marker = p.render(p.source.DoneFileName, scheduled)
	}
	return t
}

// hasMarker reports whether one done marker releases a whole run, as opposed to none or one for each file.
func (p *Planner) hasMarker() bool {
	return !p.source.DoneFileName.IsZero() && !p.source.DoneFileName.Uses(expr.FileName)
}

// expectsSame reports whether the runs of two times wait for the same names.
func (p *Planner) expectsSame(a, b time.Time) bool {
	return p.triggers(a) == p.triggers(b) && sameNames(p.nodes(a), p.nodes(b))
}

func sameNames(a, b []checkpoint.Node) bool {
	return slices.EqualFunc(a, b, func(x, y checkpoint.Node) bool { return x.Name == y.Name })
}

// nodes builds the graph that the options give a run.
func (p *Planner) nodes(scheduled time.Time) []checkpoint.Node {
	var nodes []checkpoint.Node
	index := map[wire.Path]int{}
	add := func(t expr.Template) int {
		name := p.render(t, scheduled)
		if _, known := index[name]; !known {
			index[name] = len(nodes)
			nodes = append(nodes, checkpoint.Node{Name: name, Glob: strings.ContainsAny(string(name), "*?[{")})
		}
		return index[name]
	}
	for _, t := range p.rules.Expect {
		add(t)
	}
	for _, d := range p.rules.DependsOn {
		i := add(d.File)
		for _, t := range d.Needs {
			need := add(t)
			nodes[i].Needs = append(nodes[i].Needs, nodes[need].Name)
		}
	}
	if len(nodes) == 0 && p.rules.Manifest.IsZero() {
		return []checkpoint.Node{{Name: everything, Glob: true}}
	}
	return nodes
}

// withListed returns the options' graph and the nodes of a manifest as one.
func (p *Planner) withListed(scheduled time.Time, listed []checkpoint.Node) []checkpoint.Node {
	nodes, marker := p.nodes(scheduled), p.triggers(scheduled).marker
	own := len(nodes)
	for _, n := range listed {
		if i := slices.IndexFunc(nodes[:own], func(o checkpoint.Node) bool { return o.Name == n.Name }); i >= 0 {
			nodes[i].Stage = n.Stage
			nodes[i].Glob = false
		} else {
			nodes = append(nodes, checkpoint.Node{Name: n.Name, Stage: n.Stage})
		}
	}
	// A marker that travels says that all is there, and not only what the manifest lists.
	if i := slices.IndexFunc(nodes, func(n checkpoint.Node) bool { return n.Name == marker && n.Stage > 0 }); i >= 0 {
		for _, n := range nodes[:own] {
			if n.Stage == 0 {
				nodes[i].Needs = append(nodes[i].Needs, n.Name)
			}
		}
	}
	return nodes
}

// rebuild gives a run the graph of the present options and of a manifest's nodes.
func (p *Planner) rebuild(run *checkpoint.Run, listed []checkpoint.Node) {
	if nodes := p.withListed(run.Scheduled, listed); !reflect.DeepEqual(nodes, run.Nodes) {
		run.Nodes = nodes
		p.changed = true
		delete(p.graphs, run)
	}
}

// pathOf returns the name behind a key of Run.Files.
func pathOf(key string) wire.Path {
	name, _ := wire.ParsePath(key) // it was made by Path.String
	return name
}

// storedSize is how many bytes a part of the state takes.
func storedSize[T wire.Path | []*checkpoint.Run](part T) int {
	text, _ := json.Marshal(part) // these types have nothing that could fail
	return len(text)
}
