package redeliver

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/repair"
	"github.com/sftpipe/sftpipe/source/internal/journal"
)

var errPartial = errors.New("the reject lacks a part of its record or its header line, so replay the file, or resubmit a corrected one")

// batch is the rejects of one delivery that have passed and wait to be published.
type batch struct {
	repair *checkpoint.Repair
	last   repair.Reject
	events []event
	bytes  int
}

type event struct {
	number int64
	msg    *nats.Msg
}

// Retry publishes the rejects that now pass: those of a path or, if that is empty, all.
func (d *Redeliverer) Retry(ctx context.Context, path wire.Path) (result Result, err error) {
	if _, err := d.deps.Session.Unfinished(); err != nil {
		return result, err
	}
	var b batch
	err = d.deps.Session.EachOpen(ctx, path, func(open repair.Reject, isSettled bool) error {
		if !isSettled {
			result.Open.Add(open, repair.StillReading)
			return nil
		}
		r := d.describe(open)
		if b.repair == nil || !open.Follows(b.last) || b.isFull() {
			if err := d.flush(&b, &result); err != nil {
				return err
			}
			b = batch{repair: newRepair(r)}
		}
		b.last = open
		if m, err := d.retryOne(b.repair.ID, r); err != nil {
			result.Open.Add(open, err.Error())
		} else {
			b.add(r, m)
		}
		return nil
	})
	if err == nil {
		err = d.flush(&b, &result)
	}
	return result, err
}

// retryOne returns a reject's event, nil if the options leave the record out, or why it stays a reject.
func (d *Redeliverer) retryOne(delivery string, r reject) (event *nats.Msg, err error) {
	if r.origin.Partial {
		return nil, errPartial
	}
	rejects := []reject{r}
	file, err := d.repairer.Join(recordsOf(rejects))
	if err != nil {
		return nil, err
	}
	found, err := d.read(delivery, rejects, bytes.NewReader(file), func(m *journal.Message) error {
		if m.IsReject() {
			return errors.New(m.Reason)
		}
		event = &nats.Msg{Subject: m.Msg().Subject, Header: broker.WithoutServerHeaders(m.Msg().Header), Data: bytes.Clone(m.Data())}
		return nil
	})
	if err == nil && found.records != 1 {
		err = fmt.Errorf("the options now find %d records in it, so export and resubmit it, or dismiss it", found.records)
	}
	return event, err
}

func (b *batch) isFull() bool {
	return len(b.repair.Rejects.Items) == repair.MaxRejects || b.bytes > maxHeldBytes
}

func (b *batch) add(r reject, m *nats.Msg) {
	r.AddTo(&b.repair.Rejects, m == nil)
	if m == nil {
		b.repair.Notice.Filtered++
		return
	}
	b.repair.Notice.Records++
	b.repair.Last = r.Record
	b.events = append(b.events, event{r.Record, m})
	b.bytes += broker.Size(m)
}

func (d *Redeliverer) flush(b *batch, result *Result) error {
	if b.repair == nil || len(b.repair.Rejects.Items) == 0 {
		return nil
	}
	err := d.publish(b.repair, func(send func(int64, *nats.Msg) error) error {
		for _, e := range b.events {
			if err := send(e.number, e.msg); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		result.add(b.repair)
	}
	return err
}
