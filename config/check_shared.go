package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// checkSharedDirectories reports two sources that look at the same files.
func (s scope) checkSharedDirectories(c *Config) {
	names := slices.Sorted(maps.Keys(c.Sources))
	for i, name := range names {
		source, w := c.Sources[name], s.in("sources").in(name)
		if !w.given("url") || !w.sound("", "url") {
			continue
		}
		for _, earlier := range names[:i] {
			if other := c.Sources[earlier]; source.reaches(other) || other.reaches(source) {
				w.checkSharing(source, other)
				break
			}
		}
	}
}

func (s scope) checkSharing(source, other *Source) {
	sameFiles := source.Dir() == other.Dir() && source.selection() == other.selection()
	removes := source.removesFiles() || other.removesFiles()
	sameSubject := source.Subject.SubjectPattern(source.Name) == other.Subject.SubjectPattern(other.Name)
	const remedy = "keep one, or give them different filters such as antInclude"
	switch {
	case sameFiles && removes:
		s.fail("url", "the source %s takes the same files, and each would miss those that the other moves or deletes; %s", other.Name, remedy)
	case sameFiles && sameSubject:
		s.fail("url", "the source %s takes the same files, so each record would be published twice; %s", other.Name, remedy)
	case sameFiles:
		s.warn("url", "the source %s takes the same files, so each is delivered to both subjects", other.Name)
	case source.leavesTo(other), other.leavesTo(source):
	default:
		s.warn("url", "the source %s lists this directory too; a file that both select is delivered twice, or missed by one", other.Name)
	}
}

// reaches reports whether a source lists the start directory of another.
func (s *Source) reaches(other *Source) bool {
	if s.URL.Addr() != other.URL.Addr() || s.Username != other.Username {
		return false
	}
	below, err := filepath.Rel(s.Dir(), other.Dir())
	// A name with a leading dot is the parent, or a folder that is never entered.
	return err == nil && (below == "." || s.Recursive && !strings.HasPrefix(below, "."))
}

// leavesTo reports whether a source excludes every extension that another includes.
func (s *Source) leavesTo(other *Source) bool {
	notExcluded := func(extension string) bool { return !slices.Contains(s.ExcludeExt, extension) }
	return len(other.IncludeExt) > 0 && !slices.ContainsFunc(other.IncludeExt, notExcluded)
}

func (s *Source) removesFiles() bool { return s.Delete || !s.Move.IsZero() || !s.MoveFailed.IsZero() }

// selection is equal for two sources whose options select the same files of a directory.
func (s *Source) selection() string {
	sorted := func(list []string) []string { return slices.Sorted(slices.Values(list)) }
	selection := fmt.Sprintln(s.Recursive, s.MinDepth, s.MaxDepth, s.Include, s.Exclude, sorted(s.IncludeExt), sorted(s.ExcludeExt),
		sorted(s.AntInclude), sorted(s.AntExclude), s.FilterFile, s.FilterDirectory, s.DoneFileName)
	if b := s.Batch; b != nil {
		selection += fmt.Sprintln(b.Expect, b.DependsOn, b.Manifest)
	}
	return selection
}
