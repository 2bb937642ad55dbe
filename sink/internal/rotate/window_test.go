package rotate

import (
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/internal/schedule"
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
		if c.limits.full(c.events, c.size) != c.full || c.exceeded(c.size+5) != c.overflows {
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
		if w.start.Format(time.RFC3339) != c[2] || w.end.Format(time.RFC3339) != c[3] {
			t.Errorf("%q: got %v", c, w)
		}
	}
}
