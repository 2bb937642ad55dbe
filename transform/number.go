package transform

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxDigits bounds the time and memory of one number.
const maxDigits = 1000

var (
	errNotNumber = errors.New("is not a number")
	errTooLong   = fmt.Errorf("has more than the limit of %d digits", maxDigits)
)

// decimal is an exact number: digits, of which the last scale are decimals. A negative scale stands for zeros.
// Like a value, it is no larger than four words.
type decimal struct {
	negative bool
	digits   string
	scale    int
}

// notation is how a file writes numbers.
type notation struct {
	point byte
	// thousands are the marks that may stand between groups of three digits.
	thousands []string
}

// plainNotation is that of JSON, and of a file without decimalSeparator.
var plainNotation = notation{point: '.'}

func notationOf(separator string) (notation, error) {
	marks := []string{" ", "\u00a0", "\u202f", "'", "’"}
	switch separator {
	case "":
		return plainNotation, nil
	case ".":
		return notation{point: '.', thousands: append(marks, ",")}, nil
	case ",":
		return notation{point: ',', thousands: append(marks, ".")}, nil
	}
	return plainNotation, fmt.Errorf("%q is neither a point nor a comma", separator)
}

// parse reads a number such as -1.234,50, 5- or (5). The result shares the memory of text or of buffer.
func (n notation) parse(buffer []byte, text string) (decimal, error) {
	text, negative := cutSign(text)
	whole, rest := leadingDigits(text)
	if whole != "" && rest == "" && len(whole) <= maxDigits {
		return decimal{negative: negative, digits: whole}, nil
	}
	buffer = append(buffer, whole...)
	if mark := n.thousandsMark(rest); mark != "" {
		if whole == "" || len(whole) > 3 || whole[0] == '0' {
			return decimal{}, n.explain(text)
		}
		for strings.HasPrefix(rest, mark) {
			var group string
			group, rest = leadingDigits(rest[len(mark):])
			if len(group) != 3 {
				return decimal{}, n.explain(text)
			}
			buffer = append(buffer, group...)
		}
	}
	var fraction string
	if rest != "" && rest[0] == n.point {
		fraction, rest = leadingDigits(rest[1:])
		buffer = append(buffer, fraction...)
	}
	switch {
	case rest != "" || len(buffer) == 0:
		return decimal{}, n.explain(text)
	case len(buffer) > maxDigits:
		return decimal{}, errTooLong
	}
	return decimal{negative: negative, digits: asString(buffer), scale: len(fraction)}, nil
}

func (n notation) thousandsMark(text string) string {
	if text == "" || text[0] == n.point {
		return ""
	}
	for _, mark := range n.thousands {
		if strings.HasPrefix(text, mark) {
			return mark
		}
	}
	return ""
}

// explain names decimalSeparator if text would be a number but for its marks.
func (n notation) explain(text string) error {
	switch {
	case strings.Trim(text, "0123456789.,'’ \u00a0\u202f") != "" || !strings.ContainsAny(text, "0123456789"):
		return errNotNumber
	case n.thousands == nil:
		return errors.New(`is not a plain number; set decimalSeparator to "," or ".", which also allows separators between thousands`)
	}
	return fmt.Errorf("is not a number with decimalSeparator %q and thousands in groups of three", string(rune(n.point)))
}

func cutSign(text string) (digits string, negative bool) {
	if text == "" {
		return "", false
	}
	last := len(text) - 1
	switch {
	case text[0] == '-' || text[0] == '+':
		return strings.TrimSpace(text[1:]), text[0] == '-'
	case text[last] == '-' || text[last] == '+':
		return strings.TrimSpace(text[:last]), text[last] == '-'
	case text[0] == '(' && text[last] == ')':
		return strings.TrimSpace(text[1:last]), true
	}
	return strings.CutPrefix(text, "−")
}

func leadingDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && text[i] >= '0' && text[i] <= '9' {
		i++
	}
	return text[:i], text[i:]
}

// parseWithExponent is parse for a number that may end like E-05.
func (n notation) parseWithExponent(buffer []byte, text string) (decimal, error) {
	i := strings.IndexAny(text, "eE")
	if i < 0 {
		return n.parse(buffer, text)
	}
	exponent, err := strconv.Atoi(text[i+1:])
	if err != nil {
		return decimal{}, errNotNumber
	}
	if exponent > maxDigits || exponent < -maxDigits {
		return decimal{}, errTooLong
	}
	d, err := n.parse(buffer, text[:i])
	d.scale -= exponent
	return d, err
}

