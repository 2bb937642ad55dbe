package sftp

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sftpipe/sftpipe/internal/remote"
)

// listingComparer tells whether a file has changed since it was listed.
//
// A stat that agrees with the listing shows that it has not. One that disagrees shows nothing, as a server may list
// whole minutes or estimated sizes. Then the directory is listed again. If that shows no change, the server's stats
// disagree with its listings, and that attribute is compared no more on this connection.
type listingComparer struct {
	sizesDisagree atomic.Bool
	timesDisagree atomic.Bool

	lock   chan struct{} // held while listing again, so that many files share one listing
	latest atomic.Pointer[relisting]
}

type relisting struct {
	dir     string
	began   time.Time
	entries []remote.Entry
}

// differences compares two descriptions of a file. A zero time differs from none.
func differences(a, b remote.Entry) (size, modTime bool) {
	timesKnown := !a.ModTime.IsZero() && !b.ModTime.IsZero()
	return a.Size != b.Size, timesKnown && a.ModTime.Unix() != b.ModTime.Unix()
}

func sameVersion(a, b remote.Entry) bool {
	size, modTime := differences(a, b)
	return !size && !modTime
}

// agree reports whether a stat agrees with a listing, as far as this server's ever do.
func (l *listingComparer) agree(listed, stat remote.Entry) bool {
	size, modTime := differences(listed, stat)
	return (!size || l.sizesDisagree.Load()) && (!modTime || l.timesDisagree.Load())
}

// checkByListing returns remote.ErrChanged if a file is no longer listed as it was. stat has just been taken.
func (c *Conn) checkByListing(ctx context.Context, name string, listed, stat remote.Entry) error {
	l := &c.listings
	asked := time.Now()
	select {
	case l.lock <- struct{}{}:
		defer func() { <-l.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.agree(listed, stat) {
		return nil
	}
	entries, err := c.listSince(ctx, path.Dir(name), asked)
	if isRefusal(err) {
		return remote.ErrChanged // so the version came from a stat
	} else if err != nil {
		return err
	}
	i, found := slices.BinarySearchFunc(entries, path.Base(name), func(e remote.Entry, base string) int {
		return strings.Compare(e.Name, base)
	})
	if !found {
		return nil // a mailbox has removed it
	}
	if !sameVersion(listed, entries[i]) {
		return remote.ErrChanged
	}
	size, modTime := differences(listed, stat)
	l.sizesDisagree.CompareAndSwap(false, size)
	l.timesDisagree.CompareAndSwap(false, modTime)
	return nil
}

// listSince returns a listing that was begun after the given time.
func (c *Conn) listSince(ctx context.Context, dir string, since time.Time) ([]remote.Entry, error) {
	latest := c.listings.latest.Load()
	if latest != nil && latest.dir == dir && latest.began.After(since) {
		return latest.entries, nil
	}
	began := time.Now()
	entries, err := c.List(ctx, dir)
	if err == nil {
		c.listings.latest.Store(&relisting{dir: dir, began: began, entries: entries})
	}
	return entries, err
}
