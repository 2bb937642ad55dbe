package record

import "strings"

// AppendEscaped appends text as the inside of a JSON string. It may stop short once out is longer than limit.
func AppendEscaped(out, text []byte, limit int) []byte {
	const hex = "0123456789abcdef"
	done := 0
	for i, b := range text {
		if b >= ' ' && b != '"' && b != '\\' {
			continue
		}
		if len(out) > limit {
			return out
		}
		out = append(out, text[done:i]...)
		done = i + 1
		if short := strings.IndexByte("\"\\\n\r\t\b\f", b); short >= 0 {
			out = append(out, '\\', `"\nrtbf`[short])
		} else {
			out = append(out, '\\', 'u', '0', '0', hex[b>>4], hex[b&0xf])
		}
	}
	return append(out, text[done:]...)
}
