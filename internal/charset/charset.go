// Package charset converts between UTF-8 and the charsets in which files are saved.
//
// Nothing is replaced silently. On reading, bytes that are invalid in the charset come out as invalid UTF-8, so a
// format need only check that its text is valid. On writing, a character that the charset lacks is an error.
package charset

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// Charset is a character encoding. Its zero value is UTF-8.
type Charset struct {
	name string
	enc  encoding.Encoding // nil for UTF-8
	bom  string            // what a written file begins with
	wide wideDecoder       // set for UTF-16 and UTF-32
	// webLatin1 reads the euro sign and the curly quotes of windows-1252, which files called latin1 often have.
	webLatin1 bool
}

var (
	utf16BE = Charset{name: "UTF-16BE", enc: unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), wide: wideDecoder{unit: 2, bigEndian: true}}
	utf16LE = Charset{name: "UTF-16LE", enc: unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), wide: wideDecoder{unit: 2}}
	utf32BE = Charset{name: "UTF-32BE", enc: utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), wide: wideDecoder{unit: 4, bigEndian: true}}
	utf32LE = Charset{name: "UTF-32LE", enc: utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), wide: wideDecoder{unit: 4}}
)

// unicodeForms is keyed by a name in lower case without punctuation, as aliases is.
var unicodeForms = map[string]Charset{
	"":        {},
	"utf8":    {},
	"utf8bom": {bom: "\xef\xbb\xbf"},
	"utf8sig": {bom: "\xef\xbb\xbf"},
	"utf16":   {name: "UTF-16", enc: utf16BE.enc, wide: utf16BE.wide, bom: "\xfe\xff"},
	"utf16be": utf16BE,
	"utf16le": utf16LE,
	"utf32":   {name: "UTF-32", enc: utf32BE.enc, wide: utf32BE.wide, bom: "\x00\x00\xfe\xff"},
	"utf32be": utf32BE,
	"utf32le": utf32LE,
}

// aliases are names from Java, Python and Windows that IANA lacks, or that the web takes for another charset.
var aliases = map[string]string{
	"ascii": "US-ASCII", "latin1": "ISO-8859-1", "iso88591": "ISO-8859-1", "iso88599": "ISO-8859-9", "latin9": "ISO-8859-15",
	"cp932": "Shift_JIS", "cp949": "EUC-KR", "cp950": "Big5", "cp874": "windows-874", "cp858": "IBM00858", "ibm858": "IBM00858",
	"macroman": "macintosh", "shiftjis": "Shift_JIS",
	"ebcdic": "IBM037", "cp37": "IBM037", "ibm37": "IBM037", "cp1047": "IBM1047", "cp1140": "IBM01140", "ibm1140": "IBM01140",
}

var unpunctuate = strings.NewReplacer("-", "", "_", "", " ", "")

// Lookup finds a charset by its IANA name or a common alias, in any letter case. The empty name is UTF-8.
func Lookup(name string) (Charset, error) {
	key := unpunctuate.Replace(strings.ToLower(name))
	if c, ok := unicodeForms[key]; ok {
		return c, nil
	}
	enc := find(aliases[key], name, key)
	known, err := ianaindex.MIME.Name(enc)
	if enc == nil || err != nil {
		return Charset{}, fmt.Errorf("unknown charset %q: use a name such as UTF-8, windows-1252, ISO-8859-1, UTF-16LE, Shift_JIS or IBM037", name)
	}
	if c, ok := unicodeForms[unpunctuate.Replace(strings.ToLower(known))]; ok {
		return c, nil
	}
	return Charset{name: known, enc: enc, webLatin1: enc == charmap.ISO8859_1}, nil
}

// Strict returns the charset read exactly as it is defined. ISO-8859-1 is otherwise read as browsers read it.
func (c Charset) Strict() Charset {
	c.webLatin1 = false
	return c
}

// NeedsBOM reports whether the charset leaves the byte order to a mark, as UTF-16 does and UTF-16LE does not.
func (c Charset) NeedsBOM() bool { return c.wide.unit != 0 && c.bom != "" }

// find asks IANA first, since the web's index takes ISO-8859-1 and ASCII for windows-1252.
func find(names ...string) encoding.Encoding {
	for _, name := range names {
		if enc, _ := ianaindex.IANA.Encoding(name); enc != nil {
			return enc
		}
	}
	for _, name := range names {
		if enc, _ := htmlindex.Get(name); enc != nil {
			return enc
		}
	}
	return nil
}

// Name is the charset's preferred IANA name.
func (c Charset) Name() string {
	if c.enc == nil {
		return "UTF-8"
	}
	return c.name
}

// IsUTF8 tells whether text needs no conversion.
func (c Charset) IsUTF8() bool { return c.enc == nil }

// BOM is the byte order mark that a new file begins with. UTF-16, UTF-32 and UTF-8-BOM have one.
func (c Charset) BOM() []byte { return []byte(c.bom) }

func (c Charset) isEBCDIC() bool {
	m, ok := c.enc.(*charmap.Charmap)
	return ok && m.DecodeByte(0xc1) == 'A'
}

// Encode appends UTF-8 text to dst in this charset, with no byte order mark. If the text is not UTF-8, or has a character
// that the charset lacks, it returns dst as it was and an error. For UTF-8 it appends the text unchecked.
func (c Charset) Encode(dst, text []byte) ([]byte, error) {
	if c.enc == nil {
		return append(dst, text...), nil
	}
	if !utf8.Valid(text) {
		return dst, errors.New("the text is not valid UTF-8, so it cannot be converted to charset " + c.name)
	}
	out, n, err := transform.Append(c.enc.NewEncoder(), dst, text)
	if err != nil {
		r, _ := utf8.DecodeRune(text[n:])
		return dst, fmt.Errorf("charset %s has no character %q (%U)", c.name, r, r)
	}
	return out, nil
}
