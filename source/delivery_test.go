package source_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestEveryFormatOnEveryServer(t *testing.T) {
	sftptest.Each(t, func(t *testing.T, s *sftptest.Server) {
		w := worldOn(t, s)
		s.Put("in/1 März.csv", rows(0, 20_000))
		w.put("2.json", `{"orders":[{"id":1.50},{"id":2}]}`)
		w.put("3.xml", `<all xmlns="urn:x"><order id="3"/></all>`)
		w.put("4.json", `{"orders":[`)
		w.onceFails("1 file failed", "jsonPath: $.orders[*]", "xPath: //order", "move: .done", "moveFailed: .failed")
		events := w.nats.Messages(subject)
		equal(t, "the last events", w.nats.Payloads(subject)[19_999:],
			[]string{`{"id":"19999","city":"Leeds"}`, `{"id":1.50}`, `{"id":2}`, `<order xmlns="urn:x" id="3"/>`})
		equal(t, "records", headersOf(events, wire.FileRecord)[19_999:], []string{"20000", "1", "2", "1"})
		w.wantFiles(".done/1 März.csv", ".done/2.json", ".done/3.xml", ".failed/4.json")
		equal(t, "the notice", *w.notices(wire.FileCompleted)[1].File, wire.File{
			Path: "2.json", Delivery: events[20_000].Header.Get(wire.FileDelivery), Size: 33, Records: 2,
			Stream: "SFTPIPE_ORDERS", Subject: subject, FirstSequence: 20_001, LastSequence: 20_002, MovedTo: "in/.done/2.json",
			Notes: []string{"ignoreHeaderLine has no effect on this json file", "xPath has no effect on this json file"},
		})
		mentions(t, w.notices(wire.FileFailed)[0].Error, "4.json", "line 1")

		s.Put("in/5.csv", rows(0, 1))
		w.once("delete: true")
		w.wantFiles(".done/1 März.csv", ".done/2.json", ".done/3.xml", ".failed/4.json")
	})
}

func TestAwkwardServers(t *testing.T) {
	for name, quirk := range map[string]sftptest.Options{
		"short reads":        {MaxRead: 1000},
		"read once":          {ReadOnce: true},
		"no stat while open": {NoStatWhileOpen: true},
		"rename overwrites":  {RenameOverwrites: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := worldOn(t, sftptest.Start(t, quirk))
			w.put(".done/a.csv", "older")
			w.sftp.Put("in/a.csv", rows(0, 9000))
			w.sftp.Put("in/b.csv", rows(9000, 9001))
			w.once("move: .done", "validate: true")
			w.wantIDs(0, 9001)
			w.wantFiles(".done/a-1.csv", ".done/a.csv", ".done/b.csv")
			equal(t, "the older file", string(w.sftp.Read("in/.done/a.csv")), "older")
		})
	}
}

func TestOneFileOpenAtATime(t *testing.T) {
	w := newWorld(t)
	var most atomic.Int64
	w.sftp.OnRequest(func(sftptest.Request) error {
		most.Store(max(most.Load(), int64(w.sftp.OpenFiles())))
		return nil
	})
	for i := range 10 {
		w.sftp.Put(fmt.Sprintf("in/%d.csv", i), rows(i*5, i*5+5))
	}
	w.once("maxRequests: 1", "concurrency: 3", "delete: true")
	w.wantIDs(0, 50)
	equal(t, "most files open", most.Load(), 1)
}

func TestManySmallFilesKeepTheirOrder(t *testing.T) {
	for _, fast := range []bool{true, false} {
		t.Run(fmt.Sprint("fast ingest ", fast), func(t *testing.T) {
			w := newWorld(t)
			w.nats.Create(jetstream.StreamConfig{Name: "MINE", Subjects: []string{"files.>"}, AllowBatchPublish: fast})
			for i := range 1200 {
				w.sftp.Put(fmt.Sprintf("in/%04d.csv", i), rows(2*i, 2*i+2))
			}
			w.once("delete: true")
			w.wantIDs(0, 2400)
			w.wantFiles()
			for _, n := range w.notices(wire.FileCompleted) {
				if want := fmt.Sprintf("%04d.csv", n.LastSequence/2-1); string(n.Path) != want || n.LastSequence%2 != 0 {
					t.Fatalf("%s has the last sequence %d", n.Path, n.LastSequence)
				}
			}
			equal(t, "entries left", len(w.nats.Messages("$KV.sftpipe.file.>")), 0)
		})
	}
}

