// Package xmlname says which characters XML 1.0 (fifth edition) allows in a name.
package xmlname

// IsStart reports whether a name may begin with r.
func IsStart(r rune) bool {
	switch {
	case r == '_', r == ':', r >= 'a' && r <= 'z', r >= 'A' && r <= 'Z':
		return true
	case r == 0xD7, r == 0xF7, r == 0x37E:
		return false
	}
	return r >= 0xC0 && r <= 0x2FF ||
		r >= 0x370 && r <= 0x1FFF ||
		r >= 0x200C && r <= 0x200D ||
		r >= 0x2070 && r <= 0x218F ||
		r >= 0x2C00 && r <= 0x2FEF ||
		r >= 0x3001 && r <= 0xD7FF ||
		r >= 0xF900 && r <= 0xFDCF ||
		r >= 0xFDF0 && r <= 0xFFFD ||
		r >= 0x10000 && r <= 0xEFFFF
}

// IsChar reports whether a name may contain r.
func IsChar(r rune) bool {
	switch {
	case r == '-', r == '.', r >= '0' && r <= '9':
		return true
	case r == 0xB7, r >= 0x300 && r <= 0x36F, r == 0x203F, r == 0x2040:
		return true
	}
	return IsStart(r)
}
