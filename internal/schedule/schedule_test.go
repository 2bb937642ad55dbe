package schedule

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"
)

func inZone(t rapid.TB, text, zone string) Schedule {
	t.Helper()
	s, err := Parse(text)
	location, zoneErr := time.LoadLocation(zone)
	if err != nil || zoneErr != nil {
		t.Fatal(err, zoneErr)
	}
	return s.In(location)
}

// firings checks the next firings, which want gives in this layout.
func firings(t *testing.T, s Schedule, after, layout, want string) {
	t.Helper()
	at, err := time.Parse(time.RFC3339, after)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for range strings.Split(want, ", ") {
		at = s.Next(at)
		got = append(got, at.Format(layout))
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("%s after %s:\n got %s\nwant %s", s, after, strings.Join(got, ", "), want)
	}
}

func TestDays(t *testing.T) {
	for text, want := range map[string]string{ // 1 January 2026 is a Thursday
		"0 0 * * 0":           "Sun 4 Jan 26, Sun 11 Jan 26",
		"0 0 * * 5-7":         "Fri 2 Jan 26, Sat 3 Jan 26, Sun 4 Jan 26, Fri 9 Jan 26",
		"0 0 3 * mon":         "Sat 3 Jan 26, Mon 5 Jan 26",
		"0 0 */10 * *":        "Sun 11 Jan 26, Wed 21 Jan 26",
		"0 0 29 2 *":          "Tue 29 Feb 28, Sun 29 Feb 32",
		"@monthly":            "Sun 1 Feb 26",
		"0 0 0 ? * 1":         "Sun 4 Jan 26",
		"0 0 0 ? * 7-2":       "Sat 3 Jan 26, Sun 4 Jan 26, Mon 5 Jan 26, Sat 10 Jan 26",
		"0 0 0 ? * 2/2":       "Fri 2 Jan 26, Mon 5 Jan 26, Wed 7 Jan 26, Fri 9 Jan 26",
		"0 0 0 ? * L":         "Sat 3 Jan 26",
		"0 0 0 ? * 6L":        "Fri 30 Jan 26, Fri 27 Feb 26",
		"0 0 0 ? * 6#3":       "Fri 16 Jan 26, Fri 20 Feb 26",
		"0 0 0 ? JUL WED#1":   "Wed 1 Jul 26",
		"0 0 0 L * ?":         "Sat 31 Jan 26, Sat 28 Feb 26",
		"0 0 0 L-2 * ?":       "Thu 29 Jan 26, Thu 26 Feb 26",
		"0 0 0 LW * ?":        "Fri 30 Jan 26, Fri 27 Feb 26",
		"0 0 0 1W 2,8 ?":      "Mon 2 Feb 26, Mon 3 Aug 26",
		"0 0 0 1 1 ? 2040/20": "Sun 1 Jan 40, Thu 1 Jan 60",
		"0 0 0 2 1 ? 2026":    "Fri 2 Jan 26, Mon 1 Jan 01",
	} {
		firings(t, inZone(t, text, "Europe/Zurich"), "2026-01-01T00:00:00+01:00", "Mon 2 Jan 06", want)
	}
}

func TestClockChanges(t *testing.T) {
	const spring, autumn = "2026-03-29T01:29:59.5+01:00", "2026-10-25T01:59:00+02:00"
	for _, c := range []struct{ text, after, want string }{
		{"30 2 * * *", spring, "29 03:00+02, 30 02:30+02"},
		{"0,30 1-3 * * *", spring, "29 01:30+01, 29 03:00+02, 29 03:30+02, 30 01:00+02"},
		{"30 * * * *", spring, "29 01:30+01, 29 03:30+02"},
		{"0 0/1 * 1/1 * ? *", "2026-03-29T01:58:00+01:00", "29 01:59+01, 29 03:00+02, 29 03:01+02"},
		{"30 2 * * *", autumn, "25 02:30+02, 26 02:30+01"},
		{"30 2 * * *", "2026-10-25T02:10:00+01:00", "26 02:30+01"},
		{"0 2,3 * * *", autumn, "25 02:00+02, 25 03:00+01"},
		{"30 * * * *", autumn, "25 02:30+02, 25 02:30+01, 25 03:30+01"},
		{"0 0/1 * 1/1 * ? *", "2026-10-25T02:58:00+02:00", "25 02:59+02, 25 02:00+01, 25 02:01+01"},
	} {
		firings(t, inZone(t, c.text, "Europe/Zurich"), c.after, "02 15:04-07", c.want)
	}
}

func TestDailyFiresOnceEveryDay(t *testing.T) {
	zones := []string{"Europe/Zurich", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Africa/Casablanca", "UTC"}
	rapid.Check(t, func(t *rapid.T) {
		s := inZone(t, rapid.StringMatching(`(0|15|59) [0-3] \* \* \*`).Draw(t, "text"), rapid.SampledFrom(zones).Draw(t, "zone"))
		at := s.Next(time.Unix(rapid.Int64Range(17e8, 23e8).Draw(t, "start"), 0))
		for range 370 {
			next := s.Next(at)
			if want := time.Date(at.Year(), at.Month(), at.Day()+1, 0, 0, 0, 0, time.UTC); next.Format(time.DateOnly) != want.Format(time.DateOnly) {
				t.Fatalf("after %v came %v", at, next)
			}
			at = next
		}
	})
}

func TestRefused(t *testing.T) {
	for text, want := range map[string]string{
		"* * * *": "4 fields", "60 * * * *": "60", "0 0 0 ? * 0": "from 1 to 7", "0 0 0 1 * 2": "must be ?", "0 0 30 2 *": "never comes",
		"0 0 0 * * ? 26": "year", "0 0 0 ? * 6#6": "1-5", ", * * * *": "cannot read", "TZ=UTC 0 0 * * *": "cannot read", "@every 1s": "fields",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("0 0/1 * 1/1 * ? *", int64(1774745999))
	f.Add("0 15 10 ? * 6L,2#1 2026-2030/2", int64(0))
	f.Fuzz(func(t *testing.T, text string, seconds int64) {
		if _, err := Parse(text); err == nil {
			after := time.Unix(seconds%4e9, 0)
			if next := inZone(t, text, "Europe/Zurich").Next(after); !next.IsZero() && !next.After(after) {
				t.Errorf("%v is not after %v", next, after)
			}
		}
	})
}
