//go:build unix

package sftpipe_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/apptest"
)

func once(t *testing.T, w *apptest.World, cfg *config.Config) error {
	return sftpipe.New(cfg, sftpipe.Options{Logger: w.Log()}).Once(t.Context())
}

func wantRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	if !errors.As(err, new(*sftpipe.StreamConfigError)) {
		t.Fatalf("got %v", err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q is not in %q", word, err)
		}
	}
}

func TestAWorkflowThatLostItsCheckpointsDoesNotStart(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	cfg := w.Config(orders + "sinks: {export: {url: SFTP/out/, subject: files.orders}}")
	check(t, once(t, w, cfg))
	check(t, w.NATS.JS.DeleteKeyValue(t.Context(), "sftpipe"))
	wantRefusal(t, once(t, w, cfg), wire.NoticeStream, "sftpipe forget orders", "sftpipe forget export")

	// The events show it too, when the notices have expired.
	check(t, w.NATS.JS.DeleteStream(t.Context(), wire.NoticeStream))
	wantRefusal(t, once(t, w, w.Config(orders)), "SFTPIPE_ORDERS", "checkpoint.bucket")
	awaitEvents(t, w, `{"id":"1"}`)

	check(t, clientOf(t, w, cfg).Forget(t.Context(), "orders"))
	check(t, once(t, w, w.Config(orders)))
	awaitEvents(t, w, `{"id":"1"}`, `{"id":"1"}`)
}

func TestAURLBesideAUsedDataDirIsRefused(t *testing.T) {
	t.Parallel()
	w, dataDir := apptest.New(t), "SFTPIPE_NATS_DATA_DIR="+t.TempDir()
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	embedded, err := config.Parse([]byte(w.Expand(orders)), []string{dataDir, "SFTPIPE_NATS_LISTEN=127.0.0.1:0"})
	check(t, err)
	check(t, once(t, w, embedded))
	wantRefusal(t, once(t, w, w.Config(orders, dataDir)), "nats.dataDir", "sftpipe backup")
}

func TestANewNameForTheSameFeedIsRefused(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	check(t, once(t, w, w.Config(orders)))
	wantRefusal(t, once(t, w, w.Config("sources: {acme: {url: SFTP/in/, QUICK, subject: files.orders}}")), "sftpipe rename orders acme")
	wantRefusal(t, once(t, w, w.Config("sources: {acme: {url: SFTP/in/, QUICK}}")), "sftpipe rename orders acme")
	check(t, once(t, w, w.Config("sources: {acme: {url: SFTP/in/, QUICK}, orders: {url: SFTP/in/, QUICK}}")))
}

func TestANewWorkflowMayShareAStream(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	w.SFTP.Put("other/a.csv", []byte("id\n2\n"))
	const first = "sources:\n  a: {url: SFTP/in/, QUICK, subject: files.orders, stream: ALL}\n"
	check(t, once(t, w, w.Config(first)))
	check(t, once(t, w, w.Config(first+"  b: {url: SFTP/other/, QUICK, subject: files.orders, stream: ALL}")))
	awaitEvents(t, w, `{"id":"1"}`, `{"id":"2"}`)
}
