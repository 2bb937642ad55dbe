package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/natstest"
)

var both = Workflows{"orders": "orders", "old-orders": "orders", "export": "export"}

// world is a broker with the streams of notices and rejects.
type world struct {
	*natstest.Server
	t      testing.TB
	broker *broker.Broker
}

func newWorld(t testing.TB) *world {
	server := natstest.Start(t)
	server.Create(jetstream.StreamConfig{Name: wire.NoticeStream, Subjects: []string{wire.NoticeSubjects}})
	server.Create(jetstream.StreamConfig{Name: wire.RejectStream, Subjects: []string{wire.RejectSubjects}})
	return &world{server, t, server.Connect()}
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// publish stores count messages in order.
func (w *world) publish(count int, message func(i int) *nats.Msg) {
	w.t.Helper()
	for i := range count {
		_, err := w.JS.PublishMsgAsync(message(i), jetstream.WithStallWait(time.Minute))
		w.check(err)
	}
	<-w.JS.PublishAsyncComplete()
}

func notice(workflow string, kind wire.Kind, path string) *nats.Msg {
	return messageOf(wire.Notice{Workflow: workflow, Kind: kind, Time: time.Now(), File: &wire.File{Path: wire.Path(path)}})
}

func messageOf(n wire.Notice) *nats.Msg {
	data, _ := json.Marshal(n) // a Notice always can be
	return &nats.Msg{Subject: wire.NoticeSubject(n.Workflow, n.Kind), Data: data}
}

func (w *world) stream(name string) jetstream.Stream {
	stream, err := w.JS.Stream(w.t.Context(), name)
	w.check(err)
	return stream
}

func (w *world) glob(text string) Glob {
	glob, err := ParseGlob(text)
	w.check(err)
	return glob
}

// all follows the cursors to the end, and returns "workflow/path" of each notice.
func (w *world) all(x *Index, q Query, limit int) (found []string) {
	w.t.Helper()
	for {
		page, err := x.FilePage(w.t.Context(), w.broker, q, limit)
		w.check(err)
		for _, n := range page.Items {
			found = append(found, n.Workflow+"/"+string(n.Path))
		}
		if page.Next == "" {
			return found
		}
		q.Cursor = page.Next
	}
}

func TestPagesHoldEveryMatchOnceAndNewestFirst(t *testing.T) {
	w, x := newWorld(t), &Index{}
	random := rand.New(rand.NewPCG(1, 2))
	type stored struct{ workflow, path string }
	var notices []stored
	for _, count := range []int{blockLength - 1, 1, blockLength + 7} {
		w.publish(count, func(int) *nats.Msg {
			n := stored{[]string{"orders", "old-orders", "export", "stranger"}[random.IntN(4)], fmt.Sprintf("in/%d x.csv", random.IntN(300))}
			notices = append(notices, n)
			return notice(n.workflow, wire.FileCompleted, n.path)
		})
		for _, c := range []struct {
			prefix string
			limit  int
		}{{"", 1000}, {"17 ", 7}, {"2", 300}, {"none", 1}} {
			var want []string
			for _, n := range slices.Backward(notices) {
				if both[n.workflow] == "orders" && strings.HasPrefix(n.path, "in/"+c.prefix) {
					want = append(want, "orders/"+n.path)
				}
			}
			// A deadline that has passed ends a page wherever it can.
			for _, deadline := range []time.Time{{}, time.Now()} {
				q := Query{Workflows: both.Only("orders"), Name: w.glob(c.prefix + "*"), Range: Range{Deadline: deadline}}
				if got := w.all(x, q, c.limit); !slices.Equal(got, want) {
					t.Fatalf("%q among %d: got %d notices, want %d", c.prefix, len(notices), len(got), len(want))
				}
			}
		}
	}
}

func TestFilters(t *testing.T) {
	w, x := newWorld(t), &Index{}
	messages := []*nats.Msg{
		messageOf(wire.Notice{Workflow: "orders", Kind: wire.FileCompleted, Time: time.Now().Add(-time.Hour), File: &wire.File{Path: "old.csv"}}),
		notice("orders", wire.FileFailed, "2026/ACME [1].csv"),
		notice("export", wire.FileWritten, "Ma\u0308rz 10%\n.csv"),
		messageOf(wire.Notice{Workflow: "orders", Kind: wire.SourceSilent}),
		{Subject: wire.NoticeSubject("orders", wire.FileCompleted), Data: []byte(`{"path":"not ours"}`)},
	}
	w.publish(len(messages), func(i int) *nats.Msg { return messages[i] })
	const old, acme, march = "orders/old.csv", "orders/2026/ACME [1].csv", "export/Ma\u0308rz 10%\n.csv"
	for _, c := range []struct {
		query Query
		want  []string
	}{
		{Query{}, []string{march, acme, old}},
		{Query{Name: w.glob("acme*")}, []string{acme}},
		{Query{Name: w.glob("acme")}, nil},
		{Query{Name: w.glob("acme [1].csv")}, []string{acme}},
		{Query{Name: w.glob("**/{older,old}.c?v")}, []string{old}},
		{Query{Name: w.glob("2026/*")}, []string{acme}},
		{Query{Name: w.glob("MÄRZ 10%*")}, []string{march}},
		{Query{Path: "old.csv"}, []string{old}},
		{Query{Outcome: "failed"}, []string{acme}},
		{Query{Since: time.Now().Add(-time.Minute)}, []string{march, acme}},
		{Query{Since: time.Now().Add(time.Minute)}, nil},
	} {
		c.query.Workflows = both
		if got := w.all(x, c.query, 10); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q, want %q", c.query, got, c.want)
		}
	}
	for _, cursor := range []string{"x", "1-2"} {
		if _, err := x.FilePage(t.Context(), w.broker, Query{Range: Range{Cursor: cursor}}, 1); !errors.Is(err, ErrCursor) {
			t.Errorf("the cursor %s gave %v", cursor, err)
		}
	}
	for _, glob := range []string{"[a", strings.Repeat("{a,b}", 5), strings.Repeat("a", 2000)} {
		if _, err := ParseGlob(glob); err == nil {
			t.Errorf("%.20s is accepted", glob)
		}
	}
}

