package natstest

import (
	"context"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sftpipe/sftpipe/test/porttest"
)

// StartLeaf starts a server with the JetStream domain "hub", and a leaf node that is connected to it.
func StartLeaf(t testing.TB) (hub, leaf *Server) {
	t.Helper()
	leafAddr := porttest.Reserve(t)
	hub = Start(t, func(o *server.Options) {
		o.JetStreamDomain = "hub"
		o.LeafNode = server.LeafNodeOpts{Host: "127.0.0.1", Port: port(leafAddr)}
	})
	leaf = Start(t, func(o *server.Options) {
		o.JetStreamDomain = "leaf"
		o.LeafNode.Remotes = []*server.RemoteLeafOpts{{URLs: server.RoutesFromStr("nats://" + leafAddr)}}
	})
	leaf.Await("the leaf node to connect", func(ctx context.Context) error {
		_, err := leaf.JS.Conn().RequestWithContext(ctx, "$JS.hub.API.INFO", nil)
		return err
	})
	return hub, leaf
}
