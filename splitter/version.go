package splitter

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/sftpipe/sftpipe/splitter/internal/delimited"
	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

// The versions of the rules by which bytes become records. Any change to the number or the payload of a record that
// an earlier release gave needs a new version, or it would renumber the files that the release left unfinished.
const (
	// version1 took a first row for a record unless told otherwise, and every row below the header too.
	version1 = 1
	// currentVersion guesses the header, the dialect and the rows that are no records.
	currentVersion = 2
)

// Fingerprint is a hash of the options that influence the records, and of the version of the splitting rules.
// It stays the same between runs, and gives away no secret.
func (s *Splitter) Fingerprint() string { return s.fingerprint }

// Previous returns a Splitter with the same options and the previous version of the rules, to finish a file that an
// earlier release began. Its Fingerprint is the one that the release gave. It follows those rules for all but unusual
// titles and separators, so the caller must check its records against the delivered ones, and not use an old Position.
// Previous returns nil if the rules for these options have not changed, or if the release lacked one of the options.
func (s *Splitter) Previous() *Splitter {
	o := s.options
	if s.version == version1 || o.FileType == Binary || s.laterOptions() != "" {
		return nil
	}
	previous, _ := newSplitter(o, version1) // nil if that version refused the options
	return previous
}

// WithUnscopedContext returns a Splitter that gives the same records, with context values as earlier releases had them:
// each stayed until its path selected another, even inside a repetition of its ancestor.
func (s *Splitter) WithUnscopedContext() *Splitter {
	unscoped := *s
	unscoped.json.Path = s.json.WithUnscopedContext()
	unscoped.xml.Path = s.xml.WithUnscopedContext()
	return &unscoped
}

// laterOptions describes the options that version 1 did not have. It is empty if none is set.
func (s *Splitter) laterOptions() string {
	o := s.options
	var text string
	add := func(name string, isSet bool, value string) {
		if isSet {
			text += fmt.Sprintf("%s=%q ", name, value)
		}
	}
	add("escape", o.Escape != "", o.Escape)
	add("comment", o.Comment != "", o.Comment)
	add("entries", len(o.Entries) > 0, fmt.Sprintf("%q", o.Entries))
	add("maxExpansion", o.MaxExpansion != DefaultMaxExpansion, fmt.Sprint(o.MaxExpansion))
	add("fileType", o.FileType == XLSX || o.FileType == EDI, o.FileType)
	add("sheet", o.Sheet != "", o.Sheet)
	add("trailer", o.Trailer, "")
	add("mixedRows", o.MixedRows, "")
	add("recordLength", o.RecordLength != 0, fmt.Sprint(o.RecordLength))
	add("fieldsWidth", o.FieldsWidth != 0, fmt.Sprint(o.FieldsWidth))
	add("rawRows", o.RawRows, "")
	add("fieldColumns", len(o.FieldColumns) > 0, fmt.Sprintf("%q", o.FieldColumns))
	return text
}

// hash computes the fingerprint. For version 1 and for binary files its input is part of the stored format.
func (s *Splitter) hash(d *delimited.Options) string {
	o, t, h := s.options, d.Table, sha256.New()
	fmt.Fprintf(h, "%q %q %q %d %d %t %t\n", o.FileType, s.charset.Name(), o.Compression, o.MaxEventSize, o.MaxDocumentSize, o.Validate, o.StopOnException)
	fmt.Fprintf(h, "%q %q %t\n", s.pgp.Secrets.Fingerprints(), s.pgp.Signers.Fingerprints(), o.PGPPassphrase != "")
	fmt.Fprintf(h, "%q %q %q %q %t %t %d %d\n", d.End, d.Separator, d.Quote, typedNames(o, d.Separator), t.Header == table.HeaderPresent, t.Text,
		d.SkipLines, d.SkipTrailingLines)
	fmt.Fprintf(h, "%q %q %d\n", o.JSONPath, o.XPath, o.ChunkSize)
	for _, pairs := range []map[string]string{o.Namespaces, o.Context} {
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			fmt.Fprintf(h, "%q=%q ", key, pairs[key])
		}
		fmt.Fprintln(h)
	}
	fmt.Fprint(h, s.laterOptions())
	if s.version != version1 && o.FileType != Binary {
		fmt.Fprintf(h, "version %d %d %t %t %t\n", s.version, t.Header, t.GuessTitles, t.GuessFooters, d.GuessQuote)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}
