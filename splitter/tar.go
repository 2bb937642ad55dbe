package splitter

import (
	"archive/tar"
	"errors"
	"io"
	"strings"

	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// tarArchive is a container. A tar file has no directory, so it is read once for its names and once for its files.
type tarArchive struct {
	fileNames []string
	reader    *tar.Reader
	next      int // the index of the file that reader comes to next
}

// endWatcher tells whether a reader was asked for more than it had.
type endWatcher struct {
	r         io.Reader
	exhausted bool
}

func (w *endWatcher) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	w.exhausted = w.exhausted || n < len(p) && err == io.EOF
	return n, err
}

func (r *Reader) openTar() (container, error) {
	content, _ := r.content()
	content, err := r.decompress(r.layers, content)
	if err != nil {
		return nil, err
	}
	names, err := r.listTar(content)
	if err != nil {
		return nil, err
	}
	r.source.expanded = 0
	content, _ = r.content()
	content, err = r.decompress(r.layers, content)
	return &tarArchive{fileNames: names, reader: tar.NewReader(content)}, err
}

func (r *Reader) listTar(content io.Reader) ([]string, error) {
	file := peek(content)
	head := string(file.head)
	watcher := &endWatcher{r: file}
	reader := tar.NewReader(watcher)
	var names []string
	var entries, nameBytes int
	var size int64
	for {
		header, err := reader.Next()
		switch {
		case err == io.EOF && !watcher.exhausted:
			_, err := io.Copy(io.Discard, file) // up to the checksum of a compressed archive
			return names, err
		case err == io.EOF, errors.Is(err, io.ErrUnexpectedEOF) && (entries > 0 || identify([]byte(head)) == nil):
			return nil, &record.Fault{Reason: "tar: the archive is cut off", CutOff: true}
		case errors.As(err, new(*codec.Error)):
			return nil, err
		case err != nil && header == nil && entries == 0:
			return nil, notInFormat("tar", []byte(head))
		case err != nil && header == nil: // a name is never used as a path here, so tar.ErrInsecurePath does no harm
			return nil, &record.Fault{Reason: "tar: the archive is damaged: " + strings.TrimPrefix(err.Error(), "archive/tar: ")}
		}
		entries++
		nameBytes += len(header.Name)
		size += min(header.Size, 1<<48) // a sparse file is larger than what the archive holds of it
		switch {
		case entries > maxEntries || nameBytes > maxDirectory:
			return nil, errManyEntries
		case r.source.exceedsLimit(size):
			return nil, r.source.expansionError("tar")
		case isTarFile(header):
			names = append(names, header.Name)
		case header.Typeflag == tar.TypeLink || header.Typeflag == tar.TypeSymlink:
			r.notes.Add("skipped the link " + listNames([]string{header.Name}))
		}
	}
}

func isTarFile(header *tar.Header) bool {
	return header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeGNUSparse || header.Typeflag == tar.TypeCont
}

func (a *tarArchive) names() []string { return a.fileNames }

// open can meet only a failure of the spool, since listTar has read the same bytes.
func (a *tarArchive) open(index int) (io.Reader, error) {
	for a.next <= index {
		header, err := a.reader.Next()
		if header == nil {
			return nil, err
		}
		if isTarFile(header) {
			a.next++
		}
	}
	return a.reader, nil
}
