package broker_test

import (
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"

	"github.com/sftpipe/sftpipe/test/natstest"
)

func TestLookingBackAgreesWithAWholeScan(t *testing.T) {
	server, ctx := natstest.Start(t), t.Context()
	server.Create(jetstream.StreamConfig{Name: "S", Subjects: []string{"s.*"}, MaxMsgs: 150})
	for i := range 200 {
		subject := "s.common"
		if i%37 == 0 {
			subject = "s.rare"
		}
		if _, err := server.JS.Publish(ctx, subject, nil); err != nil {
			t.Fatal(err)
		}
	}
	stream, err := server.Connect().Stream(ctx, "S")
	if err != nil {
		t.Fatal(err)
	}
	all := server.Messages("s.*")
	rapid.Check(t, func(t *rapid.T) {
		subject := rapid.SampledFrom([]string{"s.common", "s.rare", "s.none"}).Draw(t, "subject")
		from, n := all[rapid.IntRange(0, len(all)-1).Draw(t, "from")], rapid.IntRange(1, 30).Draw(t, "n")
		var want, got []uint64
		for _, m := range all {
			if m.Subject == subject && m.Time.After(from.Time) {
				want = append(want, m.Sequence)
			}
		}
		after, err := stream.Before(ctx, subject, from.Time.Add(time.Nanosecond))
		if err != nil {
			t.Fatal(err)
		}
		if count, err := stream.Count(ctx, subject, after); err != nil || count != uint64(len(want)) {
			t.Fatalf("counted %d, %v, want %d", count, err, len(want))
		}
		latest, err := stream.Latest(ctx, subject, after, n)
		for _, m := range latest {
			got = append(got, m.Sequence)
		}
		if want = want[max(0, len(want)-n):]; err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v, want %v", got, err, want)
		}
	})
}
