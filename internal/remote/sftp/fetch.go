package sftp

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sftpipe/sftpipe/internal/remote"
)

const (
	// readWindow is how far a Reader reads ahead. It is also the window of an SSH channel, so more would not be faster.
	readWindow = 2 << 20
	// headStart is what is fetched of a long file before it is read, when it may yet wait long or be read from elsewhere.
	headStart = 256 << 10
	// allWindows is shared out among the long files that the process has open, down to leastWindow for each.
	allWindows, leastWindow = 16 << 20, 64 << 10
	// minReadSize keeps one tiny answer from making all later requests tiny.
	minReadSize = 1 << 10
)

// longFiles counts the Readers of all connections whose files are longer than headStart.
var longFiles atomic.Int64

// fetch is the read-ahead of one file. It has no goroutine: taking data from it sends the next requests.
type fetch struct {
	ctx      context.Context
	conn     *Conn
	path     string
	size     int64
	modTime  time.Time
	readSize int

	file   *handle // nil before the start, and once everything has arrived and been checked
	begun  bool
	pieces []piece // adjacent, and ending at next
	next   int64
	last   *call // an fstat sent after the reads, once they have reached the end
}

// piece is a range of the file that has been asked for.
type piece struct {
	offset int64
	length int
	call   *call
	data   []byte // nil until it has arrived
}

func (p piece) end() int64 { return p.offset + int64(p.length) }

// at returns some bytes from pos on, valid until the next call, or none at the end.
func (f *fetch) at(pos int64) ([]byte, error) {
	pos = min(pos, f.size)
	f.advance(pos)
	if len(f.pieces) > 0 && f.pieces[0].offset > pos {
		f.discard(len(f.pieces))
	}
	if len(f.pieces) == 0 {
		if !f.begun || f.file == nil && pos < f.size {
			if err := f.begin(pos); err != nil {
				return nil, err
			}
		} else if pos != f.next {
			f.next, f.last = pos, nil
		}
	}
	for f.file != nil {
		if err := f.ctx.Err(); err != nil {
			return nil, err
		}
		f.request(pos + f.window())
		if f.next == f.size && len(f.pieces) <= 1 {
			if err := f.finish(); err != nil {
				return nil, err
			}
		} else if err := f.await(0); err != nil {
			return nil, err
		}
		// A short answer may end before the place that a Seek went to.
		if f.advance(pos); len(f.pieces) > 0 && f.pieces[0].data != nil {
			break
		}
	}
	if len(f.pieces) == 0 {
		return nil, nil
	}
	return f.pieces[0].data[pos-f.pieces[0].offset:], nil
}

// advance forgets the pieces that lie before pos.
func (f *fetch) advance(pos int64) {
	for len(f.pieces) > 0 && f.pieces[0].end() <= pos {
		f.discard(1)
	}
}

func (f *fetch) window() int64 {
	share := max(leastWindow, allWindows/max(1, longFiles.Load()))
	return min(readWindow, share, int64(min(f.conn.maxRequests, readWindow))*int64(f.readSize))
}

// begin opens the file, asks for its first bytes and checks its version beside them. For a small file that is all:
// four requests, and two round trips until the data is there.
func (f *fetch) begin(pos int64) (err error) {
	f.conn.awaitClosed(f.ctx, f.path)
	f.file, err = f.conn.open(f.ctx, f.path, f.conn.files, newPacket(fxpOpen).string(f.path).uint32(openRead).uint32(0))
	if err != nil {
		return err
	}
	f.begun, f.next, f.last = true, pos, nil
	if f.size-pos <= f.window() {
		f.request(f.size)
		return f.finish()
	}
	f.request(pos + min(headStart, f.window()))
	return f.verify(f.conn.send(f.ctx, f.file.packet(fxpFstat)))
}

// request asks for the pieces that begin before limit.
func (f *fetch) request(limit int64) {
	for f.next < min(limit, f.size) {
		f.pieces = append(f.pieces, f.ask(f.next, f.size))
		f.next = f.pieces[len(f.pieces)-1].end()
	}
	if f.next == f.size && f.last == nil {
		f.last = f.conn.send(f.ctx, f.file.packet(fxpFstat))
	}
}

