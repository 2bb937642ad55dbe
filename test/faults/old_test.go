//go:build unix

package faults

import (
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/test/rig"
)

// TestAnOldClusterCannotBePipelined shows what rules out both ways to have several events in flight on a replicated
// stream of NATS 2.10. docs/architecture.md relies on it.
func TestAnOldClusterCannotBePipelined(t *testing.T) {
	t.Parallel()
	broker := rig.StartNATS(t, rig.NATSOptions{Program: rig.OldNATS(t), Nodes: 3})
	var stream jetstream.Stream
	rig.Await(t, "the stream", func() bool {
		var err error
		stream, err = broker.JS.CreateStream(t.Context(), jetstream.StreamConfig{
			Name: streamName, Subjects: []string{eventSubject}, Replicas: 3, Duplicates: shortestWindow,
		})
		return err == nil
	})
	publish := func(options ...jetstream.PublishOpt) error {
		_, err := broker.JS.Publish(t.Context(), eventSubject, nil, options...)
		return err
	}

	// After another publisher's message, the event that expects the last sequence is refused and the next one is stored.
	check(t, publish())
	if publish(jetstream.WithExpectLastSequence(0)) == nil {
		t.Error("the first event is stored")
	}
	check(t, publish(jetstream.WithExpectLastSequence(1), jetstream.WithMsgID("second")))

	// A replica that has restarted does not know the last id, and alone refuses an event that names it.
	const stored = 2
	follower := broker.Nodes[slices.IndexFunc(broker.Nodes, func(n *rig.Node) bool { return n.Name != stream.CachedInfo().Cluster.Leader })]
	holds := func(last uint64) func() bool {
		return func() bool {
			replica, err := follower.Replica(streamName)
			return err == nil && replica.State.LastSeq == last
		}
	}
	rig.Await(t, "the replica to have both messages", holds(stored))
	follower.Stop()
	time.Sleep(2 * shortestWindow)
	follower.Restart()
	rig.Await(t, "the replica to be back", holds(stored))
	rig.Await(t, "the client to be connected", broker.JS.Conn().IsConnected)
	check(t, publish(jetstream.WithExpectLastMsgID("second")))
	_, err := broker.JS.Publish(t.Context(), eventSubject, make([]byte, 10_000))
	check(t, err)
	rig.Await(t, "the replica to have the large message", func() bool {
		replica, err := follower.Replica(streamName)
		return err == nil && replica.State.Bytes > 10_000
	})
	if !holds(stored + 1)() {
		t.Error("the replica has kept up with the leader, so chains may be safe on this server")
	}
}
