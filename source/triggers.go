package source

import (
	"context"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/batch"
)

// directory is a listing as a batch's planner sees it.
type directory struct {
	*listing
	entries map[string]*checkpoint.File
	// failed are the folders that could not be listed.
	failed map[string]string
}

func (d directory) Find(name wire.Path) *checkpoint.Seen { return d.find(name) }

func (d directory) Removed(name wire.Path) bool { return d.entries[string(name)] == nil }

func (d directory) Lacks(n checkpoint.Node) bool {
	name := string(n.Name)
	for dir := range d.failed {
		fixed, _, _ := strings.Cut(strings.NewReplacer("?", "*", "[", "*", "{", "*").Replace(name), "*")
		below := strings.HasPrefix(fixed, dir+"/") || strings.HasPrefix(dir, fixed) && (strings.Contains(name, "/") || strings.Contains(name, "**"))
		if n.Glob && below || strings.HasPrefix(name, dir+"/") {
			return false
		}
	}
	file, e := d.find(n.Name), d.entries[name]
	return n.Glob || file == nil || e != nil && e.Version == file.Version && e.State != checkpoint.Reading && e.Error == ""
}

// triggers tells a batch's planner of the done markers and manifests in a listing.
// If a manifest has yet to settle, it returns until when.
func (s *surveyor) triggers(ctx context.Context, conn remote.Conn, l *listing) (settled time.Time) {
	if s.planner == nil {
		return settled
	}
	seen := arrivals{}
	for _, w := range s.planner.Look(l.began, directory{l, s.entries, s.lister.reported}) {
		name := w.Manifest.Path
		seen[name] = s.manifest.see(w.Manifest, l.ended)
		if at, _ := readyAt(s.cfg.Readiness, seen[name], w.Marker); l.began.Before(at) {
			settled = at
			continue
		}
		err := s.readManifest(ctx, conn, l, w)
		// After passing trouble the next poll tries again.
		if ctx.Err() == nil && endingOf(err, nil).kind == wire.FileFailed {
			s.planner.Broken(l.began, w, wire.Line(fmt.Sprintf("the manifest %s: %v", name, err)))
		}
	}
	s.manifest = seen
	return settled
}

func (s *surveyor) readManifest(ctx context.Context, conn remote.Conn, l *listing, w batch.Wanted) error {
	file := w.Manifest
	if file.Size > batch.MaxManifestSize {
		return fmt.Errorf("it is larger than the limit of %d bytes", batch.MaxManifestSize)
	}
	r, err := conn.Open(ctx, path.Join(s.cfg.Dir(), string(file.Path)), file.Size, time.Unix(file.Modified, 0))
	if err != nil {
		return err
	}
	defer r.Close()
	text, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	stages, err := batch.ParseManifest(text, func(name wire.Path) error {
		if name == file.Path || w.Marker != nil && name == w.Marker.Path {
			return nil
		}
		return s.checkListed(l, name)
	})
	if err != nil {
		return err
	}
	return s.planner.List(l.began, w, stages)
}

// globsEnd says until when a run waits for more files of its globs, as a clause that follows what it lacks.
func (s *session) globsEnd(run *checkpoint.Run) string {
	if end := s.planner.GlobsEnd(run); end.After(time.Now()) {
		return "; its globs take files until batch.deadline, at " + end.Local().Format(time.DateTime)
	}
	return ""
}

// checkListed fails for a file that the options pass over, since a run would wait for it for ever, or go on without it.
func (s *surveyor) checkListed(l *listing, name wire.Path) error {
	for dir := path.Dir(string(name)); dir != "."; dir = path.Dir(dir) {
		if why := l.unseen[dir]; why != "" && s.lister.reported[dir] == "" {
			return fmt.Errorf("%s is in a folder that is not entered: %s", name, why)
		}
	}
	if file := l.find(name); file != nil {
		if why := s.selector.file(*file, l.began); why != "" {
			return fmt.Errorf("%s would not be taken: %s", name, why)
		}
	}
	return nil
}
