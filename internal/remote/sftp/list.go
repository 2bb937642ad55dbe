package sftp

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/internal/remote"
)

// maxListingBytes stops an endless listing, which pkg/sftp would collect until memory runs out.
const maxListingBytes = 256 << 20

// List implements remote.Conn. A listed name that carries a path is cut to its last element.
func (c *Conn) List(ctx context.Context, dir string) ([]remote.Entry, error) {
	dir = cmp.Or(dir, ".")
	c.listings.latest.Store(nil)
	infos, err := c.readDir(ctx, dir, maxListingBytes)
	if err != nil {
		return nil, remote.ListError(ctx, c, dir, remote.PathError("list", dir, err))
	}
	entries, err := c.entries(ctx, dir, infos)
	if err != nil {
		return nil, remote.PathError("list", dir, err)
	}
	// A directory that changes while it is read can show a name twice.
	slices.SortFunc(entries, func(a, b remote.Entry) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(entries, func(a, b remote.Entry) bool { return a.Name == b.Name }), nil
}

func (c *Conn) readDir(ctx context.Context, dir string, maxBytes int64) ([]fs.FileInfo, error) {
	if err := checkPaths(dir); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var infos []fs.FileInfo
	var listing *call
	var stopped error
	err := c.withHandle(ctx, &claim{}, func() error {
		listing = c.start(ctx, func() (err error) {
			infos, err = c.sftp.ReadDirContext(ctx, dir)
			if errors.Is(err, ctx.Err()) {
				return nil // the caller has gone
			}
			return err
		})
		listing.isListing.Store(true)
		stopped = c.awaitListing(ctx, listing, maxBytes)
		if stopped != nil {
			return nil // the directory counts as open until the call ends
		}
		return listing.err
	})
	if err != nil {
		return nil, err
	}
	c.spawn(func() {
		<-listing.done
		c.handles.release()
	})
	if err := cmp.Or(stopped, ctx.Err()); err != nil {
		return nil, err
	}
	if len(infos) > remote.MaxNames {
		return nil, remote.ErrTooManyNames
	}
	return infos, nil
}

// awaitListing returns nil once the listing has ended, or the reason to give it up.
func (c *Conn) awaitListing(ctx context.Context, listing *call, maxBytes int64) error {
	notOfFiles := func() int64 { return c.pipe.received.Load() - c.fileBytes.Load() }
	before := notOfFiles()
	ticker := time.NewTicker(50 * time.Millisecond)
	defer ticker.Stop()
	for notOfFiles()-before <= maxBytes {
		select {
		case <-listing.done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
	}
	return remote.ErrTooManyNames
}

// entries keeps the files and directories of a listing. It stats links, and names that came without attributes.
func (c *Conn) entries(ctx context.Context, dir string, infos []fs.FileInfo) ([]remote.Entry, error) {
	entries := make([]remote.Entry, 0, len(infos))
	stats := map[fs.FileInfo]*statCall{}
	for _, info := range infos {
		name := info.Name()
		switch {
		case name == "." || name == ".." || strings.ContainsAny(name, "/\x00"):
		case isLink(info) || info.Mode() == 0:
			stats[info] = c.startStat(ctx, c.sftp.Stat, strings.TrimSuffix(dir, "/")+"/"+name)
		case isOrdinary(info):
			entries = append(entries, entryOf(info))
		}
	}
	for listed, stat := range stats {
		info, err := stat.result(ctx)
		if isRefusal(err) {
			info = listed
		} else if err != nil {
			return nil, err
		}
		if isOrdinary(info) {
			entry := entryOf(info)
			entry.IsLink = isLink(listed)
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

func isLink(info fs.FileInfo) bool { return info.Mode().Type() == fs.ModeSymlink }

// isOrdinary reports whether this is a file or a directory. Some servers give no type for a file.
func isOrdinary(info fs.FileInfo) bool { return info.Mode().IsRegular() || info.IsDir() }

func entryOf(info fs.FileInfo) remote.Entry {
	entry := remote.Entry{Name: info.Name(), Size: max(0, info.Size()), IsDir: info.IsDir()}
	if info.ModTime().Unix() != 0 { // a missing attribute reads as zero
		entry.ModTime = info.ModTime()
	}
	return entry
}
