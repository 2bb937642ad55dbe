//go:build unix

package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/test/porttest"
)

// NATSOptions describe a broker. The zero value is one nats-server of the version in go.mod.
type NATSOptions struct {
	// Program is another nats-server, such as that of OldNATS.
	Program string
	// Nodes above 1 make a cluster.
	Nodes int
	// Config holds further lines of each node's configuration file, and JetStream those of its jetstream block.
	Config, JetStream string
}

// NATS is a broker with JetStream on disk, and a plain client of it that outlasts restarts.
type NATS struct {
	Nodes []*Node
	JS    jetstream.JetStream
}

// Node is one nats-server.
type Node struct {
	*Process
	Name, Addr string

	t                        testing.TB
	program, config, monitor string
	env                      []string
}

// OldNATS returns the nats-server that SFTPIPE_TEST_OLD_NATS names. Without one the test is skipped, or fails where CI=true.
func OldNATS(t testing.TB) string {
	t.Helper()
	const advice = "needs the path of a nats-server 2.10 in SFTPIPE_TEST_OLD_NATS"
	program := os.Getenv("SFTPIPE_TEST_OLD_NATS")
	if program == "" && os.Getenv("CI") == "true" {
		t.Fatal(advice)
	} else if program == "" {
		t.Skip(advice)
	}
	return program
}

// StartNATS starts an empty broker and waits until its JetStream works.
func StartNATS(t testing.TB, o NATSOptions) *NATS {
	t.Helper()
	var env []string
	if o.Program == "" {
		o.Program = build(t, "nats-server", "github.com/nats-io/nats-server/v2", false, nil)
	} else if o.Nodes > 1 {
		// NATS 2.10 starts the goroutine that sends for Raft just before it stores the account that this needs. On a busy
		// machine a second thread often gets there first, and then the node is never heard by the others.
		env = []string{"GOMAXPROCS=1"}
	}
	n := &NATS{}
	routes := make([]string, max(o.Nodes, 1))
	for i := range routes {
		routes[i] = porttest.Reserve(t)
	}
	for i, route := range routes {
		dir := t.TempDir()
		node := &Node{Name: fmt.Sprint("n", i), Addr: porttest.Reserve(t), t: t, program: o.Program, config: filepath.Join(dir, "nats.conf"), monitor: porttest.Reserve(t), env: env}
		text := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\njetstream {\nstore_dir: %q\n%s\n}\n%s\n",
			node.Name, node.Addr, node.monitor, dir, o.JetStream, o.Config)
		if len(routes) > 1 {
			// Clients that learnt of the nodes would go round a test's proxy.
			text += fmt.Sprintf("cluster { name: test, listen: %q, no_advertise: true, routes: [\"nats://%s\"] }\n", route, strings.Join(routes, `", "nats://`))
		}
		check(t, os.WriteFile(node.config, []byte(text), 0o600))
		node.Restart()
		n.Nodes = append(n.Nodes, node)
	}
	conn, err := nats.Connect(n.URL(), nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond), nats.Timeout(Timeout),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})) // or each restart prints a broken pipe
	check(t, err)
	t.Cleanup(conn.Close)
	n.JS, err = jetstream.New(conn)
	check(t, err)
	Await(t, "JetStream to place a stream on every node", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := n.JS.CreateStream(ctx, jetstream.StreamConfig{Name: "PROBE", Replicas: len(n.Nodes)})
		return err == nil && n.JS.DeleteStream(t.Context(), "PROBE") == nil
	})
	return n
}

// URL lists the nodes as clients take them.
func (n *NATS) URL() string {
	var urls []string
	for _, node := range n.Nodes {
		urls = append(urls, "nats://"+node.Addr)
	}
	return strings.Join(urls, ",")
}

// Restart kills the node if it runs, and starts it again with its data and address. It replaces Process.
func (n *Node) Restart() {
	n.t.Helper()
	if n.Process != nil {
		n.Kill()
	}
	n.Process = startWith(n.t, n.env, n.program, "-c", n.config)
	Await(n.t, "nats-server to listen", func() bool {
		if n.Exited() {
			n.t.Fatal("nats-server has exited")
		}
		return strings.Contains(n.Output(), "Server is ready")
	})
}

// Replica returns the node's own copy of a stream, whatever its leader would say.
func (n *Node) Replica(stream string) (*jetstream.StreamInfo, error) {
	request, err := http.NewRequestWithContext(n.t.Context(), http.MethodGet, "http://"+n.monitor+"/jsz?streams=true&config=true", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var report struct {
		Accounts []struct {
			Streams []*jetstream.StreamInfo `json:"stream_detail"`
		} `json:"account_details"`
	}
	if err := json.NewDecoder(response.Body).Decode(&report); err != nil {
		return nil, err
	}
	for _, account := range report.Accounts {
		for _, info := range account.Streams {
			if info.Config.Name == stream {
				return info, nil
			}
		}
	}
	return nil, fmt.Errorf("%s has no replica of %s", n.Name, stream)
}
