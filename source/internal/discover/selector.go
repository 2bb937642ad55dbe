package discover

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

// uploadSuffixes are what clients add to a file's name while they write it.
var uploadSuffixes = []string{"tmp", "part", "partial", "filepart", "inprogress"}

// Selector says from names, sizes and times alone which files and folders are a source's business.
// Its answers are reasons for skipping something, and empty for taking it.
type Selector struct {
	cfg                              *config.Source
	moved, failed, marker, manifests expr.Matcher
	located                          bool
}

// NewSelector returns the selector of a source.
func NewSelector(cfg *config.Source) *Selector {
	s := &Selector{
		cfg: cfg, marker: cfg.DoneFileName.MarkerMatcher(cfg.Name),
		moved: cfg.Move.MoveMatcher(cfg.Name, cfg.Dir()), failed: cfg.MoveFailed.MoveMatcher(cfg.Name, cfg.Dir()),
	}
	if cfg.Batch != nil {
		s.manifests = cfg.Batch.Manifest.Matcher(cfg.Name)
	}
	return s
}

// needsLogin reports whether a move names its target from the root while the start directory is relative. Then only the
// server can say whether moved files land among the new ones.
func (s *Selector) needsLogin() bool {
	return !s.located && !path.IsAbs(s.cfg.Dir()) && (path.IsAbs(s.cfg.Move.String()) || path.IsAbs(s.cfg.MoveFailed.String()))
}

// locate tells the selector the absolute path of the login directory.
func (s *Selector) locate(login string) {
	dir := path.Join(login, s.cfg.Dir())
	s.moved = s.cfg.Move.MoveMatcher(s.cfg.Name, dir)
	s.failed = s.cfg.MoveFailed.MoveMatcher(s.cfg.Name, dir)
	s.located = true
}

func depth(name string) int { return strings.Count(name, "/") + 1 }

func (s *Selector) folder(dir checkpoint.Seen, now time.Time) string {
	name, c := string(dir.Path), s.cfg
	env := state.Env(c, dir, now)
	switch {
	case strings.HasPrefix(path.Base(name), "."):
		return "its name starts with a dot"
	case s.moved.Covers(name), s.failed.Covers(name):
		return "files are moved there"
	case !c.Recursive:
		return "recursive is off"
	case c.MaxDepth > 0 && depth(name) >= c.MaxDepth:
		return "its files are deeper than maxDepth"
	case slices.ContainsFunc(c.AntExclude, func(p string) bool { return strings.HasSuffix(p, "/**") && s.ant(p, name) }):
		return "it matches antExclude"
	case !c.FilterDirectory.Match(&env):
		return "filterDirectory is false"
	}
	return ""
}

// File returns why a file is skipped.
func (s *Selector) File(file checkpoint.Seen, now time.Time) string {
	if reason := s.neverTaken(string(file.Path)); reason != "" {
		return reason
	}
	return s.filtered(file, now)
}

func (s *Selector) neverTaken(name string) string {
	switch {
	case strings.HasPrefix(path.Base(name), "."):
		return "its name starts with a dot"
	case s.marker.Match(name):
		return "it is a done marker"
	case s.manifests.Match(name):
		return "it is a manifest"
	case s.moved.Match(name), s.failed.Match(name):
		return "move or moveFailed gives such names"
	}
	return ""
}

func (s *Selector) filtered(file checkpoint.Seen, now time.Time) string {
	name, c := string(file.Path), s.cfg
	base := path.Base(name)
	lower := strings.ToLower(base)
	hasExt := func(ext string) bool { return strings.HasSuffix(lower, "."+ext) }
	matches := func(pattern string) bool { return s.ant(pattern, name) }
	switch {
	case depth(name) < c.MinDepth:
		return "it is less deep than minDepth"
	case c.Exclude != nil && c.Exclude.MatchString(base):
		return "it matches exclude"
	case slices.ContainsFunc(c.ExcludeExt, hasExt):
		return "it matches excludeExt"
	case slices.ContainsFunc(c.AntExclude, matches):
		return "it matches antExclude"
	case c.Include != nil && !c.Include.MatchString(base):
		return "it does not match include"
	case len(c.IncludeExt) > 0 && !slices.ContainsFunc(c.IncludeExt, hasExt):
		return "it does not match includeExt"
	case len(c.IncludeExt) == 0 && slices.ContainsFunc(uploadSuffixes, hasExt):
		return "it is named as an upload in progress, and includeExt does not name that suffix"
	case len(c.AntInclude) > 0 && !slices.ContainsFunc(c.AntInclude, matches):
		return "it does not match antInclude"
	}
	if env := state.Env(c, file, now); !c.FilterFile.Match(&env) {
		return "filterFile is false"
	}
	return ""
}

// Lists reports whether a poll would enter the folder of a path, and could take a file of that name for a new one.
func (s *Selector) Lists(name wire.Path, now time.Time) bool {
	if path.IsAbs(string(name)) || s.moved.Match(string(name)) || s.failed.Match(string(name)) {
		return false
	}
	for dir := path.Dir(string(name)); dir != "."; dir = path.Dir(dir) {
		if s.folder(checkpoint.Seen{Path: wire.Path(dir)}, now) != "" {
			return false
		}
	}
	return true
}

func (s *Selector) ant(pattern, name string) bool {
	if !s.cfg.AntFilterCaseSensitive {
		pattern, name = strings.ToLower(pattern), strings.ToLower(name)
	}
	return doublestar.MatchUnvalidated(pattern, name)
}
