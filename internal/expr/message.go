package expr

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// The most bytes that one value adds to a subject and to a header. A broker drops a connection whose subject passes
// 4 KiB, and a stream refuses headers past 64 KiB.
const (
	MaxSubjectValue = 255
	MaxHeaderValue  = 4096
)

// AppendSubject adds the template to dst as a NATS subject. Each value stays within one token: dots, wildcards, white
// space, control characters and bytes that are not UTF-8 become "_", as does an empty value.
func (t Template) AppendSubject(dst []byte, env *Env) []byte {
	for i := range t.parts {
		start := len(dst)
		dst = t.parts[i].append(dst, env)
		if t.parts[i].field == literal {
			continue
		}
		dst = sanitize(dst, start, MaxSubjectValue, '_', breaksToken)
		if len(dst) == start {
			dst = append(dst, '_')
		}
	}
	return dst
}

// SubjectPattern returns the subject filter that covers whatever AppendSubject can produce in this workflow.
func (t Template) SubjectPattern(name string) string {
	const mark = "\x00"
	var b strings.Builder
	for _, p := range t.parts {
		switch p.field {
		case literal:
			b.WriteString(p.text)
		case workflow:
			b.WriteString(name)
		default:
			b.WriteString(mark)
		}
	}
	tokens := strings.Split(b.String(), ".")
	for i, token := range tokens {
		if strings.Contains(token, mark) {
			tokens[i] = "*"
		}
	}
	return strings.Join(tokens, ".")
}

// AppendHeader adds the template to dst as the value of a header. Line ends, other control characters and bytes that
// are not UTF-8 become spaces.
func (t Template) AppendHeader(dst []byte, env *Env) []byte {
	for i := range t.parts {
		start := len(dst)
		dst = sanitize(t.parts[i].append(dst, env), start, MaxHeaderValue, ' ', breaksLine)
	}
	return dst
}

// AppendLines adds the template to dst as lines of a file. Its own text is unchanged, and a value cannot add a line.
func (t Template) AppendLines(dst []byte, env *Env) []byte {
	for i := range t.parts {
		start := len(dst)
		dst = t.parts[i].append(dst, env)
		if t.parts[i].field != literal {
			dst = sanitize(dst, start, len(dst), ' ', breaksLine)
		}
	}
	return dst
}

func breaksLine(r rune) bool { return unicode.IsControl(r) || r == '\u2028' || r == '\u2029' }

func breaksToken(r rune) bool {
	return r == '.' || r == '*' || r == '>' || unicode.IsControl(r) || unicode.IsSpace(r)
}

// sanitize rewrites b[start:] in place: each unsafe character or invalid byte becomes with, and what passes limit is cut
// off between two characters.
func sanitize(b []byte, start, limit int, with byte, unsafe func(rune) bool) []byte {
	w := start
	for r := start; r < len(b); {
		c, size := rune(b[r]), 1
		if c >= utf8.RuneSelf {
			c, size = utf8.DecodeRune(b[r:])
		}
		if w+size-start > limit {
			break
		}
		switch {
		case c == utf8.RuneError && size == 1 || unsafe(c):
			b[w] = with
			w++
		case w == r:
			w += size
		default:
			w += copy(b[w:], b[r:r+size])
		}
		r += size
	}
	return b[:w]
}
