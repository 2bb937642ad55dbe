package broker_test

import (
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/test/natstest"
)

func TestOnlyTheLeaderSaysWhereAStreamEnds(t *testing.T) {
	t.Parallel()
	l := newFixture(t, natstest.StartCluster(t), jetstream.StreamConfig{Replicas: 3})
	b := l.Connect()
	stream := l.stream(b)
	for _, peer := range l.Peers {
		peer.Stop()
	}
	l.Await("the last replica to answer by itself", func(ctx context.Context) error {
		s, err := l.JS.Stream(ctx, "S")
		if err == nil && s.CachedInfo().Cluster.Leader != "" {
			err = errors.New("it still names a leader")
		}
		return err
	})
	_, err := stream.Refresh(t.Context())
	wantError(t, err, "no leader")
	_, err = stream.Subjects(t.Context(), "ours")
	wantError(t, err, "no leader")
}
