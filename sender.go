package sftpipe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/backoff"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/notify"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// noticePoll is how often a sender looks for new notices. A burst has ended when one such interval brings none.
	noticePoll = 1500 * time.Millisecond
	// longestBurst bounds how long a message waits for a burst to end.
	longestBurst = 20 * time.Second
)

var sendBackoff = backoff.Policy{First: time.Second, Max: 5 * time.Minute}

// sender sends the stored notices to one hook, at least once. It reads them from their stream, so it holds up no file.
// A lease lets one instance send.
type sender struct {
	connector *Connector
	hook      notify.Hook
	kinds     []wire.Kind
	name      string
	log       *slog.Logger
}

func newSenders(c *Connector, hooks []config.Notify) []*sender {
	var senders []*sender
	for i, options := range hooks {
		hook, _ := notify.Parse(options.URL.Reveal()) // the configuration has checked it
		senders = append(senders, &sender{
			connector: c, hook: hook, kinds: options.On,
			name: checkpoint.HookName(options.URL.Reveal()), log: c.log.With("notify", i+1),
		})
	}
	return senders
}

// load returns the hook's cell and record. A new hook starts at the end of the stream, and is not sent the past.
func (s *sender) load(ctx context.Context, client *Client) (*checkpoint.Cell[checkpoint.Hook], checkpoint.Hook, error) {
	cell := client.Store.Hook(s.name)
	record, found, err := cell.Load(ctx)
	if err != nil || found {
		return cell, record, err
	}
	stream, err := client.Broker.FindStream(ctx, wire.NoticeSubjects)
	if err == nil {
		record = endOf(stream)
	} else if !errors.Is(err, broker.ErrNoStream) {
		return nil, record, err
	}
	return cell, record, cell.Save(ctx, record)
}

// endOf returns the position after all of a stream's notices.
func endOf(stream *broker.Stream) checkpoint.Hook {
	state := stream.Info.State
	end := checkpoint.Hook{After: state.LastSeq, Time: state.LastTime}
	if state.FirstTime.After(end.Time) { // the broker's clock has gone back
		end.Time = state.FirstTime
	}
	return end
}

// isCreatedAnew reports whether a stream has used the sequences up to a position again. Its time of creation would not
// do, since a restore changes that.
func isCreatedAnew(stream *broker.Stream, at checkpoint.Hook) bool {
	state := stream.Info.State
	hasLaterStart := at.Time.Unix() > 0 && state.FirstSeq <= at.After && state.FirstTime.After(at.Time)
	return state.LastSeq < at.After || hasLaterStart
}

// run sends until ctx ends.
func (s *sender) run(ctx context.Context) {
	for ctx.Err() == nil {
		if err := s.lead(ctx, false); err != nil {
			s.log.Debug("interrupted, and trying again", "error", err)
			_ = backoff.Sleep(ctx, noticePoll) // the loop sees that ctx has ended
		}
	}
}

// lead waits for the lease and sends under it. With once, it returns when all that is stored has been sent, or
// onceTimeout after it has the lease. To outwait the lease of a killed process may take longer than that.
func (s *sender) lead(ctx context.Context, once bool) error {
	client := s.connector.Client()
	if client == nil {
		return broker.ErrDisconnected
	}
	lease, err := client.Store.Acquire(ctx, checkpoint.Candidate{
		Workflow: s.name, Timeout: client.Config.Checkpoint.LeaseTimeout, Board: &health.Board{}, Yield: once,
	})
	if err != nil {
		return err
	}
	defer lease.Release()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(lease.Context(), cancel)()
	if once {
		ctx, cancel = context.WithTimeout(ctx, onceTimeout)
		defer cancel()
	}

	cell, record, err := s.load(ctx, client)
	for err == nil {
		unsent := unsentNotices{upTo: record}
		if err := s.gather(ctx, &unsent, once); err != nil {
			return err
		}
		if err := s.send(ctx, unsent.message); err != nil {
			return err
		}
		if unsent.upTo != record {
			record = unsent.upTo
			err = cell.Save(context.WithoutCancel(ctx), record) // or a stop at this moment would repeat the message
		}
		if once {
			return err
		}
		err = errors.Join(err, backoff.Sleep(ctx, noticePoll))
	}
	return err
}

// unsentNotices are the selected notices up to a position.
type unsentNotices struct {
	message notify.Message
	upTo    checkpoint.Hook
}

// gather reads notices until a burst has ended.
func (s *sender) gather(ctx context.Context, unsent *unsentNotices, once bool) error {
	deadline := time.Now().Add(longestBurst)
	for {
		before := unsent.message.Len()
		if err := s.read(ctx, unsent); err != nil {
			return err
		}
		if once || unsent.message.Len() == before || time.Now().After(deadline) {
			return nil
		}
		if err := backoff.Sleep(ctx, noticePoll); err != nil {
			return err
		}
	}
}

// read adds the selected notices that have been stored since the last call.
func (s *sender) read(ctx context.Context, unsent *unsentNotices) error {
	client := s.connector.Client()
	stream, err := client.Broker.FindStream(ctx, wire.NoticeSubjects)
	if errors.Is(err, broker.ErrNoStream) {
		return nil
	}
	if err != nil {
		return err
	}
	if isCreatedAnew(stream, unsent.upTo) {
		unsent.upTo = checkpoint.Hook{}
	}
	if stream.Info.State.LastSeq == unsent.upTo.After {
		return nil
	}
	// All buckets share the stream, and instances that share a bucket may each run a part of its workflows.
	inBucket := sync.OnceValues(func() ([]string, error) { return client.Store.Workflows(ctx) })
	err = stream.Each(ctx, wire.NoticeSubjects, unsent.upTo.After, func(m *broker.Stored) error {
		var n wire.Notice
		if json.Unmarshal(m.Data, &n) != nil || !notify.Selects(s.kinds, n) {
			return nil
		}
		if !client.Config.Declares(n.Workflow) {
			workflows, err := inBucket()
			if err != nil || !slices.Contains(workflows, n.Workflow) {
				return err
			}
		}
		unsent.message.Add(n)
		return nil
	})
	unsent.upTo = endOf(stream)
	return err
}

// send tries until the hook has taken the message or ctx ends.
func (s *sender) send(ctx context.Context, message notify.Message) error {
	if message.Len() == 0 {
		return nil
	}
	for failures := 1; ; failures++ {
		err := s.hook.Send(ctx, message)
		if err == nil {
			s.log.Info("sent", "notices", message.Len())
			return nil
		}
		s.log.Warn("cannot send, and trying again", "error", wire.Line(err.Error()))
		if backoff.Sleep(ctx, sendBackoff.Delay(failures)) != nil {
			return fmt.Errorf("send the notices: %w", err)
		}
	}
}
