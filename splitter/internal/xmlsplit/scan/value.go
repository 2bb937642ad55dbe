package scan

import (
	"bytes"
	"unicode/utf8"
)

// IsPlain reports whether the text or attribute value raw stands for itself.
func IsPlain(raw []byte) bool {
	for _, c := range raw {
		if c < ' ' || c == '&' || c == '<' {
			return false
		}
	}
	return true
}

// AppendValue appends the value of a whole Text, Comment or Instruction token.
func AppendValue(dst []byte, kind Kind, raw []byte) []byte {
	switch kind {
	case Comment:
		return appendLines(dst, raw[len("<!--"):len(raw)-len("-->")])
	case Instruction:
		raw = raw[len("<?") : len(raw)-len("?>")]
		i := 0
		for i < len(raw) && !IsSpace(raw[i]) {
			i++
		}
		return appendLines(dst, raw[span(raw, i, isSpace):])
	}
	for {
		i := bytes.IndexAny(raw, "&<")
		if i < 0 {
			return appendLines(dst, raw)
		}
		dst = appendLines(dst, raw[:i])
		raw = raw[i:]
		if raw[0] == '&' {
			dst, raw = appendReference(dst, raw)
			continue
		}
		var section []byte
		section, raw, _ = bytes.Cut(raw[len(cdataOpen):], []byte(cdataClose))
		dst = appendLines(dst, section)
	}
}

// AppendAttr appends the value of an attribute, in which each tab and line end is a space.
func AppendAttr(dst, raw []byte) []byte {
	for len(raw) > 0 {
		switch c := raw[0]; {
		case c == '&':
			dst, raw = appendReference(dst, raw)
			continue
		case c == '\r' && len(raw) > 1 && raw[1] == '\n':
		case c < ' ':
			dst = append(dst, ' ')
		default:
			dst = append(dst, c)
		}
		raw = raw[1:]
	}
	return dst
}

func appendReference(dst, raw []byte) (out, rest []byte) {
	name, rest, _ := bytes.Cut(raw[1:], []byte(";"))
	r, _ := resolve(name)
	return utf8.AppendRune(dst, r), rest
}

// appendLines appends raw with each line end as LF.
func appendLines(dst, raw []byte) []byte {
	for {
		i := bytes.IndexByte(raw, '\r')
		if i < 0 {
			return append(dst, raw...)
		}
		dst = append(dst, raw[:i]...)
		raw = raw[i+1:]
		if len(raw) == 0 || raw[0] != '\n' {
			dst = append(dst, '\n')
		}
	}
}
