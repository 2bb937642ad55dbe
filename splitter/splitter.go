// Package splitter splits delimited, JSON, XML, Excel, EDI and binary files into records, in memory that does not grow
// with the file. It reads through gzip, zstd, bzip2, zip, tar and PGP, and knows nothing of where files come from or
// where records go.
//
// A file's records depend on its name, its bytes and the options alone, never on where reads end, so a record's number
// means the same each time the file is read. The underlying reader is read once, from start to end. Only a bare io.EOF
// ends it: after any other error no partial record is given, and that error comes back as it came. A fault in the
// content is an [*Error]. Nothing of a PGP file is given before all of it is verified, and what must wait on disk
// is encrypted under a key that exists only in memory.
package splitter

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/splitter/internal/delimited"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
	"github.com/sftpipe/sftpipe/splitter/internal/table"
)

// Splitter splits files by one set of options. It is safe for concurrent use.
type Splitter struct {
	options     Options // with the sizes' defaults filled in
	version     int
	fingerprint string
	limits      record.Limits
	charset     charset.Charset
	pgp         codec.Opener

	table      table.Options
	delimited  *delimited.Format
	delimiters string // the characters that the options give a meaning to
	json       jsonPath
	xml        xmlPath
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

func (m *mistakes) shortText(option, value string) {
	const longest = 1 << 10
	if len(value) > longest || !utf8.ValidString(value) {
		m.add(option, fmt.Errorf("it must be valid UTF-8 of at most %d bytes", longest))
	}
}

// New checks the options. Its error joins one [*OptionError] for each mistake.
func New(o Options) (*Splitter, error) { return newSplitter(o, currentVersion) }

func newSplitter(o Options, version int) (*Splitter, error) {
	var m mistakes
	o.FileType = strings.ToLower(o.FileType)
	o.Compression = strings.ToLower(o.Compression)
	o.PayloadFormat = strings.ToLower(o.PayloadFormat)
	m.oneOf("fileType", o.FileType, formatNames()...)
	checkLayers(o, &m)
	m.notNegative("maxEventSize", int64(o.MaxEventSize))
	m.notNegative("maxDocumentSize", o.MaxDocumentSize)
	m.notNegative("chunkSize", int64(o.ChunkSize))
	// No broker takes 1 GiB, and sums of sizes stay within 32 bits.
	o.MaxEventSize = min(cmp.Or(o.MaxEventSize, DefaultMaxEventSize), 1<<30)
	o.MaxDocumentSize = cmp.Or(o.MaxDocumentSize, DefaultMaxDocumentSize)
	o.ChunkSize = min(cmp.Or(o.ChunkSize, DefaultChunkSize), o.MaxEventSize)
	o.MaxExpansion = cmp.Or(o.MaxExpansion, DefaultMaxExpansion)

	s := &Splitter{options: o, version: version, limits: record.Limits{Event: o.MaxEventSize, Document: o.MaxDocumentSize}}
	var err error
	s.charset, err = charset.Lookup(o.Charset)
	m.add("charset", err)
	if version == version1 {
		s.charset = s.charset.Strict()
	}
	s.pgp = pgpOpener(o, &m)
	d := s.delimitedOptions(&m)
	s.compilePaths(&m)
	if len(m) > 0 {
		return nil, errors.Join(m...)
	}
	s.table = d.Table
	s.delimited = delimited.Compile(d)
	s.delimiters = d.End + d.Separator + d.Quote + d.Escape
	s.fingerprint = s.hash(&d)
	return s, nil
}

func checkLayers(o Options, m *mistakes) {
	m.oneOf("compression", o.Compression, string(codec.Gzip), string(codec.Zstd), string(codec.Bzip2), string(codec.Zip), tarCompression, string(codec.None))
	if o.FileType == Binary && (o.Compression == string(codec.Zip) || o.Compression == tarCompression) {
		m.add("compression", errors.New("a binary file is sent whole, so an archive cannot be unpacked into one"))
	}
	m.notNegative("maxExpansion", int64(o.MaxExpansion))
	for _, glob := range o.Entries {
		if _, err := path.Match(glob, ""); err != nil {
			m.add("entries", fmt.Errorf("%q is not a valid glob", glob))
		}
	}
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
