package spool

import (
	"bytes"
	"io"
	"os"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"
)

func TestKeepsNoPlainTextOnDisk(t *testing.T) {
	text := bytes.Repeat([]byte("account 12345678\n"), 40_000)
	const memory = 256 << 10
	s := New(memory)
	if _, err := io.Copy(s, io.LimitReader(bytes.NewReader(text), int64(len(text)))); err != nil {
		t.Fatal(err)
	}
	onDisk, err := io.ReadAll(io.NewSectionReader(s.file, 0, s.size))
	if err != nil || len(onDisk) != len(text)-memory || bytes.Contains(onDisk, []byte("account")) {
		t.Errorf("%d bytes on disk, %v, beginning %.40q", len(onDisk), err, onDisk)
	}
	rapid.Check(t, func(t *rapid.T) {
		at, got := rapid.IntRange(0, len(text)).Draw(t, "offset"), make([]byte, rapid.IntRange(1, len(text)).Draw(t, "size"))
		n, err := s.ReadAt(got, int64(at))
		if !bytes.Equal(got[:n], text[at:min(at+len(got), len(text))]) || (err == io.EOF) != (n < len(got)) {
			t.Fatalf("read %d bytes, %v", n, err)
		}
	})
	if err := s.Close(); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(s.file.Name()); !os.IsNotExist(err) {
		t.Errorf("the spool is still there: %v", err)
	}
}
