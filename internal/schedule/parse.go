package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

const (
	firstYear = 1970
	lastYear  = 2199
)

var (
	parser = cron.MustNewParser(cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Extended).
		WithMaxSearchYears(lastYear - firstYear)

	shorthands = map[string]string{
		"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0",
		"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *",
	}
	weekdays = []string{"SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"}
)

// Parse reads "minute hour day month weekday", where Sunday is 0 or 7, or Quartz's "second minute hour day month
// weekday [year]", where Sunday is 1. Empty text gives the zero Schedule.
func Parse(text string) (Schedule, error) {
	fields := strings.Fields(strings.ToUpper(cmp.Or(shorthands[text], text)))
	if len(fields) == 0 {
		return Schedule{}, nil
	}
	wall, err := parseFields(fields)
	if err != nil {
		return Schedule{}, fmt.Errorf("%.100q is no cron expression: %w", text, err)
	}
	if wall.Next(time.Unix(-1, 0).UTC()).IsZero() {
		return Schedule{}, fmt.Errorf("%.100q names a day that never comes", text)
	}
	return Schedule{text: text, wall: wall}, nil
}

func parseFields(fields []string) (*cron.SpecSchedule, error) {
	if len(fields) < 5 || len(fields) > 7 {
		return nil, fmt.Errorf(`it has %d fields; write five, as in "30 2 * * *", or Quartz's six or seven, as in "0 30 2 * * ?"`, len(fields))
	}
	for _, f := range fields {
		if slices.Contains(strings.Split(f, ","), "") || strings.Contains(f, "=") {
			return nil, fmt.Errorf("cannot read the field %q", f)
		}
	}
	week := scale{low: 1, high: 7, names: weekdays}
	if len(fields) == 5 {
		fields, week.low = append([]string{"0"}, fields...), 0
	}
	// In cron, a day and a weekday that are both given are alternatives. Quartz refuses them.
	either := !isOpen(fields[3]) && !isOpen(fields[5])
	if either && week.low == 1 {
		return nil, errors.New("with six or seven fields, the day or the weekday must be ?")
	}
	days, err := translateWeekdays(fields[5], week)
	if err != nil {
		return nil, fmt.Errorf("weekday: %w", err)
	}
	parsed, err := parser.Parse(strings.Join(fields[:5], " ") + " " + days)
	if err != nil {
		return nil, err
	}
	wall := parsed.(*cron.SpecSchedule) // the parser takes no descriptors, which alone give another type
	wall.Location, wall.DowOrDom = time.UTC, either
	if len(fields) == 7 && fields[6] != "*" && fields[6] != "?" {
		wall.Year = map[int]struct{}{}
		for item := range strings.SplitSeq(fields[6], ",") {
			years, err := scale{low: firstYear, high: lastYear}.expand(item)
			if err != nil {
				return nil, fmt.Errorf("year: %w", err)
			}
			for _, y := range years {
				wall.Year[y] = struct{}{}
			}
		}
	}
	return wall, nil
}

func isOpen(field string) bool { return field[0] == '*' || field == "?" }

// translateWeekdays spells a weekday field by name, since the library's Sunday is 0 and it has no "6L".
func translateWeekdays(field string, week scale) (string, error) {
	var items []string
	for item := range strings.SplitSeq(field, ",") {
		suffix := ""
		if item == "L" {
			item = "SAT"
		} else if day, last := strings.CutSuffix(item, "L"); last && !strings.Contains(item, "#") {
			item, suffix = day, "#L"
		} else if day, nth, ok := strings.Cut(item, "#"); ok {
			item, suffix = day, "#"+nth
		}
		days, err := week.expand(item)
		if err != nil {
			return "", err
		}
		for _, day := range days {
			items = append(items, weekdays[(day-week.low)%7]+suffix)
		}
	}
	return strings.Join(items, ","), nil
}

// scale is the values of a field. One with names is a circle, on which FRI-MON is a range.
type scale struct {
	low, high int
	names     []string
}

// expand lists the values of "a", "a-b", "*" and any of them with "/step".
func (s scale) expand(item string) (values []int, err error) {
	span, stepText, stepped := strings.Cut(item, "/")
	from, to, step := s.low, s.high, 1
	if stepped {
		if step, err = strconv.Atoi(stepText); err != nil || step < 1 || step > s.high {
			return nil, fmt.Errorf("%q is no step", stepText)
		}
	}
	if span != "*" && span != "?" {
		first, last, isRange := strings.Cut(span, "-")
		if from, err = s.value(first); err != nil {
			return nil, err
		}
		if isRange {
			if to, err = s.value(last); err != nil {
				return nil, err
			}
		} else if !stepped {
			to = from
		}
	}
	if to < from {
		if s.names == nil {
			return nil, fmt.Errorf("%q runs backwards", span)
		}
		to += len(s.names)
	}
	for v := from; v <= to; v += step {
		values = append(values, v)
	}
	return values, nil
}

func (s scale) value(text string) (int, error) {
	if i := slices.Index(s.names, text); i >= 0 {
		return s.low + i, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < s.low || n > s.high {
		return 0, fmt.Errorf("%q is not from %d to %d", text, s.low, s.high)
	}
	return n, nil
}
