package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
)

const content = "id,city\n1,Zürich\n2,Leeds\n"

var errLost = fmt.Errorf("connection lost: %w", io.EOF)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func written(t *testing.T, text string, open func(io.Writer) (io.WriteCloser, error)) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := open(&file)
	check(t, err)
	_, err = io.WriteString(w, text)
	check(t, err)
	check(t, w.Close())
	return file.Bytes()
}

func wantFault(t *testing.T, r io.Reader, words string) {
	t.Helper()
	if _, err := io.ReadAll(r); !errors.As(err, new(*Error)) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a fault that says %q", err, words)
	}
}

// wantEveryCutSeen ends a file at each byte, as an unfinished upload and as a lost connection would.
func wantEveryCutSeen(t *testing.T, file []byte, open func(io.Reader) io.Reader) {
	t.Helper()
	for n := range file {
		if _, err := io.ReadAll(open(bytes.NewReader(file[:n]))); !errors.As(err, new(*Error)) {
			t.Fatalf("cut at %d of %d: got %v", n, len(file), err)
		}
	}
	for n := range len(file) + 1 {
		if _, err := io.ReadAll(open(io.MultiReader(bytes.NewReader(file[:n]), iotest.ErrReader(errLost)))); err != errLost {
			t.Fatalf("lost at %d of %d: got %v", n, len(file), err)
		}
	}
}

func TestLayersOf(t *testing.T) {
	for name, want := range map[string]Layers{
		"a.csv":        {Base: "a.csv", Compression: None},
		"d.gz/a":       {Base: "d.gz/a", Compression: None},
		"A.CSV.GZ.PGP": {Base: "A.CSV", Compression: Gzip, PGP: true},
		"a.xml.asc":    {Base: "a.xml", Compression: None, PGP: true, Armored: true},
		"a.json.zst":   {Base: "a.json", Compression: Zstd},
		"a.zip.gpg":    {Base: "a", Compression: Zip, PGP: true},
	} {
		if got := LayersOf(name); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestCompression(t *testing.T) {
	for _, c := range []Compression{Gzip, Zstd} {
		t.Run(string(c), func(t *testing.T) {
			compress := func(w io.Writer) (io.WriteCloser, error) { return Compress(w, c) }
			decompress := func(r io.Reader) io.Reader { return Decompress(r, c) }
			file := written(t, content, compress)
			for want, in := range map[string][]byte{content: file, "": written(t, "", compress), content + content: bytes.Repeat(file, 2)} {
				if got, err := io.ReadAll(decompress(bytes.NewReader(in))); err != nil || string(got) != want {
					t.Errorf("got %q, %v, want %q", got, err, want)
				}
			}
			wantEveryCutSeen(t, file, decompress)
			wantFault(t, decompress(strings.NewReader(content)), "set compression")
			file[len(file)-6] ^= 1
			wantFault(t, decompress(bytes.NewReader(file)), "damaged")
		})
	}
}

func TestZstdWindowIsBounded(t *testing.T) {
	frame, err := (&zstd.Header{WindowSize: 2 * maxWindow}).AppendTo(nil)
	check(t, err)
	wantFault(t, Decompress(bytes.NewReader(append(frame, 1, 0, 0)), Zstd), "64 MiB")
}
