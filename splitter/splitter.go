// Package splitter splits delimited, JSON, XML and binary files into records, in memory that does not grow with the file.
// It reads through gzip, zstd, zip and PGP, and knows nothing of where files come from or where records go.
//
// A file's records depend on its name, its bytes and the options alone, never on where reads end, so a record's number
// means the same each time the file is read. The underlying reader is read once, from start to end. Only a bare io.EOF
// ends it: after any other error no partial record is given, and that error comes back as it came. A fault in the
// content is an [*Error]. Nothing of a PGP file is given before all of it is verified, and what must wait on disk
// is encrypted under a key that exists only in memory.
package splitter

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/splitter/internal/delimited"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// Splitter splits files by one set of options. It is safe for concurrent use.
type Splitter struct {
	options     Options // with the sizes' defaults filled in
	limits      record.Limits
	charset     charset.Charset
	pgp         codec.Opener
	table       *delimited.Format
	delimiters  string
	json        jsonPath
	xml         xmlPath
	fingerprint string
}

// mistakes collects what is wrong with the options, so that all of it is reported at once.
type mistakes []error

func (m *mistakes) add(option string, err error) {
	if err != nil {
		*m = append(*m, &OptionError{Option: option, Err: err})
	}
}

func (m *mistakes) oneOf(option, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		m.add(option, fmt.Errorf("%q is not one of %s", value, strings.Join(allowed, ", ")))
	}
}

func (m *mistakes) notNegative(option string, value int64) {
	if value < 0 {
		m.add(option, fmt.Errorf("%d is negative", value))
	}
}

// New checks the options. Its error joins one [*OptionError] for each mistake.
func New(o Options) (*Splitter, error) {
	var m mistakes
	o.FileType, o.Compression, o.PayloadFormat = strings.ToLower(o.FileType), strings.ToLower(o.Compression), strings.ToLower(o.PayloadFormat)
	m.oneOf("fileType", o.FileType, formatNames()...)
	m.oneOf("compression", o.Compression, string(codec.Gzip), string(codec.Zstd), string(codec.Zip), string(codec.None))
	if o.FileType == Binary && o.Compression == string(codec.Zip) {
		m.add("compression", errors.New("a binary file travels whole, so a zip archive cannot be unpacked into one"))
	}
	m.notNegative("maxEventSize", int64(o.MaxEventSize))
	m.notNegative("maxDocumentSize", o.MaxDocumentSize)
	m.notNegative("chunkSize", int64(o.ChunkSize))
	// No broker takes 1 GiB, and sums of sizes stay within 32 bits.
	o.MaxEventSize = min(cmp.Or(o.MaxEventSize, DefaultMaxEventSize), 1<<30)
	o.MaxDocumentSize = cmp.Or(o.MaxDocumentSize, DefaultMaxDocumentSize)
	o.ChunkSize = min(cmp.Or(o.ChunkSize, DefaultChunkSize), o.MaxEventSize)

	s := &Splitter{options: o, limits: record.Limits{Event: o.MaxEventSize, Document: o.MaxDocumentSize}}
	var err error
	s.charset, err = charset.Lookup(o.Charset)
	m.add("charset", err)
	s.pgp = pgpOpener(o, &m)
	table := tableOptions(o, &m)
	s.compilePaths(&m)
	if len(m) > 0 {
		return nil, errors.Join(m...)
	}
	s.table, s.delimiters = delimited.Compile(table, s.limits), table.End+table.Separator+table.Quote
	s.fingerprint = s.hash(table)
	return s, nil
}

func pgpOpener(o Options, m *mistakes) codec.Opener {
	secrets, err := codec.SecretKeys(o.PGPKey, o.PGPPassphrase)
	if errors.Is(err, codec.ErrPassphrase) {
		m.add("pgpPassphrase", err)
	} else {
		m.add("pgpKeyFile", err)
	}
	signers, err := codec.PublicKeys(o.PGPSigner)
	m.add("pgpSignerFile", err)
	if o.PGPSigner != nil && len(o.PGPSigner) == 0 {
		m.add("pgpSignerFile", errors.New("it is empty, so no signature could be checked"))
	}
	return codec.Opener{Secrets: secrets, Passphrase: o.PGPPassphrase, Signers: signers}
}

