package config

// Splitting says how a source turns a file into records.
type Splitting struct {
	// The format. By default the extension under any compression or PGP suffix decides: `json` for .json, .ndjson, .jsonl
	// and .geojson, `xml` for .xml, `delimited` for .csv and .tsv. Otherwise a lone `jsonPath` or `xPath` decides, else it
	// is `delimited`. `binary` sends any file as chunks.
	FileType FileType `key:"fileType" oneof:"delimited json xml binary" shown:"by extension"`
	// The character set. A byte order mark or an XML declaration wins.
	Charset string `key:"charset" shown:"UTF-8"`
	// How files are compressed. Of a zip, each entry that is not hidden is read in turn.
	Compression Compression `key:"compression" oneof:"gzip zstd zip none" shown:"by extension"`
	// A file with the secret key that decrypts .pgp, .gpg and .asc files.
	PGPKeyFile string `key:"pgpKeyFile" local:"true"`
	// The passphrase of that key.
	PGPPassphrase Secret `key:"pgpPassphrase"`
	// A file with the public key whose signature every file must bear.
	PGPSignerFile string `key:"pgpSignerFile" local:"true"`
	// A larger record is rejected.
	MaxEventSize Size `key:"maxEventSize" shown:"what the broker takes" max:"1GiB"`
	// A bad record fails the file, where by default it is rejected and the file goes on.
	StopOnException bool `key:"stopOnException" default:"false"`
	// Parses the whole file first, and publishes nothing from one with a fault.
	Validate bool `key:"validate" default:"false"`
	// What ends a record of a delimited file: any text, in which `\n`, `\r` and `\t` may be typed as two characters.
	EventDelimiter string `key:"eventDelimiter" shown:"LF, CRLF or CR" exact:"true"`
	// `json` makes each row an object of strings. `text` leaves the record untouched.
	PayloadFormat PayloadFormat `key:"payloadFormat" default:"json" oneof:"json text"`
	// The first row is no event, and gives the names unless `paramNames` does.
	IgnoreHeaderLine bool `key:"ignoreHeaderLine" default:"false"`
	// The names of the columns: a list, or one text joined by the separator.
	ParamNames []string `key:"paramNames" shown:"column1, column2, …" exact:"true"`
	// What separates values: any text.
	ParamDelimiter string `key:"paramDelimiter" shown:"a comma, or the semicolon, tab or bar that the header line plainly uses" exact:"true"`
	// The character that encloses values, or `none`.
	Quote string `key:"quote" shown:"a double quote" exact:"true"`
	// The number of lines before the table.
	SkipLines int `key:"skipLines" default:"0"`
	// The number of lines after the table.
	SkipTrailingLines int `key:"skipTrailingLines" default:"0"`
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
	FileTypeText      FileType = "text"
	FileTypeBinary    FileType = "binary"

	CompressionNone Compression = "none"
	CompressionGzip Compression = "gzip"
	CompressionZstd Compression = "zstd"
	CompressionZip  Compression = "zip"

	PayloadJSON PayloadFormat = "json"
	PayloadText PayloadFormat = "text"
)
