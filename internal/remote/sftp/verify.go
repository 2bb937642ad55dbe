package sftp

import (
	"errors"
	"io/fs"
	"time"

	"github.com/sftpipe/sftpipe/internal/remote"
)

func (f *fetch) startStat() *statCall { return f.conn.startStat(f.ctx, f.conn.sftp.Stat, f.path) }

// finish checks the version of a file whose last piece has arrived, and closes it.
func (f *fetch) finish(last *piece) error {
	last.length = len(last.data)
	f.pieces = f.pieces[:f.arrived]
	f.next = last.end()
	stat := last.stat
	if stat == nil || last.length > 0 {
		stat = f.startStat()
	}
	info, err := stat.result(f.ctx)
	if isRefusal(err) && !errors.Is(err, fs.ErrNotExist) {
		// Some servers refuse to stat an open file.
		f.closeFile()
		f.conn.awaitClosed(f.ctx, f.path)
		info, err = f.startStat().result(f.ctx)
	}
	if err != nil && !isRefusal(err) {
		return err
	}
	replaced := err == nil && f.wasReplaced(entryOf(info))
	f.closeFile()
	if f.next > 0 {
		f.conn.checkKeepsFiles(f.path)
	}
	end := remote.End{Size: f.next}
	if err == nil && !replaced {
		if err := f.compare(entryOf(info)); err != nil {
			return err
		}
	}
	if err == nil {
		end.Stat = f.stat
	}
	f.finished = &end
	return nil
}

// wasReplaced reports whether the file was read whole while another of a different size took its name. The handle then
// still ends where the first stat said.
func (f *fetch) wasReplaced(now remote.Entry) bool {
	if f.stat == nil || f.file == nil || f.stat.Size != f.next || now.Size == f.next {
		return false
	}
	p := f.read(f.next, 1)
	return p.call.wait(f.ctx) == nil && p.atEnd
}

// verify returns remote.ErrChanged if a stat shows another version of the file. A refused stat shows nothing.
func (f *fetch) verify(stat *statCall) error {
	f.checked = true
	info, err := stat.result(f.ctx)
	if isRefusal(err) {
		return nil
	} else if err != nil {
		return err
	}
	return f.compare(entryOf(info))
}

// compare checks the first stat against the listing, and later ones against the first.
func (f *fetch) compare(now remote.Entry) error {
	if f.stat != nil {
		if f.listed.ModTime.IsZero() {
			now.ModTime = time.Time{} // the caller has no use for this server's times
		}
		if !sameVersion(*f.stat, now) {
			return remote.ErrChanged
		}
		return nil
	}
	f.stat = &now
	if f.conn.listings.agree(f.listed, now) {
		return nil
	}
	// The listing needs a handle, which may have to be this file's.
	var err error
	checked := make(chan struct{})
	go func() {
		defer close(checked)
		err = f.conn.checkByListing(f.ctx, f.path, f.listed, now)
	}()
	f.idleUntil(checked)
	<-checked
	return err
}
