package broker_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/test/natstest"
)

func wantWarning(t *testing.T, found broker.Findings, text string) {
	t.Helper()
	if !slices.ContainsFunc(found.Warnings, func(w string) bool { return strings.Contains(w, text) }) {
		t.Errorf("the warnings are %q, want one with %q", found.Warnings, text)
	}
}

func TestCheckWarnsAndChangesNothing(t *testing.T) {
	s := natstest.Start(t)
	s.Create(jetstream.StreamConfig{
		Name: "MINE", Subjects: []string{"orders.*"}, Retention: jetstream.InterestPolicy,
		RePublish: &jetstream.RePublish{Source: "orders.*", Destination: "copy.$1"},
	})
	events := broker.Events{Workflow: "orders", Subject: "orders.*"}
	b := connect(t, broker.Options{URL: s.URL(), AutoProvision: true, EnableFastIngest: true})
	_, err := b.CheckSource(t.Context(), events, "kv")
	wantError(t, err, "no consumer for orders.*")

	_, err = s.JS.CreateConsumer(t.Context(), "MINE", jetstream.ConsumerConfig{Durable: "c", FilterSubject: "orders.north"})
	must(t, err)
	found, err := b.CheckSource(t.Context(), events, "kv")
	must(t, err)
	wantWarning(t, found, "has republish")
	wantWarning(t, found, "cover only a part of orders.*")
	wantWarning(t, found, "will turn it on")

	found, err = s.Connect().CheckSource(t.Context(), events, "kv")
	must(t, err)
	wantWarning(t, found, "nats stream edit MINE --allow-fast")
	if account, err := s.JS.AccountInfo(t.Context()); err != nil || account.Streams != 1 {
		t.Errorf("%+v, %v", account, err)
	}
}
