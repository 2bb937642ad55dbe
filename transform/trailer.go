package transform

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/sftpipe/sftpipe/internal/expr"
)

// ErrTrailerFull means that a count or a sum is too wide for its place in the trailer.
var ErrTrailerFull = errors.New("does not fit its width in the trailer")

// maxWidth bounds a figure of a trailer.
const maxWidth = 100

// Totals are the figures of a trailer. The zero value is that of a file without records. They can be stored as JSON.
type Totals struct {
	Count int64 `json:"count"`
	// Sums has one exact sum for each ${sum:…} of the trailer, in order.
	Sums []apd.Decimal `json:"sums,omitempty"`
}

// trailer is a compiled trailer line.
type trailer struct {
	text   string
	parts  []trailerPart
	sums   []*field
	blocks blocks
}

type partKind uint8

const (
	textPart partKind = iota
	anyPart
	countPart
	sumPart
	// Only a file that is written has these.
	hashPart // a sum that keeps its last digits
	blocksPart
)

type trailerPart struct {
	kind  partKind
	text  expr.Template
	sum   int // the index in trailer.sums and Totals.Sums
	width int // 0 for any
}

var (
	trailerPlaceholder = regexp.MustCompile(`\$\{\s*(count|sum|any|hash|blocks)\s*(?::([^}]*))?\}`)
	trailingWidth      = regexp.MustCompile(`(?:^|:)\s*(\d+)\s*$`)
)

// trailer compiles the option trailer. allowed are the other placeholders that it may have.
func (c *compiler) trailer(text string, event *object, allowed expr.Kinds) *trailer {
	text = strings.TrimRight(text, "\r\n")
	if !c.writing && strings.ContainsAny(text, "\r\n") {
		c.fail("trailer", "is one line; skip the lines before it with skipTrailingLines")
	}
	t := &trailer{text: text}
	end := 0
	for _, at := range trailerPlaceholder.FindAllStringIndex(text, -1) {
		before := trailerPart{text: c.template("trailer", text[end:at[0]], allowed)}
		words := trailerPlaceholder.FindStringSubmatch(text[at[0]:at[1]])
		t.parts = append(t.parts, before, c.trailerPart(t, words[1], words[2], event))
		end = at[1]
	}
	t.parts = append(t.parts, trailerPart{text: c.template("trailer", text[end:], allowed)})
	return t
}

func (c *compiler) trailerPart(t *trailer, word, argument string, event *object) trailerPart {
	var part trailerPart
	summed := word == "sum" || word == "hash"
	if width := trailingWidth.FindStringSubmatch(argument); width != nil && (!summed || width[0] != argument) {
		argument = strings.TrimSuffix(argument, width[0])
		part.width, _ = strconv.Atoi(width[1])
		if part.width < 1 || part.width > maxWidth {
			c.fail("trailer", "a width is from 1 to %d", maxWidth)
		}
	}
	argument = strings.TrimSpace(argument)
	switch {
	case !c.writing && (word == "hash" || word == "blocks"):
		c.fail("trailer", "only a sink can use ${%s}; write ${any} here", word)
	case word == "hash" && (argument == "" || part.width == 0):
		c.fail("trailer", "a hash total names its field and how many digits it keeps, as in ${hash:bank:10}")
	case word == "sum" && argument == "":
		c.fail("trailer", "a sum names its field, as in ${sum:amount} or ${sum:amount:12}")
	case summed:
		f := c.lookUp("trailer", event, argument, Decimal)
		if !f.kind.isNumber() || f.each != nil {
			c.fail("trailer", "${%s:%s} needs a field of type integer or decimal", word, argument)
		}
		part.kind = sumPart
		if word == "hash" {
			part.kind = hashPart
		}
		part.sum = len(t.sums)
		t.sums = append(t.sums, f)
	case argument != "":
		c.fail("trailer", "only a width can follow %s, as in ${%[1]s:6}", word)
	case word == "count":
		part.kind = countPart
	case word == "blocks":
		part.kind = blocksPart
	default:
		part.kind = anyPart
	}
	return part
}

// addTo adds a field's JSON, a number or null, to a sum.
func addTo(sum *apd.Decimal, number []byte) error {
	if string(number) == "null" {
		return nil
	}
	var term apd.Decimal
	if _, _, err := term.SetString(asString(number)); err != nil {
		return err
	}
	_, err := apd.BaseContext.Add(sum, sum, &term) // a precision of 0 never rounds
	return err
}

// figure returns a count or a sum as a file has it, without padding.
func (t *trailer) figure(part trailerPart, totals Totals) (string, error) {
	if part.kind == countPart {
		return strconv.FormatInt(totals.Count, 10), nil
	}
	if part.kind == blocksPart {
		begun, _ := t.blocks.count(totals)
		return strconv.FormatInt(begun, 10), nil
	}
	sum := "0"
	if part.sum < len(totals.Sums) {
		sum = totals.Sums[part.sum].Text('f')
	}
	text, err := t.sums[part.sum].writeNumber(nil, sum)
	if part.kind == hashPart {
		text = text[max(0, len(text)-part.width):]
	}
	return string(text), err
}

func (t *trailer) describe(part trailerPart) string {
	if part.kind == countPart {
		return "the count of records"
	}
	if part.kind == blocksPart {
		return "the count of blocks"
	}
	return "the sum of " + t.sums[part.sum].name
}

// paddedFigure is figure with zeros up to the width.
func (t *trailer) paddedFigure(part trailerPart, totals Totals) (string, error) {
	text, err := t.figure(part, totals)
	if err != nil || part.width == 0 {
		return text, err
	}
	if len(text) > part.width {
		return "", fmt.Errorf("%s, %s, %w", t.describe(part), text, ErrTrailerFull)
	}
	digits := strings.TrimPrefix(text, "-")
	sign := text[:len(text)-len(digits)]
	return sign + strings.Repeat("0", part.width-len(text)) + digits, nil
}

// append writes the trailer. ${any} is nothing, or spaces if it has a width.
func (t *trailer) append(dst []byte, totals Totals, env *Env) ([]byte, error) {
	for _, part := range t.parts {
		switch part.kind {
		case textPart:
			dst = part.text.AppendLines(dst, env)
		case anyPart:
			dst = append(dst, strings.Repeat(" ", part.width)...)
		default:
			figure, err := t.paddedFigure(part, totals)
			if err != nil {
				return dst, err
			}
			dst = append(dst, figure...)
		}
	}
	return dst, nil
}
