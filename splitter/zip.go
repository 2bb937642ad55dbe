package splitter

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/flate"
	"golang.org/x/text/encoding/charmap"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// zipMethods names the compression methods that are not supported.
var zipMethods = map[uint16]string{9: "Deflate64", 12: "bzip2", 14: "LZMA", 93: "zstd", 95: "xz", 98: "PPMd"}

// zipArchive is a container.
type zipArchive struct {
	source    *source
	files     []*zip.File
	fileNames []string
}

// limitedReaderAt stops a directory that is too large from being read.
type limitedReaderAt struct {
	content   io.ReaderAt
	left      int
	unlimited bool
}

func (r *limitedReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	if !r.unlimited {
		r.left -= len(p)
		if r.left < 0 {
			return 0, errManyEntries
		}
	}
	return r.content.ReadAt(p, offset)
}

func (r *Reader) openZip() (container, error) { return openZip(r.spool) }

func openZip(content *localCopy) (*zipArchive, error) {
	file := &limitedReaderAt{content: content, left: maxDirectory}
	z, err := zip.NewReader(file, content.Size())
	file.unlimited = true
	switch {
	case file.left < 0, z != nil && len(z.File) > maxEntries:
		return nil, errManyEntries
	case z != nil: // an entry's name is never used as a path here, so zip.ErrInsecurePath does no harm
	case content.Size() == 0, strings.HasPrefix(string(content.head()), "PK"):
		return nil, &record.Fault{Reason: "zip: the archive is cut off or damaged: " + err.Error(), CutOff: true}
	default:
		return nil, notInFormat("zip", content.head())
	}
	z.RegisterDecompressor(zip.Deflate, flate.NewReader)
	a := &zipArchive{source: content.source}
	for _, f := range z.File {
		if !f.Mode().IsDir() || f.UncompressedSize64 > 0 {
			a.files = append(a.files, f)
			a.fileNames = append(a.fileNames, zipName(f))
		}
	}
	return a, nil
}

// zipName converts a name that is not in UTF-8 from the zip format's own charset.
func zipName(f *zip.File) string {
	if utf8.ValidString(f.Name) {
		return f.Name
	}
	name, _ := charmap.CodePage437.NewDecoder().String(f.Name) // every byte is valid
	return name
}

func (a *zipArchive) names() []string { return a.fileNames }

func (a *zipArchive) open(index int) (io.Reader, error) {
	const encrypted = 1
	f := a.files[index]
	if f.Flags&encrypted != 0 {
		return nil, &record.Fault{Reason: "zip: the entry has a password, which is not supported; encrypt the archive with PGP instead"}
	}
	content, err := f.Open() // it holds nothing but memory, so it is not closed
	if errors.Is(err, zip.ErrAlgorithm) {
		method := cmp.Or(zipMethods[f.Method], fmt.Sprint("method ", f.Method))
		return nil, &record.Fault{Reason: "zip: the entry is compressed with " + method + ", which is not supported; have it zipped with Deflate, or sent as gzip"}
	}
	if err != nil {
		return nil, damagedZipEntry(err)
	}
	return a.source.bound(zipEntry{content}, "zip"), nil
}

// zipEntry reports every failure as a fault in the archive. Reader.explain tells one of the spool apart.
type zipEntry struct{ content io.Reader }

func (e zipEntry) Read(p []byte) (int, error) {
	n, err := e.content.Read(p)
	if err != nil && err != io.EOF {
		err = damagedZipEntry(err)
	}
	return n, err
}

func damagedZipEntry(err error) error {
	return &record.Fault{Reason: "zip: the entry is damaged: " + strings.TrimPrefix(err.Error(), "zip: ")}
}
