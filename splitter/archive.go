package splitter

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

const (
	maxEntries = 10_000
	// maxDirectory bounds the list of entries, which is in memory before they can be counted.
	maxDirectory = 8 << 20
)

var errManyEntries = &record.Fault{Reason: fmt.Sprintf("zip: the archive lists more than the limit of 10,000 entries, or %d MiB of their names", maxDirectory>>20)}

// archive is the entries of a zip archive that are still to be read.
type archive struct {
	entries   []*zip.File
	allHidden bool
}

// rationed stops a directory that is too large from being read.
type rationed struct {
	*localCopy
	left   int
	lifted bool
}

func (r *rationed) ReadAt(p []byte, offset int64) (int, error) {
	if !r.lifted {
		if r.left -= len(p); r.left < 0 {
			return 0, errManyEntries
		}
	}
	return r.localCopy.ReadAt(p, offset)
}

func openArchive(s *localCopy) (*archive, error) {
	file := &rationed{localCopy: s, left: maxDirectory}
	z, err := zip.NewReader(file, s.Size())
	file.lifted = true
	switch {
	case file.left < 0, z != nil && len(z.File) > maxEntries:
		return nil, errManyEntries
	case z != nil: // an entry's name is never used as a path here, so zip.ErrInsecurePath does no harm
	case s.Size() == 0, s.hasPrefix("PK"):
		return nil, &record.Fault{Reason: "zip: the archive is cut off or damaged: " + err.Error(), CutOff: true}
	default:
		return nil, &record.Fault{Reason: "zip: the file is not in this format; set compression if its name misleads"}
	}
	z.RegisterDecompressor(zip.Deflate, flate.NewReader)
	files := slices.DeleteFunc(z.File, func(f *zip.File) bool { return f.Mode().IsDir() && f.UncompressedSize64 == 0 })
	a := &archive{entries: slices.DeleteFunc(files, hidden)}
	a.allHidden = len(files) > 0 && len(a.entries) == 0
	return a, nil
}

// hidden is true of a dot file, of all in a dot folder, and of what macOS adds.
func hidden(f *zip.File) bool {
	return slices.ContainsFunc(strings.FieldsFunc(f.Name, func(r rune) bool { return r == '/' || r == '\\' }), func(part string) bool {
		return part == "__MACOSX" || part[0] == '.' && part != "." && part != ".."
	})
}

// openEntry starts on the next entry, or returns io.EOF.
func (r *Reader) openEntry() error {
	a := r.archive
	if len(a.entries) == 0 {
		return io.EOF
	}
	f := a.entries[0]
	a.entries = a.entries[1:]
	r.document.entry = f.Name
	layers := codec.LayersOf(f.Name)
	if formatOfExtension(extensionOf(layers)) == nil && formatOfExtension(extensionOf(r.layers)) != nil {
		layers.Base = r.layers.Base // orders.json.zip says what an entry called data does not
	}
	const encrypted = 1
	switch {
	case f.Flags&encrypted != 0:
		return &record.Fault{Reason: "zip: the entry has a password, which is not supported; encrypt the archive with PGP instead"}
	case layers.Compression == codec.Zip, layers.PGP && !layers.Armored:
		return &record.Fault{Reason: "zip: an archive or a PGP file within an archive is not supported"}
	}
	content, err := f.Open() // it holds nothing but memory, so it is not closed
	if errors.Is(err, zip.ErrAlgorithm) {
		return &record.Fault{Reason: fmt.Sprintf("zip: the entry is compressed with method %d, and only Deflate is supported", f.Method)}
	}
	if err != nil {
		return damagedEntry(err)
	}
	return r.openDocument(layers, r.source.bound(entry{content}, "zip"))
}

// entry reports every failure as a fault in the archive. One of the spool is told apart later.
type entry struct{ content io.Reader }

func (e entry) Read(p []byte) (int, error) {
	n, err := e.content.Read(p)
	if err != nil && err != io.EOF {
		err = damagedEntry(err)
	}
	return n, err
}

func damagedEntry(err error) error {
	return &record.Fault{Reason: "zip: the entry is damaged: " + strings.TrimPrefix(err.Error(), "zip: ")}
}
