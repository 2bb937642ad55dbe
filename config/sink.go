package config

import (
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/schedule"
	"github.com/sftpipe/sftpipe/transform"
)

// Sink is a workflow that writes events to files on an SFTP server. The defaults that depend on other options are
// filled in, so FileName, FileType, Compression, ParamDelimiter, FileExist and Timezone are never unset.
type Sink struct {
	Name string
	Connection
	// The events to read. Wildcards work.
	Subject string `key:"subject" shown:"required"`
	// The stream to read.
	Stream string `key:"stream" shown:"the one that holds the subject"`
	// Where a new sink starts: at the first stored event, or with those that come later.
	Deliver Deliver `key:"deliver" default:"all" oneof:"all new"`
	// The name of the files: an expression that cannot leave the directory. With `${subject}`, `${header.X}` or
	// `${json.X}`, events are sorted into several files.
	FileName expr.Template `key:"fileName" shown:"${workflow}.txt; ${file:name} for binary"`
	// Puts `-000001` before the first dot of a name that has no `${index}`.
	Numbered bool `key:"numbered" shown:"true; false for binary"`
	// Closes a file at this many events.
	RotateEvents int64 `key:"rotateEvents" shown:"no limit"`
	// Closes a file before it passes this size, which only a single event may; 0 is no limit. The default does not
	// apply to names without a number, where it would cut a window in two.
	RotateSize Size `key:"rotateSize" default:"128MiB"`
	// Closes a file this long after its first event; 0 is no limit.
	RotateInterval time.Duration `key:"rotateInterval" default:"1m"` // 0 with RotateSchedule
	// A cron expression to use instead of the interval. Events are cut by their stored time, and `${date:window:…}`
	// names the window.
	RotateSchedule schedule.Schedule `key:"rotateSchedule"` // already in Timezone
	// The time zone of the schedule and of dates in names, such as `Europe/Zurich`.
	Timezone *time.Location `key:"timezone" shown:"the process's"`
	// Writes a file with no events for a quiet window of `rotateSchedule`.
	WriteEmpty bool `key:"writeEmpty" default:"false"`
	// The format. By default the extension under any compression or PGP suffix decides: `delimited` for .csv and .tsv,
	// `json` for .json (an array) and for .ndjson and .jsonl (compact lines), `xml` for .xml, else `text`, which is each
	// payload as it is. `fixed` puts each of `fields` at its place in a line. `binary` puts together the files of a binary source.
	FileType FileType `key:"fileType" oneof:"delimited fixed json xml text binary" shown:"by extension"`
	// The element that encloses the events of an XML file.
	RootElement string `key:"rootElement" default:"events"`
	// What ends each line: any text, in which `\n`, `\r` and `\t` may be typed as two characters. A fixed-width file
	// may have `none`.
	EventDelimiter string `key:"eventDelimiter" default:"\\n" exact:"true"` // with those escapes resolved
	// With `json`, objects become the rows of a delimited file. With `text`, each payload is a row already.
	PayloadFormat PayloadFormat `key:"payloadFormat" default:"json" oneof:"json text"`
	// The columns: a list, or one text joined by the separator. Without it, a new key adds a column, which starts a new
	// file if names are numbered.
	ParamNames []string `key:"paramNames" shown:"the keys of the file's first event" exact:"true"` // already split
	// The columns of a delimited or fixed-width file, each taken from a JSON event and written as its keys say.
	Fields Fields `key:"fields"`
	// The mark before the decimals of `fields` and of the trailer's sums.
	DecimalSeparator string `key:"decimalSeparator" oneof:". ," shown:"a point"`
	// Writes only the events that satisfy this. The others are counted in the file's notice.
	FilterRecord expr.Predicate `key:"filterRecord"`
	// The first line or lines of each file: an expression.
	Header expr.Template `key:"header" exact:"true"`
	// The last line or lines of each file: an expression that may also use `${count}` and `${sum:FIELD}`, with widths.
	Trailer string `key:"trailer" exact:"true"`
	// The characters in each line of a fixed-width file, header and trailer too. Spaces fill the rest.
	RecordLength int `key:"recordLength" shown:"up to the last field" min:"1" max:"1000000"`
	// Adds lines of nines to a fixed-width file until its lines are a multiple of this, as NACHA demands with 10.
	BlockingFactor int `key:"blockingFactor" shown:"none are added" min:"1" max:"1000"`
	// What separates values: any text.
	ParamDelimiter string `key:"paramDelimiter" shown:"a comma; a tab for .tsv" exact:"true"` // with escapes resolved
	// Starts a delimited file with the names of its columns.
	WriteHeaderLine bool `key:"writeHeaderLine" default:"true"`
	// Puts quotes around every value and column name of a delimited file.
	QuoteAll bool `key:"quoteAll" default:"false"`
	// Puts `'` before a cell that a spreadsheet would run. Numbers, phone numbers and plain words after a
	// sign are untouched.
	EscapeFormulas bool `key:"escapeFormulas" default:"true"`
	// The character set.
	Charset string `key:"charset" shown:"UTF-8"`
	// How files are compressed. Names that end in .gz or .zst are by default.
	Compression Compression `key:"compression" oneof:"gzip zstd none" shown:"by extension"`
	// A file with the public keys to encrypt for.
	PGPRecipientFile string `key:"pgpRecipientFile" local:"true"`
	// A file with the secret key to sign with.
	PGPKeyFile string `key:"pgpKeyFile" local:"true"`
	// The passphrase of that key.
	PGPPassphrase Secret `key:"pgpPassphrase"`
	// The name of a file while it is written: an expression in which `${file:name}` is the final name. It may name
	// another folder. `none` writes under the final name, for servers that refuse renames.
	TempFileName expr.Template `key:"tempFileName" shown:"a dot file beside it"` // unset with NoTempFile
	// An empty marker to write after each file, such as `${file:name}.done`.
	DoneFileName expr.Template `key:"doneFileName"`
	// The mode of the files, in octal, such as `640`.
	Chmod fs.FileMode `key:"chmod" shown:"the server's"` // 0 if unset
	// What to do when the name is taken. `Fail` waits, unhealthy, until it is free.
	FileExist FileExist `key:"fileExist" oneof:"Fail Override" shown:"Fail; Override for binary"`

	// JSONLines is true for a JSON file of lines, and false for one that is an array.
	JSONLines bool
	// NoTempFile is true for "tempFileName: none".
	NoTempFile bool
}

// HasIndex reports whether the names of files hold their number, which makes each name a new one.
func (s *Sink) HasIndex() bool { return s.Numbered || s.FileName.Uses(expr.Index) }

// Output returns the compiled fields and trailer.
func (s *Sink) Output() (*transform.Output, error) {
	return transform.NewOutput(transform.OutputOptions{
		Fields:           s.Fields.List(),
		DecimalSeparator: s.DecimalSeparator,
		Trailer:          s.Trailer,
		BlockLines:       s.BlockingFactor,
		HeaderLines:      len(slices.Collect(strings.Lines(s.Header.Literal("x")))),
	})
}

type (
	// Deliver says where a new sink starts.
	Deliver string
	// FileExist says what a sink does about a name that is taken.
	FileExist string
)

// The values of the options of the same names.
const (
	DeliverAll Deliver = "all"
	DeliverNew Deliver = "new"

	FileTypeFixed FileType = "fixed"

	FileExistFail     FileExist = "Fail"
	FileExistOverride FileExist = "Override"
)
