package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/batch"
)

func batchOf(source *config.Source, state *checkpoint.Batch, w *Workflow) *Batch {
	b := &Batch{}
	if !source.Batch.Schedule.IsZero() {
		b.Next = source.Batch.Schedule.Next(time.Now())
	}
	planner := batch.New(source, state, false)
	describe := func(run *checkpoint.Run) Run {
		nodes := graphOf(run, source.Batch.OnFailure, w)
		missing := withoutArrived(planner.Missing(run), nodes)
		return Run{ID: run.ID, Opened: run.Opened, Overdue: run.Overdue, Missing: listOf(missing), Nodes: listOf(nodes)}
	}
	if state.Open != nil {
		b.Open = new(describe(state.Open))
		if source.Batch.Deadline > 0 {
			b.Open.Deadline = state.Open.Opened.Add(source.Batch.Deadline)
		}
	}
	var late []Run
	for _, run := range slices.Backward(state.Late) {
		late = append(late, describe(run))
	}
	b.Late = listOf(late)
	return b
}

// withoutArrived removes the names whose files are on the server, and only wait or are being read.
func withoutArrived(names []wire.Path, nodes []Node) []wire.Path {
	arrived := map[wire.Path]bool{}
	for _, n := range nodes {
		arrived[n.Name] = n.State == NodeArrived || n.State == NodeReading
	}
	return slices.DeleteFunc(names, func(name wire.Path) bool { return arrived[name] })
}

// graphOf returns a run's nodes with their states, their steps and what each waits for.
func graphOf(run *checkpoint.Run, onFailure config.OnFailure, w *Workflow) []Node {
	index := make(map[wire.Path]int, len(run.Nodes))
	for i, n := range run.Nodes {
		index[n.Name] = i
	}
	states := nodeStates(run, index, w)
	finished := func(i int) bool {
		return states[i] == NodeStored || states[i] == NodeSkipped || states[i] == NodeFailed && onFailure == config.OnFailureContinue
	}
	var firstStage checkpoint.Node // an unfinished node of the earliest stage that has one
	for i, n := range run.Nodes {
		if !finished(i) && n.Stage > 0 && (firstStage.Stage == 0 || n.Stage < firstStage.Stage) {
			firstStage = n
		}
	}
	nodes := make([]Node, len(run.Nodes))
	var step func(i int) int
	step = func(i int) int {
		if nodes[i].Step == 0 {
			nodes[i].Step = max(1, run.Nodes[i].Stage)
			for _, need := range run.Nodes[i].Needs {
				nodes[i].Step = max(nodes[i].Step, step(index[need])+1)
			}
		}
		return nodes[i].Step
	}
	for i, n := range run.Nodes {
		nodes[i] = Node{Name: n.Name, State: states[i], Step: step(i), Needs: n.Needs}
		if states[i] != NodeExpected && states[i] != NodeArrived {
			continue
		}
		if j := slices.IndexFunc(n.Needs, func(need wire.Path) bool { return !finished(index[need]) }); j >= 0 {
			nodes[i].WaitsFor = n.Needs[j]
		} else if firstStage.Stage < n.Stage {
			nodes[i].WaitsFor = firstStage.Name
		}
	}
	slices.SortStableFunc(nodes, func(a, b Node) int { return cmp.Compare(a.Step, b.Step) })
	return nodes
}

// nodeStates gives each node the state of its file or, for a glob, of the file that most needs attention.
func nodeStates(run *checkpoint.Run, index map[wire.Path]int, w *Workflow) []NodeState {
	urgency := []NodeState{NodeExpected, NodeSkipped, NodeStored, NodeArrived, NodeReading, NodeFailed}
	states := slices.Repeat([]NodeState{NodeExpected}, len(run.Nodes))
	raise := func(encoded string, state NodeState) {
		name, _ := wire.ParsePath(encoded) // we encoded it
		i, exact := index[name]
		if !exact {
			i = slices.IndexFunc(run.Nodes, func(n checkpoint.Node) bool {
				return n.Glob && doublestar.MatchUnvalidated(string(n.Name), string(name))
			})
		}
		if i >= 0 && slices.Index(urgency, state) > slices.Index(urgency, states[i]) {
			states[i] = state
		}
	}
	for name, outcome := range run.Files {
		raise(name, NodeState(outcome))
	}
	for _, name := range w.arrived {
		if run.Files[name] == "" {
			raise(name, NodeArrived)
		}
	}
	for _, f := range w.Waiting.Items {
		if run.Files[f.Path] == "" {
			raise(f.Path, NodeArrived)
		}
	}
	for _, f := range w.InProgress.Items {
		if run.Files[f.Path] == "" {
			raise(f.Path, NodeReading)
		}
	}
	return states
}
