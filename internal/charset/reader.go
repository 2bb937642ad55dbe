package charset

import (
	"bytes"
	"encoding/binary"
	"io"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/transform"
)

// invalid stands for bytes that mean nothing in the charset. It occurs nowhere in valid UTF-8.
const invalid = 0xff

// marks are the byte order marks. That of UTF-32LE begins with that of UTF-16LE, so it comes first.
var marks = []struct {
	bytes   string
	charset Charset
}{
	{"\xef\xbb\xbf", Charset{}},
	{"\xff\xfe\x00\x00", utf32LE},
	{"\x00\x00\xfe\xff", utf32BE},
	{"\xff\xfe", utf16LE},
	{"\xfe\xff", utf16BE},
}

// Reader gives a file's text as UTF-8. It returns the errors of the underlying reader as they came.
type Reader struct {
	charset Charset
	source  source
	text    io.Reader // nil until the mark was looked for
	mark    int
}

// NewReader reads r in charset c, unless r begins with a byte order mark, which wins and is dropped.
// In EBCDIC the new-line character becomes a line feed.
func NewReader(r io.Reader, c Charset) *Reader {
	return &Reader{charset: c, source: source{r: r}}
}

func (r *Reader) Read(p []byte) (int, error) {
	r.begin()
	return r.text.Read(p)
}

// Charset is the charset in effect. It reads the first bytes if that has not been done.
func (r *Reader) Charset() Charset {
	r.begin()
	return r.charset
}

// BOMSize is the length of the byte order mark that was dropped, or 0. It reads the first bytes if that has not been done.
func (r *Reader) BOMSize() int {
	r.begin()
	return r.mark
}

func (r *Reader) begin() {
	if r.text != nil {
		return
	}
	s := &r.source
	n := 0
	for n < len(s.first) && s.err == nil {
		var got int
		got, s.err = s.r.Read(s.first[n:])
		n += got
	}
	for _, m := range marks {
		if bytes.HasPrefix(s.first[:n], []byte(m.bytes)) {
			r.charset = m.charset
			r.mark = len(m.bytes)
			break
		}
	}
	s.unread = s.first[r.mark:n]
	r.text = s
	if !r.charset.IsUTF8() {
		r.text = transform.NewReader(s, r.charset.decoder())
	}
}

// decoder is for any charset but UTF-8.
func (c Charset) decoder() transform.Transformer {
	switch {
	case c.wide.unit != 0:
		return c.wide
	case c.webLatin1:
		return webLatin1Decoder{}
	}
	return strictDecoder{c.enc.NewDecoder(), c.isEBCDIC()}
}

// source gives back the bytes that were read in search of a mark, and then the rest.
type source struct {
	r      io.Reader
	first  [4]byte
	unread []byte
	err    error
}

func (s *source) Read(p []byte) (int, error) {
	if len(s.unread) > 0 {
		n := copy(p, s.unread)
		s.unread = s.unread[n:]
		return n, nil
	}
	if s.err != nil {
		return 0, s.err
	}
	return s.r.Read(p)
}

// strictDecoder turns the U+FFFD with which a decoder replaces bad bytes into invalid UTF-8.
type strictDecoder struct {
	transform.Transformer
	ebcdic bool
}

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF)
	text := shrink(dst[:nDst], "\ufffd", invalid)
	if d.ebcdic {
		text = shrink(text, "\u0085", '\n')
	}
	return len(text), nSrc, err
}

// shrink replaces each occurrence of a character by one byte, in place.
func shrink(text []byte, old string, by byte) []byte {
	if !bytes.Contains(text, []byte(old)) {
		return text
	}
	return text[:copy(text, bytes.ReplaceAll(text, []byte(old), []byte{by}))]
}

// webLatin1Decoder is windows-1252 as browsers have it: the five bytes that charmap refuses are those of ISO-8859-1.
type webLatin1Decoder struct{ transform.NopResetter }

func (webLatin1Decoder) Transform(dst, src []byte, _ bool) (nDst, nSrc int, err error) {
	for i, b := range src {
		if len(dst)-nDst < utf8.UTFMax {
			return nDst, i, transform.ErrShortDst
		}
		r := rune(b)
		if b >= utf8.RuneSelf && charmap.Windows1252.DecodeByte(b) != utf8.RuneError {
			r = charmap.Windows1252.DecodeByte(b)
		}
		nDst += utf8.EncodeRune(dst[nDst:], r)
	}
	return nDst, len(src), nil
}

// wideDecoder decodes UTF-16 and UTF-32. Here a U+FFFD may be genuine, so strictDecoder will not do.
type wideDecoder struct {
	transform.NopResetter
	unit      int
	bigEndian bool
}

func (d wideDecoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	for nSrc < len(src) {
		if len(dst)-nDst < utf8.UTFMax {
			return nDst, nSrc, transform.ErrShortDst
		}
		r, size := d.decode(src[nSrc:])
		if size == 0 {
			if !atEOF {
				return nDst, nSrc, transform.ErrShortSrc
			}
			r, size = -1, len(src)-nSrc
		}
		nSrc += size
		if utf8.ValidRune(r) {
			nDst += utf8.EncodeRune(dst[nDst:], r)
		} else {
			dst[nDst] = invalid
			nDst++
		}
	}
	return nDst, nSrc, nil
}

// decode gives the first code point, which need not be valid, and its size, which is 0 if src ends within it.
func (d wideDecoder) decode(src []byte) (rune, int) {
	var order binary.ByteOrder = binary.LittleEndian
	if d.bigEndian {
		order = binary.BigEndian
	}
	if len(src) < d.unit {
		return 0, 0
	}
	if d.unit == 4 {
		return rune(order.Uint32(src)), 4
	}
	r := rune(order.Uint16(src))
	if !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(src) < 4 {
		return 0, 0
	}
	if pair := utf16.DecodeRune(r, rune(order.Uint16(src[2:]))); pair != utf8.RuneError {
		return pair, 4
	}
	return r, 2
}
