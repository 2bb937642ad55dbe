package xpath

import (
	"bytes"
	"math"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
)

type function uint8

const (
	fnLast function = iota
	fnPosition
	fnCount
	fnID
	fnLocalName
	fnNamespaceURI
	fnName
	fnString
	fnConcat
	fnStartsWith
	fnContains
	fnSubstringBefore
	fnSubstringAfter
	fnSubstring
	fnStringLength
	fnNormalizeSpace
	fnTranslate
	fnBoolean
	fnNot
	fnTrue
	fnFalse
	fnLang
	fnNumber
	fnSum
	fnFloor
	fnCeiling
	fnRound
)

type signature struct {
	fn          function
	result      Type
	least, most int  // arguments
	nodes       bool // the argument must be a node-set
}

var signatures = map[string]signature{
	"last":             {fnLast, Number, 0, 0, false},
	"position":         {fnPosition, Number, 0, 0, false},
	"count":            {fnCount, Number, 1, 1, true},
	"id":               {fnID, NodeSet, 1, 1, false},
	"local-name":       {fnLocalName, String, 0, 1, true},
	"namespace-uri":    {fnNamespaceURI, String, 0, 1, true},
	"name":             {fnName, String, 0, 1, true},
	"string":           {fnString, String, 0, 1, false},
	"concat":           {fnConcat, String, 2, maxParts, false},
	"starts-with":      {fnStartsWith, Boolean, 2, 2, false},
	"contains":         {fnContains, Boolean, 2, 2, false},
	"substring-before": {fnSubstringBefore, String, 2, 2, false},
	"substring-after":  {fnSubstringAfter, String, 2, 2, false},
	"substring":        {fnSubstring, String, 2, 3, false},
	"string-length":    {fnStringLength, Number, 0, 1, false},
	"normalize-space":  {fnNormalizeSpace, String, 0, 1, false},
	"translate":        {fnTranslate, String, 3, 3, false},
	"boolean":          {fnBoolean, Boolean, 1, 1, false},
	"not":              {fnNot, Boolean, 1, 1, false},
	"true":             {fnTrue, Boolean, 0, 0, false},
	"false":            {fnFalse, Boolean, 0, 0, false},
	"lang":             {fnLang, Boolean, 1, 1, false},
	"number":           {fnNumber, Number, 0, 1, false},
	"sum":              {fnSum, Number, 1, 1, true},
	"floor":            {fnFloor, Number, 1, 1, false},
	"ceiling":          {fnCeiling, Number, 1, 1, false},
	"round":            {fnRound, Number, 1, 1, false},
}

func (t *Tree) booleanCall(e *Expr, f focus) bool {
	switch e.fn {
	case fnStartsWith:
		return bytes.HasPrefix(t.string(e.Args[0], f), t.string(e.Args[1], f))
	case fnContains:
		return bytes.Contains(t.string(e.Args[0], f), t.string(e.Args[1], f))
	case fnBoolean:
		return t.boolean(e.Args[0], f)
	case fnNot:
		return !t.boolean(e.Args[0], f)
	case fnLang:
		return t.lang(f.node, t.string(e.Args[0], f))
	}
	return e.fn == fnTrue
}

func (t *Tree) numberCall(e *Expr, f focus) float64 {
	switch e.fn {
	case fnLast:
		return float64(f.size)
	case fnPosition:
		return float64(f.position)
	case fnCount:
		from := t.nodes(e.Args[0], f, false)
		count := len(t.stack) - from
		t.stack = t.stack[:from]
		return float64(count)
	case fnStringLength:
		return float64(utf8.RuneCount(t.string(e.Args[0], f)))
	case fnSum:
		var sum float64
		t.anyValue(e.Args[0], f, func(v []byte) bool {
			sum += toNumber(v)
			return false
		})
		return sum
	case fnFloor:
		return math.Floor(t.number(e.Args[0], f))
	case fnCeiling:
		return math.Ceil(t.number(e.Args[0], f))
	case fnRound:
		return round(t.number(e.Args[0], f))
	}
	return t.number(e.Args[0], f)
}

func (t *Tree) stringCall(e *Expr, f focus) []byte {
	if e.fn == fnName || e.fn == fnLocalName || e.fn == fnNamespaceURI {
		return t.nameCall(e, f)
	}
	s := t.string(e.Args[0], f)
	switch e.fn {
	case fnConcat:
		parts := append(make([][]byte, 0, 8), s)
		for _, arg := range e.Args[1:] {
			parts = append(parts, t.string(arg, f))
		}
		from := len(t.text)
		for _, part := range parts {
			t.text = append(t.text, part...)
		}
		return t.text[from:]
	case fnSubstringBefore:
		return s[:max(bytes.Index(s, t.string(e.Args[1], f)), 0)]
	case fnSubstringAfter:
		_, after, _ := bytes.Cut(s, t.string(e.Args[1], f))
		return after
	case fnSubstring:
		first, end := round(t.number(e.Args[1], f)), math.Inf(1)
		if len(e.Args) == 3 {
			end = first + round(t.number(e.Args[2], f))
		}
		return substring(s, first, end)
	case fnNormalizeSpace:
		from := len(t.text)
		for word := range bytes.FieldsFuncSeq(s, isSpaceRune) {
			if len(t.text) > from {
				t.text = append(t.text, ' ')
			}
			t.text = append(t.text, word...)
		}
		return t.text[from:]
	case fnTranslate:
		return t.translate(s, t.string(e.Args[1], f), t.string(e.Args[2], f))
	}
	return s
}

func (t *Tree) nameCall(e *Expr, f focus) []byte {
	n, ok := t.first(e.Args[0], f)
	switch {
	case !ok:
		return nil
	case e.fn == fnNamespaceURI:
		return t.uri(n)
	case e.fn == fnName || t.Kind(n) == InstructionNode:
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
