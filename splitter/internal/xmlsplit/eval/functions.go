package eval

import (
	"bytes"
	"math"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/internal/xpath"
	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
)

func (t *Tree) booleanCall(e *xpath.Expr, f context) bool {
	switch e.Func {
	case xpath.FnStartsWith:
		return bytes.HasPrefix(t.string(e.Args[0], f), t.string(e.Args[1], f))
	case xpath.FnContains:
		return bytes.Contains(t.string(e.Args[0], f), t.string(e.Args[1], f))
	case xpath.FnBoolean:
		return t.boolean(e.Args[0], f)
	case xpath.FnNot:
		return !t.boolean(e.Args[0], f)
	case xpath.FnLang:
		return t.lang(f.node, t.string(e.Args[0], f))
	}
	return e.Func == xpath.FnTrue
}

func (t *Tree) numberCall(e *xpath.Expr, f context) float64 {
	switch e.Func {
	case xpath.FnLast:
		return float64(f.size)
	case xpath.FnPosition:
		return float64(f.position)
	case xpath.FnCount:
		from := t.nodes(e.Args[0], f, false)
		count := len(t.stack) - from
		t.stack = t.stack[:from]
		return float64(count)
	case xpath.FnStringLength:
		return float64(utf8.RuneCount(t.string(e.Args[0], f)))
	case xpath.FnSum:
		var sum float64
		t.anyValue(e.Args[0], f, func(v []byte) bool {
			sum += xpath.ToNumber(v)
			return false
		})
		return sum
	case xpath.FnFloor:
		return math.Floor(t.number(e.Args[0], f))
	case xpath.FnCeiling:
		return math.Ceil(t.number(e.Args[0], f))
	case xpath.FnRound:
		return round(t.number(e.Args[0], f))
	}
	return t.number(e.Args[0], f)
}

func (t *Tree) stringCall(e *xpath.Expr, f context) []byte {
	if e.Func == xpath.FnName || e.Func == xpath.FnLocalName || e.Func == xpath.FnNamespaceURI {
		return t.nameCall(e, f)
	}
	s := t.string(e.Args[0], f)
	switch e.Func {
	case xpath.FnConcat:
		parts := append(make([][]byte, 0, 8), s)
		for _, arg := range e.Args[1:] {
			parts = append(parts, t.string(arg, f))
		}
		from := len(t.text)
		for _, part := range parts {
			t.text = append(t.text, part...)
		}
		return t.text[from:]
	case xpath.FnSubstringBefore:
		return s[:max(bytes.Index(s, t.string(e.Args[1], f)), 0)]
	case xpath.FnSubstringAfter:
		_, after, _ := bytes.Cut(s, t.string(e.Args[1], f))
		return after
	case xpath.FnSubstring:
		first := round(t.number(e.Args[1], f))
		end := math.Inf(1)
		if len(e.Args) == 3 {
			end = first + round(t.number(e.Args[2], f))
		}
		return substring(s, first, end)
	case xpath.FnNormalizeSpace:
		from := len(t.text)
		for word := range bytes.FieldsFuncSeq(s, isSpaceRune) {
			if len(t.text) > from {
				t.text = append(t.text, ' ')
			}
			t.text = append(t.text, word...)
		}
		return t.text[from:]
	case xpath.FnTranslate:
		return t.translate(s, t.string(e.Args[1], f), t.string(e.Args[2], f))
	}
	return s
}

func (t *Tree) nameCall(e *xpath.Expr, f context) []byte {
	n, ok := t.first(e.Args[0], f)
	switch {
	case !ok:
		return nil
	case e.Func == xpath.FnNamespaceURI:
		return t.uri(n)
	case e.Func == xpath.FnName || t.Kind(n) == xpath.InstructionNode:
		return t.name(n)
	}
	_, local := scan.SplitName(t.name(n))
	return local
}

// substring returns the characters of s whose positions, from 1, are at least first and less than end.
func substring(s []byte, first, end float64) []byte {
	if !(first < end) { // unlike first >= end, this holds for NaN
		return nil
	}
	position := 1.0
	for ; len(s) > 0 && position < first; position++ {
		_, size := utf8.DecodeRune(s)
		s = s[size:]
	}
	n := 0
	for ; n < len(s) && position < end; position++ {
		_, size := utf8.DecodeRune(s[n:])
		n += size
	}
	return s[:n]
}

func (t *Tree) translate(s, old, with []byte) []byte {
	from := len(t.text)
	for len(s) > 0 {
		r, size := utf8.DecodeRune(s)
		if i := bytes.IndexRune(old, r); i < 0 {
			t.text = append(t.text, s[:size]...)
		} else {
			position := float64(utf8.RuneCount(old[:i]) + 1)
			t.text = append(t.text, substring(with, position, position+1)...)
		}
		s = s[size:]
	}
	return t.text[from:]
}
