package expr

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// DatePattern is a Java date pattern for the values of a field. Unlike in ${date:…}, S is a digit of the fraction of
// a second, as in Java's DateTimeFormatter.
type DatePattern struct {
	fields []dateField
}

// ParseDatePattern reads a pattern such as dd.MM.yyyy.
func ParseDatePattern(text string) (DatePattern, error) {
	var d date
	if err := d.parsePattern(text); err != nil {
		return DatePattern{}, err
	}
	p := DatePattern{fields: d.pattern}
	switch {
	case p.has("Y") && !p.has("w"):
		return p, errors.New("Y is the year of a week; write yyyy") //nolint:staticcheck // begins with a pattern letter
	case p.has("D") && p.has("ML"):
		return p, errors.New("D is the day of the year; write dd") //nolint:staticcheck // begins with a pattern letter
	case p.has("d") && !p.has("ML") && p.count("m") > p.count("HkhK"):
		return p, errors.New("m is the minute; write MM for the month")
	case p.has("HkhK") && !p.has("m") && p.count("M") > 1:
		return p, errors.New("M is the month; write mm for the minute") //nolint:staticcheck // begins with a pattern letter
	case p.has("S") && !p.has("s"):
		return p, errors.New("S is a fraction of a second; write ss for the second") //nolint:staticcheck // begins with a pattern letter
	}
	return p, nil
}

// count is the number of the pattern's parts that have one of these letters.
func (p DatePattern) count(letters string) int {
	n := 0
	for _, f := range p.fields {
		if f.letter != 0 && strings.IndexByte(letters, f.letter) >= 0 {
			n++
		}
	}
	return n
}

func (p DatePattern) has(letters string) bool { return p.count(letters) > 0 }

// HasOffset reports whether the pattern holds an offset from UTC.
func (p DatePattern) HasOffset() bool { return p.has("zZX") }

// CheckReadable says why Parse could not find a date with this pattern.
func (p DatePattern) CheckReadable() error {
	for _, f := range p.fields {
		if f.letter != 0 && strings.IndexByte("GYwFz", f.letter) >= 0 || f.letter == 'u' && f.count < 4 {
			return fmt.Errorf("the letter %c can be written but not read", f.letter)
		}
	}
	switch {
	case !p.has("yu") || !p.has("MLD"):
		return errors.New("it needs a year and a month, as in dd.MM.yyyy")
	case p.has("hK") && !p.has("a"):
		return errors.New("h counts to 12; write HH, or add a for AM and PM")
	}
	return nil
}

// Append writes t, in its own location.
func (p DatePattern) Append(dst []byte, t time.Time) []byte {
	for _, f := range p.fields {
		if f.letter == 'S' {
			end := len(dst) + min(f.count, 9)
			dst = appendPadded(dst, int64(t.Nanosecond()), 9)[:end]
		} else {
			dst = f.append(dst, t)
		}
	}
	return dst
}

// Parse reads a value that must match the whole pattern and be a real date. Without an offset the result is in UTC.
func (p DatePattern) Parse(text string) (time.Time, bool) {
	r := dateReader{rest: text, month: 1, day: 1, location: time.UTC}
	for i, f := range p.fields {
		// Only a number that stands apart from others may be shorter than its pattern: 1.2.2027 for dd.MM.yyyy.
		packed := i > 0 && p.fields[i-1].isNumber() || i+1 < len(p.fields) && p.fields[i+1].isNumber()
		if !r.read(f, packed) {
			return time.Time{}, false
		}
	}
	if r.afternoon && p.has("hK") {
		r.hour += 12
	}
	if p.has("D") {
		t := time.Date(r.year, 1, r.day, r.hour, r.minute, r.second, r.nanosecond, r.location)
		return t, len(r.rest) == 0 && t.Year() == r.year
	}
	t := time.Date(r.year, time.Month(r.month), r.day, r.hour, r.minute, r.second, r.nanosecond, r.location)
	return t, len(r.rest) == 0 && t.Day() == r.day
}

func (f dateField) isNumber() bool { return f.letter != 0 && f.layout() == "" }

// dateReader collects the parts of a date from left to right.
type dateReader struct {
	rest                             string
	year, month, day                 int
	hour, minute, second, nanosecond int
	afternoon                        bool
	location                         *time.Location
}

func (r *dateReader) read(f dateField, packed bool) bool {
	switch {
	case f.letter == 0:
		return r.skip(f.text)
	case !f.isNumber():
		return r.readName(f)
	}
	least, most := 1, max(f.count, 2)
	switch {
	case f.letter == 'y' && f.count == 2:
		least = 2
	case f.letter == 'y' || f.letter == 'u':
		least, most = 4, 4
	case packed:
		least, most = f.count, f.count
	case f.letter == 'D':
		most = 3
	case f.letter == 'S':
		most = 9
	}
	n, digits := r.digits(min(most, 9))
	return digits >= least && r.set(f, n, digits)
}

// set stores a number, and reports whether it is in range.
func (r *dateReader) set(f dateField, n, digits int) bool {
	switch f.letter {
	case 'y', 'u':
		r.year = n
		if digits == 2 { // 1969 to 2068, as in POSIX
			r.year = 1969 + (n+31)%100
		}
		return r.year > 0
	case 'M', 'L':
		r.month = n
		return n >= 1 && n <= 12
	case 'd', 'D':
		r.day = n
		return n >= 1
	case 'H':
		r.hour = n
		return n <= 23
	case 'k':
		r.hour = n % 24
		return n >= 1 && n <= 24
	case 'K':
		r.hour = n
		return n <= 11
	case 'h':
		r.hour = n % 12
		return n >= 1 && n <= 12
	case 'm':
		r.minute = n
		return n <= 59
	case 's':
		r.second = n
		return n <= 59
	}
	r.nanosecond = n
	for range 9 - digits {
		r.nanosecond *= 10
	}
	return true
}

func (r *dateReader) readName(f dateField) bool {
	switch f.letter {
	case 'a':
		r.afternoon = r.skip("PM")
		return r.afternoon || r.skip("AM")
	case 'E':
		for day := time.Sunday; day <= time.Saturday; day++ {
			if r.skip(day.String()) || r.skip(day.String()[:3]) {
				return true
			}
		}
		return false
	case 'M', 'L':
		for month := time.January; month <= time.December; month++ {
			if r.skip(month.String()) || r.skip(month.String()[:3]) {
				r.month = int(month)
				return true
			}
		}
		return false
	}
	return r.readOffset()
}

// readOffset reads Z, +01, +0100 or +01:00.
func (r *dateReader) readOffset() bool {
	if r.skip("Z") {
		return true
	}
	sign := 1
	if r.skip("-") {
		sign = -1
	} else if !r.skip("+") {
		return false
	}
	hours, hourDigits := r.digits(2)
	colon := r.skip(":")
	minutes, minuteDigits := r.digits(2)
	r.location = time.FixedZone("", sign*(hours*3600+minutes*60))
	return hourDigits == 2 && hours <= 23 && minutes <= 59 && (minuteDigits == 2 || minuteDigits == 0 && !colon)
}

// skip passes text, ignoring case, if it comes next.
func (r *dateReader) skip(text string) bool {
	if len(r.rest) < len(text) || !strings.EqualFold(r.rest[:len(text)], text) {
		return false
	}
	r.rest = r.rest[len(text):]
	return true
}

func (r *dateReader) digits(most int) (n, count int) {
	for count < most && count < len(r.rest) && r.rest[count] >= '0' && r.rest[count] <= '9' {
		n = n*10 + int(r.rest[count]-'0')
		count++
	}
	r.rest = r.rest[count:]
	return n, count
}
