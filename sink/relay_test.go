package sink

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const binary = "fileType: binary, "

// chunksOf returns a new delivery of a file. With a batch, its marker is "done".
func chunksOf(batch, path string, pieces ...string) (chunks []*nats.Msg) {
	id, whole := wire.NewID(), strings.Join(pieces, "")
	for i, piece := range pieces {
		h := nats.Header{
			wire.FilePath: {wire.Path(path).String()}, wire.FileDelivery: {id},
			wire.FileRecord: {strconv.Itoa(i + 1)}, wire.FileSize: {strconv.Itoa(len(whole))},
		}
		if batch != "" {
			h[wire.FileBatch], h[wire.FileMarker] = list(batch), list("done")
		}
		if i == len(pieces)-1 {
			h.Set(wire.FileSHA256, fmt.Sprintf("%x", sha256.Sum256([]byte(whole))))
		}
		chunks = append(chunks, &nats.Msg{Subject: subject, Header: h, Data: []byte(piece)})
	}
	return chunks
}

func again(m *nats.Msg) *nats.Msg {
	return &nats.Msg{Subject: m.Subject, Header: m.Header, Data: m.Data}
}

func TestRelayKilledAfterEveryStep(t *testing.T) {
	t.Parallel()
	eachRetention(t, func(t *testing.T, w *world) {
		s := w.sink(binary)
		if w.stream.Retention == jetstream.InterestPolicy {
			s = w.sink(binary + "maxRequests: 1")
		}
		for n, killed := 1, true; killed; n++ {
			batch, notices := fmt.Sprint("batch", n), len(w.announced(wire.FileWritten))
			a, b := chunksOf(batch, "a", "1", "2", "3"), chunksOf(batch, "sub/b", "4", "5")
			w.send(a[0], b[0], a[1], b[1], again(a[0]), again(a[1]), again(b[0]), again(b[1]), a[2], chunksOf(batch, "done", "")[0])
			var collected []string
			for attempt, at := range []int{n, 1 + n%3, 1 << 30} {
				killAt(s, at)
				err := w.drain(s)
				if !errors.Is(err, errKilled) {
					check(t, err)
					killed = killed && attempt > 0
				}
				if collected = append(collected, w.collect()...); slices.Contains(collected, "done=") && len(collected) < 3 {
					t.Fatalf("the marker came before its data: %q", collected)
				}
			}
			slices.Sort(collected)
			want(t, fmt.Sprint("files of round ", n), collected, "a=123", "done=", "sub/b=45")
			want(t, "files left", w.written())
			want(t, "notices", w.announced(wire.FileWritten)[notices:], "sub/b", "a", "done")
			w.wantAcknowledged()
		}
		want(t, "failures", w.announced(wire.FileFailed))
		want(t, "gaps", w.gaps())
	})
}

func TestRelayRemovesTheOldMarkerFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.WorkQueuePolicy)
	w.send(slices.Concat(chunksOf("1", "a", "old"), chunksOf("1", "done", ""))...)
	w.once(binary)
	a := chunksOf("2", "a", "n", "ew")
	w.send(a[0])
	w.once(binary)
	want(t, "files while the next is on its way", w.written(), "a=old")
	w.send(a[1], chunksOf("2", "done", "")[0], chunksOf("2", "late", "x")[0])
	w.once(binary)
	want(t, "files", w.written(), "a=new", "done=", "late=x")
}

