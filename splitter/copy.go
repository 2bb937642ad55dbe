package splitter

import (
	"io"

	"github.com/sftpipe/sftpipe/internal/spool"
)

// spoolMemory is how much of a file is kept in memory. Most files are smaller, and never touch the disk.
const spoolMemory = 256 << 10

// localCopy is a file's content, kept because it is needed twice or at random offsets.
type localCopy struct {
	*spool.Spool
	source *source
}

// fillSpool reads the whole source, and decrypts it if it is a PGP message.
func (r *Reader) fillSpool() error {
	var content io.Reader = &r.source
	if r.layers.PGP {
		content = r.source.bound(r.splitter.pgp.Open(content), "PGP")
	}
	r.spool = &localCopy{spool.New(spoolMemory), &r.source}
	_, err := io.Copy(r.spool, content)
	return err
}

// ReadAt records a failure of the disk as one of the source, since the layers above may disguise it.
func (c *localCopy) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.source.failure(); err != nil {
		return 0, err
	}
	n, err := c.Spool.ReadAt(p, offset)
	if err != io.EOF {
		c.source.failed = err
	}
	return n, err
}

// head is the first bytes of the content.
func (c *localCopy) head() []byte {
	head := make([]byte, headSize)
	n, _ := c.ReadAt(head, 0) // a shorter content has a shorter head
	return head[:n]
}
