package transform

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/expr"
)

// guess is the type that Suggest gives a field. What the values do not settle stays text, and has a check.
type guess struct {
	kind   Type
	format string
	check  string
}

var (
	// identifier matches digits that would not survive as a number: a leading zero or plus, or more than a float holds.
	identifier = regexp.MustCompile(`^(0\d+|\+\d{7,}|\d{16,})$`)
	// commonDates are tried with each of commonTimes.
	commonDates = []string{
		"dd.MM.yyyy", "dd/MM/yyyy", "MM/dd/yyyy", "dd-MM-yyyy", "MM-dd-yyyy", "yyyy/MM/dd", "yyyy.MM.dd",
		"dd-MMM-yyyy", "dd MMM yyyy", "MMM dd, yyyy", "dd.MM.yy", "dd/MM/yy", "MM/dd/yy", "dd-MMM-yy",
	}
	commonTimes = []string{"", " HH:mm", " HH:mm:ss", " HH:mm:ss.SSS", " hh:mm a", " hh:mm:ss a"}
)

func allConvert(f *field, values []value) bool {
	return !slices.ContainsFunc(values, func(v value) bool {
		_, err := f.convert(nil, v)
		return err != nil
	})
}

func anyHas(values []value, marks string) bool {
	return slices.ContainsFunc(values, func(v value) bool { return strings.ContainsAny(v.text, marks) })
}

func areNumbers(values []value, separator string) bool {
	n, _ := notationOf(separator) // the callers pass valid ones
	return allConvert(&field{kind: Decimal, notation: n}, values)
}

// chooseSeparator sets decimalSeparator if the numbers of a column can be read with only one of the marks.
func (g *suggester) chooseSeparator() {
	var commas, points, groupedPoints int
	var count func(columns)
	count = func(all columns) {
		for _, c := range all {
			count(c.items)
			numbers := slices.DeleteFunc(slices.Clone(c.values), func(v value) bool {
				return !areNumbers([]value{v}, ",") && !areNumbers([]value{v}, ".")
			})
			if len(numbers) < len(c.values)/2 {
				continue
			}
			withComma, withPoint := areNumbers(numbers, ","), areNumbers(numbers, ".")
			switch {
			case withComma && !withPoint:
				commas++
			case withPoint && !withComma && areNumbers(numbers, ""):
				points++
			case withPoint && !withComma:
				groupedPoints++
			}
		}
	}
	count(g.sample.columns)
	switch {
	case commas > points+groupedPoints:
		g.separator = ","
	case groupedPoints > 0:
		g.separator = "."
	}
	g.separatorKnown = commas+points+groupedPoints > 0
}

func (g *suggester) guessType(values []value) guess {
	isBoolean := func(v value) bool { return strings.EqualFold(v.text, "true") || strings.EqualFold(v.text, "false") }
	switch {
	case len(values) == 0:
		return guess{check: "the sample has no value"}
	case slices.ContainsFunc(values, func(v value) bool { return v.kind == compositeValue }):
		return guess{}
	case !slices.ContainsFunc(values, func(v value) bool { return !isBoolean(v) }):
		return guess{kind: Boolean}
	case slices.ContainsFunc(values, func(v value) bool { return v.kind == textValue && identifier.MatchString(v.text) }):
		return guess{kind: String}
	}
	if number, ok := g.guessNumber(values); ok {
		return number
	}
	if date, ok := guessDate(values); ok {
		return date
	}
	others := slices.DeleteFunc(slices.Clone(values), func(v value) bool { return areNumbers([]value{v}, g.separator) })
	if len(others) > 0 && len(others) <= len(values)/2 {
		return guess{kind: String, check: fmt.Sprintf("most values are numbers, but not %.40q; with type: decimal that record is a reject", others[0].text)}
	}
	return guess{kind: String, check: checkMostlyDates(values)}
}

// checkMostlyDates returns a check if at least half of the values are dates of one format.
func checkMostlyDates(values []value) string {
	withoutDigits := slices.DeleteFunc(slices.Clone(values), func(v value) bool { return strings.ContainsAny(v.text, "0123456789") })
	if len(withoutDigits) > len(values)/2 {
		return "" // without the cost of trying each format
	}
	patterns := []string{""} // ISO 8601
	for _, clock := range commonTimes {
		for _, date := range commonDates {
			patterns = append(patterns, date+clock)
		}
	}
	var dates, others []value
	for _, pattern := range patterns {
		f := &field{kind: Timestamp}
		if pattern != "" {
			format, _ := expr.ParseDatePattern(pattern) // all are valid
			f.formats = []expr.DatePattern{format}
		}
		fits := func(v value) bool { return allConvert(f, []value{v}) }
		fitting := slices.DeleteFunc(slices.Clone(values), func(v value) bool { return !fits(v) })
		if len(fitting) > len(dates) {
			dates = fitting
			others = slices.DeleteFunc(slices.Clone(values), fits)
		}
	}
	if len(others) == 0 || len(others) > len(dates) {
		return ""
	}
	date, _ := guessDate(dates)
	keys := "type: " + string(date.kind)
	switch {
	case date.check != "":
		keys = "a date's type and format"
	case date.format != "":
		keys += ", format: " + yamlText(date.format)
	}
	return fmt.Sprintf("most values are dates, but not %.40q; with %s that record is a reject", others[0].text, keys)
}

func (g *suggester) guessNumber(values []value) (guess, bool) {
	texts := slices.DeleteFunc(slices.Clone(values), func(v value) bool { return v.kind != textValue })
	if !g.separatorKnown && anyHas(texts, ".,") && areNumbers(texts, ",") && areNumbers(texts, ".") {
		i := slices.IndexFunc(texts, func(v value) bool { return strings.ContainsAny(v.text, ".,") })
		return guess{kind: String, check: fmt.Sprintf("the mark in %.40q may be decimal or for thousands; set decimalSeparator and type: decimal", texts[i].text)}, true
	}
	switch {
	case !areNumbers(values, g.separator):
		return guess{}, false
	case anyHas(values, ".,eE"):
		return guess{kind: Decimal}, true
	case len(values[0].text) == len("yyyyMMdd") && allConvert(&field{kind: Date}, values):
		return guess{kind: Integer, check: "these may be dates; if so, set type: date"}, true
	}
	return guess{kind: Integer}, true
}

func guessDate(values []value) (guess, bool) {
	if allConvert(&field{kind: Timestamp}, values) {
		if anyHas(values, "T ") {
			return guess{kind: Timestamp}, true
		}
		return guess{kind: Date}, true
	}
	for _, clock := range commonTimes {
		kind := Timestamp
		if clock == "" {
			kind = Date
		}
		var fitting []string
		for _, date := range commonDates {
			format, _ := expr.ParseDatePattern(date + clock) // all are valid
			if allConvert(&field{kind: kind, formats: []expr.DatePattern{format}}, values) {
				fitting = append(fitting, date+clock)
			}
		}
		if len(fitting) == 1 {
			return guess{kind: kind, format: fitting[0]}, true
		}
		if len(fitting) > 1 {
			return guess{kind: String, check: fmt.Sprintf("day and month cannot be told apart; set type: %s with format: %s", kind, strings.Join(fitting, " or "))}, true
		}
	}
	return guess{}, false
}
