package charset

import "encoding/binary"

// IsPrintableASCII reports whether no byte is below a space or beyond ASCII. It tests eight bytes at a time.
func IsPrintableASCII(text []byte) bool {
	const spaces, highBits = 0x2020202020202020, 0x8080808080808080
	var seen uint64
	if len(text) < 8 {
		for _, b := range text {
			seen |= uint64(b | (b - ' '))
		}
		return seen&highBits == 0
	}
	last := binary.LittleEndian.Uint64(text[len(text)-8:]) // it may overlap the word before it
	seen = last | (last - spaces)
	for i := 0; i+8 < len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i : i+8])
		seen |= word | (word - spaces)
	}
	return seen&highBits == 0
}
