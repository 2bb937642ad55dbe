//go:build unix

package repair_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/rig"
)

const latin1 = header + ", charset: latin1"

// stream forgets message ids long before a killed command's lease ends, so that they cannot hide a repeat.
var stream = jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"files.orders"}, Duplicates: 100 * time.Millisecond}

// rejectAll delivers a file of which all rows need the charset latin1. It returns the file and its events.
func (w world) rejectAll(rows int) (file string, events []string) {
	var text strings.Builder
	text.WriteString("id,x\n")
	for i := range rows {
		fmt.Fprintf(&text, "%d,\xfc\n", i)
		events = append(events, fmt.Sprintf(`{"id":"%d","x":"ü"}`, i))
	}
	w.SFTP.Put("in/a.csv", []byte(text.String()))
	w.once(orders(header))
	return text.String(), events
}

func TestAKilledCommandPublishesOnce(t *testing.T) {
	t.Parallel()
	for step, subject := range map[string]string{
		"checkpoint": "$KV.sftpipe.repair.orders.open",
		"events":     "files.orders",
		"notice":     wire.NoticeSubject("orders", wire.FileRepaired),
		"removal":    "$JS.API.STREAM.MSG.DELETE.*",
	} {
		for _, verb := range []string{"retry", "resubmit"} {
			t.Run(verb+" at the "+step, func(t *testing.T) {
				w := newWorld(t)
				w.NATS.Create(stream)
				file, events := w.rejectAll(1000)
				yaml := "nats: {url: '" + w.NATS.URL() + "'}\ncheckpoint: {leaseTimeout: 3s}\n" + w.Expand(orders(latin1))
				args := []string{"-c", rig.Config(t, yaml), "rejects", verb, "orders", "a.csv"}
				if verb == "resubmit" {
					corrected := filepath.Join(t.TempDir(), "a.csv")
					w.check(os.WriteFile(corrected, []byte(file), 0o600))
					args = append(args, corrected)
				}
				conn := w.NATS.Connect().Conn()
				seen, err := conn.SubscribeSync(subject)
				w.check(err)
				w.check(seen.AutoUnsubscribe(1))
				w.check(conn.Flush())
				killed := rig.Start(t, rig.Binary(t), args...)
				m, err := seen.NextMsg(rig.Timeout)
				w.check(err)
				killed.Kill()
				t.Logf("killed at %s, with %d events stored", m.Subject, len(w.NATS.Payloads("files.orders")))

				again := rig.Start(t, rig.Binary(t), args...)
				if !again.Wait().Success() {
					t.Fatal(again.Output())
				}
				w.wantEvents(events...)
				w.wantOpen(w.client(orders(latin1)), "orders", 0)
				var announced int64
				for _, n := range w.notices("orders", wire.FileRepaired) {
					announced += n.Records
				}
				if announced != int64(len(events)) {
					t.Errorf("the notices count %d events", announced)
				}
			})
		}
	}
}

// limit makes the stream refuse all events beyond a number, or none for -1.
func (w world) limit(events int64) jetstream.Stream {
	s, err := w.NATS.JS.Stream(w.t.Context(), stream.Name)
	w.check(err)
	config := s.CachedInfo().Config
	config.MaxMsgs = events
	config.Discard = jetstream.DiscardNew
	s, err = w.NATS.JS.UpdateStream(w.t.Context(), config)
	w.check(err)
	return s
}

func TestAPartlyPublishedFileIsResumed(t *testing.T) {
	w := newWorld(t)
	w.NATS.Create(stream)
	file, events := w.rejectAll(20)
	c := w.client(orders(latin1))
	w.limit(8)
	w.wantError(w.resubmit(c, "a.csv", file), "ORDERS")
	w.limit(-1)
	_, err := c.RetryRejects(t.Context(), "orders", "", sftpipe.RepairOptions{})
	w.wantError(err, "partly published")
	w.wantError(w.resubmit(c, "a.csv", file+"20,x\n"), "partly published")
	w.check(w.resubmit(c, "a.csv", file))
	w.wantEvents(events...)
	w.wantOpen(c, "orders", 0)
}

func TestAPartlyPublishedFileWithMoreRecordsNeedsNoSecondConsent(t *testing.T) {
	w := newWorld(t)
	w.NATS.Create(stream)
	file, _ := w.rejectAll(20)
	file += "20,x\n"
	c := w.client(orders(latin1))
	w.limit(8)
	_, err := c.ResubmitRejects(t.Context(), "orders", "a.csv", strings.NewReader(file), sftpipe.RepairOptions{MoreRecords: true})
	w.wantError(err, "ORDERS")
	w.limit(-1)
	w.check(w.resubmit(c, "a.csv", file))
	w.wantOpen(c, "orders", 0)
}

func TestAnInterruptedRetry(t *testing.T) {
	t.Parallel()
	interrupt := func(t *testing.T) (world, *sftpipe.Client, []string) {
		w := newWorld(t)
		w.NATS.Create(stream)
		_, events := w.rejectAll(20)
		c := w.client(orders(latin1))
		w.limit(8)
		_, err := c.RetryRejects(t.Context(), "orders", "", sftpipe.RepairOptions{})
		w.wantError(err, "ORDERS")
		return w, c, events
	}
	t.Run("resumes", func(t *testing.T) {
		w, c, events := interrupt(t)
		w.limit(-1)
		w.retry(c)
		w.wantEvents(events...)
	})
	t.Run("does not guess once its events have left the stream", func(t *testing.T) {
		w, c, events := interrupt(t)
		w.check(w.limit(-1).Purge(t.Context()))
		_, err := c.RetryRejects(t.Context(), "orders", "", sftpipe.RepairOptions{})
		w.wantError(err, "--force")
		w.wantEvents()
		_, err = c.RetryRejects(t.Context(), "orders", "", sftpipe.RepairOptions{Force: true})
		w.check(err)
		w.wantEvents(events...)
	})
}
