package source_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestFieldsFilterAndTrailer(t *testing.T) {
	w := newWorld(t)
	w.put("a.csv", "id;price\n1;1,50\n2;0,00\n3;ask\n4;2,25\nsum;4\n")
	w.put("b.csv", "id;price\n5;1,00\nsum;9\n")
	w.onceFails("1 file failed", `decimalSeparator: ","`, "fields: {id: integer, price: decimal}", "filterRecord: ${json.price} > 0", "trailer: sum;${count}")
	equal(t, "events", w.nats.Payloads(subject), []string{`{"id":1,"price":1.50}`, `{"id":4,"price":2.25}`})
	equal(t, "their numbers", w.headers(wire.FileRecord), []string{"1", "4"})
	reject := w.nats.Messages(wire.RejectSubject("orders"))[0]
	equal(t, "the reject and its type", string(reject.Data)+reject.Header.Get("Content-Type"), "3;ask")
	done := w.notices(wire.FileCompleted)[0]
	equal(t, "records, rejected and filtered", []int64{done.Records, done.Rejected, done.Filtered}, []int64{2, 1, 1})
	equal(t, "records of the file whose trailer disagrees", w.notices(wire.FileFailed)[0].Records, 0)
}

func TestContentTypeAndThePlaceholdersOfAnEvent(t *testing.T) {
	w := newWorld(t)
	w.sftp.Put("in/a.csv", rows(0, 2))
	w.put("b.xml", "<a/>")
	w.once(`headers: {ce-id: "${delivery}-${record}"}`)
	w.sftp.Put("in/c.csv", rows(0, 1))
	w.once("headers: {content-type: application/cloudevents+json}")
	events := w.nats.Messages(subject)
	equal(t, "types", headersOf(events, "Content-Type"), []string{"application/json", "application/json", "application/xml", ""})
	equal(t, "the configured type", events[3].Header.Get("content-type"), "application/cloudevents+json")
	for _, m := range events[:3] {
		equal(t, "the id", m.Header.Get("ce-id"), m.Header.Get(wire.FileDelivery)+"-"+m.Header.Get(wire.FileRecord))
	}
}

func TestChangedFieldsAreChangedOptions(t *testing.T) {
	w := newWorld(t)
	w.sftp.Put("in/a.csv", rows(0, 2))
	w.onceFails("1 file failed", "fields: {town: string}")
	w.once("fields: {town: string}")
	w.once("fields: {town: {from: city}}")
	equal(t, "events", w.nats.Payloads(subject), []string{`{"town":"Leeds"}`, `{"town":"Leeds"}`})
}

func TestABreakWithinAGroupOrAFilteredStretch(t *testing.T) {
	for name, c := range map[string]struct {
		filter string
		kept   func(id int) bool
	}{
		"group":   {"${json.id} != 1", func(id int) bool { return id != 1 }},
		"stretch": {"${json.id} < 10 || ${json.id} >= 5990", func(id int) bool { return id < 10 || id >= 5990 }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sftp.Put("in/a.csv", wideRows(0, long))
			w.breakReading(func() {})
			w.once("fields: {id: integer}", "groupSize: 7", "filterRecord: "+c.filter)
			var want []string
			for id := range long {
				if c.kept(id) {
					want = append(want, fmt.Sprintf(`{"id":%d}`, id))
				}
			}
			events := w.nats.Payloads(subject)
			equal(t, "records", strings.NewReplacer("][", ",").Replace(strings.Join(events, "")), "["+strings.Join(want, ",")+"]")
			equal(t, "groups", len(events), (len(want)+6)/7)
			equal(t, "filtered", w.notices(wire.FileCompleted)[0].Filtered, int64(long-len(want)))
		})
	}
}

func TestGroupsOfAFileThatGrows(t *testing.T) {
	w, options := newWorld(t), []string{"fields: {id: integer}", "groupSize: 2", "onChange: append"}
	w.sftp.Put("in/a.csv", rows(0, 0))
	for _, added := range []string{more(0, 3), more(3, 4), more(4, 7)} {
		w.sftp.Append("in/a.csv", added)
		w.once(options...)
	}
	equal(t, "events", w.nats.Payloads(subject), []string{`[{"id":0},{"id":1}]`, `[{"id":2}]`, `[{"id":3}]`, `[{"id":4},{"id":5}]`, `[{"id":6}]`})
}

func TestTheLastGroupWaitsWhenThereIsASignOfAPause(t *testing.T) {
	w, options := newWorld(t), settling("groupBy: id", "fields: {id: string}", "delete: true")
	first := "id,note\nA,x\nB,"
	u := w.beginUpload("a.csv", first+strings.Repeat("x", 1023-len(first))+"\n")
	w.once(options...)
	u.write("B,x\n")
	w.once(options...)
	equal(t, "events", w.nats.Payloads(subject), []string{`[{"id":"A"}]`, `[{"id":"B"},{"id":"B"}]`})
}

func TestSkipDuplicates(t *testing.T) {
	w, options := newWorld(t), []string{"skipDuplicates: 1h", "move: .done"}
	w.sftp.Put("in/a.csv", rows(0, 2))
	w.sftp.Put("in/b.csv", rows(0, 2))
	w.sftp.Put("in/c.csv", rows(0, 3))
	w.once(options...)
	w.sftp.Put("in/a.csv", rows(0, 2))
	w.once(options...)
	w.wantIDs(0, 2, 0, 3)
	w.wantFiles(".done/a-1.csv", ".done/a.csv", ".done/b.csv", ".done/c.csv")
	var got []string
	for _, n := range w.notices(wire.FileDuplicate) {
		got = append(got, fmt.Sprint(n.Path, " of ", n.DuplicateOf))
	}
	equal(t, "duplicates", got, []string{"b.csv of a.csv", "a.csv of a.csv"})
	equal(t, "completed", len(w.notices(wire.FileCompleted)), 2)
	equal(t, "opens", w.sftp.Requests(sftptest.Open), 4)

	w.check(w.source(options...).Replay(t.Context(), "b.csv"))
	w.once(options...)
	w.wantIDs(0, 2, 0, 3, 0, 2)

	w.sftp.Put("in/d.csv", rows(0, 3))
	w.once("skipDuplicates: 1ms", "move: .done")
	w.wantIDs(0, 2, 0, 3, 0, 2, 0, 3)
	equal(t, "files remembered", len(w.nats.Messages("$KV.sftpipe.delivered.>")), 1)
}

func TestTheDuplicateOfAFailedFileFailsToo(t *testing.T) {
	w := newWorld(t)
	w.put("a.json", "{")
	w.put("b.json", "{")
	w.onceFails("2 files failed", "skipDuplicates: 1h", "delete: true")
	w.wantFiles("a.json", "b.json")
}

func TestALargeDuplicateInAMailbox(t *testing.T) {
	t.Parallel()
	w := worldOn(t, sftptest.Start(t, sftptest.Options{Mailbox: true}))
	for _, name := range []string{"in/a.csv", "in/b.csv"} {
		w.sftp.PutAt(name, wideRows(0, long), time.Unix(1e9, 0))
	}
	w.once("skipDuplicates: 1h")
	w.wantIDs(0, long)
	equal(t, "duplicates", len(w.notices(wire.FileDuplicate)), 1)
}
