package sftp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/remote"
)

const (
	maxNames = 1_000_000
	// maxNameBytes stops a listing of endless long names well before maxNames would.
	maxNameBytes = 256 << 20
	// maxListDepth is how many parts of one listing are asked for at once. OpenSSH puts 100 names in each.
	maxListDepth = 32
)

// ErrTooManyNames means that a directory is past the limit of a listing.
var ErrTooManyNames = fmt.Errorf("more than the limit of 1,000,000 names, or %d MiB of them, in one directory", maxNameBytes>>20)

func (a attributes) entry(name string) remote.Entry {
	return remote.Entry{Name: name, Size: a.size, ModTime: a.modTime, IsDir: a.mode&modeType == modeDir}
}

// ordinary reports whether this is a file or a directory. Some servers give no type for a file.
func (a attributes) ordinary() bool {
	kind := a.mode & modeType
	return kind == modeRegular || kind == modeDir || kind == 0
}

// List returns the files and directories in dir, sorted by name. Links are followed. Left out are links that lead
// nowhere, special files, and names that could lead out of dir.
func (c *Conn) List(ctx context.Context, dir string) ([]remote.Entry, error) {
	dir = cmp.Or(dir, ".")
	var l listing
	err := c.readDir(ctx, dir, &l)
	if err == nil {
		err = c.resolve(ctx, dir, &l)
	}
	if err != nil {
		return nil, remote.PathError("list", dir, err)
	}
	// A directory that changes while it is read can show a name twice.
	slices.SortFunc(l.entries, func(a, b remote.Entry) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(l.entries, func(a, b remote.Entry) bool { return a.Name == b.Name }), nil
}

type listing struct {
	entries      []remote.Entry
	unresolved   []remote.Entry // links, and names that came without their attributes
	names, bytes int
}

// readDir asks for several parts at once: two at first, which is the names and the end of a small directory.
func (c *Conn) readDir(ctx context.Context, dir string, l *listing) error {
	h, err := c.open(ctx, dir, c.dirs, newPacket(fxpOpendir).string(dir))
	if err != nil {
		return err
	}
	defer h.drop()
	for depth, ended := 2, false; !ended; depth = min(8*depth, maxListDepth) {
		parts := make([]*call, min(depth, c.maxRequests))
		for i := range parts {
			parts[i] = c.send(ctx, h.packet(fxpReaddir))
		}
		for _, part := range parts {
			f, err := part.wait(ctx, fxpName)
			if err == nil {
				err = l.add(f)
			}
			// What a server says to a request past the end does not matter.
			if answered(err, statusEOF) || ended && answered(err) {
				ended = true
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *listing) add(f fields) error {
	count := f.uint32()
	l.names++ // so that endless empty parts reach the limit too
	for ; count > 0; count-- {
		name := string(f.bytes())
		f.bytes() // the line that ls would print
		a := f.attributes()
		if f.short {
			break
		}
		l.names++
		l.bytes += len(name)
		e := a.entry(name)
		e.IsLink = a.mode&modeType == modeLink
		switch {
		case name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\x00"):
		case e.IsLink || !e.IsDir && !a.has(attrSize|attrMode):
			l.unresolved = append(l.unresolved, e)
		case a.ordinary():
			l.entries = append(l.entries, e)
		}
	}
	if len(l.entries)+len(l.unresolved) > maxNames || l.names > 2*maxNames || l.bytes > maxNameBytes {
		return ErrTooManyNames
	}
	return f.err()
}

func (c *Conn) resolve(ctx context.Context, dir string, l *listing) error {
	for group := range slices.Chunk(l.unresolved, 1024) {
		stats := make([]*call, len(group))
		for i, e := range group {
			stats[i] = c.sendPath(ctx, fxpStat, strings.TrimSuffix(dir, "/")+"/"+e.Name)
		}
		for i, e := range group {
			a, err := stats[i].attributes(ctx)
			if err != nil && !answered(err) {
				return err
			}
			if err == nil && a.ordinary() {
				target := a.entry(e.Name)
				target.IsLink = e.IsLink
				l.entries = append(l.entries, target)
			}
		}
	}
	return nil
}