var unescape = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t")

func tableOptions(o Options, m *mistakes) delimited.Options {
	t := delimited.Options{
		End: unescape.Replace(o.EventDelimiter), Separator: unescape.Replace(o.ParamDelimiter), Quote: cmp.Or(o.Quote, `"`),
		Names: o.ParamNames, Header: o.IgnoreHeaderLine, Text: o.PayloadFormat == "text",
		SkipLines: o.SkipLines, SkipTrailingLines: o.SkipTrailingLines, RawRows: o.RawRows,
	}
	if o.Trailer {
		t.SkipTrailingLines = max(t.SkipTrailingLines, 1)
	}
	m.oneOf("payloadFormat", o.PayloadFormat, "json", "text")
	m.notNegative("skipLines", int64(o.SkipLines))
	m.notNegative("skipTrailingLines", int64(o.SkipTrailingLines))
	if len(t.Names) == 1 && (t.Separator == "" || strings.Contains(t.Separator, "\t")) {
		t.Names = []string{strings.ReplaceAll(t.Names[0], `\t`, "\t")}
	}
	if names, _ := delimited.SplitNames(t.Names, t.Separator); len(names) > delimited.MaxColumns {
		m.add("paramNames", fmt.Errorf("there are more than the limit of %d columns", delimited.MaxColumns))
	} else if !utf8.ValidString(strings.Join(names, ",")) {
		m.add("paramNames", errors.New("a name is not valid UTF-8"))
	}
	const longest = 1 << 10
	for _, d := range [][2]string{{"eventDelimiter", t.End}, {"paramDelimiter", t.Separator}} {
		if len(d[1]) > longest || !utf8.ValidString(d[1]) {
			m.add(d[0], fmt.Errorf("it must be valid UTF-8 of at most %d bytes", longest))
		}
	}
	switch {
	case strings.EqualFold(t.Quote, "none"), t.Text && o.Quote == "":
		t.Quote = ""
	case utf8.RuneCountInString(t.Quote) != 1, !utf8.ValidString(t.Quote), strings.ContainsAny(t.Quote, "\r\n"):
		m.add("quote", fmt.Errorf("%q is neither one character nor none", t.Quote))
	case strings.HasPrefix(t.Separator, t.Quote), strings.HasPrefix(t.End, t.Quote):
		m.add("quote", fmt.Errorf("a delimiter begins with %q too; set another quote, or none", t.Quote))
	}
	if !t.Text && t.Separator != "" && (t.Separator == t.End || (t.End == "" || t.End == "\n") && strings.ContainsAny(t.Separator, "\r\n")) {
		m.add("paramDelimiter", errors.New("it cannot be told from eventDelimiter"))
	}
	return t
}

// Fingerprint is a hash of the options that influence the records. It stays the same between runs and releases, and
// gives away no secret.
func (s *Splitter) Fingerprint() string { return s.fingerprint }

func (s *Splitter) hash(t delimited.Options) string {
	o, h := s.options, sha256.New()
	fmt.Fprintf(h, "%q %q %q %d %d %t %t\n", o.FileType, s.charset.Name(), o.Compression, o.MaxEventSize, o.MaxDocumentSize, o.Validate, o.StopOnException)
	fmt.Fprintf(h, "%q %q %t\n", s.pgp.Secrets.Fingerprints(), s.pgp.Signers.Fingerprints(), o.PGPPassphrase != "")
	fmt.Fprintf(h, "%q %q %q %q %t %t %d %d\n", t.End, t.Separator, t.Quote, t.Names, t.Header, t.Text, t.SkipLines, t.SkipTrailingLines)
	fmt.Fprintf(h, "%q %q %d\n", o.JSONPath, o.XPath, o.ChunkSize)
	for _, pairs := range []map[string]string{o.Namespaces, o.Context} {
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			fmt.Fprintf(h, "%q=%q ", key, pairs[key])
		}
		fmt.Fprintln(h)
	}
	if o.Trailer || o.RawRows {
		fmt.Fprintf(h, "%t %t\n", o.Trailer, o.RawRows)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}
