package deliver

import "github.com/sftpipe/sftpipe/splitter"

// uploadBlock divides the size of a paused upload, since clients write whole blocks.
const uploadBlock = 1024

// heldError says why the end of a file waits for its upload grace.
type heldError struct{ why string }

func (e *heldError) Error() string { return e.why }

// hold returns a *heldError if a record that has just been read must wait for the upload grace or, with nil, the file must.
func (d *delivery) hold(record *splitter.Record) error {
	if d.claimed.GraceUntil.IsZero() || d.input.end == nil || !d.input.canReadAgain() {
		return nil
	}
	if record == nil {
		record = &splitter.Record{}
	}
	why := signOfPause(d.input.end.Size, record, d.shared.lineEnded.Load())
	if why == "" || !d.shared.Now().Before(d.claimed.GraceUntil) {
		return nil
	}
	// A mailbox removes a file once it has been read, and then this is the only copy of the record.
	if gone, _ := d.isGone(); gone {
		return nil
	}
	return &heldError{why}
}

// signOfPause says why a record may be cut short by an upload that has paused, or is empty.
// lineEnded says whether the source's previous file of rows ended with a line end.
func signOfPause(size int64, record *splitter.Record, lineEnded bool) string {
	wholeBlocks := size%uploadBlock == 0
	switch {
	case size == 0:
		return "it is empty"
	case record.Unended && wholeBlocks:
		return "its last row has no line end, and its size is a multiple of 1,024"
	case record.Unended && lineEnded:
		return "its last row has no line end, unlike that of the file before it"
	case record.Last && wholeBlocks:
		return "its size is a multiple of 1,024"
	}
	return ""
}
