package natstest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/test/porttest"
)

// StartCluster starts three servers, and returns one of them once a stream can have three replicas.
func StartCluster(t testing.TB) *Server {
	t.Helper()
	var s *Server
	var all []*Server
	var routes string
	for i := range 3 {
		s = Start(t, func(o *server.Options) {
			o.ServerName, o.Cluster = fmt.Sprint("n", i), server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: server.RANDOM_PORT}
			if i == 0 {
				// JetStream wants a route, and the first server has only itself to name.
				o.Cluster.Port = port(porttest.Reserve(t))
				routes = fmt.Sprint("nats://127.0.0.1:", o.Cluster.Port)
			}
			o.Routes = server.RoutesFromStr(routes)
		})
		s.Peers, all = all, append(all, s)
	}
	s.Await("the cluster to form", func(ctx context.Context) error {
		if _, err := s.JS.CreateStream(ctx, jetstream.StreamConfig{Name: "PROBE", Replicas: 3}); err != nil {
			return err
		}
		return s.JS.DeleteStream(t.Context(), "PROBE")
	})
	return s
}

// Await repeats a request until it succeeds, and fails the test if it does not for minutes.
func (s *Server) Await(what string, request func(context.Context) error) {
	s.t.Helper()
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Second)
		err := request(ctx)
		if cancel(); err == nil {
			return
		} else if time.Since(began) > 2*time.Minute {
			s.t.Fatalf("waited for %s: %v", what, err)
		}
	}
}
