package pool_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sftpipe/sftpipe/internal/pool"
)

func TestTasksRunAtOnce(t *testing.T) {
	const tasks = 100
	var p pool.Pool
	var ended atomic.Int64
	for range 3 {
		var started sync.WaitGroup
		started.Add(tasks)
		for range tasks {
			p.Go(func() {
				started.Done()
				started.Wait()
				ended.Add(1)
			})
		}
		started.Wait()
	}
	p.Wait()
	if ended.Load() != 3*tasks {
		t.Errorf("%d tasks have ended, want %d", ended.Load(), 3*tasks)
	}
}

// synctest.Test fails if a goroutine is still waiting when the function returns.
func TestIdleGoroutinesEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pool.Pool
		var ended atomic.Int64
		for _, length := range []time.Duration{0, time.Minute} {
			p.Go(func() {
				time.Sleep(length)
				ended.Add(1)
			})
		}
		time.Sleep(2 * time.Minute)
		if ended.Load() != 2 {
			t.Errorf("%d tasks have ended, want 2", ended.Load())
		}
	})
}
