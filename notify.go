package sftpipe

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/backoff"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/notify"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// startNotifying runs a sender for each of the configuration's hooks, until stop is called.
// Call it before workflows start, so that a new hook misses none of their notices.
func (c *Connector) startNotifying(ctx context.Context, cfg *config.Config) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	for _, s := range c.prepareSenders(ctx, cfg) {
		tasks.Go(func() { s.run(ctx) })
	}
	return func() {
		cancel()
		tasks.Wait()
	}
}

func (c *Connector) prepareSenders(ctx context.Context, cfg *config.Config) []*sender {
	senders := newSenders(c, cfg.Notify)
	for _, s := range senders {
		_, _, _ = s.load(ctx, c.Client()) // after an error, the sender does this itself
	}
	return senders
}

// sendOnce sends what a single run has stored. What a hook does not take in time is left to the next run.
func sendOnce(ctx context.Context, senders []*sender) {
	var tasks sync.WaitGroup
	for _, s := range senders {
		tasks.Go(func() {
			if err := s.lead(ctx, true); err != nil && !errors.Is(err, checkpoint.ErrLed) {
				s.log.Warn("the notices are left to the next run", "error", wire.Line(err.Error()))
			}
		})
	}
	tasks.Wait()
}

// TryHooks sends a test message to each of a configuration's hooks.
func TryHooks(ctx context.Context, cfg *config.Config) (faults error) {
	for i, options := range cfg.Notify {
		hook, err := notify.Parse(options.URL.Reveal())
		if err == nil {
			err = hook.Send(ctx, notify.Test())
		}
		if err != nil {
			faults = errors.Join(faults, fmt.Errorf("notify %d: %w", i+1, err))
		}
	}
	return faults
}

// reportOutages stores a notice for each workflow that stays unhealthy, until ctx ends.
// If the broker does not take them, this instance sends them to the hooks itself.
func (c *Connector) reportOutages(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	outages := notify.Outages{}
	for backoff.Sleep(ctx, time.Second) == nil {
		var unstored []wire.Notice
		for _, w := range c.Status() {
			n, due := outages.Observe(w.Name, w.Problems, time.Now())
			if due && c.storeOutage(ctx, n) != nil {
				unstored = append(unstored, n)
			}
		}
		if len(unstored) == 0 {
			continue
		}
		for _, s := range newSenders(c, c.Config().Notify) {
			var message notify.Message
			for _, n := range unstored {
				if notify.Selects(s.kinds, n) {
					message.Add(n)
				}
			}
			tasks.Go(func() { _ = s.send(ctx, message) }) // it fails only when the process stops
		}
	}
}

// storeOutage stores the notice of an outage, unless another instance has done so since the outage began.
func (c *Connector) storeOutage(ctx context.Context, n wire.Notice) error {
	client := c.Client()
	if client == nil || client.Broker.Connected().Err() != nil {
		return broker.ErrDisconnected
	}
	notices := client.Broker.NoticeWriter(n.Workflow, nil)
	return notices.SendFirstSince(ctx, n.Since, broker.Notice{ID: wire.NewID(), Body: n})
}
