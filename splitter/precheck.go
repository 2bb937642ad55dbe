package splitter

import (
	"io"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// Checker sees a whole file before its first record is given. An error from it fails the file, as an [*Error].
type Checker interface {
	// Record is called for each record from the file's first, rejects too, even if the Reader resumes.
	// The Reader's Row, Context, FileType and Document describe that record.
	Record(Record) error
	// End is called at the end of the file, or of each entry of an archive. With Options.Trailer, lastLine is the
	// last line that is not blank, without its line end. It is nil if there is none.
	End(lastLine []byte) error
}

// Precheck makes the first call of Next read the whole file and show it to c. It must come before Next.
// The file is still fetched only once, and waits in an encrypted temporary file.
func (r *Reader) Precheck(c Checker) { r.checker = c }

// precheck reads the whole file for Options.Validate and for a Checker.
func (r *Reader) precheck() error {
	if err := r.rewind(); err != nil {
		return err
	}
	r.checking = r.checker != nil
	defer func() { r.checking = false }()
	for {
		err := r.read(r.splitter.options.Validate)
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		if r.checker == nil {
			continue
		}
		var next Record
		r.count(&next)
		if err := r.checker.Record(next); err != nil {
			return &record.Fault{Line: next.Line, Reason: err.Error()}
		}
	}
}
