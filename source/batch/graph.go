package batch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// graph answers questions about a run's nodes, which it knows by their indexes.
type graph struct {
	nodes []checkpoint.Node
	index map[wire.Path]int
	globs []int // the narrowest first
	// needs holds the nodes that each waits for, directly or through others, the nearest first. needed is their union.
	needs  map[int][]int
	needed map[int]bool
}

func (p *Planner) graph(run *checkpoint.Run) *graph {
	if p.graphs[run] == nil {
		p.graphs[run] = newGraph(run.Nodes)
	}
	return p.graphs[run]
}

func newGraph(nodes []checkpoint.Node) *graph {
	g := &graph{nodes: nodes, index: make(map[wire.Path]int, len(nodes)), needs: map[int][]int{}, needed: map[int]bool{}}
	for i, n := range nodes {
		g.index[n.Name] = i
		if n.Glob {
			g.globs = append(g.globs, i)
		}
	}
	fixedText := func(i int) int { return len(strings.NewReplacer("*", "", "?", "").Replace(string(nodes[i].Name))) }
	slices.SortStableFunc(g.globs, func(a, b int) int { return cmp.Compare(fixedText(b), fixedText(a)) })
	for i, n := range nodes {
		if len(n.Needs) == 0 {
			continue
		}
		seen := map[int]bool{}
		for queue := slices.Clone(n.Needs); len(queue) > 0; queue = queue[1:] {
			if need, ok := g.index[queue[0]]; ok && !seen[need] {
				seen[need] = true
				g.needed[need] = true
				g.needs[i] = append(g.needs[i], need)
				queue = append(queue, nodes[need].Needs...)
			}
		}
	}
	return g
}

// members returns the nodes that a file belongs to: its name, and each glob that matches it. Of two nodes of which one
// waits for the other it belongs only to the narrower, so that with {sum.csv: ["*.csv"]} no file waits for itself.
func (g *graph) members(name wire.Path) (found []int) {
	if i, ok := g.index[name]; ok {
		found = append(found, i)
	}
	for _, glob := range g.globs {
		related := func(i int) bool {
			return i == glob || slices.Contains(g.needs[i], glob) || slices.Contains(g.needs[glob], i)
		}
		if doublestar.MatchUnvalidated(string(g.nodes[glob].Name), string(name)) && !slices.ContainsFunc(found, related) {
			found = append(found, glob)
		}
	}
	return found
}

// names reports whether a file is a node of its own.
func (g *graph) names(name wire.Path) bool {
	i, ok := g.index[name]
	return ok && !g.nodes[i].Glob
}

// count is what is known of one node's files.
type count struct{ stored, failed, skipped, pending int }

func (g *graph) tally(files map[string]checkpoint.Outcome) []count {
	counts := make([]count, len(g.nodes))
	for key, outcome := range files {
		for _, i := range g.members(pathOf(key)) {
			switch {
			case outcome == checkpoint.FileStored:
				counts[i].stored++
			case outcome == checkpoint.FileFailed:
				counts[i].failed++
			case g.nodes[i].Name == pathOf(key):
				counts[i].skipped++
			}
		}
	}
	return counts
}

// firstStage returns an unfinished node of the earliest stage that has one, or a node of no stage.
func (g *graph) firstStage(unfinished []bool) (first checkpoint.Node) {
	for i, n := range g.nodes {
		if unfinished[i] && n.Stage > 0 && (first.Stage == 0 || n.Stage < first.Stage) {
			first = n
		}
	}
	return first
}

// holds says what a file waits for, and is empty if it may start.
func (g *graph) holds(name wire.Path, unfinished []bool, firstStage checkpoint.Node) string {
	for _, i := range g.members(name) {
		for _, need := range g.needs[i] {
			if unfinished[need] {
				return fmt.Sprintf("waits for %s", g.nodes[need].Name)
			}
		}
		if firstStage.Stage > 0 && firstStage.Stage < g.nodes[i].Stage {
			return fmt.Sprintf("waits for %s, of stage %d", firstStage.Name, firstStage.Stage)
		}
	}
	return ""
}

// checkStages fails if a file needs one that a later stage holds.
func (g *graph) checkStages() error {
	last := make([]checkpoint.Node, len(g.nodes)) // of each node's listed files, the one of the latest stage
	for _, n := range g.nodes {
		for _, i := range g.members(n.Name) {
			if n.Stage > last[i].Stage {
				last[i] = n
			}
		}
	}
	for _, n := range g.nodes {
		for _, i := range g.members(n.Name) {
			for _, need := range g.needs[i] {
				if n.Stage > 0 && last[need].Stage > n.Stage {
					return fmt.Errorf("its stages and dependsOn make a cycle, so none of these could start: %s -> %s -> %[1]s", n.Name, last[need].Name)
				}
			}
		}
	}
	return nil
}
