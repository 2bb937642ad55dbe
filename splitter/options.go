package splitter

// The values of Options.FileType.
const (
	Delimited = "delimited"
	Fixed     = "fixed"
	JSON      = "json"
	XML       = "xml"
	XLSX      = "xlsx"
	EDI       = "edi"
	Binary    = "binary"
)

// What the zero values of the sizes in Options stand for.
const (
	DefaultMaxEventSize    = 32 << 20
	DefaultMaxDocumentSize = 64 << 20
	DefaultChunkSize       = 256 << 10
	DefaultMaxExpansion    = 10_000
)

// Options say how files are split. The zero value of each is its default.
type Options struct {
	// FileType is Delimited, Fixed, JSON, XML, XLSX, EDI or Binary. By default a file's extension decides, then a lone JSONPath or XPath.
	FileType string
	// Charset is an IANA name, UTF-8 by default. A byte order mark or an XML declaration wins.
	Charset string
	// Compression is "gzip", "zstd", "bzip2", "zip", "tar" or "none". By default the extension decides, except for Binary.
	Compression string
	// Entries are globs that select the entries of an archive. Without them, one that mixes data files with others fails.
	Entries []string
	// MaxExpansion is how many times its size a compressed file may expand to, once past 64 MiB. It is 10,000 by default.
	MaxExpansion int
	// PGPKey holds the secret keys, armoured or not, that decrypt files named .pgp, .gpg or .asc.
	PGPKey []byte
	// PGPPassphrase unlocks PGPKey, or decrypts a file that was encrypted with a passphrase alone.
	PGPPassphrase string
	// PGPSigner holds public keys. If it is set, every file must be signed by one of them.
	PGPSigner []byte
	// MaxEventSize is the size of the largest payload, 32 MiB by default. A larger record is rejected.
	MaxEventSize int
	// MaxDocumentSize bounds a file whose path cannot be streamed, 64 MiB by default.
	MaxDocumentSize int64
	// ChunkSize is the size of the records of a Binary file, 256 KiB by default and never above MaxEventSize.
	ChunkSize int
	// Validate parses the whole file first, so that a fault or a reject fails it before its first record.
	Validate bool
	// StopOnException makes a bad record fail the file, where by default it is returned as a reject.
	StopOnException bool

	// EventDelimiter ends a record: by default LF, CRLF or CR. Here and in ParamDelimiter, a control character may be
	// typed as \n, \r, \t, \0, \x01 or \u0001.
	EventDelimiter string
	// PayloadFormat is "json" (the default), an object of strings, or "text", the record untouched.
	PayloadFormat string
	// IgnoreHeaderLine says whether the first row is a header, which is no event. If it is nil, the rows must show it.
	IgnoreHeaderLine *bool
	// ParamNames names the columns. A single element is split at the separator. A header must have as many columns,
	// and is matched by name if it has the same names.
	ParamNames []string
	// FieldColumns are the names of the columns that the caller will look for. A row that has most of them is a header.
	FieldColumns []string
	// ParamDelimiter separates values: by default a comma, or the semicolon, tab or bar that the header plainly uses.
	ParamDelimiter string
	// Quote is the character that encloses values, or "none". By default it is a double quote, or a single one where that is plain.
	Quote string
	// Escape is the character that makes the next one ordinary text, or "none". By default it is a backslash where that is plain.
	Escape string
	// Comment is the text with which the lines to skip begin, or "none". By default only plain comments are skipped.
	Comment string
	// SkipLines is the number of lines before the table. If it is nil, plain titles are skipped.
	SkipLines *int
	// SkipTrailingLines is the number of lines after the table, not counting blank lines at the very end.
	// If it is nil, plain totals and footers are skipped.
	SkipTrailingLines *int
	// Trailer makes the last line no record, and gives it to the Checker of [Reader.Precheck]. It counts as one of
	// SkipTrailingLines.
	Trailer bool
	// MixedRows says that rows are of several types. Then none is taken for a header, a title or a footer by its looks,
	// and they may differ in width.
	MixedRows bool
	// RecordLength is the number of characters in a record of a Fixed file. It cuts a file that has no line ends.
	RecordLength int
	// FieldsWidth is the last position that the caller reads in a Fixed record. Without RecordLength, a file that is
	// one line of twice that length fails, since all but its first record would be lost.
	FieldsWidth int
	// RawRows saves building JSON for a caller that uses [Reader.Row]. A row's Payload is then its own bytes.
	RawRows bool

	// Sheet is the name of a workbook's sheet, or its number from 1. By default it is the only visible one with content.
	Sheet string

	// JSONPath selects the records of a JSON file (RFC 9535), "$" by default.
	JSONPath string
	// XPath selects the records of an XML file (XPath 1.0), "/" by default.
	XPath string
	// Namespaces binds the prefixes of XPath and Context to namespace names.
	Namespaces map[string]string
	// Context names paths whose last value before each record Reader.Context gives.
	// One that begins with $ applies to JSON files, any other to XML files.
	Context map[string]string
}
