package wire

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"
)

func TestPathText(t *testing.T) {
	for raw, want := range map[Path]string{
		"sub/März 2026.csv": "sub/März 2026.csv",
		"100%.csv":          "100%25.csv",
		"a\r\nX: y":         "a%0D%0AX: y",
		"Z\xfcrich":         "Z%FCrich",
		" a ":               "%20a%20",
		"\u202egpj":         "%E2%80%AEgpj",
	} {
		if got := raw.String(); got != want {
			t.Errorf("%q is encoded as %q, want %q", string(raw), got, want)
		}
	}
}

func printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) })
}

func TestAnyPathIsPrintableAndComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		raw := Path(rapid.SliceOf(rapid.Byte()).Draw(t, "path"))
		back, err := ParsePath(raw.String())
		if err != nil || back != raw || !printable(raw.String()) {
			t.Fatalf("%q became %q and then %q: %v", string(raw), raw.String(), string(back), err)
		}
	})
}

func TestLineIsShortAndPrintable(t *testing.T) {
	if got := Line("a\r\n\x1b[0m\xff" + strings.Repeat("é", MaxLine)); !printable(got) || len(got) > MaxLine {
		t.Errorf("got %q", got)
	}
}
