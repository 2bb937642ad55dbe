package charset

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"
)

func lookup(t *testing.T, name string) Charset {
	t.Helper()
	c, err := Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestLookup(t *testing.T) {
	for name, want := range map[string]string{
		"": "UTF-8", "utf8": "UTF-8", "csUTF8": "UTF-8", "cp1252": "windows-1252", "Windows-1252": "windows-1252", "latin1": "ISO-8859-1",
		"ISO8859_1": "ISO-8859-1", "iso-8859-15": "ISO-8859-15", "ascii": "US-ASCII", "Cp037": "IBM037", "IBM-1047": "IBM1047",
		"cp1140": "IBM01140", "sjis": "Shift_JIS", "cp850": "IBM850", "utf-16le": "UTF-16LE", "gb2312": "GBK", "MacRoman": "macintosh",
	} {
		if got := lookup(t, name).Name(); got != want {
			t.Errorf("%q is %s, want %s", name, got, want)
		}
	}
	for _, name := range []string{"klingon", "utf-7", "replacement", "x-user-defined"} {
		if _, err := Lookup(name); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

func TestReader(t *testing.T) {
	for _, c := range []struct{ charset, in, want, inEffect string }{
		{"", "", "", "UTF-8"},
		{"", "a\xfc", "a\xfc", "UTF-8"},
		{"cp1252", "Z\xfcrich \x80\x81", "Zürich €\xff", "windows-1252"},
		{"cp1252", "\xef\xbb\xbfü", "ü", "UTF-8"},
		{"ascii", "a\xfc", "a\xff", "US-ASCII"},
		{"sjis", "\x82\xa0\x82", "あ\xff", "Shift_JIS"},
		{"IBM037", "\xc1\x15\xc2\x25", "A\nB\n", "IBM037"},
		{"", "\xff\xfea\x00\xfd\xff\x3d\xd8\x00\xde", "a\ufffd😀", "UTF-16LE"},
		{"", "\xfe\xff\xd8\x3d\x00a\x00", "\xffa\xff", "UTF-16BE"},
		{"", "\xff\xfe\x00\x00a\x00\x00\x00\x00\x00\x11\x00", "a\xff", "UTF-32LE"},
	} {
		r := NewReader(iotest.OneByteReader(strings.NewReader(c.in)), lookup(t, c.charset))
		got, err := io.ReadAll(r)
		if err != nil || string(got) != c.want || r.Charset().Name() != c.inEffect {
			t.Errorf("%q in %s: got %q in %s (%v), want %q in %s", c.in, c.charset, got, r.Charset().Name(), err, c.want, c.inEffect)
		}
	}
}

func TestReaderKeepsErrors(t *testing.T) {
	lost := fmt.Errorf("connection lost: %w", io.EOF)
	for _, head := range []string{"", "a", "abcdef", "\xff\xfea\x00b"} {
		got, err := io.ReadAll(NewReader(io.MultiReader(strings.NewReader(head), iotest.ErrReader(lost)), Charset{}))
		if !errors.Is(err, lost) || strings.Contains(string(got), "\xff") {
			t.Errorf("%q: got %q, %v", head, got, err)
		}
	}
}

func TestEncodeRefusesWhatTheCharsetLacks(t *testing.T) {
	got, err := lookup(t, "latin1").Encode([]byte("kept"), []byte("ü€"))
	if string(got) != "kept" || err == nil || !strings.Contains(err.Error(), "€") {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := lookup(t, "utf-16").Encode(nil, []byte("\xff")); err == nil {
		t.Error("invalid UTF-8 was encoded")
	}
}

func TestMarkedFilesReadBack(t *testing.T) {
	charsets := []Charset{lookup(t, "utf-8-bom"), lookup(t, "utf-16"), lookup(t, "utf-32")}
	rapid.Check(t, func(t *rapid.T) {
		c, text := rapid.SampledFrom(charsets).Draw(t, "charset"), rapid.String().Draw(t, "text")
		file, err := c.Encode(c.BOM(), []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(NewReader(strings.NewReader(string(file)), Charset{})); err != nil || string(got) != text {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
