//go:build unix

package sftpipe_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/test/apptest"
)

func TestAFileWaitsForAConsumerAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.NATS.Create(jetstream.StreamConfig{Name: "S", Subjects: []string{"orders.*"}, Retention: jetstream.InterestPolicy})
	consume := func(region string) *atomic.Int64 {
		consumer, err := w.NATS.JS.CreateConsumer(t.Context(), "S", jetstream.ConsumerConfig{Durable: region, FilterSubject: "orders." + region})
		if err != nil {
			t.Fatal(err)
		}
		var count atomic.Int64
		consuming, err := consumer.Consume(func(m jetstream.Msg) {
			if m.DoubleAck(t.Context()) == nil {
				count.Add(1)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(consuming.Stop)
		return &count
	}
	await := func(what string, holds func() bool) {
		w.NATS.Await(what, func(context.Context) error {
			if !holds() {
				return errors.New("not yet")
			}
			return nil
		})
	}
	north := consume("north")
	w.SFTP.Put("in/a.csv", []byte("region\nnorth\nsouth\nnorth\n"))
	cfg := w.Config(`sources: {in: {url: SFTP/in/, QUICK, subject: "orders.${json.region}", move: done}}`)
	connector, stop := w.Run(cfg)
	await("the source to name the subject", func() bool {
		return north.Load() > 0 && slices.ContainsFunc(connector.Status()[0].Problems, func(problem string) bool {
			return strings.Contains(problem, "no consumer for orders.south")
		})
	})
	stop()

	// A stream that has forgotten the first event's id would take it again.
	const shortestWindow = 100 * time.Millisecond
	w.NATS.Create(jetstream.StreamConfig{Name: "S", Subjects: []string{"orders.*"}, Retention: jetstream.InterestPolicy, Duplicates: shortestWindow})
	w.NATS.AwaitForgottenIDs("orders.probe")
	const probes = 2
	south := consume("south")
	w.Run(cfg)
	await("the file to be moved and consumed", func() bool { return w.SFTP.Has("in/done/a.csv") && south.Load() == 1 && north.Load() >= 2 })
	stream, err := w.NATS.JS.Stream(t.Context(), "S")
	if err != nil || stream.CachedInfo().State.LastSeq != 3+probes {
		t.Errorf("three records have become %+v, %v", stream.CachedInfo().State, err)
	}
}
