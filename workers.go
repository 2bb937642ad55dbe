package sftpipe

import (
	"context"
	"sync"

	"github.com/sftpipe/sftpipe/internal/health"
)

// workers are the goroutines of the running workflows. Only Run's goroutine uses them.
type workers struct {
	tasks  *sync.WaitGroup
	byName map[string]*worker
}

type worker struct {
	supervisor *supervisor
	stop       context.CancelFunc
	stopped    bool
	done       chan struct{}
}

func newWorkers(tasks *sync.WaitGroup) workers { return workers{tasks, map[string]*worker{}} }

// start runs a supervisor, once the earlier one of that name has ended.
func (ws workers) start(ctx context.Context, s *supervisor) {
	ctx, stop := context.WithCancel(ctx)
	earlier := ws.byName[s.Name]
	w := &worker{supervisor: s, stop: stop, done: make(chan struct{})}
	ws.byName[s.Name] = w
	ws.tasks.Go(func() {
		defer close(w.done)
		if earlier != nil {
			<-earlier.done
			s.board.Reset()
		}
		_ = s.supervise(ctx) // only a single run returns errors
	})
}

// apply makes the running workflows those of the client's configuration.
func (ws workers) apply(ctx context.Context, client *Client, boards map[string]*health.Board) {
	for name, w := range ws.byName {
		s := w.supervisor
		same := boards[name] == s.board && client.Config.SameWorkflow(s.client.Config, name)
		if !same && !w.stopped {
			s.log.Info("stopping, since the configuration has changed")
			w.stop()
			w.stopped = true
		}
	}
	for _, workflow := range client.Config.Workflows() {
		if w := ws.byName[workflow.Name]; w == nil || w.stopped {
			s := newSupervisor(client, workflow, boards[workflow.Name], nil)
			s.log.Info("starting")
			ws.start(ctx, s)
		}
	}
}

// recheck tells a workflow that its stored record has changed.
func (ws workers) recheck(name string) {
	if w := ws.byName[name]; w != nil {
		wake(w.supervisor.recordChanged)
	}
}
