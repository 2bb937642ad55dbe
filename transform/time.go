package transform

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// moment is a date or a time as a file or an event has it.
type moment struct {
	time.Time
	// hasOffset is false for a local time of an unknown zone, which Time holds as if it were UTC.
	hasOffset bool
}

func (m moment) appendISO(dst []byte, kind Type) []byte {
	switch {
	case kind == Date:
		return m.AppendFormat(dst, time.DateOnly)
	case m.hasOffset:
		return m.AppendFormat(dst, time.RFC3339Nano)
	}
	return m.AppendFormat(dst, "2006-01-02T15:04:05.999999999")
}

// isPlainDate reports whether text is a real date in the form 2027-02-15, and so can be copied as it is.
// That is several times faster than parsing and formatting it.
func isPlainDate(text string) bool {
	if len(text) != len(time.DateOnly) || text[4] != '-' || text[7] != '-' {
		return false
	}
	year, yearErr := strconv.ParseUint(text[:4], 10, 16)
	month, monthErr := strconv.ParseUint(text[5:7], 10, 8)
	day, dayErr := strconv.ParseUint(text[8:], 10, 8)
	if yearErr != nil || monthErr != nil || dayErr != nil || month < 1 || month > 12 || day < 1 {
		return false
	}
	return day <= 28 || time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC).Day() == int(day)
}

// parseISO reads a date, with or without a time and an offset, in ISO 8601's extended or basic form.
// A space may stand for the T.
func parseISO(text string) (moment, bool) {
	layout, colon := "2006-01-02", ":"
	if len(text) > 4 && text[4] != '-' {
		layout, colon = "20060102", ""
	}
	rest := text[min(len(layout), len(text)):]
	clock, offset := rest, ""
	if i := strings.IndexAny(rest, "Z+-"); i >= 0 {
		clock, offset = rest[:i], rest[i:]
	}
	if clock != "" {
		if clock[0] != 'T' && clock[0] != ' ' {
			return moment{}, false
		}
		layout += clock[:1] + "15" + colon + "04"
		if len(clock) > len("T1504"+colon) {
			layout += colon + "05" // Go reads a fraction after the seconds unasked
		}
	}
	if offset != "" {
		layout += offsetLayouts[len(offset)]
	}
	t, err := time.ParseInLocation(layout, text, time.UTC)
	return moment{Time: t, hasOffset: offset != ""}, err == nil
}

var offsetLayouts = map[int]string{len("Z"): "Z07", len("+01"): "Z07", len("+0100"): "Z0700", len("+01:00"): "Z07:00"}

// readTime reads a value of a file.
func (f *field) readTime(text string, kind valueKind) (moment, error) {
	if len(f.formats) == 0 || kind == timeValue {
		m, ok := parseISO(text)
		if !ok {
			return moment{}, fmt.Errorf("is not a %s in ISO 8601; for another form set format, such as dd.MM.yyyy", f.kind)
		}
		return f.applyTimezone(m)
	}
	for _, format := range f.formats {
		if t, ok := format.Parse(text); ok {
			return f.applyTimezone(moment{Time: t, hasOffset: format.HasOffset()})
		}
	}
	return moment{}, fmt.Errorf("is not a %s in the format %s", f.kind, strings.Join(f.patterns, " or "))
}

// applyTimezone gives a local time its offset. For a date, it finds the day on which a time with an offset falls.
func (f *field) applyTimezone(m moment) (moment, error) {
	switch {
	case f.location == nil:
		return m, nil
	case f.kind == Date && m.hasOffset:
		return moment{Time: m.In(f.location), hasOffset: true}, nil
	case f.kind == Date || m.hasOffset:
		return m, nil
	}
	// The offset of the day before is tried first, so that a time that a clock change repeats is the earlier one.
	for _, days := range []int{-1, 1} {
		_, offset := m.AddDate(0, 0, days).In(f.location).Zone()
		t := m.Add(-time.Duration(offset) * time.Second).In(f.location)
		if _, actual := t.Zone(); actual == offset {
			return moment{Time: t, hasOffset: true}, nil
		}
	}
	return moment{}, fmt.Errorf("does not exist in %s, where the clocks skip that time", f.location)
}

// writeTime adds an event's ISO 8601 value as a file has it.
func (f *field) writeTime(dst []byte, text string) ([]byte, error) {
	m, ok := parseISO(text)
	if !ok {
		return dst, fmt.Errorf("is not a %s in ISO 8601", f.kind)
	}
	m, err := f.applyTimezone(m)
	if err != nil {
		return dst, err
	}
	if f.location != nil && m.hasOffset {
		m.Time = m.In(f.location)
	}
	if len(f.formats) == 0 {
		return m.appendISO(dst, f.kind), nil
	}
	if f.formats[0].HasOffset() && !m.hasOffset {
		return dst, errors.New("has no offset, which the format needs; set timezone")
	}
	return f.formats[0].Append(dst, m.Time), nil
}
