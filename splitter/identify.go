package splitter

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

const orBinary = "set fileType to binary to send it whole"

// signature identifies a kind of file that people send by mistake, or under a misleading name.
type signature struct {
	offset int
	magic  string
	// what names the kind, and advice says how to read it, if that is possible.
	what, advice string
}

const repack = "have it sent as gzip, zstd, bzip2 or zip"

var signatures = []signature{
	{0, "\x1f\x8b", "gzip", "set compression to gzip"},
	{0, "\x28\xb5\x2f\xfd", "zstd", "set compression to zstd"},
	{4, "1AY&SY", "bzip2", "set compression to bzip2"},
	{257, "ustar\x00", "a tar archive", "set compression to tar, or name it .tar or .tar.gz"},
	{257, "ustar  \x00", "a tar archive", "set compression to tar, or name it .tar or .tar.gz"},
	{0, "PK\x03\x04", "a zip archive or an Excel workbook", "set compression to zip, or fileType to xlsx"},
	{0, "\xfd7zXZ\x00", "xz, which is not supported", repack},
	{0, "7z\xbc\xaf\x27\x1c", "a 7z archive, which is not supported", repack},
	{0, "Rar!\x1a\x07", "a RAR archive, which is not supported", repack},
	{0, compoundFileMagic, "an old Excel workbook (.xls), one with a password, or another Office document", "have it saved as .xlsx without a password"},
	{0, "-----BEGIN PGP ", "PGP", "name it .asc and set pgpKeyFile or pgpSignerFile"},
	{0, "%PDF-", "a PDF document", ""},
	{0, "\x89PNG", "an image", ""},
	{0, "\xff\xd8\xff", "an image", ""},
}

var (
	htmlPage  = signature{what: "an HTML page, such as a server's error or login page", advice: "have the file exported again"}
	htmlStart = regexp.MustCompile(`(?is)\A\x{feff}?(\s|<!--.*?-->|<\?xml.*?\?>)*<(!doctype\s+html|html[\s>]|head>|table[\s>].*<t[rd][\s>])`)
)

func isHTML(head []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(head, "\ufeff \t\r\n"), []byte("<")) && htmlStart.Match(head)
}

// identify returns nil if the first bytes of a file are of no known kind.
func identify(head []byte) *signature {
	if s := identifyByMagic(head); s != nil || !isHTML(head) {
		return s
	}
	return &htmlPage
}

func identifyByMagic(head []byte) *signature {
	for i, s := range signatures {
		if len(head) > s.offset && bytes.HasPrefix(head[s.offset:], []byte(s.magic)) {
			return &signatures[i]
		}
	}
	return nil
}

// fault says that the content is not what was expected.
func (s *signature) fault(expected string) *record.Fault {
	advice := orBinary
	if s.advice != "" {
		advice = s.advice + ", or " + orBinary
	}
	return &record.Fault{Reason: "the content is not " + expected + " but " + s.what + "; " + advice}
}

func refuseKnownFormat(head []byte) *record.Fault {
	if s := identifyByMagic(head); s != nil {
		return s.fault("text to split")
	}
	return nil
}

// refuseHTML lets a page pass only under a name that says what it is.
func refuseHTML(head []byte, extension string) *record.Fault {
	if !isHTML(head) || strings.Contains(extension, "htm") {
		return nil
	}
	return htmlPage.fault("data to split")
}

func refuseXML(head []byte) *record.Fault {
	if !bytes.HasPrefix(head, []byte("<?xml ")) {
		return nil
	}
	return &record.Fault{Reason: "the content is not a table but XML; set fileType to xml"}
}

// notInFormat is the fault of a file that is not the archive that its name or the options say.
func notInFormat(format string, head []byte) *record.Fault {
	if s := identify(head); s != nil {
		return s.fault(format)
	}
	return &record.Fault{Reason: format + ": the file is not in this format; set compression if its name misleads"}
}

// refuseNonText lets a stray NUL pass, NULs that pad a short file, and the control characters with which some formats separate values.
func refuseNonText(head []byte, delimiters string) *record.Fault {
	isControl := func(b byte) bool {
		return b < ' ' && strings.IndexByte("\t\n\r\f\x1a\x1b", b) < 0 && strings.IndexByte(delimiters, b) < 0
	}
	unpadded := bytes.TrimRight(head, "\x00")
	if len(unpadded) > 0 && !slices.ContainsFunc(unpadded, isControl) {
		return nil
	}
	controls, hasNUL := 0, false
	for _, b := range head {
		if isControl(b) {
			controls++
			hasNUL = hasNUL || b == 0
		}
	}
	// The head may end within a character.
	isUTF8 := utf8.Valid(bytes.TrimRightFunc(head, func(r rune) bool { return r == utf8.RuneError }))
	if controls < 3 || controls <= len(head)/20 || !hasNUL && isUTF8 {
		return nil
	}
	return &record.Fault{Line: 1, Reason: "the content is not text; set charset if it is UTF-16LE, UTF-16BE or EBCDIC (IBM037), or " + orBinary}
}
