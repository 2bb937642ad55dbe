package sftpipe

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/backoff"
	"github.com/sftpipe/sftpipe/internal/broker"
)

// errPaused ends an attempt because the workflow was paused or may have been resumed. It is no failure.
var errPaused = errors.New("the workflow is paused")

// Pause stops a workflow on all instances until Resume, also across restarts. It returns once none works on it.
func (c *Client) Pause(ctx context.Context, workflow string) error {
	if err := c.updateWorkflow(ctx, workflow, func(w *checkpoint.Workflow) { w.Paused = true }); err != nil {
		return err
	}
	return c.awaitIdle(ctx, workflow)
}

// Resume ends a Pause.
func (c *Client) Resume(ctx context.Context, workflow string) error {
	return c.updateWorkflow(ctx, workflow, func(w *checkpoint.Workflow) { w.Paused = false })
}

func (c *Client) updateWorkflow(ctx context.Context, name string, change func(*checkpoint.Workflow)) error {
	if _, err := c.Store.UpdateWorkflow(ctx, name, change); err != nil {
		return err
	}
	return c.Broker.Sync()
}

// awaitIdle waits until no live instance holds a lease on a workflow that has been told to stop.
func (c *Client) awaitIdle(ctx context.Context, workflow string) error {
	deadline := time.Now().Add(cleanStop + forcedStop + 2*c.Config.Checkpoint.LeaseTimeout + broker.RequestTimeout)
	for {
		holder, err := c.liveHolder(ctx, workflow)
		if err != nil || holder == nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("process %d on %s still runs %s", holder.PID, holder.Host, workflow)
		}
		if err := backoff.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// liveHolder returns an instance that works on a workflow, or nil.
func (c *Client) liveHolder(ctx context.Context, workflow string) (*checkpoint.Holder, error) {
	if c.guest && c.Broker.Hosted() {
		return nil, nil // this command could open the embedded broker's data, so nothing else is using it
	}
	holders, err := c.Store.Holders(ctx, workflow)
	for _, h := range holders {
		if h.Alive(time.Now()) {
			return &h, nil
		}
	}
	return nil, err
}

// awaitResume returns errPaused when the workflow's record has changed. A single run waits only for a backup.
func (s *supervisor) awaitResume(ctx context.Context, record checkpoint.Workflow) error {
	s.server.Disconnect()
	if !s.board.Report().Paused {
		s.log.Info(record.WhyHalted(s.Name))
	}
	s.board.Reset()
	s.board.SetPaused(true)
	var recheck <-chan time.Time
	if record.Held() {
		recheck = time.After(time.Second) // a hold may expire, and a single run does not watch the record
	} else if s.once() {
		return nil
	}
	select {
	case <-ctx.Done():
	case <-recheck:
	case <-s.recordChanged:
	}
	return errPaused
}

// untilPaused runs work with a context that also ends when the workflow is paused.
func (s *supervisor) untilPaused(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-s.recordChanged:
			}
			// If the record cannot be read, the work stops too, and the next attempt reads it again.
			if record, err := s.client.Store.Workflow(ctx, s.Name); err != nil || record.Halted() {
				cancel(errPaused)
			}
		}
	})
	err := work(ctx)
	cancel(nil)
	watcher.Wait()
	if errors.Is(context.Cause(ctx), errPaused) {
		return errPaused
	}
	return err
}
