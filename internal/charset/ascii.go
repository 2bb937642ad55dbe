package charset

import "encoding/binary"

// IsPrintableASCII reports whether no byte is below a space or beyond ASCII. It tests eight bytes at a time.
func IsPrintableASCII(text []byte) bool {
	const spaces, highBits = 0x2020202020202020, 0x8080808080808080
	var seen uint64
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		seen |= word | (word - spaces)
	}
	for _, b := range text {
		seen |= uint64(b | (b - ' '))
	}
	return seen&highBits == 0
}
