package sftp

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"unicode"
)

func TestNoiseFromALoginScriptIsNamed(t *testing.T) {
	_, err := readAnswer(strings.NewReader("Welcome to the server\n"), new([9]byte))
	wantError(t, err, nil, "Welcome t", "login script")
}

func FuzzAnswer(f *testing.F) {
	f.Add([]byte(append(newPacket(fxpName), namesPacket(modeRegular, "a", "../b").rest...).seal(1)))
	f.Add([]byte(newPacket(fxpStatus).uint32(statusDenied).string("no\x1b").seal(1)))
	f.Add([]byte(newPacket(fxpName).uint32(1).string("a").string("").uint32(attrExtended).uint32(1 << 31).seal(1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		a, err := readAnswer(bytes.NewReader(data), new([9]byte))
		if err != nil {
			return
		}
		var l listing
		names, err := a.as(fxpName)
		if err == nil {
			err = l.add(names)
		}
		if err != nil && (errors.Is(err, io.EOF) || strings.ContainsFunc(err.Error(), unicode.IsControl)) {
			t.Errorf("error %q", err)
		}
		for _, e := range append(l.entries, l.unresolved...) {
			if e.Name == "" || e.Name == ".." || strings.Contains(e.Name, "/") || e.Size < 0 {
				t.Errorf("listed %+v", e)
			}
		}
	})
}
