package splitter

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/sftpipe/sftpipe/internal/spool"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
	"github.com/sftpipe/sftpipe/splitter/internal/table"
	"github.com/sftpipe/sftpipe/splitter/internal/xlsx"
)

// compoundFileMagic begins an old Office document, and also a new one that has a password.
const compoundFileMagic = "\xd0\xcf\x11\xe0"

func openXLSX(s *Splitter, d *document, content io.Reader) (parser, error) {
	file := d.spool
	if file == nil {
		file = &localCopy{spool.New(spoolMemory), d.source}
		defer file.Close()
		if _, err := io.Copy(file, content); err != nil {
			return nil, err
		}
	}
	if err := refuseNonWorkbook(file); err != nil {
		return nil, err
	}
	archive, err := openZip(file)
	if err != nil {
		return nil, err
	}
	o := s.options
	options := xlsx.Options{
		Sheet:             o.Sheet,
		SkipLines:         valueOf(o.SkipLines),
		SkipTrailingLines: valueOf(o.SkipTrailingLines),
		Comment:           unlessNone(o.Comment),
	}
	if o.Trailer {
		options.SkipTrailingLines = max(options.SkipTrailingLines, 1)
	}
	rows, err := xlsx.Open(workbookArchive{archive}, options, d.notes)
	if err != nil {
		return nil, err
	}
	d.trailer = rows
	d.table = table.NewReader(rows, &s.table, d.notes)
	return sheetParser{rows: rows, table: d.table}, nil
}

// sheetParser gives the records of a sheet, and names the sheet in a fault.
type sheetParser struct {
	rows  *xlsx.Rows
	table *table.Reader
}

func (p sheetParser) Next() (record.Record, error) {
	next, err := p.table.Next()
	if fault, ok := errors.AsType[*record.Fault](err); ok {
		err = &record.Fault{Line: fault.Line, Reason: fmt.Sprintf("sheet %.40q: %s", p.rows.Sheet(), fault.Reason)}
	}
	return next, err
}

func (p sheetParser) Close() {
	p.table.Close()
	p.rows.Close()
}

// workbookArchive is an xlsx.Archive under the limits of any zip archive.
type workbookArchive struct{ zip *zipArchive }

func (a workbookArchive) Names() []string { return a.zip.names() }

func (a workbookArchive) Open(index int) (io.Reader, error) { return a.zip.open(index) }

func (a workbookArchive) Expand(size int64) error {
	s := a.zip.source
	s.expanded += size
	if s.exceedsLimit(s.expanded) {
		return s.expansionError("xlsx")
	}
	return s.failure()
}

// refuseNonWorkbook says what a file is if it does not begin as a zip archive does.
func refuseNonWorkbook(file *localCopy) error {
	head := file.head()
	switch signature := identify(head); {
	case len(head) == 0, bytes.HasPrefix(head, []byte("PK")):
		return nil
	case bytes.HasPrefix(head, []byte(compoundFileMagic)):
		return describeCompoundFile(file)
	case signature != nil:
		return signature.fault("an Excel workbook")
	}
	return &record.Fault{Reason: "the content is not an Excel workbook; set fileType to delimited if it is CSV, or to xml if it is XML"}
}

// describeCompoundFile tells a workbook with a password from an old one, by the name of a stream in the file's directory.
func describeCompoundFile(file *localCopy) error {
	const (
		encryptedPackage = "E\x00n\x00c\x00r\x00y\x00p\x00t\x00e\x00d\x00P\x00a\x00c\x00k\x00a\x00g\x00e\x00"
		// Directory entries are aligned to 128 bytes, so none spans two blocks.
		blockSize = 64 << 10
	)
	block := make([]byte, blockSize)
	for offset := int64(0); offset < file.Size(); offset += blockSize {
		n, err := file.ReadAt(block, offset)
		if err != nil && err != io.EOF {
			return err
		}
		if bytes.Contains(block[:n], []byte(encryptedPackage)) {
			return &record.Fault{Reason: "the workbook has a password, which is not supported; have it saved without one and encrypted with PGP instead"}
		}
	}
	return &record.Fault{Reason: "the workbook is in the old .xls format, which is not supported; have it saved as .xlsx"}
}
