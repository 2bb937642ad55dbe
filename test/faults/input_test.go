//go:build unix

package faults

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// inputFormat is a way to write a file's records. In its templates, the first two numbers are a file's id and a
// record's number.
type inputFormat struct {
	extension string
	options   string // that a source needs for it
	fields    string // the option that makes its events typedEvent
	// head and tail enclose the records. COUNT in the tail is their number.
	head, separator, tail string
	good                  string
	broken                string // a record that the splitter rejects, if the format has such
	misfit                string // a record that fields rejects
	event                 string // of a good record, without fields
}

const (
	plainEvent = `{"file":"%d","n":"%d"}`
	typedEvent = `{"file":%d,"n":%d}`
	xmlEvent   = `<r><file>%d</file><n>%d</n></r>`
	fixedEvent = `%06d %09d`
	xlsxMain   = `xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"`
)

var (
	csvFormat = &inputFormat{
		extension: "csv", options: "paramNames: [file, n]", fields: typedFields, event: plainEvent,
		good: "%d,%d\n", broken: "%d,%d,surplus\n",
	}
	tsvFormat = &inputFormat{
		extension: "tsv", options: `ignoreHeaderLine: true, trailer: "T\t${count}"`, fields: typedFields, event: plainEvent,
		head: "file\tn\r\n", tail: "T\tCOUNT\r\n", good: "%d\t%d\r\n", misfit: "%d\t%dx\r\n",
	}
	ndjsonFormat = &inputFormat{
		extension: "ndjson", fields: typedFields, event: plainEvent,
		good: plainEvent + "\n", broken: `{"file":"%d","n":"%d"]` + "\n",
	}
	jsonFormat = &inputFormat{
		extension: "json", options: `jsonPath: "$.rows[*]"`, fields: typedFields, event: plainEvent,
		head: `{"rows":[`, separator: ",\n", tail: "]}", good: plainEvent, misfit: `{"file":"%d","n":"%dx"}`,
	}
	xmlFormat = &inputFormat{
		extension: "xml", options: "xPath: /rows/r", fields: typedFields, event: xmlEvent,
		head: "<rows>", tail: "</rows>", good: xmlEvent + "\n", misfit: "<r><file>%d</file><n>%dx</n></r>\n",
	}
	fixedFormat = &inputFormat{
		extension: "dat", options: "fileType: fixed", fields: fixedFields, event: fixedEvent,
		good: fixedEvent + "\n", misfit: "%06d %08d?\n",
	}
	ediFormat = &inputFormat{
		extension: "edi",
		fields:    "fields: {file: {from: segments.1.1, type: integer}, n: {from: segments.1.2, type: integer}}",
		head:      "UNB+UNOA:3+ACME+SHOP+260301:1015+R'", tail: "UNZ+COUNT+R'",
		good:   "UNH+%[1]dN%[2]d+ORDERS'BGM+%[1]d+%[2]d'UNT+3+%[1]dN%[2]d'",
		broken: "UNH+%[1]dN%[2]d+ORDERS'BGM+%[1]d+%[2]d'UNT+9+%[1]dN%[2]d'",
		event: `{"standard":"edifact","sender":"ACME","receiver":"SHOP","interchange":"R","type":"ORDERS","control":"%[1]dN%[2]d",` +
			`"segments":[["UNH","%[1]dN%[2]d","ORDERS"],["BGM","%[1]d","%[2]d"],["UNT","3","%[1]dN%[2]d"]]}`,
	}
	xlsxFormat = &inputFormat{
		extension: "xlsx", options: "paramNames: [file, n], ignoreHeaderLine: false", fields: typedFields, event: plainEvent,
		head: "<worksheet " + xlsxMain + "><sheetData>", tail: "</sheetData></worksheet>",
		good:   `<row><c><v>%d</v></c><c><v>%d</v></c></row>`,
		misfit: `<row><c><v>%d</v></c><c t="inlineStr"><is><t>%dx</t></is></c></row>`,
	}
)