func TestRejectsAreKeptWithTheirReasons(t *testing.T) {
	w := newWorld(t, func(o *server.Options) { o.MaxPayload = 8 << 10 })
	w.put("bad.csv", "id,city\n0,Leeds\n1,2,3\n1,Leeds\n")
	// The first row fits a message only without its headers, and the second not at all.
	w.put("near.csv", "id\n"+strings.Repeat("x", 8<<10-20)+"\n")
	w.put("over.csv", "id\n"+strings.Repeat("x", 20<<10)+"\n")
	w.onceFails("3 records rejected", "delete: true")
	w.wantIDs(0, 2)
	equal(t, "record numbers", w.headers(wire.FileRecord), []string{"1", "3"})
	rejects := w.nats.Messages(wire.RejectSubject("orders"))
	equal(t, "rejects", headersOf(rejects, wire.FilePath), []string{"bad.csv", "near.csv", "over.csv"})
	equal(t, "the bad row", string(rejects[0].Data)+" "+rejects[0].Header.Get(wire.FileRecord), "1,2,3 2")
	mentions(t, rejects[0].Header.Get(wire.RejectReason), "line 3")
	mentions(t, rejects[1].Header.Get(wire.RejectReason), "max_payload")
	mentions(t, rejects[2].Header.Get(wire.RejectReason), "max_payload")
	w.wantFiles("near.csv", "over.csv")
	w.once("delete: true")
	w.wantFiles("near.csv", "over.csv")
}

func TestAFileOfRejectsOnly(t *testing.T) {
	w := newWorld(t)
	w.put("a.csv", "id,city\n"+strings.Repeat("x,"+strings.Repeat("3", 500)+"\n", 6000))
	w.onceFails("6000 records rejected", "fields: {id: integer}")
	equal(t, "rejects", len(slices.Compact(headersOf(w.nats.Messages(wire.RejectSubject("orders")), wire.FileRecord))), 6000)
}

func TestFaultsInContent(t *testing.T) {
	const content = "id,city\n0,Leeds\n1,2,3\n1,Leeds\n"
	for option, events := range map[string]int{"stopOnException: true": 1, "validate: true": 0, "maxFileSize: 20": 0} {
		t.Run(option, func(t *testing.T) {
			w := newWorld(t)
			w.put("a.csv", content)
			w.onceFails("1 file failed", option, "delete: true")
			w.once(option, "delete: true")
			w.wantIDs(0, events)
			w.wantFiles("a.csv")
			equal(t, "notices", len(w.notices(wire.FileFailed)), 1)

			// Without the option it continues where it stopped.
			w.onceFails("1 record rejected", "delete: true")
			w.wantIDs(0, 2)
			w.wantFiles()
			equal(t, "deliveries", len(w.headers(wire.FileDelivery)), 1)
		})
	}
}

func TestAFileFromWhichNothingIsSelectedIsKept(t *testing.T) {
	for fixed, events := range map[string]int{"allowEmpty: true": 0, "jsonPath: $.invoices[*]": 1} {
		t.Run(fixed, func(t *testing.T) {
			w := newWorld(t)
			w.put("a.json", `{"invoices":[{"a":1}]}`)
			w.once("jsonPath: $.orders[*]", "delete: true")
			w.wantFiles("a.json")
			mentions(t, w.log(), "allowEmpty")
			if events == 0 {
				w.once("jsonPath: $.orders[*]", fixed, "delete: true")
			} else {
				w.once(fixed, "delete: true")
			}
			w.wantFiles()
			equal(t, "events", len(w.nats.Payloads(subject)), events)
		})
	}
}

func TestOnChange(t *testing.T) {
	for mode, want := range map[string][]int{
		"restart": {0, 3, 0, 5, 7, 20}, "append": {0, 5, 7, 20}, "ignore": {0, 3},
	} {
		t.Run(mode, func(t *testing.T) {
			w, option := newWorld(t), "onChange: "+mode
			w.sftp.Put("in/a.csv", rows(0, 3))
			w.once(option)
			w.once(option)
			w.sftp.Append("in/a.csv", more(3, 5))
			w.once(option)
			w.sftp.Put("in/a.csv", rows(7, 20))
			w.once(option)
			w.wantIDs(want...)
			equal(t, "deliveries", len(w.headers(wire.FileDelivery)), len(want)/2)
			equal(t, "failures", len(w.notices(wire.FileFailed)), 0)
		})
	}
}

