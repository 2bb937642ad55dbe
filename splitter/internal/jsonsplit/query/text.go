package query

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// A nil value is RFC 9535's Nothing.
func isString(v []byte) bool { return len(v) > 0 && v[0] == '"' }
func isArray(v []byte) bool  { return len(v) > 0 && v[0] == '[' }
func isObject(v []byte) bool { return len(v) > 0 && v[0] == '{' }
func isNumber(v []byte) bool { return len(v) > 0 && (v[0] == '-' || isDigit(v[0])) }

// AppendString appends the characters of a valid JSON string. Half a surrogate pair becomes U+FFFD.
func AppendString(dst, quoted []byte) []byte {
	dst, _ = jsontext.AppendUnquote(dst, quoted) // the only error left is that half pair
	return dst
}

// children goes through an array or an object.
type children struct {
	rest   []byte
	object bool
	// name, still quoted, and value are those of the current child.
	name, value []byte
}

func childrenOf(v []byte) children {
	if !isArray(v) && !isObject(v) {
		return children{}
	}
	return children{rest: v[1 : len(v)-1], object: isObject(v)}
}

func (c *children) next() bool {
	if c.object {
		c.name = c.token()
	}
	c.value = c.token()
	return c.value != nil
}

func (c *children) token() []byte {
	for i, b := range c.rest {
		if b > ' ' && b != ',' && b != ':' {
			end := valueEnd(c.rest, i)
			token := c.rest[i:end]
			c.rest = c.rest[end:]
			return token
		}
	}
	return nil
}

func valueEnd(text []byte, i int) int {
	switch text[i] {
	case '"':
		return stringEnd(text, i)
	case '[', '{':
		for depth := 0; ; i++ {
			switch text[i] {
			case '"':
				i = stringEnd(text, i) - 1
			case '[', '{':
				depth++
			case ']', '}':
				if depth--; depth == 0 {
					return i + 1
				}
			}
		}
	}
	for i < len(text) && text[i] > ' ' && text[i] != ',' {
		i++
	}
	return i
}

func stringEnd(text []byte, i int) int {
	for {
		i += 1 + bytes.IndexByte(text[i+1:], '"')
		before := i - 1
		for text[before] == '\\' {
			before--
		}
		if (i-before)%2 == 1 {
			return i + 1
		}
	}
}
