//go:build unix

package repair_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source"
	"github.com/sftpipe/sftpipe/test/apptest"
	"github.com/sftpipe/sftpipe/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

type world struct {
	*apptest.World
	t *testing.T
}

func newWorld(t *testing.T) world {
	t.Parallel()
	return world{apptest.New(t), t}
}

// orders is a source that deletes its files, with further options.
func orders(options string) string {
	return "sources: {orders: {url: SFTP/in/, initialDelay: 0, readLock: none, delete: true, " + options + "}}"
}

func (w world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w world) wantError(err error, text string) {
	w.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		w.t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

// once runs workflows to their end. The tests check what that has left, since rejects make it fail.
func (w world) once(workflows string) {
	w.t.Log("run once:", sftpipe.New(w.Config(workflows), sftpipe.Options{Logger: w.Log()}).Once(w.t.Context()))
}

func (w world) client(workflows string) *sftpipe.Client {
	w.t.Helper()
	client, err := sftpipe.Visit(w.t.Context(), w.Config(workflows), sftpipe.Options{Logger: w.Log()})
	w.check(err)
	w.t.Cleanup(client.Close)
	return client
}

func (w world) retry(c *sftpipe.Client) source.Repaired {
	w.t.Helper()
	result, err := c.RetryRejects(w.t.Context(), "orders", "", sftpipe.RepairOptions{})
	w.check(err)
	for _, f := range result.Open.Files {
		w.t.Log("still open:", f.Reasons)
	}
	return result
}

func (w world) export(c *sftpipe.Client, path string) string {
	w.t.Helper()
	export, err := c.ExportRejects(w.t.Context(), "orders", wire.Path(path))
	w.check(err)
	return string(export.Content)
}

func (w world) resubmit(c *sftpipe.Client, path, corrected string) error {
	_, err := c.ResubmitRejects(w.t.Context(), "orders", wire.Path(path), strings.NewReader(corrected), sftpipe.RepairOptions{})
	return err
}

func (w world) wantEvents(want ...string) {
	w.t.Helper()
	if got := w.NATS.Payloads("files.orders"); !slices.Equal(got, want) {
		w.t.Fatalf("got %d events, want %d:\n%.900s\n%.900s", len(got), len(want), strings.Join(got, " "), strings.Join(want, " "))
	}
}

func (w world) wantOpen(c *sftpipe.Client, workflow string, want int64) {
	w.t.Helper()
	open, err := c.Rejects(w.t.Context(), workflow)
	w.check(err)
	if open.Count != want {
		w.t.Fatalf("%d rejects are open, want %d", open.Count, want)
	}
}

func (w world) notices(workflow string, kind wire.Kind) (notices []wire.Notice) {
	for _, payload := range w.NATS.Payloads(wire.NoticeSubject(workflow, kind)) {
		var n wire.Notice
		w.check(json.Unmarshal([]byte(payload), &n))
		notices = append(notices, n)
	}
	return notices
}