func TestAppendingToAnUnendedRowIsNotARecord(t *testing.T) {
	w := newWorld(t)
	w.put("a.csv", "id,city\n0,Lee")
	w.once("onChange: append")
	w.sftp.Append("in/a.csv", "ds\n")
	w.once("onChange: append")
	equal(t, "events", w.nats.Payloads(subject), []string{`{"id":"0","city":"Lee"}`, `{"id":"0","city":"Leeds"}`})
}

func TestACutOffFileResumesWhenItsUploadDoes(t *testing.T) {
	for name, parts := range map[string][2]string{
		"a.csv":  {"id,city\n0,Leeds\n1", ",Leeds\n"},
		"a.json": {`[{"id":"0","city":"Leeds"},{"id":`, `"1","city":"Leeds"}]`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.put(name, parts[0])
			w.run("delete: true", "jsonPath: $[*]")
			w.awaitNotice(wire.FileFailed, 1)
			w.sftp.Append("in/"+name, parts[1])
			w.awaitFiles()
			w.wantIDs(0, 2)
			equal(t, "deliveries", len(w.headers(wire.FileDelivery)), 1)
		})
	}
}

// breakReading drops the connection at the first read beyond 4 MiB, having called then.
func (w *world) breakReading(then func()) {
	var broken atomic.Bool
	w.sftp.OnRequest(func(r sftptest.Request) error {
		if r.Op != sftptest.Read || r.Offset < 4<<20 || broken.Swap(true) {
			return nil
		}
		then()
		return sftptest.ErrDropBefore
	})
}

// So many wide rows reach well beyond what is fetched ahead.
const long = 6000

// wideRows is rows with a thousand empty cells after each, which make no difference to its event.
func wideRows(first, end int) []byte {
	return bytes.ReplaceAll(rows(first, end), []byte("Leeds"), []byte("Leeds"+strings.Repeat(",", 1000)))
}

func TestALostConnectionKeepsTheOrderOfFiles(t *testing.T) {
	w := newWorld(t)
	w.sftp.Put("in/a.csv", wideRows(0, long))
	w.sftp.Put("in/b.csv", rows(long, long+5))
	w.breakReading(func() { w.sftp.Put("in/0.csv", rows(long+5, long+6)) })
	w.run()
	w.awaitNotice(wire.FileCompleted, 3)
	w.wantIDs(0, long, long+5, long+6, long, long+5)
	if reads := w.sftp.Requests(sftptest.Read); reads*32<<10 > 2*len(wideRows(0, long)) {
		t.Errorf("%d reads: the file was not resumed at its offset", reads)
	}
}

func TestAnUnfinishedFileThatChanges(t *testing.T) {
	for name, first := range map[string]int{"grown": 0, "replaced": 7} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sftp.Put("in/a.csv", wideRows(0, long))
			w.breakReading(func() { w.sftp.Put("in/a.csv", wideRows(first, long+9)) })
			w.run("delete: true")
			w.awaitFiles()
			if first == 0 {
				w.wantIDs(0, long+9)
				equal(t, "failures", len(w.notices(wire.FileFailed)), 0)
				return
			}
			old := w.notices(wire.FileFailed)[0]
			equal(t, "the reason", old.Error, "superseded")
			w.wantIDs(0, int(old.Records), first, long+9)
		})
	}
}

func TestAnUnfinishedFileThatGoes(t *testing.T) {
	w := newWorld(t)
	w.sftp.Put("in/a.csv", wideRows(0, long))
	w.breakReading(func() { w.sftp.Remove("in/a.csv") })
	w.run()
	mentions(t, w.awaitNotice(wire.FileFailed, 1).Error, "gone")
	w.sftp.Put("in/a.csv", wideRows(0, long))
	w.awaitNotice(wire.FileCompleted, 1)
	w.wantIDs(0, long)
}

func TestAFileThatKeepsTimingOutHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	w.sftp.Put("in/a.csv", rows(0, 1))
	w.sftp.Put("in/b.csv", rows(9, 10))
	w.sftp.Put("in/c.csv", rows(1, 2))
	w.sftp.OnRequest(func(r sftptest.Request) error {
		if r.Op == sftptest.Open && r.Path == "in/b.csv" {
			<-r.Done
		}
		return nil
	})
	w.onceFails("b.csv", "soTimeout: 700ms")
	w.wantIDs(0, 2)
	w.sftp.OnRequest(nil)
	w.once()
	w.wantIDs(0, 2, 9, 10)
}