const (
	fixedFields = "fields: {file: {at: 1-6, type: integer}, n: {at: 8-16, type: integer}}"
	// A filter leaves out the records after filterFrom, up to filterTo. They include a reject, or the end of a file.
	filterFrom, filterTo = 200, 520
)

// reading says what a source's files are, and how it makes events of them.
type reading struct {
	format      *inputFormat // with none, the files are CSV and JSON Lines, which give the same events
	compression string       // a suffix
	typed       bool         // the source has fields
	filtered    bool         // needs typed
	groupSize   int
	groupBy     bool // on a field that all of a file's records share, so that groupSize still decides
}

func (r reading) options() string {
	if r.format == nil {
		return csvFormat.options
	}
	options := []string{"stopOnException: false"} // the default, so that the list is never empty
	if r.format.options != "" {
		options = []string{r.format.options}
	}
	if r.typed {
		options = append(options, r.format.fields)
	}
	if r.filtered {
		options = append(options, fmt.Sprintf(`filterRecord: "${json.n} <= %d || ${json.n} > %d"`, filterFrom, filterTo))
	}
	if r.groupSize > 0 {
		options = append(options, fmt.Sprint("groupSize: ", r.groupSize))
	}
	if r.groupBy {
		options = append(options, "groupBy: file")
	}
	return strings.Join(options, ", ")
}

// badRecord is the template of a reject, or empty if there can be none.
func (r reading) badRecord() string {
	if r.typed && r.format.misfit != "" {
		return r.format.misfit
	}
	return r.format.broken
}

func (r reading) eventTemplate() string {
	if r.typed {
		return typedEvent
	}
	return r.format.event
}

// content returns a file with the records after a number.
func (f *file) content(after int) []byte {
	text := []byte(f.format.head)
	for n := after + 1; n <= f.records; n++ {
		if n > 1 {
			text = append(text, f.format.separator...)
		}
		template := f.format.good
		if f.bad(n) {
			template = f.badRecord()
		}
		text = fmt.Appendf(text, template, f.id, n)
	}
	text = append(text, strings.Replace(f.format.tail, "COUNT", fmt.Sprint(f.records), 1)...)
	if f.format == xlsxFormat {
		text = workbook(text)
	}
	return compress(text, f.compression, strings.TrimSuffix(f.name, f.compression))
}

// workbook puts a sheet into the smallest possible workbook. A library would take too long for millions of rows.
func workbook(sheet []byte) []byte {
	const (
		relation  = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
		relations = `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">` +
			`<Relationship Id="r" Type="` + relation + `/%s" Target="%s"/></Relationships>`
	)
	return zipped(map[string][]byte{
		"[Content_Types].xml":        []byte(`<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"/>`),
		"_rels/.rels":                fmt.Appendf(nil, relations, "officeDocument", "xl/workbook.xml"),
		"xl/_rels/workbook.xml.rels": fmt.Appendf(nil, relations, "worksheet", "worksheets/sheet1.xml"),
		"xl/workbook.xml": []byte(`<workbook ` + xlsxMain + ` xmlns:r="` + relation + `">` +
			`<sheets><sheet name="Rows" sheetId="1" r:id="r"/></sheets></workbook>`),
		"xl/worksheets/sheet1.xml": sheet,
	})
}

func zipped(entries map[string][]byte) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		must(must(archive.Create(name)).Write(entries[name]))
	}
	must(0, archive.Close())
	return file.Bytes()
}

func compress(text []byte, suffix, name string) []byte {
	var file bytes.Buffer
	var to io.WriteCloser
	switch suffix {
	case ".gz":
		to = gzip.NewWriter(&file)
	case ".zst":
		to = must(zstd.NewWriter(&file, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1)))
	case ".zip":
		return zipped(map[string][]byte{name: text})
	default:
		return text
	}
	must(to.Write(text))
	must(0, to.Close())
	return file.Bytes()
}

// must is for work in memory, which fails only by a mistake in a test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
