package transform

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/sftpipe/sftpipe/splitter"
)

// precheck sees a whole file before its first event, for trailer and for Validate.
type precheck struct {
	records    *converter
	totals     Totals
	unreadable unreadable
	scratch    []byte
}

// unreadable describes the records that have no number to add to a sum.
type unreadable struct {
	count int64
	first []string // the lines and reasons of the first few
}

func (u *unreadable) add(line int64, reason error) {
	const named = 3
	u.count++
	if len(u.first) < named {
		u.first = append(u.first, fmt.Sprintf("line %d: %v", line, reason))
	}
}

// Record implements splitter.Checker.
func (p *precheck) Record(record splitter.Record) error {
	t := p.records.transformer
	if err := p.records.begin(&record); err != nil {
		return err
	}
	if t.trailer != nil {
		p.add(t.trailer, record)
	}
	// A sum's value may come from the context, which only converting keeps up to date.
	kind := p.currentType()
	if t.split.Validate || kind != nil && kind.isNeeded {
		p.records.convert(&record)
	}
	if t.split.Validate && record.Reject != "" {
		return errors.New(record.Reject)
	}
	return nil
}

// currentType is nil without RecordTypes, and for a line that matches none.
func (p *precheck) currentType() *recordType {
	if p.records.types == nil {
		return nil
	}
	return p.records.types.current
}

// add counts a record, unless its type is not published. Its values are added to the sums even if it is filtered, or rejected for another field.
func (p *precheck) add(t *trailer, record splitter.Record) {
	sums := t.sums
	if kind := p.currentType(); kind != nil {
		if !kind.publish {
			return
		}
		sums = kind.sums
	}
	p.totals.Count++
	if p.totals.Sums == nil {
		p.totals.Sums = make([]apd.Decimal, len(t.sums))
	}
	var reason error
	for i, f := range sums {
		if f == nil {
			continue
		}
		if record.Reject != "" {
			reason = errors.New(record.Reject)
			break
		}
		var err error
		p.scratch, err = f.append(p.scratch[:0], p.records.input, &p.records.env)
		if err == nil {
			err = addTo(&p.totals.Sums[i], p.scratch)
		}
		reason = cmp.Or(reason, err)
	}
	if reason != nil {
		p.unreadable.add(record.Line, reason)
	}
}

// End implements splitter.Checker.
func (p *precheck) End(lastLine []byte) error {
	t := p.records.transformer.trailer
	if t == nil {
		return nil
	}
	totals, rejected := p.totals, p.unreadable
	p.totals = Totals{}
	p.unreadable = unreadable{}
	err := t.check(lastLine, totals, rejected, &p.records.env)
	if err == nil || p.records.records.FileType() != splitter.XLSX {
		return err
	}
	// A cell that is a number has a point, whatever decimalSeparator says.
	return t.withPlainNumbers().check(lastLine, totals, rejected, &p.records.env)
}

func (t *trailer) withPlainNumbers() *trailer {
	plain := *t
	plain.sums = nil
	for _, sum := range t.sums {
		f := *sum
		f.notation = plainNotation
		plain.sums = append(plain.sums, &f)
	}
	return &plain
}

// check compares a file's last line with its totals.
func (t *trailer) check(lastLine []byte, totals Totals, rejected unreadable, env *Env) error {
	figures, ok := t.match(string(lastLine), env)
	switch {
	case lastLine == nil:
		return fmt.Errorf("the trailer %q is missing: the file is empty, or is not read by lines", t.text)
	case !ok:
		return fmt.Errorf("the trailer is missing: the last line is %.200q, which is not of the form %q", lastLine, t.text)
	}
	for _, part := range t.parts {
		if part.kind != countPart && part.kind != sumPart {
			continue
		}
		stated := strings.TrimSpace(figures[0])
		figures = figures[1:]
		if t.agrees(part, stated, totals) {
			continue
		}
		actual, err := t.figure(part, totals)
		if err != nil { // the sum has more decimals than the field's scale
			actual = totals.Sums[part.sum].Text('f')
		}
		reason := fmt.Sprintf("the trailer gives %.100s as %s, but it is %s", stated, t.describe(part), actual)
		if part.kind == sumPart && rejected.count > 0 {
			reason += fmt.Sprintf(", without %d rejected record(s) whose value could not be read (%s)",
				rejected.count, strings.Join(rejected.first, "; "))
		}
		return errors.New(reason)
	}
	return nil
}

// match returns the figures of a line. It allows for the quotes and the empty last cells that a spreadsheet adds.
func (t *trailer) match(line string, env *Env) (figures []string, ok bool) {
	var source strings.Builder
	for i, part := range t.parts {
		text := part.text.Render(env)
		if i == len(t.parts)-1 {
			text = strings.TrimRight(text, " \t,;|")
		}
		switch {
		case part.kind == textPart:
			source.WriteString(regexp.QuoteMeta(strings.ToValidUTF8(text, "\ufffd")))
		case part.kind == anyPart && part.width > 0:
			fmt.Fprintf(&source, ".{%d}", part.width)
		case part.kind == anyPart:
			source.WriteString(".*?")
		case part.width > 0:
			fmt.Fprintf(&source, "(.{%d})", part.width)
		case part.kind == countPart:
			source.WriteString(` *(\d+) *`)
		default:
			source.WriteString(" *(" + t.sums[part.sum].notation.pattern() + ") *")
		}
	}
	pattern, err := regexp.Compile(`(?s)^` + source.String() + `[ \t,;|]*$`)
	if err != nil {
		return nil, false
	}
	for _, candidate := range []string{line, strings.ReplaceAll(line, `"`, "")} {
		if found := pattern.FindStringSubmatch(candidate); found != nil {
			return found[1:], true
		}
	}
	return nil, false
}

// pattern is a regular expression for the numbers that parse reads.
func (n notation) pattern() string {
	whole := `\d+`
	if n.thousands != nil {
		whole = `(?:\d{1,3}(?:[` + strings.Join(n.thousands, "") + `]\d{3})+\b|\d+)`
	}
	point := regexp.QuoteMeta(string(rune(n.point)))
	digits := `(?:` + whole + `(?:` + point + `\d+)?|` + point + `\d+)`
	return `[-+−]` + digits + `|\(` + digits + `\)|` + digits + `[-+]?`
}

// agrees compares a figure of the file with the total. The sum of a field with a scale has implied decimals too,
// unless it shows its own.
func (t *trailer) agrees(part trailerPart, stated string, totals Totals) bool {
	actual := apd.New(totals.Count, 0)
	reader := field{kind: Decimal, notation: plainNotation}
	if part.kind == sumPart {
		f := t.sums[part.sum]
		reader.notation = f.notation
		if strings.IndexByte(stated, f.notation.point) < 0 {
			reader.scale = f.scale
		}
		actual = apd.New(0, 0)
		if part.sum < len(totals.Sums) {
			actual = &totals.Sums[part.sum]
		}
	}
	number, err := reader.convert(nil, value{kind: textValue, text: stated})
	var figure apd.Decimal
	return err == nil && addTo(&figure, number) == nil && figure.Cmp(actual) == 0
}
