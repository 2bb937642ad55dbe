package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // zones must work in an image that has no zone files
)

// date is a parsed ${date:…}: a shift, a zone and a Java SimpleDateFormat pattern.
type date struct {
	days     int // calendar days, so that "yesterday" is right on a day of 23 or 25 hours
	shift    time.Duration
	location *time.Location
	pattern  []dateField
}

// dateField is a run of one pattern letter or, where letter is 0, literal text.
type dateField struct {
	letter byte
	count  int
	text   string
}

const dateLetters = "GyYMLwDdFEuaHkKhmsSzZX"

var (
	dateBases  = map[string]field{"now": dateNow, "file": dateFile, "window": dateWindow}
	shiftTerm  = regexp.MustCompile(`^([+-]?)(\d{1,6})(ms|[wdhms])`)
	shiftUnits = map[string]time.Duration{"h": time.Hour, "m": time.Minute, "s": time.Second, "ms": time.Millisecond}
	fixedZone  = regexp.MustCompile(`^(?:GMT|UTC)([+-])(\d\d?)(?::?([0-5]\d))?:`)
)

// parseDate reads "now-1d:yyyyMMdd" or, if zoned, "now-1d:Europe/Zurich:yyyyMMdd".
func parseDate(text string, zoned bool) (part, error) {
	when, pattern, _ := strings.Cut(text, ":")
	base, shift := when, ""
	if i := strings.IndexAny(when, "+-"); i >= 0 {
		base = when[:i]
		shift = when[i:]
	}
	f, ok := dateBases[base]
	if !ok {
		return part{}, fmt.Errorf("a date is of now, file or window, not %q: write it like ${date:now:yyyyMMdd}", base)
	}
	d := &date{}
	err := d.parseShift(shift)
	if err == nil && zoned {
		pattern, err = d.parseZone(pattern)
	}
	if err == nil {
		err = d.parsePattern(pattern)
	}
	return part{field: f, date: d}, err
}

func (d *date) parseShift(text string) error {
	sign := 1
	for text != "" {
		m := shiftTerm.FindStringSubmatch(text)
		if m == nil {
			return fmt.Errorf("%q is no offset: write it like -1d or +1h30m, with w, d, h, m, s or ms", text)
		}
		if m[1] != "" {
			sign, _ = strconv.Atoi(m[1] + "1")
		}
		n, _ := strconv.Atoi(m[2]) // at most six digits
		switch m[3] {
		case "w":
			d.days += sign * n * 7
		case "d":
			d.days += sign * n
		default:
			d.shift += time.Duration(sign*n) * shiftUnits[m[3]]
		}
		text = text[len(m[0]):]
	}
	return nil
}

func (d *date) parseZone(text string) (rest string, err error) {
	if m := fixedZone.FindStringSubmatch(text); m != nil {
		hours, _ := strconv.Atoi(m[1] + m[2])
		minutes, _ := strconv.Atoi(m[1] + "0" + m[3])
		d.location = time.FixedZone(strings.TrimSuffix(m[0], ":"), hours*3600+minutes*60)
		return text[len(m[0]):], nil
	}
	name, rest, _ := strings.Cut(text, ":")
	d.location, err = time.LoadLocation(name)
	if err != nil || name == "" {
		return "", fmt.Errorf("unknown time zone %q: write it like ${date-with-timezone:now:Europe/Zurich:yyyyMMdd}", name)
	}
	return rest, nil
}

func (d *date) parsePattern(text string) error {
	if text == "" {
		return errors.New("a date needs a pattern, as in ${date:now:yyyyMMdd}")
	}
	quoted := false
	for text != "" {
		c, n := text[0], 1
		switch {
		case strings.HasPrefix(text, "''"):
			d.addText("'")
			n = 2
		case c == '\'':
			quoted = !quoted
		case quoted || c|0x20 < 'a' || c|0x20 > 'z':
			d.addText(text[:1])
		case strings.IndexByte(dateLetters, c) < 0:
			return fmt.Errorf("%c means nothing in a date pattern: put plain text in quotes, as in '%c'", c, c)
		default:
			n = len(text) - len(strings.TrimLeft(text, text[:1]))
			d.pattern = append(d.pattern, dateField{letter: c, count: n})
		}
		text = text[n:]
	}
	if quoted {
		return errors.New("a quote in the date pattern is not closed")
	}
	return nil
}

