package scan

import (
	"bytes"
	"io"
	"regexp"
	"strings"

	"github.com/sftpipe/sftpipe/internal/charset"
)

const utf8BOM = "\xef\xbb\xbf"

var declaredEncoding = regexp.MustCompile(`^\s*<\?xml\s(?:[^>]*?[\s"'])?encoding\s*=\s*["']([^"'>]*)["']`)

// detectEncoding finds the encoding from the first bytes, as appendix F of XML 1.0 describes: a byte order mark or the shape of
// the first character, else the declaration, else the option.
func (s *Scanner) detectEncoding() {
	s.encodingKnown = true
	s.tryFill(4)
	const byOption = " (set the charset option to the file's encoding)"
	name := wideEncoding(s.buf)
	why := ", which the first bytes of the file show; they win over the charset option"
	switch {
	case bytes.HasPrefix(s.buf, []byte(utf8BOM)):
		s.buf = append(s.buf[:0], s.buf[len(utf8BOM):]...)
		name = "UTF-8"
	case len(s.buf) < len(utf8BOM) && len(s.buf) > 0 && strings.HasPrefix(utf8BOM, string(s.buf)):
		s.failAtEnd()
		return
	case name == "":
		var fallback string
		name, fallback = s.declaredName()
		why = ", which the XML declaration names; that wins over the charset option, so the sender must correct it"
		if name == "" {
			name = fallback
			why = byOption
		}
	}
	c, err := charset.Lookup(name)
	if err != nil {
		s.fail("the encoding %.40q is not a known charset", name)
		return
	}
	s.encoding = c.Name() + why
	if !c.IsUTF8() {
		s.src = charset.NewReader(s.unread(), c)
		s.decoded = true
	}
}

// wideEncoding recognises UTF-16 and UTF-32 by a byte order mark, or by the zeros around the first character.
func wideEncoding(b []byte) string {
	switch first := string(b[:min(len(b), 4)]); {
	case len(b) < 2:
		return ""
	case first == "\xff\xfe\x00\x00" || b[0] != 0 && first[1:] == "\x00\x00\x00":
		return "UTF-32LE"
	case first == "\x00\x00\xfe\xff" || len(b) >= 4 && first[:3] == "\x00\x00\x00" && b[3] != 0:
		return "UTF-32BE"
	case first[:2] == "\xff\xfe" || b[0] != 0 && b[1] == 0:
		return "UTF-16LE"
	case first[:2] == "\xfe\xff" || b[0] == 0 && b[1] != 0:
		return "UTF-16BE"
	}
	return ""
}

// declaredName returns the encoding that the declaration names, if any, and the one to use otherwise.
func (s *Scanner) declaredName() (name, fallback string) {
	const ebcdicStart, ebcdicGreater = "\x4c\x6f\xa7\x94", 0x6e // "<?xm" and ">"
	ebcdic := bytes.HasPrefix(s.buf, []byte(ebcdicStart))
	end := byte('>')
	if ebcdic {
		end = ebcdicGreater
	}
	for from := 0; bytes.IndexByte(s.buf[from:], end) < 0 && len(s.buf) < windowSize; {
		from = len(s.buf)
		if !s.fill() {
			break
		}
	}
	head, _, _ := bytes.Cut(s.buf, []byte{end})
	fallback = s.option
	if ebcdic {
		c, _ := charset.Lookup("IBM037")                                  // built in, and the same as related code pages on a declaration
		head, _ = io.ReadAll(charset.NewReader(bytes.NewReader(head), c)) // reading from memory cannot fail
		if given, _ := charset.Lookup(fallback); given.IsUTF8() {
			fallback = c.Name()
		}
	}
	if !bytes.Contains(head, []byte("encoding")) {
		return "", fallback
	}
	match := declaredEncoding.FindSubmatch(head)
	if match == nil {
		return "", fallback
	}
	// A declaration that can be read a byte at a time is not in UTF-16, whatever it says, nor one in EBCDIC in UTF-8:
	// the file was converted after it was written.
	c, err := charset.Lookup(string(match[1]))
	if lt, _ := c.Encode(nil, []byte("<")); err == nil && (len(lt) != 1 || ebcdic != (lt[0] != '<')) {
		return "", fallback
	}
	return string(match[1]), fallback
}

// unread empties the window of what has not been passed, and returns a reader of that and the rest of the input.
func (s *Scanner) unread() io.Reader {
	r := &remainder{first: bytes.Clone(s.buf[s.pos:]), src: s.src, err: s.srcErr}
	s.buf = s.buf[:s.pos]
	s.srcErr = nil
	return r
}

// remainder reads first and then src. Once src has given an error, it repeats that.
type remainder struct {
	first []byte
	src   io.Reader
	err   error
}

func (r *remainder) Read(p []byte) (n int, err error) {
	if len(r.first) > 0 {
		n = copy(p, r.first)
		r.first = r.first[n:]
		return n, nil
	}
	if r.err == nil {
		n, r.err = r.src.Read(p)
	}
	return n, r.err
}