func TestNoticesInSeveralStreamsAreMerged(t *testing.T) {
	server := natstest.Start(t)
	w := &world{server, t, server.Connect()}
	workflows := []string{"orders", "export"}
	for _, name := range workflows {
		w.Create(jetstream.StreamConfig{Name: name, Subjects: []string{wire.NoticeSubject(name, wire.AnyKind)}})
	}
	var want []string
	for i := range 9 {
		w.publish(1, func(int) *nats.Msg { return notice(workflows[i%3%2], wire.FileCompleted, fmt.Sprint(i)) })
		want = slices.Insert(want, 0, fmt.Sprint(workflows[i%3%2], "/", i))
	}
	if got := w.all(&Index{}, Query{Workflows: both}, 2); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheIndexNeverOutlivesItsStream(t *testing.T) {
	w, x := newWorld(t), &Index{}
	fill := func(name string) {
		w.publish(3, func(i int) *nats.Msg { return notice("orders", wire.FileCompleted, fmt.Sprint(name, i)) })
	}
	want := func(glob string, paths ...string) {
		t.Helper()
		if got := w.all(x, Query{Workflows: both, Name: w.glob(glob)}, 10); !slices.Equal(got, paths) {
			t.Errorf("got %q, want %q", got, paths)
		}
	}
	fill("a")
	want("a*", "orders/a2", "orders/a1", "orders/a0")
	w.check(w.stream(wire.NoticeStream).DeleteMsg(t.Context(), 2))
	want("a*", "orders/a2", "orders/a0")

	w.check(w.JS.DeleteStream(t.Context(), wire.NoticeStream))
	w.Create(jetstream.StreamConfig{Name: wire.NoticeStream, Subjects: []string{wire.NoticeSubjects}})
	fill("b")
	// A restored stream keeps its time of creation, so the old index is given the new stream's.
	for id, index := range x.streams {
		delete(x.streams, id)
		id.Created = w.stream(wire.NoticeStream).CachedInfo().Created.UnixNano()
		x.streams[id] = index
		break
	}
	want("b*", "orders/b2", "orders/b1", "orders/b0")
}

func TestTheIndexDropsItsOldestBlocks(t *testing.T) {
	index := &streamIndex{Blocks: map[uint64]block{}}
	lines := make([]byte, maxIndexBytes/2)
	for _, number := range []uint64{5, 4, 3, 6} {
		index.store(number, block{Lines: lines}, nil)
	}
	if index.Bytes != maxIndexBytes || index.Blocks[5].Lines == nil || index.Blocks[6].Lines == nil {
		t.Errorf("it has %d bytes in %d blocks", index.Bytes, len(index.Blocks))
	}
}

func TestASavedIndexSparesTheNextCommandTheReading(t *testing.T) {
	w, file := newWorld(t), filepath.Join(t.TempDir(), "cache", "index")
	const count = blocksWorthSaving * blockLength
	w.publish(count, func(i int) *nats.Msg { return notice("orders", wire.FileCompleted, fmt.Sprint(i, ".csv")) })
	search := func() (messagesRead uint64) {
		x, before := Load(file), w.broker.Conn().Stats().InMsgs
		if got := w.all(x, Query{Workflows: both, Name: w.glob("17.*")}, 10); !slices.Equal(got, []string{"orders/17.csv"}) {
			t.Errorf("got %q", got)
		}
		w.check(x.Save(file))
		return w.broker.Conn().Stats().InMsgs - before
	}
	if first, second := search(), search(); first < count || second > 20 {
		t.Errorf("the searches read %d and %d messages", first, second)
	}
	saved, err := os.ReadFile(file)
	w.check(err)
	saved[len(saved)/2] ^= 0xff
	w.check(os.WriteFile(file, saved, 0o600))
	search()
}

func reject(workflow, path string, record int, data string) *nats.Msg {
	return &nats.Msg{Subject: wire.RejectSubject(workflow), Data: []byte(data), Header: nats.Header{
		wire.FilePath: {wire.Path(path).String()}, wire.FileRecord: {fmt.Sprint(record)}, wire.RejectReason: {"it is bad"},
	}}
}

func TestRejectsOfAFileComeInFullAndInOrder(t *testing.T) {
	w, x := newWorld(t), &Index{}
	row := strings.Repeat("long ", 200) + "\xfc\nsecond line"
	const count = blockLength + 100
	w.publish(count, func(i int) *nats.Msg { return reject("old-orders", []string{"10%.csv", "other.csv"}[i%2], i/2+1, row) })
	q := RejectQuery{Workflows: both.Only("orders"), Path: "10%.csv"}
	var record int64
	for {
		page, err := x.RejectPage(t.Context(), w.broker, q, 700)
		w.check(err)
		for _, r := range page.Items {
			record++
			if r.Record != record || r.Workflow != "orders" || r.Text != strings.Replace(row, "\xfc", `\xfc`, 1) || r.Origin != "10%.csv #"+fmt.Sprint(record) {
				t.Fatalf("reject %d is %+v", record, r)
			}
		}
		if page.Next == "" {
			break
		}
		q.Cursor = page.Next
	}
	if record != count/2 {
		t.Errorf("got %d rejects", record)
	}
}

func TestRejectsOfASinkAreFoundByTheirEvents(t *testing.T) {
	w := newWorld(t)
	w.publish(5, func(i int) *nats.Msg {
		m := reject("export", "theirs.csv", i, "x")
		m.Header.Set(wire.RejectedSubject, "files.orders")
		m.Header.Set(wire.RejectedSequence, fmt.Sprint(10*i))
		return m
	})
	page, err := new(Index).RejectPage(t.Context(), w.broker, RejectQuery{Workflows: both, FirstEvent: 5, LastEvent: 25}, 10)
	if err != nil || len(page.Items) != 2 || page.Items[0].Origin != "files.orders #10" || page.Items[0].Path != "" {
		t.Errorf("got %+v, %v", page, err)
	}
}

func TestTheLatestFollowAdditionsAndRemovals(t *testing.T) {
	w := newWorld(t)
	random := rand.New(rand.NewPCG(3, 4))
	var latest LatestRejects
	var open []uint64 // of orders, oldest first
	var sequence uint64
	for range 60 {
		for range random.IntN(3) {
			workflow := []string{"orders", "old-orders", "export"}[random.IntN(3)]
			w.publish([]int{1, 1, 40}[random.IntN(3)], func(int) *nats.Msg {
				sequence++
				if both[workflow] == "orders" {
					open = append(open, sequence)
				}
				return reject(workflow, "a.csv", 1, "x")
			})
		}
		for range min(random.IntN(3), len(open)) {
			i := len(open) - 1 - random.IntN(min(len(open), 12))
			w.check(w.stream(wire.RejectStream).DeleteMsg(t.Context(), open[i]))
			open = slices.Delete(open, i, i+1)
		}
		w.check(latest.Update(t.Context(), w.broker, both))
		count, rejects := latest.Of(both.Only("orders"))
		var got []uint64
		for _, r := range slices.Backward(rejects) {
			got = append(got, r.Sequence)
		}
		if want := open[max(0, len(open)-LatestKept):]; count != len(open) || !slices.Equal(got, want) {
			t.Fatalf("got %v of %d, want %v of %d", got, count, want, len(open))
		}
	}
}

// BenchmarkSearchAmongAMillionNotices finds the oldest file, so every search passes all notices.
func BenchmarkSearchAmongAMillionNotices(b *testing.B) {
	w, x, file := newWorld(b), &Index{}, filepath.Join(b.TempDir(), "index")
	random := rand.New(rand.NewPCG(5, 6))
	workflows := Workflows{}
	w.publish(1_000_000, func(i int) *nats.Msg {
		workflow := fmt.Sprint("partner-", random.IntN(300))
		workflows[workflow] = workflow
		path := wire.Path(fmt.Sprintf("2026/orders-%d-%08x.csv", i, random.Uint32()))
		if i == 0 {
			path = "2025/acme-invoices.csv"
		}
		return messageOf(wire.Notice{Workflow: workflow, Kind: wire.FileCompleted, Time: time.Now(), File: &wire.File{
			Path: path, Delivery: wire.NewID(), Size: 12345, Records: 137, Stream: "SFTPIPE_ORDERS", Subject: "files.orders", MovedTo: ".done/" + path,
		}})
	})
	search := func(b *testing.B, x *Index) {
		if found := w.all(x, Query{Workflows: workflows, Name: w.glob("*acme*")}, 50); len(found) != 1 {
			b.Fatalf("found %q", found)
		}
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			x = &Index{}
			search(b, x)
		}
	})
	b.Run("later", func(b *testing.B) {
		for b.Loop() {
			search(b, x)
		}
	})
	b.Run("later-command", func(b *testing.B) {
		w.check(x.Save(file))
		for b.Loop() {
			search(b, Load(file))
		}
		// The broker runs in this process too, so the index is weighed by dropping it.
		with := liveHeap()
		x.streams = nil
		b.ReportMetric(float64(with-liveHeap())/(1<<20), "index-MiB")
	})
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
