package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/transform"
)

// The placeholders that have a value for a whole file, and for each of its events.
const (
	ofFile  = expr.Workflow | expr.Now | expr.PerFile
	ofEvent = ofFile | expr.Context | expr.Payload
)

var headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

// reserved reports whether a header steers the broker, or is one that sftpipe sets on files of this type.
func reserved(header string, t FileType) bool {
	ours := []string{
		wire.FilePath, wire.FileDelivery, wire.FileRecord, wire.FileEntry, wire.FileBatch, wire.RejectReason,
		wire.FileSHA256, wire.FileAbort, wire.FileMarker,
	}
	if t == FileTypeBinary {
		ours = append(ours, wire.FileSize)
	}
	return strings.HasPrefix(strings.ToLower(header), "nats-") || slices.ContainsFunc(ours, func(h string) bool { return strings.EqualFold(h, header) })
}

func (s scope) checkSource(source *Source) {
	s.checkConnection(&source.Connection)
	s.checkFinding(&source.Finding)
	if source.ReadLock == ReadLockNone {
		s.idle("with readLock: none", "uploadGrace")
	}
	s.checkMarker(source.DoneFileName, source.Name, expr.Workflow|expr.Now|expr.FileName)
	s.checkSplitting(source)
	s.checkTransforming(source)
	s.checkPublishing(source)
	s.checkAfterwards(source)
	if source.Batch != nil {
		s.checkBatch(source)
	}
}

func (s scope) checkFinding(f *Finding) {
	switch {
	case f.MinDepth > 1 && !f.Recursive:
		s.fail("minDepth", "would skip every file without recursive: true")
	case f.MaxDepth > 0 && f.MinDepth > f.MaxDepth:
		s.fail("minDepth", "is greater than maxDepth")
	case !f.Recursive:
		s.idle("without recursive: true", "maxDepth", "filterDirectory")
	}
	s.checkExtensions("includeExt", f.IncludeExt)
	s.checkExtensions("excludeExt", f.ExcludeExt)
	s.checkAntPatterns("antInclude", f.AntInclude)
	s.checkAntPatterns("antExclude", f.AntExclude)
	deep := func(pattern string) bool { return strings.Contains(strings.ReplaceAll(pattern, "**/", ""), "/") }
	if !f.Recursive && slices.ContainsFunc(f.AntInclude, deep) {
		s.warn("antInclude", "names a folder, which is entered only with recursive: true")
	}
	s.checkPlaceholders("filterFile", f.FilterFile, ofFile)
	s.checkPlaceholders("filterDirectory", f.FilterDirectory, ofFile)
	s.checkPlaceholders("sortBy", f.SortBy, ofFile)
}

// checkExtensions also brings "*.CSV" and ".csv" to "csv".
func (s scope) checkExtensions(key string, extensions []string) {
	for i, given := range extensions {
		extensions[i] = strings.ToLower(strings.TrimPrefix(strings.TrimPrefix(given, "*."), "."))
		if extensions[i] == "" || strings.ContainsAny(extensions[i], "*?/|;, ") {
			s.fail(key, "%q is no extension; write a list such as csv,tsv", given)
		}
	}
}

// checkAntPatterns also spells out Ant's shorthand: "old/" is "old/**".
func (s scope) checkAntPatterns(key string, patterns []string) {
	for i, given := range patterns {
		patterns[i] = strings.TrimPrefix(given, "./")
		if strings.HasSuffix(given, "/") {
			patterns[i] += "**"
		}
		if strings.HasPrefix(given, "/") {
			s.fail(key, "%q would match nothing: a pattern is relative to the start directory", given)
		} else if given == "" || !doublestar.ValidatePattern(patterns[i]) {
			s.fail(key, `%q is no pattern: close each [ and {, or put \ before it`, given)
		}
	}
}

