package sftp

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/pkg/sftp"

	"github.com/sftpipe/sftpipe/internal/remote"
)

const (
	// blockSize is the most that every server takes in one read or write.
	blockSize = 32 << 10
	// probeSize is the length of the read at a file's reported size, which is expected to find the end.
	probeSize = 128
	// maxWindow is how far a Reader reads ahead. It is also the window of an SSH channel, so more would not be faster.
	maxWindow = 2 << 20
	// prefetchSize is what is fetched of a long file before it is needed.
	prefetchSize = 256 << 10
	// allWindows is shared among the long files that the process has open, down to minWindow for each.
	allWindows = 16 << 20
	minWindow  = 2 * blockSize
)

// longFiles counts the Readers of all connections whose files are longer than prefetchSize.
var longFiles atomic.Int64

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// fetch is the read-ahead of one file. It has no goroutine: taking data from it sends the next requests.
//
// A small file takes five requests and two round trips until its data is there: the open, and then together the read,
// a read that finds the end, and a stat. The close follows in the background.
type fetch struct {
	ctx    context.Context
	conn   *Conn
	path   string
	listed remote.Entry
	wanted chan struct{} // closed by the first Read

	file     *handle  // nil before the first read, after the end, and while it is given up for another's sake
	opens    int      // how often the file has been opened
	pieces   []*piece // adjacent, and ending at next
	arrived  int      // how many of them are known to be there
	next     int64
	stat     *remote.Entry // the first that the server gave
	checked  bool          // a stat has been tried
	overrun  bool          // the file is longer than its reported size
	isLong   bool          // it is counted in longFiles
	finished *remote.End
}

// piece is a range of the file that has been asked for. The call sets data and atEnd.
type piece struct {
	offset int64
	length int
	call   *call
	data   []byte
	atEnd  bool
	stat   *statCall // sent after it, if it is expected to find the end
}

func (p *piece) end() int64 { return p.offset + int64(p.length) }

// prefetch reads all of a short file and the start of a long one.
func (f *fetch) prefetch() error {
	limit := int64(prefetchSize)
	if f.fitsWindow(0) {
		limit = f.listed.Size + minWindow
	}
	for f.finished == nil && f.received() < limit {
		if isClosed(f.wanted) {
			return nil
		}
		if err := f.step(0, limit); err != nil {
			return err
		}
	}
	f.idleUntil(f.wanted)
	return nil
}

// idleUntil waits for done, and closes the file meanwhile if its handle is needed. Otherwise files that were opened
// ahead could hold every handle while the one that comes first waits.
func (f *fetch) idleUntil(done <-chan struct{}) {
	if f.file == nil {
		return
	}
	select {
	case <-done:
	case <-f.ctx.Done():
	case <-f.conn.done:
	case <-f.conn.handles.evict:
		f.closeFile()
	}
}

// at returns some bytes from pos on, which are valid until the next call, or none at the end. It holds a piece back
// until the next has arrived, so that the last one is given only once the file is known not to have changed.
func (f *fetch) at(pos int64) ([]byte, error) {
	f.moveTo(pos)
	for f.finished == nil && (f.arrived < 2 || !f.checked) {
		if err := f.step(pos, pos+f.window()); err != nil {
			return nil, err
		}
		f.moveTo(pos)
	}
	if len(f.pieces) == 0 {
		return nil, nil
	}
	if f.file != nil {
		f.request(pos + f.window())
	}
	return f.pieces[0].data[pos-f.pieces[0].offset:], nil
}

// moveTo drops the pieces before pos, and starts afresh if pos is not in those that are left.
func (f *fetch) moveTo(pos int64) {
	for len(f.pieces) > 0 && f.pieces[0].end() <= pos {
		f.dropFirst()
	}
	if len(f.pieces) > 0 && f.pieces[0].offset <= pos || f.finished != nil && pos >= f.finished.Size {
		return
	}
	f.dropAll()
	f.next = pos
	f.finished = nil
}

// received returns the offset up to which the pieces have arrived.
func (f *fetch) received() int64 {
	if f.arrived < len(f.pieces) {
		return f.pieces[f.arrived].offset
	}
	return f.next
}

