package xlsx

import (
	"fmt"
	"math"
	"time"
)

const (
	millisecondsInDay = 24 * 60 * 60 * 1000
	// maxSerial is beyond the year 9999, and keeps the milliseconds within range.
	maxSerial = 3_000_000
	// leapDay1900 is the serial of a day that Excel counts although it never was.
	leapDay1900 = 60
)

// The days that the two date systems count from. That of 1900 holds from March 1900 on.
var (
	epoch1900 = time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC).UnixMilli()
	epoch1904 = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
)

// appendSerial appends the date, time or duration that a number of days stands for. It returns false if there is none.
func appendSerial(dst []byte, serial float64, f numberFormat, is1904 bool) ([]byte, bool) {
	if math.Abs(serial) > maxSerial {
		return dst, false
	}
	// A time is a binary fraction of a day, so it is seldom a whole second.
	unit := 1000.0
	if f.hasFraction {
		unit = 1
	}
	milliseconds := int64(math.Round(serial*millisecondsInDay/unit) * unit)
	switch {
	case f.isElapsed, !f.hasDate && serial < 1:
		return appendDuration(dst, milliseconds), true
	case is1904:
		milliseconds += epoch1904
	case serial > 0 && serial < 1:
		return appendDuration(dst, milliseconds), true
	case serial >= 1 && serial < leapDay1900:
		milliseconds += epoch1900 + millisecondsInDay
	default:
		milliseconds += epoch1900
	}
	t := time.UnixMilli(milliseconds).UTC()
	if t.Year() < 1 || t.Year() > 9999 {
		return dst, false
	}
	return appendDate(dst, t, f), true
}

func appendDate(dst []byte, t time.Time, f numberFormat) []byte {
	if !f.hasTime && t.Truncate(24*time.Hour).Equal(t) {
		return t.AppendFormat(dst, time.DateOnly)
	}
	if t.Nanosecond() == 0 {
		return t.AppendFormat(dst, "2006-01-02T15:04:05")
	}
	return t.AppendFormat(dst, "2006-01-02T15:04:05.000")
}

// appendDuration writes a time of day, or a duration such as 36:00:00.
func appendDuration(dst []byte, milliseconds int64) []byte {
	if milliseconds < 0 {
		dst = append(dst, '-')
		milliseconds = -milliseconds
	}
	seconds := milliseconds / 1000
	dst = fmt.Appendf(dst, "%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	if milliseconds%1000 != 0 {
		dst = fmt.Appendf(dst, ".%03d", milliseconds%1000)
	}
	return dst
}

// appendISODate appends a date or time that is stored as text, as strict workbooks do. It returns false for other text.
func appendISODate(dst []byte, stored string, f numberFormat) ([]byte, bool) {
	unit := time.Second
	if f.hasFraction {
		unit = time.Millisecond
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z"} {
		if t, err := time.Parse(layout, stored); err == nil {
			return appendDate(dst, t.Round(unit), f), true
		}
	}
	for _, layout := range []string{time.TimeOnly, "T" + time.TimeOnly} {
		if t, err := time.Parse(layout, stored); err == nil {
			return appendDuration(dst, t.Round(unit).Sub(t.Truncate(24*time.Hour)).Milliseconds()), true
		}
	}
	return dst, false
}
