//go:build unix

package recipes

import (
	"bytes"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

const (
	transfer = "The staged transfer"
	marker   = "extract.done"
)

// relay is a world with the recipe's manifest, and the files that should arrive.
type relay struct {
	*world
	files  map[string][]byte
	random *rand.ChaCha8
	// stamp is the time of every file, so that only their coming tells one set from the next.
	stamp time.Time
}

func newRelay(t *testing.T) *relay {
	t.Helper()
	return &relay{newWorld(t, transfer), map[string][]byte{}, rand.NewChaCha8([32]byte{}), time.Now().Add(-time.Hour)}
}

func (r *relay) upload(size int, names ...string) {
	for _, name := range names {
		r.files[name] = make([]byte, size)
		_, _ = r.random.Read(r.files[name])
		r.partner.PutAt("outbox/"+name, r.files[name], r.stamp)
	}
}

// plan uploads the recipe's manifest, with some of its text replaced.
func (r *relay) plan(oldAndNew ...string) {
	r.partner.PutAt("outbox/plan.xml", []byte(strings.NewReplacer(oldAndNew...).Replace(block(r.t, transfer, "xml"))), r.stamp)
}

func (r *relay) awaitMarker() {
	r.t.Helper()
	rig.Await(r.t, "the marker at the warehouse", func() bool { return r.warehouse.Has("inbox/" + marker) })
}

// wantCopies checks that the warehouse has all that was uploaded and nothing else, and got the marker last.
func (r *relay) wantCopies() {
	r.t.Helper()
	want(r.t, "the warehouse's files", r.warehouse.Files("."), inbox(slices.Sorted(maps.Keys(r.files))...)...)
	for name, data := range r.files {
		if !bytes.Equal(r.warehouse.Read("inbox/"+name), data) {
			r.t.Errorf("%s differs from its original", name)
		}
	}
	rig.Await(r.t, "the marker to be the last file written", func() bool {
		written := r.notices("warehouse", wire.FileWritten)
		return len(written) > 0 && written[len(written)-1].Path == marker
	})
}

func inbox(names ...string) []string {
	for i, name := range names {
		names[i] = "inbox/" + name
	}
	return names
}

func TestStagesGoInTurnAndTheirFilesSideBySide(t *testing.T) {
	r := newRelay(t)
	r.upload(8<<20, "parts.dat", "units.dat")
	r.upload(0, "totals.dat")
	r.plan()
	r.once(0)
	want(t, "files before the marker", r.warehouse.Files("."))
	r.upload(0, marker)
	r.once(0)
	r.wantCopies()
	in := map[wire.Path]*wire.File{} // where in the stream each file's chunks were
	for _, n := range r.notices("warehouse", wire.FileWritten) {
		in[n.Path] = n.File
	}
	before := func(a, b wire.Path) bool { return in[a].LastSequence < in[b].FirstSequence }
	want(t, "in turn", []bool{before("parts.dat", "totals.dat"), before("units.dat", "totals.dat"), before("totals.dat", marker)}, true, true, true)
	want(t, "in turn within a stage", []bool{before("parts.dat", "units.dat"), before("units.dat", "parts.dat")}, false, false)
	want(t, "the partner's files", r.partner.Files("outbox"), ".done/"+marker, ".done/parts.dat", ".done/plan.xml", ".done/totals.dat", ".done/units.dat")
}

func TestARelayIsKilledAtBothEnds(t *testing.T) {
	r := newRelay(t)
	r.upload(24<<20, "parts.dat")
	r.upload(17<<20+1, "units.dat")
	r.upload(100, "totals.dat")
	r.plan()
	r.upload(0, marker)
	reading, _ := stall(t, r.partner, sftptest.Read, "parts.dat", 16<<20)
	writing, _ := stall(t, r.warehouse, sftptest.Write, "parts.dat", 4<<20)
	source, sink := r.command("sinks", "run"), r.command("sources", "run")
	reading()
	writing()
	source.Kill()
	sink.Kill()
	if r.warehouse.Has("inbox/parts.dat") || r.warehouse.Has("inbox/"+marker) {
		t.Fatalf("in the middle the warehouse has %s", r.warehouse.Files("."))
	}

	// Again, now that both work from what they have recovered.
	reading, _ = stall(t, r.partner, sftptest.Read, "totals.dat", 0)
	writing, _ = stall(t, r.warehouse, sftptest.Write, "parts.dat", 20<<20)
	source, sink = r.command("sinks", "run"), r.command("sources", "run")
	writing()
	sink.Kill()
	r.command("sources", "run")
	reading()
	source.Kill()
	r.command("sinks", "run")
	r.awaitMarker()
	r.wantCopies()
	r.notice(wire.BatchCompleted, 1)
	r.wantDelivered("parts.dat", "units.dat", "totals.dat", marker)
	want(t, "files written", []int{len(r.notices("warehouse", wire.FileWritten))}, 4)
}

func TestTheNextSetMayHaveTheSameNamesSizesAndTimes(t *testing.T) {
	r := newRelay(t)
	var early atomic.Bool
	r.warehouse.OnRequest(func(q sftptest.Request) error {
		if q.Op == sftptest.Create && !strings.Contains(q.Path, marker) && r.warehouse.Has("inbox/"+marker) {
			early.Store(true)
		}
		return nil
	})
	r.run()
	for set := 1; set <= 3; set++ {
		r.upload(100, "parts.dat", "units.dat", "totals.dat")
		r.plan()
		r.upload(0, marker)
		rig.Await(t, "the set to leave the partner and reach the warehouse", func() bool {
			return len(r.partner.Files("outbox/.done")) == 5*set && len(r.notices("warehouse", wire.FileWritten)) == 4*set
		})
		r.wantCopies()
	}
	want(t, "an old marker stood beside new files", []bool{early.Load()}, false)
}

func TestAMissingFileIsWaitedFor(t *testing.T) {
	r := newRelay(t)
	r.upload(100, "parts.dat", "totals.dat")
	r.plan()
	r.upload(0, marker)
	wantWords(t, r.once(1), "lacks units.dat")
	want(t, "the warehouse's files", r.warehouse.Files("."), inbox("parts.dat")...)
	r.upload(100, "units.dat")
	r.once(0)
	r.wantCopies()
}

func TestAMissingFileNeverBecomesAnEmptyOne(t *testing.T) {
	for _, way := range []string{"skipped", "struck off"} {
		t.Run(way, func(t *testing.T) {
			r := newRelay(t)
			r.upload(100, "parts.dat", "totals.dat")
			r.plan()
			r.upload(0, marker)
			missing := []wire.Path{"units.dat"}
			if way == "skipped" {
				r.batch["onMissing"] = "skip"
			} else {
				r.once(1)
				r.plan("<file>units.dat</file>", "")
				missing = nil
			}
			r.once(0)
			r.wantCopies()
			want(t, "missing", r.notice(wire.BatchCompleted, 1).Missing, missing...)
		})
	}
}

func TestAFileThatIsThereIsNotSkipped(t *testing.T) {
	for trouble, refuse := range map[string]func(sftptest.Request) error{
		"its folder is forbidden": func(q sftptest.Request) error {
			return map[bool]error{true: fs.ErrPermission}[q.Op == sftptest.List && strings.HasSuffix(q.Path, "sub")]
		},
		"it cannot be found when opened": func(q sftptest.Request) error {
			return map[bool]error{true: fs.ErrNotExist}[q.Op == sftptest.Open && strings.HasSuffix(q.Path, "units.dat")]
		},
	} {
		t.Run(trouble, func(t *testing.T) {
			r := newRelay(t)
			r.batch["onMissing"], r.source["recursive"] = "skip", true
			r.upload(100, "parts.dat", "sub/units.dat", "totals.dat")
			r.plan("units.dat", "sub/units.dat")
			r.upload(0, marker)
			r.partner.OnRequest(refuse)
			r.run()
			r.notice(wire.FileCompleted, 1)
			r.awaitPolls()
			r.awaitPolls()
			r.wantDelivered("parts.dat")
			r.partner.OnRequest(nil)
			r.awaitMarker()
			r.wantCopies()
		})
	}
}

func TestAChecksumMismatchHoldsTheMarkerBack(t *testing.T) {
	r := newRelay(t)
	r.upload(600<<10, "parts.dat", "units.dat", "totals.dat")
	r.plan()
	r.upload(0, marker)
	r.exits(r.command("sinks", "run", "--once"), 0)

	// The chunks go through a stream in which one bit of units.dat flips.
	var flip sync.Once
	for _, m := range r.nats.Messages("files.extract") {
		if m.Header.Get(wire.FilePath) == "units.dat" {
			flip.Do(func() { m.Data[1000] ^= 1 })
		}
		maps.DeleteFunc(m.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Nats-") })
		ack, err := r.nats.JS.PublishMsg(t.Context(), &nats.Msg{Subject: "files.extract", Header: m.Header, Data: m.Data})
		check(t, err)
		stream, err := r.nats.JS.Stream(t.Context(), ack.Stream)
		check(t, err)
		check(t, stream.DeleteMsg(t.Context(), m.Sequence))
	}
	wantWords(t, r.once(1), "units.dat", "SHA-256")
	if files := r.warehouse.Files("inbox"); len(files) > 0 && !slices.Equal(files, []string{"parts.dat"}) {
		t.Fatalf("the warehouse has %s", files)
	}
	r.exits(r.command("", "replay", "extract", "units.dat"), 0)
	r.run()
	r.awaitMarker()
	r.wantCopies()
}

func TestABrokenManifestFailsItsRunWithTheLine(t *testing.T) {
	for name, words := range map[string]string{
		"../secret.dat": "outside the directory", "units.dat</parallel>": "closed by", "sub/units.dat": "recursive is off", "units.tmp": "would not be taken",
	} {
		t.Run(words, func(t *testing.T) {
			r := newRelay(t)
			for _, other := range []string{"secret.dat", "outbox/sub/units.dat", "outbox/units.tmp"} {
				r.partner.Put(other, []byte("not to be sent"))
			}
			r.upload(100, "parts.dat", "units.dat", "totals.dat")
			r.plan("units.dat", name)
			r.upload(0, marker)
			r.once(1)
			wantWords(t, r.notice(wire.BatchFailed, 1).Error, "plan.xml: line 4: ", words)
			want(t, "the warehouse's files", r.warehouse.Files("."))
			r.plan()
			r.once(0)
			r.wantCopies()
		})
	}
}