func (f *fetch) ask(offset, end int64) piece {
	length := min(int64(f.readSize), end-offset)
	read := f.file.packet(fxpRead).offset(offset).uint32(uint32(length))
	return piece{offset: offset, length: int(length), call: f.conn.send(f.ctx, read)}
}

// finish waits for the rest of the file, checks its version and closes it.
func (f *fetch) finish() error {
	for i := 0; i < len(f.pieces); i++ {
		if err := f.await(i); err != nil {
			return err
		}
	}
	f.request(f.size)
	if err := f.verify(f.last); err != nil {
		return err
	}
	// Only now is it certain that short answers were the server's habit, and not a file that shrank.
	f.conn.readSize.Store(int32(f.readSize))
	f.closeFile()
	return nil
}

// await waits for piece i. If that came short, so will those behind it, and all their gaps are asked for together.
func (f *fetch) await(i int) error {
	if short, err := f.receive(&f.pieces[i]); err != nil || !short {
		return err
	}
	f.readSize = max(len(f.pieces[i].data), min(minReadSize, f.readSize))
	mended := f.pieces[:i:i]
	for _, p := range f.pieces[i:] {
		if _, err := f.receive(&p); err != nil {
			return err
		}
		end := p.end()
		p.length = len(p.data)
		for mended = append(mended, p); p.end() < end; mended = append(mended, p) {
			p = f.ask(p.end(), end)
		}
	}
	f.pieces, f.last = mended, nil
	return nil
}

func (f *fetch) receive(p *piece) (short bool, err error) {
	if p.data == nil {
		answer, err := p.call.wait(f.ctx, fxpData)
		if answered(err, statusEOF) {
			return false, remote.ErrChanged
		} else if err != nil {
			return false, err
		}
		data := answer.bytes()
		if answer.short || len(data) > p.length {
			return false, errMalformed
		} else if len(data) == 0 { // how some servers say that the file has ended
			return false, remote.ErrChanged
		}
		p.data = data
	}
	return len(p.data) < p.length, nil
}

// verify checks the answer to an fstat against the version wanted.
func (f *fetch) verify(fstat *call) error {
	a, err := fstat.attributes(f.ctx)
	if err != nil && !answered(err) {
		return err
	}
	if f.contradicts(a) {
		// A server whose fstat disagrees with its listing would make every file look changed, for ever.
		a, err = f.conn.sendPath(f.ctx, fxpStat, f.path).attributes(f.ctx)
		if err != nil && !answered(err) {
			return err
		} else if err != nil || f.contradicts(a) {
			return remote.ErrChanged
		}
	} else if a.has(attrSize) {
		return nil
	}
	return f.probe()
}

func (f *fetch) contradicts(a attributes) bool {
	return a.has(attrSize) && a.size != f.size ||
		a.has(attrTimes) && !f.modTime.IsZero() && a.modTime.Unix() != f.modTime.Unix()
}

// probe checks the size by reading across the end: two bytes asked for must yield the last one.
func (f *fetch) probe() error {
	want := min(f.size, 1)
	answer, err := f.conn.send(f.ctx, f.file.packet(fxpRead).offset(f.size-want).uint32(2)).wait(f.ctx, fxpData)
	got := 0
	if err == nil {
		got = len(answer.bytes())
	} else if !answered(err, statusEOF) {
		return err
	}
	if int64(got) != want {
		return remote.ErrChanged
	}
	return nil
}

// discard forgets the first n pieces. The block of one that is still on its way is left to the collector.
func (f *fetch) discard(n int) {
	for _, p := range f.pieces[:n] {
		if p.data != nil && p.call.answer.block != nil {
			blocks.Put(p.call.answer.block)
		}
	}
	clear(f.pieces[:n])
	f.pieces = f.pieces[n:]
}

func (f *fetch) closeFile() {
	if f.file != nil {
		f.file.drop()
		f.file = nil
	}
}