// parseText reads a number in a file's text. Its exponent may not stand for zeros, because a spreadsheet that writes
// 1.23E+11 has lost the digits that were there.
func (n notation) parseText(buffer []byte, text string) (decimal, error) {
	d, err := n.parse(buffer, text)
	if err != errNotNumber {
		return d, err
	}
	d, err = n.parseWithExponent(buffer, text)
	if err == nil && d.scale < 0 {
		return decimal{}, errors.New("has an exponent in place of its last digits, which may have been rounded away")
	}
	return d, err
}

func parseJSONNumber(buffer []byte, text string) (decimal, error) {
	d, err := plainNotation.parseWithExponent(buffer, text)
	if err != nil && err != errTooLong {
		return decimal{}, errNotNumber // without the advice on decimalSeparator, which does not apply
	}
	return d, err
}

// mayBeThousands reports whether the point of a number such as 2.000 could also separate thousands.
func (d decimal) mayBeThousands() bool {
	const group = 3
	wholeDigits := len(d.digits) - d.scale
	return d.scale == group && wholeDigits >= 1 && wholeDigits <= group && d.digits[0] != '0'
}

// whole drops the decimals, and reports whether they were all zeros.
func (d decimal) whole() (decimal, bool) {
	if d.scale <= 0 {
		return d, true
	}
	point := max(len(d.digits)-d.scale, 0)
	exact := strings.TrimLeft(d.digits[point:], "0") == ""
	return decimal{negative: d.negative, digits: d.digits[:point]}, exact
}

// append writes the number with all its decimals, and without leading zeros or the sign of a zero.
func (d decimal) append(dst []byte, point byte) []byte {
	digits := d.digits
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	if d.negative && len(digits) > 0 {
		dst = append(dst, '-')
	}
	wholeDigits := len(digits) - d.scale
	switch {
	case d.scale <= 0 && len(digits) == 0:
		return append(dst, '0')
	case d.scale <= 0:
		return appendZeros(append(dst, digits...), -d.scale)
	case wholeDigits <= 0:
		dst = appendZeros(append(dst, '0', point), -wholeDigits)
		return append(dst, digits...)
	}
	dst = append(dst, digits[:wholeDigits]...)
	dst = append(dst, point)
	return append(dst, digits[wholeDigits:]...)
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}

// readNumber reads a value of a file.
func (f *field) readNumber(buffer []byte, text string, kind valueKind) (d decimal, err error) {
	if kind == numberValue {
		d, err = parseJSONNumber(buffer, text)
	} else {
		d, err = f.notation.parseText(buffer, text)
	}
	if err != nil {
		return decimal{}, err
	}
	if f.scale > 0 && d.scale > 0 {
		return decimal{}, fmt.Errorf("has decimals of its own, but scale says that %d are implied", f.scale)
	}
	d.scale += f.scale
	if f.kind != Integer {
		return f.applyFormat(d)
	}
	if kind != numberValue && f.notation.thousands == nil && d.mayBeThousands() {
		return decimal{}, errors.New(`has a point that may be decimal or for thousands; set decimalSeparator to "." or ","`)
	}
	d, exact := d.whole()
	if !exact {
		return decimal{}, errors.New("is not an integer")
	}
	return d, nil
}

// applyFormat gives a number the decimals of the field's format, if it has one. It never rounds.
func (f *field) applyFormat(d decimal) (decimal, error) {
	if f.decimals == 0 || d.scale == f.decimals {
		return d, nil
	}
	d.scale -= f.decimals
	d, exact := d.whole()
	if !exact {
		return decimal{}, fmt.Errorf("has more than the %d decimals of format", f.decimals)
	}
	return decimal{negative: d.negative, digits: d.digits + strings.Repeat("0", -d.scale), scale: f.decimals}, nil
}

// writeNumber adds a JSON number as a file has it. It never rounds.
func (f *field) writeNumber(dst []byte, text string) ([]byte, error) {
	var digits [40]byte
	d, err := parseJSONNumber(digits[:0], text)
	if err != nil {
		return dst, err
	}
	d, err = f.applyFormat(d)
	if err != nil {
		return dst, err
	}
	if f.scale == 0 {
		return d.append(dst, f.notation.point), nil
	}
	d.scale -= f.scale
	d, exact := d.whole()
	if !exact {
		return dst, fmt.Errorf("has more than the %d decimals of scale", f.scale)
	}
	return d.append(dst, f.notation.point), nil
}
