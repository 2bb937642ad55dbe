package source_test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/wire"
)

func TestARecordThatTheStoreCannotHoldIsAReject(t *testing.T) {
	w := newWorld(t, func(o *server.Options) {
		o.MaxPayload = 64 << 20
		o.MaxPending = 128 << 20
	})
	w.put("a.csv", "id,city\n0,Leeds\n9,"+strings.Repeat("x", 33<<20)+"\n1,Leeds\n")
	w.onceFails("1 record rejected", "maxEventSize: 60MiB", "delete: true")
	w.wantIDs(0, 2)
	w.wantFiles("a.csv")
}

func TestAFileWaitsAtTheFirstSubjectThatAnInterestStreamWouldDiscard(t *testing.T) {
	w := newWorld(t)
	w.nats.Create(jetstream.StreamConfig{Name: "MINE", Subjects: []string{"files.>"}, Retention: jetstream.InterestPolicy})
	consume := func(id string) {
		_, err := w.nats.JS.CreateConsumer(t.Context(), "MINE", jetstream.ConsumerConfig{Durable: id, FilterSubject: "files." + id})
		w.check(err)
	}
	consume("0")
	consume("2")
	w.sftp.Put("in/a.csv", rows(0, 2))
	w.sftp.Put("in/b.csv", rows(2, 3))
	r := w.run("subject: files.${json.id}", "delete: true", "moveFailed: .failed")
	r.awaitProblem("no consumer for files.1")
	w.wantFiles("a.csv", "b.csv")
	consume("1")
	w.awaitFiles()
	r.awaitHealthy()
	equal(t, "records", headersOf(w.nats.Messages("files.>"), wire.FileRecord), []string{"1", "2", "1"})
	equal(t, "failures", len(w.notices(wire.FileFailed)), 0)
}
