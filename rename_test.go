//go:build unix

package sftpipe_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/test/apptest"
	"github.com/sftpipe/sftpipe/test/rig"
)

func TestARunningSourceIsRenamed(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	c, _ := w.Run(w.Config(orders))
	awaitEvents(t, w, `{"id":"1"}`)
	for range 2 {
		check(t, c.Client().Rename(t.Context(), "orders", "acme"))
	}
	w.SFTP.Put("in/b.csv", []byte("id\n2\n"))
	check(t, c.Apply(w.Config("sources: {acme: {url: SFTP/in/, QUICK, subject: files.orders}}")))
	awaitEvents(t, w, `{"id":"1"}`, `{"id":"2"}`)
	rig.Await(t, "the file", func() bool { return statusOf(c, "acme").Completed == 1 })

	record, err := c.Client().Store.Workflow(t.Context(), "acme")
	check(t, err)
	retired, err := c.Client().Retired(t.Context())
	check(t, err)
	if fmt.Sprint(record.FormerNames, retired) != "[orders] []" {
		t.Errorf("the former names are %v, and the retired ones %v", record.FormerNames, retired)
	}
	if err := c.Client().Rename(t.Context(), "other", "acme"); err == nil || !strings.Contains(err.Error(), "no checkpoints") {
		t.Errorf("got %v", err)
	}
}

func TestASinkIsRenamedAndForgottenOnEachKindOfStream(t *testing.T) {
	t.Parallel()
	for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.InterestPolicy, jetstream.WorkQueuePolicy} {
		t.Run(retention.String(), func(t *testing.T) {
			w := apptest.New(t)
			w.NATS.Create(jetstream.StreamConfig{Name: "EVENTS", Subjects: []string{"events"}, Retention: retention})
			publish := func(event string) {
				_, err := w.NATS.JS.Publish(t.Context(), "events", []byte(event))
				check(t, err)
			}
			const sink = ": {url: SFTP/out/, subject: events, fileName: o.txt}}"
			before, after := w.Config("sinks: {export"+sink), w.Config("sinks: {bank"+sink)
			check(t, once(t, w, before))
			publish("a")
			check(t, once(t, w, before))
			publish("b")
			check(t, clientOf(t, w, after).Rename(t.Context(), "export", "bank"))
			publish("c")
			check(t, once(t, w, after))
			if got := fmt.Sprintf("%s|%s", w.SFTP.Read("out/o-000001.txt"), w.SFTP.Read("out/o-000002.txt")); got != "a\n|b\nc\n" {
				t.Errorf("the files hold %q", got)
			}

			// The consumer is reported even if the checkpoints are gone.
			client := clientOf(t, w, w.Config("sinks: {other"+sink))
			check(t, client.Store.RemoveProgress(t.Context(), "bank"))
			if names, err := client.Abandoned(t.Context()); err != nil || fmt.Sprint(names) != "[bank]" {
				t.Errorf("got %v, %v", names, err)
			}
			check(t, client.Forget(t.Context(), "bank"))
			stream, err := w.NATS.JS.Stream(t.Context(), "EVENTS")
			check(t, err)
			if left := stream.CachedInfo().State.Consumers; left != 0 {
				t.Errorf("%d consumers are left", left)
			}
		})
	}
}
