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

// The compressions. Zip is an archive and no stream, so this package only knows its name. Bzip2 can only be read.
const (
	None  Compression = "none"
	Gzip  Compression = "gzip"
	Zstd  Compression = "zstd"
	Bzip2 Compression = "bzip2"
	Zip   Compression = "zip"
)

// Layers is what the suffixes of a file's name say about its bytes.
type Layers struct {
	// Base is the name without those suffixes: a.csv for a.csv.gz.pgp.
	Base string
	// Compression is None if no suffix names one.
	Compression Compression
	// PGP is set by .pgp, .gpg and .asc, and Armored by the last of these.
	PGP, Armored bool
	// Tar means that a tar archive is under the compression.
	Tar bool
}

// IsArchive reports whether the file holds entries.
func (l Layers) IsArchive() bool { return l.Tar || l.Compression == Zip }

var (
	compressions = map[string]Compression{".gz": Gzip, ".gzip": Gzip, ".zst": Zstd, ".zstd": Zstd, ".zip": Zip}
	tarSuffixes  = map[string]Compression{".tgz": Gzip, ".tzst": Zstd, ".tbz2": Bzip2, ".tbz": Bzip2}
)

// LayersOf reads the suffixes that matter for writing a file, in any letter case.
func LayersOf(name string) Layers {
	l := Layers{Base: name, Compression: None}
	if suffix := l.suffix(); suffix == ".pgp" || suffix == ".gpg" || suffix == ".asc" {
		l.PGP = true
		l.Armored = suffix == ".asc"
		l.dropSuffix()
	}
	if c, ok := compressions[l.suffix()]; ok {
		l.Compression = c
		l.dropSuffix()
	}
	return l
}

// LayersToRead is LayersOf with the suffixes of bzip2 and tar, which can only be read.
func LayersToRead(name string) Layers {
	l := LayersOf(name)
	if c, ok := tarSuffixes[l.suffix()]; ok && l.Compression == None {
		l.Compression = c
		l.Tar = true
		l.dropSuffix()
		return l
	}
	if l.suffix() == ".bz2" && l.Compression == None {
		l.Compression = Bzip2
		l.dropSuffix()
	}
	if l.suffix() == ".tar" && l.Compression != Zip {
		l.Tar = true
		l.dropSuffix()
	}
	return l
}

func (l *Layers) suffix() string { return strings.ToLower(path.Ext(l.Base)) }

func (l *Layers) dropSuffix() { l.Base = strings.TrimSuffix(l.Base, path.Ext(l.Base)) }

// Error is a fault in compressed or encrypted bytes.
type Error struct {
	// Codec is the layer, such as "gzip" or "PGP".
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
