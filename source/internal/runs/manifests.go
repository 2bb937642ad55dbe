package runs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/batch"
	"github.com/sftpipe/sftpipe/source/internal/discover"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

// Manifests are the manifests that one poll has read.
type Manifests map[checkpoint.Seen]manifest

type manifest struct {
	text []byte
	err  error
}

// ToRead returns the manifests that the last Look found ready, for the next poll to read.
func (r *Runs) ToRead() []checkpoint.Seen { return r.toRead }

// ReadManifests reads manifests below dir. It leaves out one that meets temporary trouble, for the next poll to try again.
func ReadManifests(ctx context.Context, conn remote.Conn, dir string, l *discover.Listing, files []checkpoint.Seen) Manifests {
	read := Manifests{}
	for _, file := range files {
		if listed := l.Find(file.Path); listed == nil || *listed != file {
			continue
		}
		text, err := readManifest(ctx, conn, path.Join(dir, string(file.Path)), file.Version)
		temporary := errors.Is(err, remote.ErrConnection) || errors.Is(err, remote.ErrChanged) || errors.Is(err, fs.ErrNotExist)
		if !temporary && ctx.Err() == nil {
			read[file] = manifest{text, err}
		}
	}
	return read
}

func readManifest(ctx context.Context, conn remote.Conn, name string, version checkpoint.Version) ([]byte, error) {
	file, err := conn.Open(ctx, name, version.Size, time.Unix(version.Modified, 0))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, batch.MaxManifestSize+1))
	if len(text) > batch.MaxManifestSize {
		return nil, fmt.Errorf("it is larger than the limit of %d bytes", batch.MaxManifestSize)
	}
	return text, err
}

// Look tells the planner of the done markers and manifests in a listing, before the listing is surveyed.
// It returns until when a manifest has yet to settle, and whether one is newly ready, for which to poll again at once.
func (r *Runs) Look(l *discover.Listing, entries *state.Entries, read Manifests) (settled time.Time, again bool) {
	if r.planner == nil {
		return settled, false
	}
	arrivals, asked := r.arrivals, r.toRead
	r.arrivals = map[wire.Path]discover.Arrival{}
	r.toRead = nil
	for _, wanted := range r.planner.Look(l.Began, directory{l, entries}) {
		name := wanted.Manifest.Path
		r.arrivals[name] = arrivals[name].See(wanted.Manifest.Version, l.Ended)
		if at, _ := r.arrivals[name].ReadyAt(r.cfg.Readiness, wanted.Marker); l.Began.Before(at) {
			settled = at
			continue
		}
		m, isRead := read[wanted.Manifest]
		if !isRead {
			r.toRead = append(r.toRead, wanted.Manifest)
			again = again || !slices.Contains(asked, wanted.Manifest)
		} else if err := r.use(l, wanted, m); err != nil {
			r.planner.Broken(l.Began, wanted, wire.Line(fmt.Sprintf("the manifest %s: %v", name, err)))
			r.toRead = append(r.toRead, wanted.Manifest) // the fault may be in its permissions
		}
	}
	return settled, again
}

func (r *Runs) use(l *discover.Listing, wanted batch.Wanted, m manifest) error {
	if m.err != nil {
		return m.err
	}
	stages, err := batch.ParseManifest(m.text, func(name wire.Path) error {
		if name == wanted.Manifest.Path || wanted.Marker != nil && name == wanted.Marker.Path {
			return nil
		}
		return r.checkSelected(l, name)
	})
	if err != nil {
		return err
	}
	return r.planner.List(l.Began, wanted, stages)
}

// checkSelected fails for a file that the options skip, since a run would wait for it for ever, or end without it.
func (r *Runs) checkSelected(l *discover.Listing, name wire.Path) error {
	for dir := path.Dir(string(name)); dir != "."; dir = path.Dir(dir) {
		if why := l.Skipped[dir]; why != "" {
			return fmt.Errorf("%s is in a folder that is not entered: %s", name, why)
		}
	}
	if file := l.Find(name); file != nil {
		if why := r.selector.File(*file, l.Began); why != "" {
			return fmt.Errorf("%s would not be taken: %s", name, why)
		}
	}
	return nil
}

// directory implements batch.Directory.
type directory struct {
	listing *discover.Listing
	entries *state.Entries
}

func (d directory) Find(name wire.Path) *checkpoint.Seen { return d.listing.Find(name) }

func (d directory) Removed(name wire.Path) bool { return d.entries.Get(string(name)) == nil }

func (d directory) Lacks(n checkpoint.Node) bool {
	for dir := range d.listing.Failed {
		if mayBeIn(dir, n) {
			return false
		}
	}
	file := d.listing.Find(n.Name)
	if n.Glob || file == nil {
		return true
	}
	e := d.entries.Get(string(n.Name))
	return e != nil && e.Version == file.Version && e.State != checkpoint.Reading && e.Error == ""
}

// mayBeIn reports whether a folder could hold a file of a node.
func mayBeIn(dir string, n checkpoint.Node) bool {
	name := string(n.Name)
	if strings.HasPrefix(name, dir+"/") {
		return true
	}
	fixed := name
	if i := strings.IndexAny(name, "*?[{"); i >= 0 {
		fixed = name[:i]
	}
	deep := strings.Contains(name, "/") || strings.Contains(name, "**")
	return n.Glob && deep && strings.HasPrefix(dir, fixed)
}

// LookAhead is Look as it would be once the manifests in a listing had settled and been read.
func (r *Runs) LookAhead(ctx context.Context, conn remote.Conn, l *discover.Listing, entries *state.Entries) {
	later := *l
	if settled, _ := r.Look(l, entries, nil); !settled.IsZero() {
		later.Began = settled
		r.Look(&later, entries, nil)
	}
	if len(r.toRead) > 0 {
		r.Look(&later, entries, ReadManifests(ctx, conn, r.cfg.Dir(), l, r.toRead))
	}
}