func (f *fetch) window() int64 {
	share := allWindows / max(1, longFiles.Load())
	return max(minWindow, min(maxWindow, share, int64(cap(f.conn.slots))*blockSize))
}

// fitsWindow reports whether the rest of the file, by its reported size, can be asked for at once.
func (f *fetch) fitsWindow(pos int64) bool { return f.listed.Size-pos < f.window() }

// step asks for the pieces that begin before limit, and waits for one more to arrive.
func (f *fetch) step(pos, limit int64) error {
	if err := f.ctx.Err(); err != nil {
		return err
	}
	if f.file == nil && f.arrived == len(f.pieces) {
		return f.open(pos)
	}
	if f.file != nil {
		f.request(max(limit, f.received()+1))
	}
	p := f.pieces[f.arrived]
	err := p.call.wait(f.ctx)
	if p.stat != nil && p.offset > 0 && errors.Is(err, fs.ErrNotExist) {
		p.atEnd = true // a mailbox has removed the file with its last byte
	} else if err != nil {
		return err
	}
	f.arrived++
	if p.atEnd {
		return f.finish(p)
	}
	if p.end() > f.listed.Size && !f.overrun {
		f.overrun = true
		return f.verify(f.startStat())
	}
	if !f.checked && !f.fitsWindow(pos) { // the window has shrunk since the open
		return f.verify(f.startStat())
	}
	return nil
}

// open opens the file, and checks its version unless it is short enough to be checked at its end.
func (f *fetch) open(pos int64) error {
	checkNow := f.opens > 0 || !f.fitsWindow(pos)
	var stat *statCall
	before := func() {
		if checkNow {
			stat = f.startStat()
		}
	}
	file, err := f.conn.openFile(f.ctx, f.path, os.O_RDONLY, &claim{wanted: f.wanted}, before)
	if err != nil {
		return err
	}
	f.file = file
	f.opens++
	if checkNow {
		return f.verify(stat)
	}
	return nil
}

// request asks for the pieces that begin before limit. Past the reported size, it asks for more only as data keeps
// coming.
func (f *fetch) request(limit int64) {
	size := f.listed.Size
	limit = min(limit, size+1+4*max(0, f.received()-size))
	for f.next < limit {
		length := int64(blockSize)
		if f.next < size {
			length = min(length, size-f.next)
		} else if f.next == size {
			length = probeSize
		}
		p := f.read(f.next, int(length))
		if f.next == size {
			p.stat = f.startStat()
		}
		f.pieces = append(f.pieces, p)
		f.next = p.end()
	}
	if f.next > prefetchSize+probeSize {
		f.countAsLong()
	}
}

func (f *fetch) countAsLong() {
	if !f.isLong {
		f.isLong = true
		longFiles.Add(1)
		context.AfterFunc(f.ctx, func() { longFiles.Add(-1) })
	}
}

// read starts one read. After a short answer, the library asks for the rest.
func (f *fetch) read(offset int64, length int) *piece {
	p := &piece{offset: offset, length: length}
	p.call = f.file.start(f.ctx, func(file *sftp.File) error {
		buffer := newBuffer(length)
		n, err := file.ReadAt(buffer, offset)
		f.conn.fileBytes.Add(int64(n))
		p.data = buffer[:n]
		p.atEnd = err == io.EOF // bare, since a lost connection may wrap it
		if p.atEnd {
			return nil
		}
		if err == nil && n < length {
			return errNoResult
		}
		return err
	})
	return p
}

func newBuffer(length int) []byte {
	if length < blockSize {
		return make([]byte, length)
	}
	return blocks.Get().(*[blockSize]byte)[:]
}

// dropFirst forgets a piece. The buffer of one that is still on its way is left to the garbage collector.
func (f *fetch) dropFirst() {
	if f.arrived > 0 {
		f.arrived--
		if data := f.pieces[0].data; cap(data) == blockSize {
			blocks.Put((*[blockSize]byte)(data[:blockSize]))
		}
	}
	f.pieces[0] = nil
	f.pieces = f.pieces[1:]
}

func (f *fetch) dropAll() {
	for len(f.pieces) > 0 {
		f.dropFirst()
	}
}

func (f *fetch) closeFile() {
	if f.file != nil {
		f.file.close()
		f.file = nil
	}
}
