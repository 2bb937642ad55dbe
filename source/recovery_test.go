package source_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// forgetProgress makes the entry of a.csv what a kill leaves if its last checkpoint had the first two records.
func (w *world) forgetProgress() {
	w.t.Helper()
	ctx, entries := w.t.Context(), w.entries()
	stream, err := w.nats.JS.Stream(ctx, "SFTPIPE_ORDERS")
	w.check(err)
	notices, err := w.nats.JS.Stream(ctx, "SFTPIPE_NOTICES")
	w.check(err)
	w.check(notices.Purge(ctx))
	e, err := entries.Get(ctx, "a.csv")
	w.check(err)
	killed := checkpoint.File{
		Seen: e.Seen, State: checkpoint.Reading, Delivery: e.Delivery, Owner: wire.NewID(), Options: e.Options,
		FirstSequence: 1, LastSequence: 2,
		Floor: &checkpoint.Floor{Stream: "SFTPIPE_ORDERS", Created: stream.CachedInfo().Created, Subject: subject, Events: 2},
	}
	for i, m := range w.nats.Messages(subject)[:2] {
		killed.Stored.Events.Add(int64(i+1), m.Data)
	}
	w.check(entries.Save(ctx, e.Succeed(killed)))
}

func TestAFileGrowsWhileEventsLeaveTheStream(t *testing.T) {
	// Its records are ten events and a reject.
	begun := string(rows(0, 10)) + "x,y,z\n"
	for _, c := range []struct {
		consumed   []uint64
		changed    string // a row that the next version has otherwise
		rewritten  bool   // the file does not grow
		deliveries int
	}{
		{consumed: []uint64{1, 2, 3, 4}, deliveries: 1},
		{consumed: []uint64{3, 4, 7}, deliveries: 1},
		{consumed: []uint64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, deliveries: 1},
		{consumed: []uint64{1, 2, 3, 4}, changed: "1,Leeds", deliveries: 2},
		{consumed: []uint64{1, 2, 3, 4}, changed: "6,Leeds", deliveries: 2},
		{consumed: []uint64{1, 2, 3, 4}, changed: "3,Leeds", rewritten: true, deliveries: 2},
	} {
		t.Run(fmt.Sprint(c.consumed, c.changed), func(t *testing.T) {
			w := newWorld(t)
			w.put("a.csv", begun)
			w.onceFails("reject")
			w.forgetProgress()
			stream, err := w.nats.JS.Stream(t.Context(), "SFTPIPE_ORDERS")
			w.check(err)
			for _, sequence := range c.consumed {
				w.check(stream.DeleteMsg(t.Context(), sequence))
			}
			next, records := begun+more(10, 13), int64(13)
			if c.rewritten {
				next, records = begun, 10
			}
			if c.changed != "" {
				next = strings.Replace(next, c.changed, "9,York", 1)
			}
			w.put("a.csv", next)
			_ = w.app().Once(t.Context()) // it reports the reject

			equal(t, "deliveries", len(w.headers(wire.FileDelivery)), c.deliveries)
			equal(t, "records in the notice", w.notices(wire.FileCompleted)[0].Records, records)
			if c.deliveries == 1 {
				equal(t, "events", len(w.nats.Payloads(subject)), 13-len(c.consumed))
			}
		})
	}
}