func TestRelayHoldsABatchBehindADamagedFile(t *testing.T) {
	t.Parallel()
	for words, damage := range map[string]func([]*nats.Msg) []*nats.Msg{
		"SHA-256":            func(c []*nats.Msg) []*nats.Msg { c[1].Data = []byte("x"); return c },
		"chunk 2 is missing": func(c []*nats.Msg) []*nats.Msg { return slices.Delete(c, 1, 2) },
		"first chunks":       func(c []*nats.Msg) []*nats.Msg { return c[1:] },
	} {
		t.Run(words, func(t *testing.T) {
			eachRetention(t, func(t *testing.T, w *world) {
				b := chunksOf("1", "b", "4", "5")
				w.send(slices.Concat(b[:1], damage(chunksOf("1", "a", "1", "2", "3")), b[1:], chunksOf("1", "done", ""), chunksOf("", "c", "6"))...)
				s := w.sink(binary)
				for range 2 {
					err := w.drain(s)
					if wantError(t, err, "a came damaged"); !errors.As(err, new(*HeldError)) {
						t.Errorf("got a %T", err)
					}
					want(t, "files", w.written(), "c=6")
				}
				if failed := w.notices(wire.FileFailed); len(failed) != 1 || !strings.Contains(failed[0].Error, words) {
					t.Fatalf("failures: %+v", failed)
				}
				if report := s.Board.Report(); report.Failed != 1 || len(report.Problems) != 1 {
					t.Errorf("report: %+v", report)
				}
				w.send(chunksOf("", "a", "123")...)
				check(t, w.drain(s))
				want(t, "files", w.written(), "a=123", "b=45", "c=6", "done=")
				want(t, "order", w.announced(wire.FileWritten), "c", "a", "b", "done")
				want(t, "problems", s.Board.Report().Problems)
				w.wantAcknowledged()
			})
		})
	}
}

func TestRelayWithholdsTheMarkerOfAFileThatNeverEnds(t *testing.T) {
	t.Parallel()
	for _, purge := range []bool{false, true} {
		w := newWorld(t, jetstream.WorkQueuePolicy)
		w.send(chunksOf("1", "a", "1", "2")[0])
		if w.once(binary); purge {
			check(t, w.orders().Purge(t.Context()))
		}
		w.send(chunksOf("1", "done", "")...)
		wantError(t, w.drain(w.sink(binary)), "a came damaged")
		want(t, "files", w.written())
		want(t, "failures", w.announced(wire.FileFailed), "a")
	}
}

func TestRelayAbort(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.WorkQueuePolicy)
	a := chunksOf("1", "a", "1", "", "3")
	a[1].Header.Set(wire.FileAbort, "the file changed")
	w.send(a[0], a[1], again(a[1]), chunksOf("1", "done", "")[0])
	s := w.once(binary)
	want(t, "files", w.written(), "done=")
	want(t, "failures", []int64{s.Board.Report().Failed}, 0)
	w.wantAcknowledged()
}

func TestRelayStaysInItsDirectory(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.WorkQueuePolicy)
	outside := list("../x", w.sftp.Path("x"), `a\..\..\x`, "a/../../x", "", "a\x00")
	for _, path := range outside {
		w.send(chunksOf("1", path, "kept")...)
	}
	w.publish("no chunk")
	w.send(slices.Concat(chunksOf("1", "good name", "x"), chunksOf("1", "done", ""))...)
	w.once(binary)
	want(t, "files", w.sftp.Files("."), "out/good name")
	want(t, "rejects", w.rejected(), append(slices.Repeat(list("kept"), len(outside)), "no chunk", "")...)
	w.wantAcknowledged()
}

func TestRelayOptions(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("0123456789", large/4)
	for options, files := range map[string][]string{
		`fileName: "to/${file:name}"`:     list("to/a.x", "to/b.x"),
		"numbered: true":                  list("a-000001.x", "b-000002.x"),
		"tempFileName: none":              list("a.x", "b.x"),
		"maxRequests: 1":                  list("a.x", "b.x"),
		`fileName: "${file:name}.gz"`:     list("a.x.gz", "b.x.gz"),
		`doneFileName: "${file:name}.ok"`: list("a.x", "a.x.ok", "b.x", "b.x.ok"),
	} {
		w := newWorld(t, jetstream.LimitsPolicy)
		a, b := chunksOf("", "a.x", large, "!"), chunksOf("", "b.x", large, "!")
		w.send(a[0], b[0], b[1], a[1])
		w.once(binary + options)
		want(t, options, w.sftp.Files("out"), files...)
		for _, name := range files {
			if !strings.HasSuffix(name, ".ok") && w.inflated(name, codec.LayersOf(name).Compression) != large+"!" {
				t.Errorf("%s: %s differs", options, name)
			}
		}
	}
}
