package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/internal/journal"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

// ErrNoFile means that the server has no file of the name that Replay was given.
var ErrNoFile = errors.New("there is no file")

// Retry asks for failed files to resume after their last stored record: the named ones, or all. It returns their paths.
// The source does it as soon as it runs, in this process or another. A name is a path below the start directory.
func (s *Source) Retry(ctx context.Context, names []wire.Path) (asked []wire.Path, err error) {
	files, found := s.Store.Files(s.cfg.Name), map[string]*checkpoint.File{}
	err = files.Each(ctx, func(f *checkpoint.File) {
		failed := f.State == checkpoint.Failed && f.Absent == 0
		if slices.ContainsFunc(names, func(name wire.Path) bool { return s.isAt(f, name) }) {
			failed = f.State == checkpoint.Failed || f.State == checkpoint.Reading
		} else if len(names) > 0 {
			return
		}
		delete(found, f.Place())
		if failed {
			found[f.Place()] = f
		}
	})
	if err != nil {
		return nil, err
	}
	var faults []error
	for _, name := range names {
		known := false
		for _, f := range found {
			known = known || s.isAt(f, name)
		}
		if !known {
			faults = append(faults, fmt.Errorf("%s is not a failed file of %s; `sftpipe status` lists those", name, s.cfg.Name))
		}
	}
	for _, f := range found {
		f.Ask = checkpoint.Retry
		if err := files.Save(ctx, f); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", f.Path, err))
		} else {
			asked = append(asked, f.Path)
		}
	}
	slices.Sort(asked)
	if len(asked) > 0 {
		faults = append(faults, files.Wake(ctx))
	}
	return asked, errors.Join(faults...)
}

// isAt reports whether a name means an entry's file, by where it came or by where it lies.
func (s *Source) isAt(f *checkpoint.File, name wire.Path) bool {
	return string(f.Path) == path.Clean(string(name)) || state.Where(s.cfg, f) == path.Join(s.cfg.Dir(), string(name))
}

// Replay asks for a file to be delivered again, as a new delivery. It looks for the file under its name, and then where
// the last file of that name was moved. The source does it as soon as it runs, in this process or another.
func (s *Source) Replay(ctx context.Context, name wire.Path) error {
	name = wire.Path(path.Clean(string(name)))
	files := s.Store.Files(s.cfg.Name)
	wanted, err := s.locate(ctx, name)
	if err != nil {
		return err
	}
	for try := 0; ; try++ {
		f, err := files.Get(ctx, wanted.Place())
		if err != nil {
			return err
		}
		if f == nil {
			f = wanted
		}
		if state.IsDisposable(f) {
			return fmt.Errorf("%s is about to be moved or deleted; ask again once that is done", name)
		}
		f.Ask = checkpoint.Replay
		// A file that is being read has its entry rewritten several times a second.
		if err = files.Save(ctx, f); err == nil {
			return files.Wake(ctx)
		} else if !errors.Is(err, checkpoint.ErrConflict) || try == 10 {
			return err
		}
	}
}

// locate returns the entry that a file would have if it had none.
func (s *Source) locate(ctx context.Context, name wire.Path) (*checkpoint.File, error) {
	conn, err := s.Server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	places := []*checkpoint.File{{Seen: checkpoint.Seen{Path: name}}}
	if !s.selector.Lists(name, s.Now()) {
		places[0].Location = wire.Path(path.Join(s.cfg.Dir(), string(name)))
		places[0].Archived = true
		if path.IsAbs(string(name)) {
			places[0].Location = name
		}
		if path.IsAbs(string(name)) || strings.HasPrefix(string(name), "../") {
			places[0].Path = wire.Path(path.Base(string(name)))
		}
	}
	moved, err := s.movedPlaces(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, f := range append(places, moved...) {
		found, err := conn.Stat(ctx, state.Where(s.cfg, f))
		if errors.Is(err, fs.ErrNotExist) || err == nil && found.IsDir {
			continue
		}
		entry := state.Remember(checkpoint.Seen{Path: f.Path, Version: state.VersionOf(found)})
		entry.Location = f.Location
		entry.Archived = f.Archived
		return entry, err
	}
	return nil, fmt.Errorf("%w %s in %s; for one that was moved, give the path that it has now", ErrNoFile, name, wire.Path(s.cfg.Dir()))
}

// movedPlaces returns entries for where the last file of a name may lie. An earlier one may have the plain name in the
// move folder, so the history decides if it knows.
func (s *Source) movedPlaces(ctx context.Context, name wire.Path) (places []*checkpoint.File, err error) {
	at := func(location wire.Path) *checkpoint.File {
		return &checkpoint.File{Seen: checkpoint.Seen{Path: name}, Location: location, Archived: true}
	}
	movedTo, err := journal.LastMove(ctx, s.Broker, s.cfg.Name, name)
	if err != nil {
		return nil, err
	}
	if movedTo != "" {
		return []*checkpoint.File{at(movedTo)}, nil
	}
	err = s.Store.Files(s.cfg.Name).Each(ctx, func(f *checkpoint.File) {
		if f.Location != "" && f.Path == name {
			places = append(places, f)
		}
	})
	if !s.cfg.Move.IsZero() {
		env := state.Env(s.cfg, checkpoint.Seen{Path: name}, s.Now())
		places = append(places, at(wire.Path(s.cfg.Move.MoveTarget(&env))))
	}
	return places, err
}
