//go:build linux

package speed

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

// BenchmarkIdlePoll compares a whole poll over 100,000 delivered files with listing them and no more.
func BenchmarkIdlePoll(b *testing.B) {
	const files, rounds = 100_000, 9
	scenario(b, func() {
		w := newWorld(b, 0)
		defer w.close()
		check(b, os.Mkdir(w.sftp.Path("in"), 0o777))
		for i := range files {
			check(b, os.WriteFile(w.sftp.Path(fmt.Sprintf("in/%06d.csv", i)), []byte("1\n"), 0o644))
		}
		toBroker := sftptest.StartLink(b, w.nats.Nodes[0].Addr, 0)
		cfg := parse(b, fmt.Sprintf("nats: {url: \"nats://%s\"}\ncheckpoint: {leaseTimeout: 1h}\nsources:\n%s",
			toBroker.Addr, w.source("orders", "in", "subject: "+subject, "delay: 1ms")))
		connector, stop := startInProcess(b, cfg)
		rig.Await(b, "all files", func() bool { return connector.Status()[0].Completed == files })
		nextPoll(b, connector)
		last, sent := nextPoll(b, connector), toBroker.Sent()
		poll := median(rounds, func() time.Duration {
			before := last
			last = nextPoll(b, connector)
			return last.Sub(before)
		})
		b.ReportMetric(float64(toBroker.Sent()-sent)/rounds, "broker-B/poll")
		stop()

		server, err := cfg.Sources["orders"].NewServer(config.ServerDeps{})
		check(b, err)
		defer server.Disconnect()
		conn, err := server.Connect(b.Context())
		check(b, err)
		listing := median(rounds, func() time.Duration {
			began := time.Now()
			_, err := conn.List(b.Context(), "in")
			check(b, err)
			return time.Since(began)
		})
		b.ReportMetric(poll.Seconds(), "s/poll")
		b.ReportMetric(poll.Seconds()/listing.Seconds(), "x-listing")
	})
}

// BenchmarkFolders times the first poll of 500 folders at a round trip of 50 ms, from the start and with the login.
func BenchmarkFolders(b *testing.B) {
	const folders = 500
	scenario(b, func() {
		w := newWorld(b, 50*time.Millisecond)
		defer w.close()
		for i := range folders {
			w.putOrders(fmt.Sprint("in/", i), csvOrders, 1, 1)
		}
		// No file is old enough to start, so all of them count as waiting.
		cfg := parse(b, w.config("sources:\n"+w.source("orders", "in", "subject: "+subject, "recursive: true", "readLockMinAge: 24h")))
		began := time.Now()
		connector, stop := startInProcess(b, cfg)
		defer stop()
		b.ReportMetric(nextPoll(b, connector).Sub(began).Seconds(), "s")
		if found := connector.Status()[0].Backlog.Waiting; found != folders {
			b.Fatalf("the poll found %d files", found)
		}
	})
}

func parse(b *testing.B, yaml string) *config.Config {
	cfg, err := config.Parse([]byte(yaml), nil)
	check(b, err)
	return cfg
}

// startInProcess runs one workflow where the times of its polls can be seen.
func startInProcess(b *testing.B, cfg *config.Config) (connector *sftpipe.Connector, stop func()) {
	a := sftpipe.New(cfg, sftpipe.Options{})
	ctx, cancel := context.WithCancel(b.Context())
	done := make(chan error, 1)
	go func() { done <- a.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		check(b, <-done)
	})
	b.Cleanup(stop)
	return a, stop
}

// nextPoll waits for a poll, and returns when its listing ended.
func nextPoll(b *testing.B, connector *sftpipe.Connector) (ended time.Time) {
	last := connector.Status()[0].Backlog.Polled
	rig.Await(b, "a poll", func() bool {
		ended = connector.Status()[0].Backlog.Polled
		return ended.After(last)
	})
	return ended
}

func median(n int, measure func() time.Duration) time.Duration {
	times := make([]time.Duration, n)
	for i := range times {
		times[i] = measure()
	}
	slices.Sort(times)
	return times[n/2]
}
