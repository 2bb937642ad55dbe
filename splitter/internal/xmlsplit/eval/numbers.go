package eval

import (
	"bytes"
	"math"
	"strconv"

	"github.com/sftpipe/sftpipe/splitter/internal/xmlsplit/scan"
)

func bit(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func isSpaceRune(r rune) bool { return r <= ' ' && scan.IsSpace(byte(r)) }

func trimSpace(b []byte) []byte { return bytes.TrimFunc(b, isSpaceRune) }

func appendNumber(dst []byte, n float64) []byte {
	switch {
	case n == 0:
		return append(dst, '0')
	case math.IsInf(n, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(n, -1):
		return append(dst, "-Infinity"...)
	}
	return strconv.AppendFloat(dst, n, 'f', -1, 64)
}

// round takes halves towards positive infinity, and keeps the sign of a zero.
func round(n float64) float64 {
	r := math.Floor(n)
	if n-r >= 0.5 {
		r++
	}
	return math.Copysign(r, n)
}
