// Package pool runs tasks on goroutines that it reuses. A new goroutine has to grow its stack, which would be a
// twentieth of the cost of a small file.
package pool

import (
	"sync"
	"time"
)

// lifetime is how long goroutines are kept for further tasks, so that an idle Pool holds no memory.
const lifetime = time.Second

// Pool does not limit its goroutines. The zero value is ready, and it is safe for concurrent use.
type Pool struct {
	goroutines sync.WaitGroup

	mu    sync.Mutex  // guards tasks
	tasks chan func() // nil while no goroutine waits for one
}

// Go starts a task at once.
func (p *Pool) Go(task func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tasks == nil {
		p.tasks = make(chan func())
		time.AfterFunc(lifetime, p.release)
	}
	select {
	case p.tasks <- task:
	default:
		later := p.tasks
		p.goroutines.Go(func() { work(task, later) })
	}
}

func work(first func(), later <-chan func()) {
	first()
	for task := range later {
		task()
	}
}

// release ends each goroutine once it has no task.
func (p *Pool) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tasks != nil {
		close(p.tasks)
		p.tasks = nil
	}
}

// Wait returns once all tasks and goroutines have ended. Go must not be called meanwhile.
func (p *Pool) Wait() {
	p.release()
	p.goroutines.Wait()
}
