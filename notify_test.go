//go:build unix

package sftpipe_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/test/apptest"
	"github.com/sftpipe/sftpipe/test/rig"
)

// webhook keeps the texts that it accepts.
type webhook struct {
	url      string
	down     atomic.Bool
	attempts atomic.Int32
	texts    chan string
}

func startWebhook(t *testing.T) *webhook {
	h := &webhook{texts: make(chan string, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer h.attempts.Add(1)
		var body struct{ Text string }
		if json.NewDecoder(r.Body).Decode(&body) != nil || h.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		h.texts <- body.Text
	}))
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

func (h *webhook) next(t *testing.T) string {
	t.Helper()
	rig.Await(t, "a message", func() bool { return len(h.texts) > 0 })
	return <-h.texts
}

func TestABurstIsOneMessageFromOneInstanceAndOutlastsAHookThatIsDown(t *testing.T) {
	t.Parallel()
	w, hook := apptest.New(t), startWebhook(t)
	for i := range 5 {
		w.SFTP.Put(fmt.Sprintf("in/%d.json", i), []byte("{"))
	}
	hook.down.Store(true)
	cfg := w.Config(orders, "SFTPIPE_NOTIFY_URL="+hook.url)
	_, stopFirst := w.Run(cfg)
	rig.Await(t, "an attempt", func() bool { return hook.attempts.Load() > 0 })
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	awaitEvents(t, w, `{"id":"1"}`)

	w.Run(cfg)
	w.Run(cfg)
	stopFirst()
	hook.down.Store(false)
	if text := hook.next(t); strings.Count(text, "failed") != 5 || strings.Contains(text, "a.csv") {
		t.Errorf("got %q", text)
	}
	w.SFTP.Put("in/b.csv", []byte("id\n2\n3,surplus\n"))
	if text := hook.next(t); text != "orders: `b.csv` was delivered with 1 event and 1 reject" {
		t.Errorf("got %q", text)
	}
}

func TestASingleRunSendsItsNoticesAndNoEarlierOnes(t *testing.T) {
	t.Parallel()
	w, hook := apptest.New(t), startWebhook(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	check(t, once(t, w, w.Config(orders)))
	w.SFTP.Put("in/b.csv", []byte("id\n2\n"))
	cfg := w.Config(orders + "notify: [{url: '" + hook.url + "', on: file.completed}]")
	check(t, once(t, w, cfg))
	check(t, once(t, w, cfg))
	check(t, sftpipe.TryHooks(t.Context(), cfg))
	if got := hook.next(t) + "\n" + hook.next(t); got != "orders: `b.csv` was delivered with 1 event\nthis is a test message from sftpipe" {
		t.Errorf("got %q", got)
	}
}

func TestASingleRunSendsAfterAKilledOneHasLeftItsLease(t *testing.T) {
	t.Parallel()
	w, hook := apptest.New(t), startWebhook(t)
	cfg := w.Config(orders, "SFTPIPE_NOTIFY_URL="+hook.url)
	killed, err := clientOf(t, w, cfg).Store.Acquire(t.Context(), checkpoint.Candidate{
		Workflow: checkpoint.HookName(hook.url), Timeout: cfg.Checkpoint.LeaseTimeout, Board: &health.Board{},
	})
	check(t, err)
	killed.Abandon(context.Canceled)
	w.SFTP.Put("in/a.json", []byte("{"))
	if err := once(t, w, cfg); err == nil || len(hook.texts) != 1 {
		t.Errorf("the run ended with %v, and sent %d messages", err, len(hook.texts))
	}
}

func TestAHookHearsOfAllNoticesInAStreamThatIsCreatedAnew(t *testing.T) {
	t.Parallel()
	w, hook := apptest.New(t), startWebhook(t)
	cfg := w.Config(orders + "notify: [{url: '" + hook.url + "', on: file.completed}]")
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	check(t, once(t, w, cfg))
	hook.next(t)

	check(t, w.NATS.JS.DeleteStream(t.Context(), "SFTPIPE_NOTICES"))
	w.SFTP.Put("in/b.csv", []byte("id\n2\n"))
	w.SFTP.Put("in/c.csv", []byte("id\n3\n"))
	check(t, once(t, w, cfg))
	if text := hook.next(t); !strings.Contains(text, "b.csv") || !strings.Contains(text, "c.csv") {
		t.Errorf("got %q", text)
	}
}

func TestAHookHearsOfTheWorkflowsOfItsBucketOnly(t *testing.T) {
	t.Parallel()
	w, hook := apptest.New(t), startWebhook(t)
	w.SFTP.Put("in/.keep", nil)
	w.SFTP.Put("bad/a.json", []byte("{"))
	cfg := w.Config(orders, "SFTPIPE_NOTIFY_URL="+hook.url)
	check(t, once(t, w, cfg))
	for workflow, bucket := range map[string]string{"ours": "sftpipe", "theirs": "other"} {
		if once(t, w, w.Config("sources: {"+workflow+": {url: SFTP/bad/, QUICK}}", "SFTPIPE_CHECKPOINT_BUCKET="+bucket)) == nil {
			t.Fatal("the file has not failed")
		}
	}
	check(t, once(t, w, cfg))
	if text := hook.next(t); !strings.HasPrefix(text, "ours: ") || strings.Contains(text, "theirs") {
		t.Errorf("got %q", text)
	}
}
