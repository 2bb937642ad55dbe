//go:build unix

package sftpipe_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/test/apptest"
	"github.com/sftpipe/sftpipe/test/rig"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func statusOf(c *sftpipe.Connector, name string) sftpipe.Status {
	for _, w := range c.Status() {
		if w.Name == name {
			return w
		}
	}
	return sftpipe.Status{}
}

func clientOf(t *testing.T, w *apptest.World, cfg *config.Config) *sftpipe.Client {
	t.Helper()
	client, err := sftpipe.Provision(t.Context(), cfg, sftpipe.Options{Logger: w.Log()})
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

// leaseOf returns the id of a workflow's lease, which changes when the workflow is restarted.
func leaseOf(t *testing.T, client *sftpipe.Client, workflow string) string {
	t.Helper()
	holders, err := client.Store.Holders(t.Context(), workflow)
	check(t, err)
	if len(holders) == 0 {
		return ""
	}
	return holders[0].ID
}

func TestApplyRestartsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	for _, dir := range []string{"in", "changed", "removed", "added"} {
		w.SFTP.Put(dir+"/a.csv", []byte("id\n1\n"))
	}
	const kept = "sources:\n  orders: {url: SFTP/in/, QUICK}\n"
	c, _ := w.Run(w.Config(kept + "  changed: {url: SFTP/changed/, QUICK}\n  removed: {url: SFTP/removed/, QUICK}"))
	for _, name := range c.Config().Names() {
		rig.Await(t, name, func() bool { return statusOf(c, name).Completed == 1 })
	}
	lease := leaseOf(t, c.Client(), "orders")

	check(t, c.Apply(w.Config(kept+"  changed: {url: SFTP/changed/, QUICK, recursive: true}\n  added: {url: SFTP/added/, QUICK}")))
	w.SFTP.Put("changed/below/b.csv", []byte("id\n2\n"))
	rig.Await(t, "the new configuration", func() bool {
		return statusOf(c, "added").Events == 1 && statusOf(c, "changed").Events == 2 && leaseOf(t, c.Client(), "removed") == ""
	})
	if leaseOf(t, c.Client(), "orders") != lease {
		t.Error("the unchanged workflow was restarted")
	}
	if retired, err := c.Client().Retired(t.Context()); err != nil || fmt.Sprint(retired) != "[removed]" {
		t.Errorf("retired: %v, %v", retired, err)
	}
}

func TestARefusedConfigurationLeavesTheOldOneRunning(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/.keep", nil)
	c, _ := w.Run(w.Config(orders))
	err := c.Apply(w.Config("checkpoint: {bucket: other}\nsources: {new: {url: SFTP/in/}}"))
	if err == nil || !strings.Contains(statusOf(c, "orders").ReloadError, "checkpoint: a change to this section needs a restart") {
		t.Fatalf("got %v, and the status %+v", err, c.Status())
	}
	mistake := errors.New("a mistake")
	if err := c.Reload(func() (*config.Config, error) { return nil, mistake }); !errors.Is(err, mistake) {
		t.Errorf("got %v", err)
	}
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	awaitEvents(t, w, `{"id":"1"}`)
	check(t, c.Apply(w.Config(orders)))
	if reason := c.ReloadError() + statusOf(c, "orders").ReloadError; reason != "" {
		t.Errorf("still refused: %s", reason)
	}
}

func TestPauseHoldsForAllInstancesAndAcrossRestarts(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	cfg := w.Config(orders)
	leader, stopLeader := w.Run(cfg)
	awaitEvents(t, w, `{"id":"1"}`)
	standby, _ := w.Run(cfg)
	client := clientOf(t, w, cfg)
	check(t, client.Pause(t.Context(), "orders"))
	w.SFTP.Put("in/b.csv", []byte("id\n2\n"))
	rig.Await(t, "both to pause", func() bool { return statusOf(leader, "orders").Paused && statusOf(standby, "orders").Paused })
	stopLeader()
	check(t, sftpipe.New(cfg, sftpipe.Options{Logger: w.Log()}).Once(t.Context()))
	awaitEvents(t, w, `{"id":"1"}`)
	awaitReady(t, standby)

	check(t, client.Resume(t.Context(), "orders"))
	awaitEvents(t, w, `{"id":"1"}`, `{"id":"2"}`)
}

// The standby learns of the free lease at once, and of the pause only at its next look.
func TestAStandbyDoesNotTakeOverAWorkflowThatWasJustPaused(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	cfg := w.Config(orders)
	store := clientOf(t, w, cfg).Store
	leader, err := store.Acquire(t.Context(), checkpoint.Candidate{Workflow: "orders", Timeout: time.Minute, Board: &health.Board{}})
	check(t, err)
	standby, _ := w.Run(cfg)
	rig.Await(t, "the standby to watch the lease", func() bool {
		bucket, err := w.NATS.JS.Stream(t.Context(), "KV_sftpipe")
		return err == nil && bucket.CachedInfo().State.Consumers > 0
	})
	_, err = store.UpdateWorkflow(t.Context(), "orders", func(r *checkpoint.Workflow) { r.Paused = true })
	check(t, err)
	leader.Release()
	rig.Await(t, "the pause", func() bool { return statusOf(standby, "orders").Paused })
	if logins := w.SFTP.Accepted(); logins > 0 {
		t.Errorf("it has logged in %d times", logins)
	}
}

func TestAPausedWorkflowStaysPausedWhenItIsForgotten(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	cfg := w.Config(orders)
	check(t, once(t, w, cfg))
	client := clientOf(t, w, cfg)
	check(t, client.Pause(t.Context(), "orders"))
	check(t, client.Forget(t.Context(), "orders"))
	check(t, once(t, w, cfg))
	awaitEvents(t, w, `{"id":"1"}`)

	check(t, client.Resume(t.Context(), "orders"))
	check(t, once(t, w, cfg))
	awaitEvents(t, w, `{"id":"1"}`, `{"id":"1"}`)
}

// BenchmarkAddToThreeHundred measures from Apply until the new workflow's first event, with the default initialDelay of 1 s.
func BenchmarkAddToThreeHundred(b *testing.B) {
	w := apptest.New(b)
	yaml := "sources:\n"
	add := func(n int) {
		w.SFTP.Put(fmt.Sprintf("p%d/a.csv", n), []byte("id\n1\n"))
		yaml += fmt.Sprintf("  p%d: {url: SFTP/p%[1]d/, readLock: none}\n", n)
	}
	for n := range 300 {
		add(n)
	}
	c, _ := w.Run(w.Config(yaml))
	reconnects := func() (all int64, delivered int) {
		for _, s := range c.Status() {
			all += s.Reconnects
			delivered += int(s.Events)
		}
		return all, delivered
	}
	awaitAll := func() {
		rig.Await(b, "every workflow's event", func() bool {
			_, delivered := reconnects()
			return delivered == len(c.Config().Sources)
		})
	}
	awaitAll()
	logins := w.SFTP.Accepted()
	var slowest time.Duration
	for b.Loop() {
		began := time.Now()
		add(len(c.Config().Sources))
		check(b, c.Apply(w.Config(yaml)))
		awaitAll()
		slowest = max(slowest, time.Since(began))
	}
	b.ReportMetric(slowest.Seconds(), "slowest-s")
	if lost, _ := reconnects(); lost > 0 || w.SFTP.Accepted()-logins != b.N {
		b.Errorf("%d connections were lost, and there were %d logins for %d new workflows", lost, w.SFTP.Accepted()-logins, b.N)
	}
}