func (s scope) checkPublishing(source *Source) {
	s.checkEventTemplate("subject", source.Subject, source, ofEvent)
	s.checkSubject(source.Subject.Literal("x"), false)
	switch first, _, more := strings.Cut(source.Subject.SubjectPattern(source.Name), "."); {
	case first == "sftpipe" && more:
		s.fail("subject", "subjects under sftpipe. are kept for rejects and notices")
	case strings.HasPrefix(first, "$") || first == "_INBOX":
		s.fail("subject", "subjects under %s belong to the broker", first)
	case first == "*" && more:
		s.fail("subject", "must start with a fixed token, or its stream would overlap the broker's own subjects")
	}

	source.StreamExplicit = s.given("stream")
	if source.StreamExplicit {
		s.checkStream(source.Stream)
	} else {
		source.Stream = "SFTPIPE_" + strings.ToUpper(source.Name)
	}
	if source.Stream == wire.RejectStream || source.Stream == wire.NoticeStream {
		s.fail("stream", "%s is not for events; name another stream", source.Stream)
	}

	for _, name := range slices.Sorted(maps.Keys(source.Headers)) {
		key := "headers." + name
		if !headerName.MatchString(name) {
			s.fail(key, "a header's name is made of letters, digits and marks such as - and _")
		} else if reserved(name, source.FileType) {
			s.fail(key, "this name is reserved for the headers that keep events in order and exactly once")
		}
		s.checkEventTemplate(key, source.Headers[name], source, ofEvent|expr.Subject|expr.Delivery|expr.Record)
	}
}

func (s scope) checkEventTemplate(key string, t expr.Template, source *Source, allowed expr.Kinds) {
	if source.FileType == FileTypeBinary {
		allowed &^= expr.Context | expr.Payload
	}
	s.checkPlaceholders(key, t, allowed)
	options, _ := source.Transform() // checkTransforming reports its error
	known := slices.Concat(slices.Sorted(maps.Keys(source.Context)), options.ContextNames())
	for _, name := range t.Names(expr.Context) {
		err := transform.CheckContext(name, known)
		switch {
		case err == nil || !s.sound("context") || !s.sound("recordTypes"):
		case len(source.Context) > 0 && name != expr.RecordType:
			s.fail(key, "context has no %s; did you mean %s?", name, nearest(name, known))
		default:
			s.fail(key, "%v", err)
		}
	}
}

func (s scope) checkAfterwards(source *Source) {
	var chosen []string
	for _, c := range []struct {
		key string
		on  bool
	}{{"noop", source.Noop}, {"delete", source.Delete}, {"move", !source.Move.IsZero()}} {
		if c.on {
			chosen = append(chosen, c.key)
		}
	}
	if len(chosen) > 1 {
		s.fail(chosen[1], "cannot go with %s: a finished file stays (noop), is deleted or is moved", chosen[0])
	}
	source.OnChangeExplicit = s.given("onChange")
	s.checkMove("move", source.Move, source)
	s.checkMove("moveFailed", source.MoveFailed, source)
	if source.OnChange == OnChangeAppend && source.FileType == FileTypeBinary {
		s.fail("onChange", "append cannot go with fileType: binary, which sends whole files")
	}
}

func (s scope) checkMove(key string, target expr.Template, source *Source) {
	s.checkPlaceholders(key, target, ofFile)
	moved := target.MoveMatcher(source.Name, source.Dir())
	taken := func(extension string) bool { return moved.Match("\x02." + extension) }
	switch {
	case target.IsZero():
	case moved.Match(anyName) || slices.ContainsFunc(source.IncludeExt, taken):
		s.fail(key, "moved files could not be told from new ones; move them to a folder, such as .done")
	case target.Kinds() != 0 && !target.Uses(expr.FileName) && !strings.HasSuffix(target.String(), "/"):
		s.warn(key, "with a placeholder this is the file's whole new name; if it is a folder, end it with /")
	case target.Kinds() != 0 && !strings.Contains(target.String(), "/") && !strings.ContainsFunc(target.Literal(""), unicode.IsLetter):
		s.warn(key, "a new file with a name of this form will be skipped as moved already; a folder, or a suffix such as .done, avoids that")
	}
}
