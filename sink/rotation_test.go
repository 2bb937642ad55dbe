package sink

import (
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/schedule"
	"github.com/sftpipe/sftpipe/internal/wire"
)

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		limits
		events, size    int64
		full, overflows bool // with 5 more bytes
	}{
		{limits{}, 1 << 40, 1 << 50, false, false},
		{limits{events: 2}, 1, 9, false, false},
		{limits{events: 2}, 2, 9, true, false},
		{limits{bytes: 10}, 1, 5, false, false},
		{limits{bytes: 10}, 1, 6, false, true},
		{limits{bytes: 10}, 1, 10, true, true},
	} {
		if c.limits.full(c.events, c.size) != c.full || c.limits.overflows(c.size, 5) != c.overflows {
			t.Errorf("%+v", c)
		}
	}
}

func TestWindowAt(t *testing.T) {
	zurich, err := time.LoadLocation("Europe/Zurich")
	check(t, err)
	for _, c := range [][4]string{
		{"0 0 * * *", "2026-05-04T13:00:00+02:00", "2026-05-04T00:00:00+02:00", "2026-05-05T00:00:00+02:00"},
		{"0 0 * * *", "2026-05-04T00:00:00+02:00", "2026-05-04T00:00:00+02:00", "2026-05-05T00:00:00+02:00"},
		{"0 0 * * *", "2026-03-29T23:59:59.9+02:00", "2026-03-29T00:00:00+01:00", "2026-03-30T00:00:00+02:00"},
		{"0 18 * * 1-5", "2026-05-03T12:00:00+02:00", "2026-05-01T18:00:00+02:00", "2026-05-04T18:00:00+02:00"},
		{"* * 3 * * ?", "2026-05-04T13:00:00.5+02:00", "2026-05-04T03:59:59+02:00", "2026-05-05T03:00:00+02:00"},
		{"* * * * * ?", "2026-05-04T13:00:00.5+02:00", "2026-05-04T13:00:00+02:00", "2026-05-04T13:00:01+02:00"},
		{"0 0 0 1 1 ? 2030", "2026-05-04T13:00:00+02:00", "2026-05-04T13:00:00+02:00", "2030-01-01T00:00:00+01:00"},
		{"0 0 0 1 1 ? 2020", "2026-05-04T13:00:00+02:00", "2020-01-01T00:00:00+01:00", "0001-01-01T00:00:00Z"},
	} {
		s, err := schedule.Parse(c[0])
		check(t, err)
		at, err := time.Parse(time.RFC3339, c[1])
		check(t, err)
		w := windowAt(s.In(zurich), at)
		want(t, c[0]+" at "+c[1], list(w.start.Format(time.RFC3339), w.end.Format(time.RFC3339)), c[2], c[3])
	}
}

func TestUntold(t *testing.T) {
	told := []wire.Gap{gap(3, 4), gap(8, 9)}
	want(t, "around", untold(gap(1, 12), told), gap(1, 2), gap(5, 7), gap(10, 12))
	want(t, "within", untold(gap(3, 4), told))
	want(t, "between", untold(gap(4, 8), told), gap(5, 7))
	for i := range uint64(2 * mostGaps) {
		told = withGap(told, gap(20+2*i, 20+2*i))
	}
	want(t, "forgotten", untold(gap(3, 4), told))
	want(t, "remembered", []int{len(told)}, mostGaps)
}

func TestNumbering(t *testing.T) {
	for template, name := range map[string]string{
		"o": "o-000007", "o.csv.gz": "o-000007.csv.gz", "v1.2/o.csv": "v1.2/o-000007.csv", ".o.csv": ".o-000007.csv",
		"${date:now:dd.MM}.csv": "01.01-000007.csv", "${index}.csv": "000007.csv", "${file:name}": "d.1/a-000007.tar.gz",
	} {
		n, err := newNames(&config.Sink{FileName: expr.MustParse(template), Numbered: true})
		check(t, err)
		f, err := n.resolve(expr.Env{Index: 7, Name: "d.1/a.tar.gz", Location: time.UTC}, "tag")
		check(t, err)
		want(t, template, list(string(f.Name)), name)
	}
}

func TestHeldBack(t *testing.T) {
	type d = checkpoint.SinkDelivery
	failed := []d{{Path: "a", Batch: "1", Marker: "done", First: 5}}
	for delivery, held := range map[d]bool{
		{Path: "b", Batch: "1", First: 1}:                  true,
		{Path: "b", Batch: "2", Marker: "done", First: 9}:  true,
		{Path: "b", Batch: "2", Marker: "other", First: 9}: false,
		{Path: "b", First: 9}:                              false,
		{Path: "a", Batch: "1", Marker: "done", First: 9}:  false,
	} {
		if heldBack(delivery, failed) != held {
			t.Errorf("%+v: want held %t", delivery, held)
		}
	}
	want(t, "latest", latest(list("aa", "bb"), "cc", 5), "bb", "cc")
}
