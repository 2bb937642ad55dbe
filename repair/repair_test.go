//go:build unix

package repair_test

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/rig"
)

const header = "ignoreHeaderLine: true"

func TestARepairedRecordGoesThroughThePresentOptions(t *testing.T) {
	w := newWorld(t)
	var file bytes.Buffer
	zipper := gzip.NewWriter(&file)
	_, _ = zipper.Write([]byte("id;city\n1;Leeds\n2;Z\xfcrich\n3;K\xf6ln\n4;a;b\n"))
	w.check(zipper.Close())
	w.SFTP.Put("in/10% a.csv.gz", file.Bytes())
	w.once(orders(header + ", subject: 'files.orders.${json.id}', headers: {Old: x}"))
	original := w.NATS.Messages("sftpipe.rejects.orders")[0].Header.Get(wire.FileDelivery)

	c := w.client(orders(header + `, charset: windows-1252, subject: 'files.orders.${json.id}', headers: {City: '${json.city}'}, filterRecord: "${json.id} != 3"`))
	if got := w.retry(c); got.Closed != 2 || got.Published != 1 || got.Filtered != 1 || got.Open.Count != 1 {
		t.Fatalf("got %+v", got)
	}
	event := w.NATS.Messages("files.orders.2")[0]
	for name, want := range map[string]string{
		"City": "Zürich", "Old": "", wire.FilePath: "10%25 a.csv.gz", wire.FileRecord: "2", wire.FileRepairs: original,
		wire.RejectReason: "", wire.RejectOrigin: "", "Content-Type": "application/json",
	} {
		if got := event.Header.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	n := w.notices("orders", wire.FileRepaired)
	if len(n) != 1 || n[0].Closed != 2 || n[0].Delivery != event.Header.Get(wire.FileDelivery) || n[0].LastSequence != event.Sequence {
		t.Errorf("the notices are %+v", n)
	}
}

func TestRejectsOfTheFirstRelease(t *testing.T) {
	w := newWorld(t)
	w.SFTP.Put("in/.keep", nil)
	w.once(orders(header))
	_, err := w.NATS.JS.PublishMsg(t.Context(), &nats.Msg{Subject: "sftpipe.rejects.orders", Data: []byte("2,Z\xfcrich"), Header: nats.Header{
		wire.FilePath: {"a.csv"}, wire.FileDelivery: {"OLD"}, wire.FileRecord: {"2"}, wire.RejectReason: {"line 3: not valid UTF-8"},
		"Nats-Expected-Stream": {wire.RejectStream},
	}})
	w.check(err)
	if got := w.retry(w.client(orders(header + ", charset: latin1"))); got.Open.Count != 1 {
		t.Fatalf("without the names of its columns: %+v", got)
	}
	w.check(w.resubmit(w.client(orders(header)), "a.csv", "id,city\n2,Zürich\n"))
	w.wantEvents(`{"id":"2","city":"Zürich"}`)
}

func TestACorrectionClosesOnlyWhatWasExported(t *testing.T) {
	w := newWorld(t)
	for _, content := range []string{"id,x\n1,a\n2,b,c\n", "id,x\n3,a\n4,d,e\n"} {
		w.SFTP.Put("in/a.csv", []byte(content))
		w.once(orders(header))
	}
	c := w.client(orders(header))
	if got := w.export(c, "a.csv"); got != "id,x\n2,b,c\n" {
		t.Fatalf("got %q", got)
	}
	w.wantError(w.resubmit(c, "a.csv", "id,x\n"), "no records")
	for range 2 {
		w.check(w.resubmit(c, "a.csv", "id,x\n2,b\n"))
	}
	w.wantOpen(c, "orders", 1)
	w.wantEvents(`{"id":"1","x":"a"}`, `{"id":"3","x":"a"}`, `{"id":"2","x":"b"}`)
}

func TestAnExportIsOutdatedByARetry(t *testing.T) {
	w := newWorld(t)
	w.SFTP.Put("in/a.csv", []byte("id,x\n1,a\n2,\xfc\n3,b,c\n"))
	w.once(orders(header))
	c := w.client(orders(header + ", charset: latin1"))
	export := w.export(c, "a.csv")
	w.retry(c)
	w.wantError(w.resubmit(c, "a.csv", strings.Replace(export, ",c", "", 1)), "export them again")
}

func TestATruncatedRejectIsNotRetried(t *testing.T) {
	w := newWorld(t)
	w.SFTP.Put("in/a.csv", []byte("id,x\n1,a\n2,"+strings.Repeat("x", 9000)+"\n"))
	w.once(orders(header + ", maxEventSize: 100"))
	if got := w.retry(w.client(orders(header))); got.Open.Count != 1 {
		t.Fatalf("got %+v", got)
	}
	w.wantEvents(`{"id":"1","x":"a"}`)
}

func TestRepairsBesideARunningSourceThatWasRenamed(t *testing.T) {
	w := newWorld(t)
	w.SFTP.Put("in/a.csv", []byte("id,x\n1,\xfc\n2,b\n3,b,c\n"))
	w.once("sources: {old: {url: SFTP/in/, QUICK, delete: true, subject: files.orders}}")
	const renamed = "sources: {orders: {url: SFTP/in/, QUICK, delete: true, charset: latin1}}"
	c := w.client(renamed)
	w.check(c.Rename(t.Context(), "old", "orders"))
	w.Run(w.Config(renamed))
	w.wantOpen(c, "orders", 2)
	w.retry(c)
	w.wantEvents(`{"id":"2","x":"b"}`, `{"id":"1","x":"ü"}`)

	for _, want := range []int64{1, 0} {
		result, err := c.DismissRejects(t.Context(), "orders", "a.csv")
		w.check(err)
		if result.Closed != want {
			t.Errorf("closed %d, want %d", result.Closed, want)
		}
	}
	n := w.notices("orders", wire.RejectsDismissed)
	if len(n) != 1 || n[0].Path != "a.csv" || !strings.HasSuffix(n[0].Notes[0], "3,b,c") {
		t.Errorf("the notices are %+v", n)
	}
	if retired, err := c.Retired(t.Context()); err != nil || len(retired) > 0 {
		t.Errorf("retired are %v, %v", retired, err)
	}
}

func TestTheRejectsOfASink(t *testing.T) {
	w := newWorld(t)
	w.SFTP.Put("in/a.csv", []byte("not JSON\n"))
	both := orders("payloadFormat: text") + "\nsinks: {export: {url: SFTP/out/, subject: files.orders, fileName: o.json}}"
	w.once(both)
	c := w.client(both)
	w.wantOpen(c, "export", 1)
	_, err := c.RetryRejects(t.Context(), "export", "", sftpipe.RepairOptions{})
	w.wantError(err, "is a sink")
	_, err = c.DismissRejects(t.Context(), "export", "files.orders")
	w.check(err)
	w.once(both)
	w.wantOpen(c, "export", 0)
}

func TestACorrectionWithMoreRecordsThanRejectsNeedsConsent(t *testing.T) {
	w := newWorld(t)
	w.SFTP.Put("in/a.csv", []byte("id,x\n1,a\n2,b3,c\n"))
	w.once(orders(header))
	c := w.client(orders(header))
	w.wantError(w.resubmit(c, "a.csv", "id,x\n1,a\n2,b\n3,c\n"), "3 records for 1 reject")
	const twoRows = "id,x\n2,b\n3,c\n"
	_, err := c.ResubmitRejects(t.Context(), "orders", "a.csv", strings.NewReader(twoRows), sftpipe.RepairOptions{Force: true})
	w.wantError(err, "--more-records")
	w.wantEvents(`{"id":"1","x":"a"}`)
	_, err = c.ResubmitRejects(t.Context(), "orders", "a.csv", strings.NewReader(twoRows), sftpipe.RepairOptions{MoreRecords: true})
	w.check(err)
	w.wantEvents(`{"id":"1","x":"a"}`, `{"id":"2","x":"b"}`, `{"id":"3","x":"c"}`)
}

func TestASinksRejectStaysUntilItsFileIsFinished(t *testing.T) {
	w := newWorld(t)
	w.SFTP.Put("in/a.csv", []byte("{}\nnot JSON\n"))
	w.once(orders("payloadFormat: text"))
	// A stop leaves a scheduled file to the next start, as a kill does.
	const sinks = "sinks: {export: {url: SFTP/out/, subject: files.orders, fileName: o.json, rotateSchedule: '0 0 29 2 *'}}"
	_, stop := w.Run(w.Config(sinks))
	rig.Await(t, "the reject", func() bool { return len(w.NATS.Payloads(wire.RejectSubject("export"))) == 1 })
	stop()
	c := w.client(sinks)
	result, err := c.DismissRejects(t.Context(), "export", "")
	w.check(err)
	if result.Closed != 0 || result.Open.Count != 1 {
		t.Errorf("got %+v", result)
	}
	w.wantError(c.Rename(t.Context(), "export", "other"), "not finished")

	w.once(sinks)
	w.wantOpen(c, "export", 1)
	_, err = c.DismissRejects(t.Context(), "export", "")
	w.check(err)
	w.wantOpen(c, "export", 0)
	w.check(c.Rename(t.Context(), "export", "other"))
}