func TestAnUnreadableFileIsReportedOnceAndTakenWhenItCanBe(t *testing.T) {
	w := newWorld(t)
	w.sftp.Put("in/a.csv", rows(1, 2))
	w.sftp.Put("in/b.csv", rows(0, 1))
	w.sftp.Put("in/locked/c.csv", rows(2, 3))
	var tries atomic.Int64
	w.sftp.OnRequest(func(r sftptest.Request) error {
		if r.Op == sftptest.Open && r.Path == "in/a.csv" && tries.Add(1) > 0 || r.Op == sftptest.List && r.Path == "in/locked" {
			return fs.ErrPermission
		}
		return nil
	})
	r := w.run("recursive: true", "moveFailed: .failed")
	w.eventually("three tries", func() bool { return tries.Load() >= 3 })
	r.awaitHealthy()
	w.wantIDs(0, 1)
	equal(t, "reports", []int{len(w.notices(wire.FileFailed)), strings.Count(w.log(), "has failed"), strings.Count(w.log(), "cannot be listed")}, []int{1, 1, 1})
	equal(t, "files counted as failed", r.Report().Failed, 1)
	w.sftp.OnRequest(nil)
	w.awaitEvents(3)
}

func TestConcurrencyLetsAFilePassAStalledOne(t *testing.T) {
	for concurrency, want := range map[int][]string{1: {"a.csv", "b.csv"}, 2: nil} {
		t.Run(fmt.Sprint(concurrency), func(t *testing.T) {
			w := newWorld(t)
			w.sftp.Put("in/a.csv", wideRows(0, long))
			w.sftp.Put("in/b.csv", rows(0, 1))
			w.once(fmt.Sprint("concurrency: ", concurrency))
			if got := w.headers(wire.FilePath); want != nil && !slices.Equal(got, want) || want == nil && got[len(got)-1] != "a.csv" {
				t.Errorf("the files came in the order %q", got)
			}
		})
	}
}

func TestSubjectAndHeaders(t *testing.T) {
	w := newWorld(t)
	var archive bytes.Buffer
	z := zip.NewWriter(&archive)
	entry, err := z.Create("März 100%.xml")
	w.check(err)
	fmt.Fprint(entry, `<d><s><acct>A.1</acct><n/></s><s><acct>B&#10;*</acct><n/></s></d>`)
	w.check(z.Close())
	w.sftp.PutAt("in/Z\xfc\r\n.zip", archive.Bytes(), time.Unix(1_700_000_000, 0))
	w.once("xPath: //n", "context: {acct: //s/acct}", "subject: files.${context.acct}", "stream: BANK",
		`headers: {Account: "${context.acct}", Age: "${file:modified}"}`)
	var got []string
	for _, m := range w.nats.Messages("files.*") {
		got = append(got, strings.Join([]string{
			m.Subject, m.Header.Get("Account"), m.Header.Get("Age"), m.Header.Get(wire.FilePath), m.Header.Get(wire.FileEntry),
		}, "|"))
	}
	equal(t, "events", got, []string{
		"files.A_1|A.1|1700000000000|Z%FC%0D%0A.zip|März 100%25.xml", "files.B__|B *|1700000000000|Z%FC%0D%0A.zip|März 100%25.xml",
	})
	_, err = w.nats.JS.Stream(t.Context(), "BANK")
	w.check(err)
}

func TestABinaryFileThatIsGivenUpIsAborted(t *testing.T) {
	w := newWorld(t)
	w.sftp.Put("in/a.bin", make([]byte, 6<<20))
	w.breakReading(func() { w.put("a.bin", "new") })
	w.run("fileType: binary", "ignoreHeaderLine: false", "delete: true")
	w.awaitFiles()
	chunks := w.nats.Messages(subject)
	abort, last := chunks[len(chunks)-2], chunks[len(chunks)-1]
	equal(t, "the abort", abort.Header.Get(wire.FileAbort)+abort.Header.Get(wire.FileDelivery), "superseded"+chunks[0].Header.Get(wire.FileDelivery))
	equal(t, "the new file", []string{string(last.Data), last.Header.Get(wire.FileSize), last.Header.Get(wire.FileSHA256)},
		[]string{"new", "3", "11507a0e2f5e69d5dfa40a62a1bd7b6ee57e6bcd85c67c9b8431b36fff21c437"})
}
