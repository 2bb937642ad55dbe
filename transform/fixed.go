package transform

import (
	"errors"
	"strings"

	"github.com/sftpipe/sftpipe/internal/charset"
)

// fixedInput is a fixed-width record.
type fixedInput struct {
	line string
	// offsets has the offset of each character. It is empty if they are all printable ASCII.
	offsets []int
	number  []byte // the last value whose sign was overpunched
}

func (in *fixedInput) load(line []byte) {
	in.line = asString(line)
	in.offsets = in.offsets[:0]
	if charset.IsPrintableASCII(line) {
		return
	}
	for offset := range in.line {
		in.offsets = append(in.offsets, offset)
	}
}

// offset is where the character at an index begins, or the end of a line that is too short to have it.
func (in *fixedInput) offset(index int) int {
	switch {
	case len(in.offsets) == 0:
		return min(index, len(in.line))
	case index < len(in.offsets):
		return in.offsets[index]
	}
	return len(in.line)
}

func (in *fixedInput) get(p *path) (value, error) {
	padded := in.line[in.offset(p.at.First-1):in.offset(p.at.Last)]
	text := trimPadding(padded)
	// Only the last position of a field can hold an overpunched sign.
	if p.isNumber && len(padded) == p.at.Last-p.at.First+1 && !isPadding(padded[len(padded)-1]) {
		text = in.withoutOverpunch(text)
	}
	return value{kind: textValue, text: text}, nil
}

// isPadding is true for a space, and for the NUL that a mainframe leaves in a field that was never set.
func isPadding(b byte) bool { return b == ' ' || b == 0 }

func trimPadding(text string) string {
	end := len(text)
	for end > 0 && isPadding(text[end-1]) {
		end--
	}
	start := 0
	for start < end && isPadding(text[start]) {
		start++
	}
	return text[start:end]
}

// overpunches are the last digits of a signed zoned decimal: 0 to 9 if positive, and then if negative.
const overpunches = "{ABCDEFGHI}JKLMNOPQR"

// withoutOverpunch rewrites 12J as 121-. It returns any other text as it is.
func (in *fixedInput) withoutOverpunch(text string) string {
	last := len(text) - 1
	if last < 1 || text[last] <= '9' {
		return text
	}
	digits, _ := leadingDigits(text)
	index := strings.IndexByte(overpunches, text[last])
	if index < 0 || len(digits) != last {
		return text
	}
	in.number = append(in.number[:0], digits...)
	in.number = append(in.number, byte('0'+index%10))
	if index >= 10 {
		in.number = append(in.number, '-')
	}
	return asString(in.number)
}

func (in *fixedInput) self() value { return value{kind: textValue, text: in.line} }

func (*fixedInput) each(*path) ([]input, error) {
	return nil, errors.New("a fixed-width record holds no lists")
}

func (*fixedInput) appendOthers(dst []byte, _ *object) []byte { return dst }

// checkFixed reports the options that do not suit fixed-width records.
func (t *Transformer) checkFixed(c *compiler) {
	if t.options.KeepOtherFields {
		c.fail("keepOtherFields", "a fixed-width record has no columns to keep")
	}
	if t.schema != nil && !t.allHaveFields() {
		c.fail("schemaFile", "checks JSON, so fixed-width records need fields")
	}
	if paths := t.filter.JSONPaths(); len(paths) > 0 && len(t.fieldsInUse()) == 0 {
		c.fail("filterRecord", "tests ${json.%s}, but without fields a fixed-width record is text", paths[0])
	}
	for _, p := range t.paths {
		switch length := t.split.RecordLength; {
		case p.at == Range{}:
			c.fail(p.option, "a value of a fixed-width record is a field with at, such as at: 5-20")
		case length > 0 && p.at.Last > length:
			c.fail(p.option, "goes beyond recordLength, %d", length)
		}
	}
}

// fieldsWidth is the last position that a field reads.
func (t *Transformer) fieldsWidth() int {
	width := 0
	for _, p := range t.paths {
		width = max(width, p.at.Last)
	}
	return width
}
