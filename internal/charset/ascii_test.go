package charset

import (
	"bytes"
	"testing"
)

func TestIsPrintableASCII(t *testing.T) {
	for length := range 26 {
		for at := range length {
			for b := range 256 {
				text := bytes.Repeat([]byte(" "), length)
				text[at] = byte(b)
				if got, want := IsPrintableASCII(text), b >= ' ' && b < 0x80; got != want {
					t.Errorf("%q: got %t", text, got)
				}
			}
		}
	}
}
