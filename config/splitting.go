package config

// Splitting says how a source turns a file into records.
type Splitting struct {
	// The format. By default the extension under any compression or PGP suffix decides: `json` for .json, .ndjson, .jsonl
	// and .geojson, `xml` for .xml, `xlsx` for .xlsx and .xlsm, `edi` for .edi, .x12 and .edifact, `delimited` for .csv and
	// .tsv. Otherwise a lone `jsonPath` or `xPath` decides, else it is `delimited`.
	// `fixed` is for fixed-width files, and `binary` sends any file as chunks.
	FileType FileType `key:"fileType" oneof:"delimited fixed json xml xlsx edi binary" shown:"by extension"`
	// The character set. A byte order mark or an XML declaration wins.
	Charset string `key:"charset" shown:"UTF-8"`
	// How files are compressed or archived. The entries of a zip or tar archive are read in turn, but for hidden ones.
	Compression Compression `key:"compression" oneof:"gzip zstd bzip2 zip tar none" shown:"by extension"`
	// Globs that select the entries of an archive, such as `*.csv`. Without them, an archive that mixes data files with
	// others fails.
	Entries []string `key:"entries" shown:"all"`
	// How many times its size a compressed file may expand to, once past 64 MiB.
	MaxExpansion int `key:"maxExpansion" default:"10000" min:"1"`
	// A file with the secret key that decrypts .pgp, .gpg and .asc files.
	PGPKeyFile string `key:"pgpKeyFile" local:"true"`
	// The passphrase of that key.
	PGPPassphrase Secret `key:"pgpPassphrase"`
	// A file with the public key whose signature every file must bear.
	PGPSignerFile string `key:"pgpSignerFile" local:"true"`
	// A larger record is rejected.
	MaxEventSize Size `key:"maxEventSize" shown:"what the broker takes" max:"1GiB"`
	// A bad record fails the file, where by default it is rejected and the file continues.
	StopOnException bool `key:"stopOnException" default:"false"`
	// Parses the whole file first, and publishes nothing from one with a fault.
	Validate bool `key:"validate" default:"false"`
	// What ends a record of a delimited file: any text, in which a control character may be typed as `\n`, `\r`, `\t`, `\0` or `\u0001`.
	EventDelimiter string `key:"eventDelimiter" shown:"LF, CRLF or CR" exact:"true"`
	// `json` makes each row an object of strings. `text` leaves the record untouched.
	PayloadFormat PayloadFormat `key:"payloadFormat" default:"json" oneof:"json text"`
	// Whether the first row is a header, which is no event and gives the names unless `paramNames` does.
	IgnoreHeaderLine *bool `key:"ignoreHeaderLine" shown:"detected, or else the file fails"`
	// The names of the columns: a list, or one text joined by the separator. A header must have as many, and is matched
	// by name if it has the same ones.
	ParamNames []string `key:"paramNames" shown:"column1, column2, …" exact:"true"`
	// What separates values: any text, typed as for `eventDelimiter`.
	ParamDelimiter string `key:"paramDelimiter" shown:"a comma, or a detected semicolon, tab or bar" exact:"true"`
	// The character that encloses values, or `none`.
	Quote string `key:"quote" shown:"a double quote, or a detected single quote" exact:"true"`
	// The character that makes the next one ordinary text, usually a backslash, or `none`.
	Escape string `key:"escape" shown:"none, or a detected backslash" exact:"true"`
	// Lines that start with this text are skipped. With `none`, no line is a comment.
	Comment string `key:"comment" shown:"detected comments are skipped" exact:"true"`
	// The number of lines before the table.
	SkipLines *int `key:"skipLines" shown:"detected titles are skipped"`
	// The number of lines after the table. With any number, 0 too, every other row is a record.
	SkipTrailingLines *int `key:"skipTrailingLines" shown:"detected totals and footers are skipped"`
	// The sheet of a workbook: its name, or its number from 1.
	Sheet string `key:"sheet" shown:"the only visible sheet with content" exact:"true"`
	// The number of characters in a fixed-width record. It cuts a file that has no line ends.
	RecordLength int `key:"recordLength" shown:"a record is a line" min:"1" max:"1000000"`
	// Selects the records of a JSON file (RFC 9535).
	JSONPath string `key:"jsonPath" shown:"$" exact:"true"`
	// Selects the records of an XML file (XPath 1.0).
	XPath string `key:"xPath" shown:"/" exact:"true"`
	// The namespace of each prefix in `xPath` and `context`.
	Namespaces map[string]string `key:"namespaces" shown:"the document's"`
	// Names for paths that can be streamed. `${context.NAME}` is the last value seen before the record.
	Context map[string]string `key:"context"`
	// The largest file for a path that cannot be streamed.
	MaxDocumentSize Size `key:"maxDocumentSize" default:"64MiB" min:"1"`
}

type (
	// FileType is the format of a file.
	FileType string
	// Compression is the way in which a file is compressed.
	Compression string
	// PayloadFormat says whether the event of a row is a JSON object or the row itself.
	PayloadFormat string
)

// The values of the options of the same names. Only a sink has FileTypeText, and only a source CompressionZip.
const (
	FileTypeDelimited FileType = "delimited"
	FileTypeJSON      FileType = "json"
	FileTypeXML       FileType = "xml"
	FileTypeXLSX      FileType = "xlsx"
	FileTypeEDI       FileType = "edi"
	FileTypeText      FileType = "text"
	FileTypeBinary    FileType = "binary"

	CompressionNone Compression = "none"
	CompressionGzip Compression = "gzip"
	CompressionZstd Compression = "zstd"
	CompressionZip  Compression = "zip"

	PayloadJSON PayloadFormat = "json"
	PayloadText PayloadFormat = "text"
)
