package charset

import (
	"encoding/binary"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/transform"
)

// Decode appends a whole text to dst as UTF-8, as a Reader would give it, but without regard to a byte order mark.
func (c Charset) Decode(dst, text []byte) []byte {
	if c.IsUTF8() {
		return append(dst, text...)
	}
	decoder, copiesASCII := c.decoder(), c.ExtendsASCII()
	for len(text) > 0 {
		n := len(text)
		if copiesASCII {
			ascii := spanASCII(text)
			dst = append(dst, text[:ascii]...)
			text = text[ascii:]
			n = spanNonASCII(text)
		}
		var err error
		dst, _, err = transform.Append(decoder, dst, text[:n])
		if err != nil {
			dst = append(dst, invalid)
		}
		text = text[n:]
	}
	return dst
}

// ExtendsASCII reports whether each byte below 128 is always that ASCII character, so that delimiters can be found
// before the text is decoded.
func (c Charset) ExtendsASCII() bool {
	_, isSingleByte := c.enc.(*charmap.Charmap)
	return c.IsUTF8() || isSingleByte && !c.isEBCDIC()
}

// IsASCII reports whether a text has only bytes below 128.
func IsASCII(text []byte) bool { return spanASCII(text) == len(text) }

func spanASCII(text []byte) int {
	const wordSize, highBits = 8, 0x8080808080808080
	n := 0
	for n+wordSize <= len(text) && binary.LittleEndian.Uint64(text[n:])&highBits == 0 {
		n += wordSize
	}
	for n < len(text) && text[n] < utf8.RuneSelf {
		n++
	}
	return n
}

func spanNonASCII(text []byte) int {
	n := 0
	for n < len(text) && text[n] >= utf8.RuneSelf {
		n++
	}
	return n
}
