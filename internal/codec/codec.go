// Package codec compresses, encrypts and signs streams, and undoes each, in memory that does not grow with the stream.
//
// Its readers tell two kinds of failure apart. A fault in the bytes is an *Error. A failure of the underlying reader
// comes back as it came, even if it wraps io.EOF, and is never taken for the end of the stream.
package codec

import (
	"io"
	"path"
	"strings"
)

// Compression is a way to compress a file.
type Compression string

// The compressions. Zip is an archive and no stream, so this package only knows its name.
const (
	None Compression = "none"
	Gzip Compression = "gzip"
	Zstd Compression = "zstd"
	Zip  Compression = "zip"
)

// Layers is what the suffixes of a file's name say about its bytes.
type Layers struct {
	// Base is the name without those suffixes: a.csv for a.csv.gz.pgp.
	Base string
	// Compression is None if no suffix names one.
	Compression Compression
	// PGP is set by .pgp, .gpg and .asc, and Armored by the last of these.
	PGP, Armored bool
}

var compressions = map[string]Compression{".gz": Gzip, ".gzip": Gzip, ".zst": Zstd, ".zstd": Zstd, ".zip": Zip}

// LayersOf reads a name's suffixes, in any letter case.
func LayersOf(name string) Layers {
	l := Layers{Base: name, Compression: None}
	ext := strings.ToLower(path.Ext(name))
	if ext == ".pgp" || ext == ".gpg" || ext == ".asc" {
		l.Base, l.PGP, l.Armored = name[:len(name)-len(ext)], true, ext == ".asc"
		ext = strings.ToLower(path.Ext(l.Base))
	}
	if c, ok := compressions[ext]; ok {
		l.Base, l.Compression = strings.TrimSuffix(l.Base, path.Ext(l.Base)), c
	}
	return l
}

// Error is a fault in compressed or encrypted bytes.
type Error struct {
	// Codec is "gzip", "zstd" or "PGP".
	Codec string
	// Reason says what is wrong.
	Reason string
	// CutOff marks a stream that ends too early.
	CutOff bool
}

func (e *Error) Error() string { return e.Codec + ": " + e.Reason }

// source remembers how its reader ended, since decoders wrap, replace and swallow errors.
type source struct {
	r      io.Reader
	failed error
	ended  bool
	size   int64
}

func (s *source) Read(p []byte) (int, error) {
	if s.failed != nil {
		return 0, s.failed
	}
	n, err := s.r.Read(p)
	s.size += int64(n)
	if err == io.EOF {
		s.ended = true
	} else {
		s.failed = err
	}
	return n, err
}
