package xlsx

import (
	"regexp"
	"strconv"
	"strings"
)

// maxStyles bounds the lists of styles and of formats. Excel allows 65,490 styles.
const maxStyles = 500_000

// numberFormat is what a cell's format says about the meaning of its number.
type numberFormat struct {
	hasDate, hasTime bool
	// isElapsed marks a duration, such as [h]:mm, whose hours go beyond 24.
	isElapsed bool
	// hasFraction means that parts of a second are shown.
	hasFraction bool
	// digits is the least number of digits before the point.
	digits uint8
}

// readStyles learns the format of each style.
func (w *workbook) readStyles(p *part) {
	custom := map[int]numberFormat{}
	var ids []int
	for p.child() {
		switch string(p.name()) {
		case "numFmts":
			p.each("numFmt", func() {
				custom[formatID(p)] = parseFormat(p.attribute("formatCode"))
				skipStyle(p, len(custom))
			})
		case "cellXfs":
			p.each("xf", func() {
				ids = append(ids, formatID(p))
				skipStyle(p, len(ids))
			})
		default:
			p.skip()
		}
	}
	for _, id := range ids {
		format, ok := custom[id]
		if !ok {
			format = builtInFormat(id)
		}
		w.formats = append(w.formats, format)
	}
}

func formatID(p *part) int {
	id, _ := strconv.Atoi(p.attribute("numFmtId")) // 0, General, if it is absent
	return id
}

func skipStyle(p *part, count int) {
	if count > maxStyles {
		p.fail("it has more than the limit of %d styles", maxStyles)
	}
	p.skip()
}

// builtInFormat knows the formats that a workbook need not spell out, with those of East Asia (27 to 58) and Thailand.
func builtInFormat(id int) numberFormat {
	within := func(first, last int) bool { return id >= first && id <= last }
	switch {
	case within(14, 17), within(27, 31), within(34, 36), within(50, 58), within(71, 74), id == 81:
		return numberFormat{hasDate: true}
	case within(18, 21), within(32, 33), within(75, 76), id == 45, id == 78:
		return numberFormat{hasTime: true}
	case id == 22, id == 77:
		return numberFormat{hasDate: true, hasTime: true}
	case id == 46, id == 79:
		return numberFormat{hasTime: true, isElapsed: true}
	case id == 47, id == 80:
		return numberFormat{hasTime: true, hasFraction: true}
	}
	return numberFormat{}
}

var (
	// formatLiteral matches what a format shows as it is, or uses for spacing.
	formatLiteral = regexp.MustCompile(`"[^"]*"|[\\_*].|general`)
	// formatBracket matches a colour, a locale, a condition or a unit of elapsed time.
	formatBracket   = regexp.MustCompile(`\[[^\]]*\]`)
	formatElapsed   = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	formatCondition = regexp.MustCompile(`\[[<>=]`)
	formatFraction  = regexp.MustCompile(`s\]?[.,]0+`)
)

// parseFormat reads a format code. Only its first section, which is for positive numbers, counts.
func parseFormat(code string) numberFormat {
	code = formatLiteral.ReplaceAllString(strings.ToLower(code), "")
	code, _, _ = strings.Cut(code, ";")
	f := numberFormat{isElapsed: formatElapsed.MatchString(code), hasFraction: formatFraction.MatchString(code)}
	symbols := formatBracket.ReplaceAllString(formatFraction.ReplaceAllString(code, "s"), "")
	if !strings.ContainsAny(symbols, "0#?@") {
		f.hasTime = f.isElapsed || strings.ContainsAny(symbols, "hs")
		// Next to hours or seconds, m and mm are minutes. e is a year of an era.
		f.hasDate = strings.ContainsAny(symbols, "yde") || strings.Contains(symbols, "mmm") || !f.hasTime && strings.Contains(symbols, "m")
		return f
	}
	// These zeros are not the number's own digits: it is scaled, a fraction, or shown this way only in some cases.
	if strings.ContainsAny(symbols, "%e?") || strings.HasSuffix(symbols, ",") || formatCondition.MatchString(code) {
		return numberFormat{}
	}
	whole, _, _ := strings.Cut(symbols, ".")
	return numberFormat{digits: uint8(min(strings.Count(whole, "0"), 255))}
}
