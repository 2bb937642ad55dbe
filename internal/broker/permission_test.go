package broker_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/test/natstest"
)

// restricted starts a server on which the user "u" has the given permissions.
func restricted(t *testing.T, permissions string) (*natstest.Server, broker.Options) {
	s := natstest.StartWithConfig(t, `
		no_auth_user: admin
		authorization {users: [{user: admin, password: a}, {user: u, password: p, permissions: {`+permissions+`}}]}`)
	return s, broker.Options{URL: s.URL(), User: "u", Password: "p", AutoProvision: true, EnableFastIngest: true}
}

func TestAUserWhoMayNotUpdateStreamsStillPublishes(t *testing.T) {
	s, o := restricted(t, `publish: {deny: "$JS.API.STREAM.UPDATE.>"}`)
	l := newFixture(t, s, jetstream.StreamConfig{})
	b, events := connect(t, o), broker.Events{Workflow: "w", Subject: "ours"}
	found, err := b.CheckSource(t.Context(), events, "kv")
	must(t, err)
	wantWarning(t, found, "nats stream edit S --allow-fast")
	_, err = b.SourceStream(t.Context(), events)
	must(t, err)
	must(t, store(t.Context(), l.publisher(b, &lease{id: "L"}, nil), "A1"))
	l.want("A1")
}

func TestCheckNamesMissingPermissionsAndChangesNothing(t *testing.T) {
	s, o := restricted(t, `publish: {deny: ["$JS.API.CONSUMER.MSG.NEXT.S.*", "sftpipe.rejects.>", "$JS.ACK.>"]}`)
	l := newFixture(t, s, jetstream.StreamConfig{})
	_, err := checkpoint.Open(t.Context(), s.Connect(), "kv")
	must(t, err)
	_, err = s.JS.Publish(t.Context(), "$KV.kv.key", []byte("kept"))
	must(t, err)
	b := connect(t, o)
	_, err = b.CheckSource(t.Context(), broker.Events{Workflow: "w", Subject: "ours"}, "kv")
	if err == nil || !strings.HasSuffix(err.Error(), "publish on: $JS.API.CONSUMER.MSG.NEXT.S.*, sftpipe.rejects.w") {
		t.Errorf("the error is %v", err)
	}
	_, err = b.CheckSink(t.Context(), "w", []string{"S"}, "kv")
	wantError(t, err, "$JS.ACK.S.>")
	l.want()
	if account, err := s.JS.AccountInfo(t.Context()); err != nil || account.Streams != 2 || len(s.Messages("$KV.kv.>")) != 1 {
		t.Errorf("%+v, %v", account, err)
	}
}

func TestInboxPrefix(t *testing.T) {
	t.Parallel()
	s, o := restricted(t, `subscribe: "mine.>"`)
	l := newFixture(t, s, jetstream.StreamConfig{})
	_, err := connect(t, o).Stream(t.Context(), "S")
	wantError(t, err, "set nats.inboxPrefix")
	o.InboxPrefix = "mine"
	b := connect(t, o)
	must(t, store(t.Context(), l.publisher(b, &lease{id: "L"}, nil), records(1, 50)...))
	l.wantScan(b, 50, func(*broker.Stored) {})
}

func TestJetStreamOfAnotherAccount(t *testing.T) {
	s := natstest.StartWithConfig(t, `
		no_auth_user: admin
		accounts {
			DATA {
				jetstream: enabled
				users: [{user: admin, password: a}]
				exports: [
					{service: "$JS.API.>", response_type: stream}
					{service: "$KV.>"}
					{service: ours, response_type: stream}
				]
			}
			APP {
				users: [{user: u, password: p}]
				imports: [
					{service: {account: DATA, subject: "$JS.API.>"}, to: "data.API.>"}
					{service: {account: DATA, subject: "$KV.>"}, to: "data.API.$KV.>"}
					{service: {account: DATA, subject: ours}}
				]
			}
		}`)
	for name, fast := range map[string]bool{"fast ingest": true, "chain": false} {
		t.Run(name, func(t *testing.T) {
			l := newFixture(t, s, jetstream.StreamConfig{AllowBatchPublish: fast})
			defer func() { must(t, s.JS.DeleteStream(t.Context(), "S")) }()
			b := connect(t, broker.Options{URL: s.URL(), User: "u", Password: "p", APIPrefix: "data.API", AutoProvision: true})
			must(t, store(t.Context(), l.publisher(b, &lease{id: "L"}, nil), records(1, 50)...))
			must(t, l.stream(b).Fence(t.Context(), "ours", "L"))
			l.wantScan(b, 50, func(*broker.Stored) {})
			checkpoints, err := checkpoint.Open(t.Context(), b, "kv")
			must(t, err)
			_, stop, err := checkpoints.Files("w").Wakes(t.Context())
			must(t, err)
			defer stop()
			must(t, checkpoints.Files("w").Wake(t.Context()))
		})
	}
}

func TestAnAccountThatRequiresMaxBytesAndLimitsDuplicates(t *testing.T) {
	s := natstest.StartWithConfig(t, `
		no_auth_user: u
		jetstream {limits {duplicate_window: "5s"}}
		accounts {A {users: [{user: u, password: p}], jetstream: {max_bytes_required: true, max_file: 64MB}}}`)
	b := s.Connect()
	_, checkErr := b.CheckSource(t.Context(), orders, "kv")
	_, streamErr := b.SourceStream(t.Context(), orders)
	_, bucketErr := b.Bucket(t.Context(), "kv", true)
	for _, err := range []error{checkErr, streamErr, bucketErr} {
		wantError(t, err, "set nats.maxBytes")
	}

	b = connect(t, broker.Options{URL: s.URL(), AutoProvision: true, MaxBytes: 1 << 20})
	stream, streamErr := b.SourceStream(t.Context(), orders)
	_, rejectErr := b.RejectStream(t.Context(), "w")
	_, noticeErr := b.NoticeStream(t.Context(), "w")
	_, bucketErr = b.Bucket(t.Context(), "kv", true)
	must(t, errors.Join(streamErr, rejectErr, noticeErr, bucketErr))
	if got := stream.Info.Config.Duplicates; got != 5*time.Second {
		t.Errorf("the duplicate window is %s", got)
	}
	_, err := s.JS.Publish(t.Context(), "orders", make([]byte, 1000))
	must(t, err)
	if storage, err := b.Storage(t.Context()); err != nil || storage.Limit != 64<<20 || storage.Used < 1000 {
		t.Errorf("the storage is %+v, %v", storage, err)
	}
}
