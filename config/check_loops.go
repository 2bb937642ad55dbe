package config

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/broker"
)

// checkLoops reports a sink whose files a source would turn into events for that sink again.
func (s scope) checkLoops(c *Config, sink *Sink) {
	if !s.given("url") || !s.sound("", "url", "subject", "fileName") {
		return
	}
	const remedy = "write to another folder, or leave the sink's files out with the source's includeExt or excludeExt"
	for _, name := range slices.Sorted(maps.Keys(c.Sources)) {
		source := c.Sources[name]
		subject := source.Subject.SubjectPattern(source.Name)
		file, listed := source.listsFilesOf(sink)
		if !listed || !broker.Overlaps(sink.Subject, subject) || source.skipsExtensionOf(file) {
			continue
		}
		if broker.Covers(sink.Subject, subject) && sink.FilterRecord.String() == "" && source.isSureToPublish(file) {
			s.fail("url", "the source %s takes this sink's files and publishes them on its subject, so files would be written without end; %s", name, remedy)
		} else {
			s.warn("url", "if the source %s takes this sink's files and publishes them on its subject, files are written without end; %s", name, remedy)
		}
	}
}

// unknownText stands for a placeholder in the name of a sink's file.
const unknownText = "\x02"

// listsFilesOf reports whether a sink's files appear in a source's listing, and with which relative name.
func (s *Source) listsFilesOf(sink *Sink) (name string, listed bool) {
	if s.URL.Addr() != sink.URL.Addr() || s.Username != sink.Username {
		return "", false
	}
	name, err := filepath.Rel(s.Dir(), path.Join(sink.Dir(), sink.FileName.Literal(unknownText)))
	name = filepath.ToSlash(name)
	// A name with a leading dot is the parent, or is never taken.
	hidden := strings.Contains("/"+name, "/.")
	return name, err == nil && !hidden && (s.Recursive || !strings.Contains(name, "/"))
}

// skipsExtensionOf reports whether includeExt or excludeExt leave a file out, whatever its placeholders stand for.
func (s *Source) skipsExtensionOf(name string) bool {
	name = strings.ToLower(name)
	knownEnd := name[strings.LastIndex(name, unknownText)+1:]
	has := func(extension string) bool { return strings.HasSuffix(name, "."+extension) }
	mayHave := func(extension string) bool { return has(extension) || strings.HasSuffix("."+extension, knownEnd) }
	return slices.ContainsFunc(s.ExcludeExt, has) || len(s.IncludeExt) > 0 && !slices.ContainsFunc(s.IncludeExt, mayHave)
}

// isSureToPublish reports whether no option could keep back a listed file, or its records, once skipsExtensionOf has let it pass.
func (s *Source) isSureToPublish(name string) bool {
	byExtension := len(s.IncludeExt)+len(s.ExcludeExt) > 0 && strings.Contains(name[strings.LastIndexByte(name, '.')+1:], unknownText)
	byName := s.Include != nil || s.Exclude != nil || len(s.AntInclude)+len(s.AntExclude) > 0 || s.FilterFile.String() != ""
	byFolder := s.MinDepth > 1 || strings.Contains(name, "/") && (s.MaxDepth > 0 || s.FilterDirectory.String() != "" || s.removesFiles())
	byContent := s.FilterRecord.String() != "" || s.SkipDuplicates > 0
	waits := !s.DoneFileName.IsZero() || s.Batch != nil
	return !byExtension && !byName && !byFolder && !byContent && !waits
}
