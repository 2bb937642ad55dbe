//go:build unix

package faults

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/test/rig"
)

// TestCheckerCatchesABrokenProgram runs faults of TestEveryStep on programs that lack a safeguard.
func TestCheckerCatchesABrokenProgram(t *testing.T) {
	t.Parallel()
	patches := map[string][]rig.Patch{
		"no-recovery": {
			{File: "source/internal/journal/recovery.go", Old: "f := o[deliveryOf(m)]; f != nil {", New: "f := o[deliveryOf(m)]; false {"},
			{File: "sink/internal/commit/recover.go", Old: "return c.finishSealed()", New: "return nil"},
		},
		"no-fence": {{File: "internal/broker/fence.go", Old: "if !s.Info.Config.AllowBatchPublish {", New: "if true {"}},
	}
	for name, c := range map[string]struct {
		variant string
		step    step
		inflict func(*pipe, *hit)
		want    string
	}{
		"source without recovery": {"no-recovery", event, (*pipe).kill, "repeated"},
		"sink without recovery":   {"no-recovery", seal, func(p *pipe, h *hit) { p.kill(h); p.put(shortFile) }, "lost"},
		"source without fencing":  {"no-fence", event, (*pipe).outsleep, "repeated"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipe(t, layout{program: rig.Variant(t, c.variant, patches[c.variant]...)})
			p.expectBroken = true
			c.inflict(p, p.reach(c.step))
			p.finish()
			if broken := p.brokenPromises(); len(broken) == 0 || !strings.Contains(broken[0], c.want) {
				t.Errorf("the checker says %q, want %q", broken, c.want)
			} else {
				t.Log(broken[0])
			}
		})
	}
}

func TestLedgerKnowsEachBrokenPromise(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		stored, written string // the numbers of records
		deletedFirst    bool
		want            string
	}{
		{"123", "123", false, ""},
		{"13", "13", false, "lost or out of order"},
		{"132", "132", false, "lost or out of order"},
		{"1223", "1223", false, "repeated"},
		{"12", "12", false, "deleted too soon"},
		{"123", "123", true, "deleted too soon"},
		{"123", "13", false, "where"},
		{"123", "1233", false, "the stream has no more"},
	} {
		l, f, at := newLedger(), &file{reading: reading{format: csvFormat}, id: 1, name: "a.csv", records: 3}, time.Now().Add(-time.Second)
		l.files[1] = f
		if l.deleted(f.content(0)); c.deletedFirst {
			at = time.Now().Add(time.Second)
		}
		for _, digit := range c.stored {
			n := int(digit - '0')
			l.stored(nats.Header{"File-Path": {"a.csv"}, "File-Delivery": {"D"}, "File-Record": {strconv.Itoa(n)}}, fmt.Appendf(nil, plainEvent, 1, n), at, false)
		}
		l.noticed([]byte(`{"kind":"file.completed","delivery":"D","records":3}`), at)
		l.judge()
		var content []byte
		for _, digit := range c.written {
			content = fmt.Appendf(content, plainEvent+"\n", 1, digit-'0')
		}
		l.written(l.sink.outputName(1), content)
		if got := strings.Join(l.brokenPromises(), "\n"); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%+v: the ledger says %q", c, got)
		}
	}
}