func (d *date) addText(text string) {
	if last := len(d.pattern) - 1; last >= 0 && d.pattern[last].letter == 0 {
		d.pattern[last].text += text
		return
	}
	d.pattern = append(d.pattern, dateField{text: text})
}

func (d *date) append(dst []byte, t time.Time, location *time.Location) []byte {
	switch {
	case d.location != nil:
		location = d.location
	case location == nil:
		location = time.Local
	}
	t = t.In(location)
	if d.days != 0 {
		t = addDays(t, d.days)
	}
	t = t.Add(d.shift)
	for _, f := range d.pattern {
		dst = f.append(dst, t)
	}
	return dst
}

func (f dateField) append(dst []byte, t time.Time) []byte {
	switch {
	case f.letter == 0:
		return append(dst, f.text...)
	case f.letter == 'G':
		return append(dst, "AD"...)
	case f.isNumber():
		return appendPadded(dst, int64(f.number(t)), f.count)
	}
	return t.AppendFormat(dst, f.layout())
}

// addDays is AddDate, but stays on the wanted day where a clock change skips the hour after midnight.
func addDays(t time.Time, days int) time.Time {
	shifted := t.AddDate(0, 0, days)
	if shifted.Hour() > t.Hour()+12 {
		return shifted.Add(time.Hour)
	}
	return shifted
}

// layout returns Go's layout for a field that is not a plain number.
func (f dateField) layout() string {
	switch f.letter {
	case 'M', 'L':
		return [...]string{3: "Jan", 4: "January"}[min(f.count, 4)]
	case 'E':
		if f.count >= 4 {
			return "Monday"
		}
		return "Mon"
	case 'a':
		return "PM"
	case 'z':
		return "MST"
	case 'Z':
		return "-0700"
	case 'X':
		return [...]string{1: "Z07", 2: "Z0700", 3: "Z07:00"}[min(f.count, 3)]
	}
	return ""
}

func (f dateField) number(t time.Time) int {
	year := t.Year()
	switch f.letter {
	case 'M', 'L':
		return int(t.Month())
	case 'w':
		_, week := t.ISOWeek()
		return week
	case 'D':
		return t.YearDay()
	case 'd':
		return t.Day()
	case 'F':
		return (t.Day() + 6) / 7
	case 'H':
		return t.Hour()
	case 'k':
		return (t.Hour()+23)%24 + 1
	case 'K':
		return t.Hour() % 12
	case 'h':
		return (t.Hour()+11)%12 + 1
	case 'm':
		return t.Minute()
	case 's':
		return t.Second()
	case 'S':
		return t.Nanosecond() / 1e6
	case 'Y':
		year, _ = t.ISOWeek()
	case 'u':
		// One u is SimpleDateFormat's day of the week; uuuu is DateTimeFormatter's year.
		if f.count < 4 {
			return (int(t.Weekday())+6)%7 + 1
		}
	}
	if f.count == 2 {
		return year % 100
	}
	return year
}

// regexp returns a regular expression for the dates that d can produce. It is as narrow as the pattern allows, since a
// source skips the files that it matches.
func (d *date) regexp() string {
	var b strings.Builder
	for _, f := range d.pattern {
		b.WriteString(f.regexp())
	}
	return b.String()
}

func (f dateField) regexp() string {
	switch {
	case f.letter == 0:
		return quoteBytes(f.text)
	case strings.IndexByte("zZX", f.letter) >= 0:
		return `[A-Za-z0-9:+-]+`
	case f.letter == 'G' || f.layout() != "":
		return `[A-Za-z]+`
	case f.count == 2 && (f.letter == 'M' || f.letter == 'L'):
		return `(?:0[1-9]|1[0-2])`
	case f.count == 2 && f.letter == 'd':
		return `(?:0[1-9]|[12]\d|3[01])`
	case f.count == 2 && f.letter != 'D' && f.letter != 'S':
		return `\d\d`
	case f.count >= 4:
		return strings.Repeat(`\d`, f.count)
	}
	return fmt.Sprintf(`\d{%d,4}`, f.count)
}
