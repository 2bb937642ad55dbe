package splitter_test

import (
	"encoding/csv"
	"errors"
	"fmt"
	"html"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/xuri/excelize/v2"
	"pgregory.net/rapid"

	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/splitter"
)

const (
	sheetPart   = "xl/worksheets/sheet1.xml"
	stringsPart = "xl/sharedStrings.xml"
	stylesPart  = "xl/styles.xml"
	bookPart    = "xl/workbook.xml"
	linksPart   = "xl/_rels/workbook.xml.rels"
	linkType    = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
)

// parts are the entries of a workbook that is written by hand.
type parts map[string]string

// partsWith has one sheet, Data, with these rows.
func partsWith(rows string) parts {
	return parts{
		bookPart:  `<workbook xmlns:r="r"><sheets><sheet name="Data" r:id="a"/></sheets></workbook>`,
		linksPart: `<Relationships><Relationship Id="a" Type="` + linkType + `worksheet" Target="worksheets/sheet1.xml"/></Relationships>`,
		sheetPart: "<worksheet><sheetData>" + rows + "</sheetData></worksheet>",
	}
}

func (p parts) with(name, content string) parts {
	p[name] = content
	return p
}

func (p parts) zip(t fataler) string {
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(p)) {
		entries = append(entries, name, p[name])
	}
	return zipped(t, entries...)
}

// workbook is written by excelize. The rows go to Sheet1, and edit may change anything.
func workbook(t fataler, rows [][]any, edit func(*excelize.File) error) string {
	f := excelize.NewFile()
	defer f.Close()
	for i, row := range rows {
		check(t, f.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
	}
	if edit != nil {
		check(t, edit(f))
	}
	file, err := f.WriteToBuffer()
	check(t, err)
	return file.String()
}

var (
	// asLines gives each row as its line of CSV.
	asLines     = options{PayloadFormat: "text"}
	stock       = [][]any{{"item", "count"}, {"nut", 3}, {"bolt", 4.5}}
	stockEvents = lines(`{"item":"nut","count":"3"}`, `{"item":"bolt","count":"4.5"}`)
)

func TestNumbersAndDatesOfAWorkbook(t *testing.T) {
	for _, c := range []struct{ format, stored, want string }{
		{"General", "19.899999999999999", "19.9"},
		{"General", "0.30000000000000004", "0.3"},
		{"General", "5E-05", "0.00005"},
		{"General", "1.2345678901234568E+20", "123456789012346000000"},
		{"General", "999999999999999", "999999999999999"},
		{"General", "31001.0", "31001"},
		{"General", "-0", "0"},
		{"0.00", "1.005", "1.005"},
		{"00.0%", "0.5", "0.5"},
		{"00.00E+00", "5", "5"},
		{"00000", "1067", "01067"},
		{"000.00", "-5.5", "-005.5"},
		{`00000\-0000`, "10671234", "010671234"},
		{"[<=99]000;0", "7", "7"},
		{`#,##0.00\ [$SEK];[Red]-#,##0`, "1234.5", "1234.5"},
		{`0 "days"`, "3", "3"},
		{`[Red]General\ \d`, "3", "3"},
		{`"yes";"yes";"no"`, "1", "1"},
		{"@", "44197", "44197"},
		{"14", "44197", "2021-01-01"},
		{"14", "44197.176388888889", "2021-01-01T04:14:00"},
		{"14", "44197.999999999", "2021-01-02"},
		{"22", "44197", "2021-01-01T00:00:00"},
		{"31", "44197", "2021-01-01"},
		{"20", "0.6402777", "15:22:00"},
		{"20", "0", "00:00:00"},
		{"20", "44197.5", "2021-01-01T12:00:00"},
		{"46", "1.5", "36:00:00"},
		{"[mm]:ss", "-0.25", "-06:00:00"},
		{"mm:ss.000", "0.000014467592592592593", "00:00:01.250"},
		{"yyyy-mm-dd hh:mm:ss.00", "44197.000014467593", "2021-01-01T00:00:01.250"},
		{`DD\.MM\.YYYY;@`, "44197", "2021-01-01"},
		{`[$-F800]dddd\,\ mmmm\ dd\,\ yyyy`, "44197", "2021-01-01"},
		{`[$-411]ggge"年"m"月"`, "44197", "2021-01-01"},
		{"mmm", "44197", "2021-01-01"},
		{"h:mm AM/PM", "0.5", "12:00:00"},
		{"14", "1", "1900-01-01"},
		{"14", "59", "1900-02-28"},
		{"14", "61", "1900-03-01"},
		{"14", "-1", "1899-12-29"},
		{"14", "2958465", "9999-12-31"},
		{"14", "20210101", "20210101"},
	} {
		id, custom := c.format, ""
		if number, _ := strconv.Atoi(c.format); number == 0 {
			id, custom = "164", `<numFmts><numFmt numFmtId="164" formatCode="`+html.EscapeString(c.format)+`"/></numFmts>`
		}
		styles := `<styleSheet>` + custom + `<cellStyleXfs><xf/></cellStyleXfs><cellXfs><xf/><xf numFmtId="` + id + `"/></cellXfs>` +
			`<dxfs><dxf><numFmt numFmtId="164" formatCode="[h]"/></dxf></dxfs></styleSheet>`
		file := partsWith(`<row><c s="1"><v>`+c.stored+`</v></c></row>`).with(stylesPart, styles).zip(t)
		if got := transcript(drain(newSplitter(t, asLines).Split("a.xlsx", strings.NewReader(file)))); !slices.Equal(got, lines(c.want)) {
			t.Errorf("%s with the format %s: got %q, want %s", c.stored, c.format, got, c.want)
		}
	}
}

func TestWorkbooksAsProgramsWriteThem(t *testing.T) {
	row := func(cells string) parts { return partsWith("<row>" + cells + "</row>") }
	shared := `<sst><si><t>東京</t><rPh sb="0" eb="2"><t>トウキョウ</t></rPh></si><si/>` +
		`<si><r><t xml:space="preserve">a </t></r><r><rPr><b/></rPr><t>&lt;b</t></r></si></sst>`
	dateStyle := `<styleSheet><cellXfs><mc:AlternateContent><mc:Choice><xf/></mc:Choice><mc:Fallback><xf/></mc:Fallback></mc:AlternateContent>` +
		`<xf numFmtId="14"/></cellXfs></styleSheet>`
	strict := parts{
		"_rels/.rels":           `<Relationships><Relationship Type="http://purl.oclc.org/ooxml/officeDocument/relationships/officeDocument" Target="/b/Book.xml"/></Relationships>`,
		"b/book.xml":            `<x:workbook><x:sheets><x:sheet name="Data" rel:id="a"/></x:sheets></x:workbook>`,
		"b/_rels/book.xml.rels": `<Relationships><Relationship Id="a" Type="http://purl.oclc.org/ooxml/officeDocument/relationships/worksheet" Target="../my%20data.xml"/></Relationships>`,
		"my data.xml": "\ufeff<x:worksheet>\n <x:sheetData>\n <x:row>\n <x:c t='d'>\n <x:v>2021-01-01T00:00:00Z</x:v></x:c>" +
			`<x:c t="d"><x:v>2021-01-01T04:13:59.9999</x:v></x:c><x:c t="d"><x:v>04:14:00</x:v></x:c></x:row></x:sheetData></x:worksheet>`,
	}
	run(t, []fileCase{
		{"shared.xlsx", row(`<c t="s"><v>0</v></c><c t="s"><v>1</v></c><c t="s"><v>2</v></c>`).with(stringsPart, shared).zip(t), asLines, lines("東京,,a <b")},
		{"inline.xlsm", row(`<c t="inlineStr"><is><t><![CDATA[a&"b"]]></t></is></c>`).zip(t), asLines, lines(`"a&""b"""`)},
		{"escapes.xlsx", row(`<c t="str"><v>a_x000D_` + "\n" + `_x005F_x000D__xD83D__xDE00__xD83D__x12</v></c>`).zip(t), options{IgnoreHeaderLine: new(false)},
			lines(`{"column1":"a\r\n_x000D_😀_xD83D__x12"}`)},
		{"results.xlsx", row(`<c t="b"><f>TRUE()</f><v>1</v></c><c t="b"><v>0</v></c><c t="e"><f>1/0</f><v>#DIV/0!</v></c>` +
			`<c t="str"><f>""</f><v/></c><c><f>1+1</f><v>2</v></c>`).zip(t), asLines, lines("true,false,#DIV/0!,,2")},
		{"no result.xlsx", row(`<c><v>1</v></c><c><f>1+1</f><v/></c>`).zip(t), asLines, lines("reject 1…cell B1 has a formula without a saved result")},
		{"sparse.xlsx", partsWith(`<row r="3"><c r="B3"><v>1</v></c><c><v>2</v></c></row><row r="9"><c r="A9"><v>3</v></c><c r="XFD9" s="1"/></row>`).zip(t),
			asLines, lines(",1,2", "3,,")},
		{"1904.xlsx", row(`<c s="1"><v>42735</v></c><c s="1"><v>0</v></c>`).with(stylesPart, dateStyle).
			with(bookPart, `<workbook><workbookPr date1904="true"/><sheets><sheet name="Data" r:id="a"/></sheets></workbook>`).zip(t), asLines, lines("2021-01-01,1904-01-01")},
		{"strict.xlsx", strict.zip(t), asLines, lines("2021-01-01,2021-01-01T04:14:00,04:14:00")},
		{"empty.xlsx", workbook(t, nil, nil), options{}, nil},
		{"named.dat", workbook(t, stock, nil), options{FileType: splitter.XLSX}, stockEvents},
	})
}

func TestTheRowsOfASheetAreThoseOfATable(t *testing.T) {
	report := workbook(t, [][]any{{"Stock report"}, {}, {"item", "count", "note"}, {"nut", 3, "M4"}, {}, {"bolt", 4.5}, {"washer", 1}, {}, {"Total", 8.5}}, nil)
	events := lines(`{"item":"nut","count":"3","note":"M4"}`, `{"item":"bolt","count":"4.5","note":""}`, `{"item":"washer","count":"1","note":""}`)
	run(t, []fileCase{
		{"guessed.xlsx", report, options{}, events},
		{"counted.xlsx", report, options{SkipLines: new(2), SkipTrailingLines: new(3)}, events[:2]},
		{"comment.xlsx", report, options{Comment: "nu", SkipTrailingLines: new(1)}, events[1:]},
		{"names.xlsx", workbook(t, stock, nil), options{ParamNames: lines("count", "item")}, lines(`{"count":"3","item":"nut"}`, `{"count":"4.5","item":"bolt"}`)},
		{"unclear.xlsx", workbook(t, [][]any{{"a", "b"}, {"c", "d"}}, nil), options{}, lines(`fault…sheet "Sheet1"…ignoreHeaderLine`)},
	})
	r := newSplitter(t, options{}).Split("a.xlsx", strings.NewReader(report))
	records, err := drain(r)
	check(t, err)
	if notes := strings.Join(r.Summary().Notes, "\n"); !matches(notes, "…Stock report…Total,8.5") || records[1].Line != 6 {
		t.Errorf("the notes are %q, and the second record is on line %d", notes, records[1].Line)
	}
}

func TestChoosingASheet(t *testing.T) {
	book := func(rows [][]any, name string, visible bool) string {
		return workbook(t, rows, func(f *excelize.File) error {
			_, err := f.NewSheet(name)
			_, emptyErr := f.NewSheet("Empty")
			return errors.Join(err, emptyErr, f.SetCellValue(name, "A1", 7), f.SetSheetVisible(name, visible))
		})
	}
	two, seven := book(stock, "Rates", true), lines(`{"column1":"7"}`)
	run(t, []fileCase{
		{"several.xlsx", two, options{}, lines(`fault…several sheets…set sheet…1 "Sheet1", 2 "Rates", 3 "Empty"`)},
		{"name.xlsx", two, options{Sheet: "rates"}, seven},
		{"number.xlsx", two, options{Sheet: "1"}, stockEvents},
		{"name before number.xlsx", book(stock, "1", true), options{Sheet: "1"}, seven},
		{"absent.xlsx", two, options{Sheet: "4"}, lines(`fault…no sheet "4"…"Rates"`)},
		{"zero.xlsx", two, options{Sheet: "0"}, lines(`fault…no sheet "0"`)},
		{"not the first.xlsx", book(nil, "Rates", true), options{}, seven},
		{"one hidden.xlsx", book(stock, "Rates", false), options{}, stockEvents},
		{"hidden and named.xlsx", book(stock, "Rates", false), options{Sheet: "Rates"}, seven},
		{"only hidden.xlsx", book(nil, "Rates", false), options{}, lines(`fault…only hidden sheets…2 "Rates" (hidden)`)},
	})
}

func TestABadWorkbookFailsBeforeItsFirstRow(t *testing.T) {
	second := func(name, cells, want string) fileCase {
		file := partsWith(`<row><c><v>1</v></c></row><row><c><v>2</v></c>` + cells + `</row>`).zip(t)
		return fileCase{name + ".xlsx", file, options{}, lines(`fault cutOff=false…sheet "Data", cell ` + want)}
	}
	good, none := workbook(t, stock, nil), options{}
	locked, err := excelize.Encrypt([]byte(good), &excelize.Options{Password: "secret"})
	check(t, err)
	old := "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + strings.Repeat("\x00", 600)
	noSheet := partsWith("")
	delete(noSheet, sheetPart)
	run(t, []fileCase{
		second("number", `<c><v>1,5</v></c>`, `B2: the value "1,5" is not a number`),
		second("NaN", `<c><v>NaN</v></c>`, "B2…not a number"),
		second("shared string", `<c r="AB2" t="s"><v>0</v></c>`, "AB2…shared string"),
		second("order", `<c r="A2"><v>1</v></c>`, "…out of order"),
		second("row order", `</row><row r="2">`, `…the number "2"`),
		second("columns", `<c r="XFE2"><v>1</v></c>`, "XFE2…limit of 16384 columns"),
		second("XML", `<c><v>1</c>`, "B2…end tag"),
		second("long text", `<c t="str"><v>`+strings.Repeat("a", 2<<20)+`</v></c>`, "B2…limit of 1 MiB"),
		{"checksum.xlsx", replaced(partsWith("<row><c><v>1</v></c></row>").zip(t), "<v>1", "<v>2"), none, lines(`fault…sheet "Data"…checksum`)},
		{"no sheet.xlsx", noSheet.zip(t), none, lines(`fault…sheet "Data"…lacks the part`)},
		{"cut off.xlsx", good[:len(good)/2], none, lines("fault cutOff=true…cut off")},
		{"no bytes.xlsx", "", none, lines("fault cutOff=true…cut off")},
		{"password.xlsx", string(locked), none, lines("fault…has a password")},
		{"old.xlsx", old, none, lines("fault…old .xls format")},
		{"old.xls", old, none, lines("fault…old Excel workbook (.xls)")},
		{"new.xls", good, none, lines("fault…fileType to xlsx")},
		{"table.xlsx", "a,b\n1,2\n", none, lines("fault…not an Excel workbook…delimited")},
		{"archive.xlsx", zipped(t, "a.csv", "a,b\n"), none, lines("fault…zip archive, but not an Excel workbook")},
	})
}

func TestAWorkbookPastTheArchiveLimitsIsRefused(t *testing.T) {
	crowded := partsWith("")
	for i := range 10_000 {
		crowded[fmt.Sprint(i)] = ""
	}
	long := "<sst><si><t>" + strings.Repeat("a", 30_000) + "</t></si></sst>"
	for want, p := range map[string]parts{
		"10,000 entries":       crowded,
		"zip: …maxExpansion":   partsWith(strings.Repeat(" ", 65<<20)),
		"xlsx: …maxExpansion":  partsWith(strings.Repeat(`<row><c t="s"><v>0</v></c></row>`, 3000)).with(stringsPart, long),
		"xlsx: …maxExpansion…": partsWith(strings.Repeat(`<row><c r="XFD"><v>0</v></c></row>`, 5000)),
	} {
		got := transcript(drain(newSplitter(t, options{MaxExpansion: 100}).Split("a.xlsx", strings.NewReader(p.zip(t)))))
		if len(got) != 1 || !matches(got[0], "fault…"+want) {
			t.Errorf("got %.200q, want %s", got, want)
		}
	}
}

func TestWorkbooksWithinLayers(t *testing.T) {
	book, key := workbook(t, stock, nil), newPGPKey(t)
	run(t, []fileCase{
		{"a.xlsx.gz", compressed(t, codec.Gzip, book), options{}, stockEvents},
		{"a.zip", zipped(t, "a.xlsx", book, "b.xlsx", book), options{}, slices.Concat(stockEvents, stockEvents)},
		{"a.xlsx.pgp", sealed(t, key, nil, false, book), options{PGPKey: key}, stockEvents},
		{"validated.xlsx", book, options{Validate: true}, stockEvents},
	})
	for _, n := range []int{0, 600, len(book)} {
		records, err := drain(newSplitter(t, options{}).Split("a.xlsx", io.MultiReader(strings.NewReader(book[:n]), iotest.ErrReader(errLost))))
		if err != errLost || len(records) > 0 {
			t.Errorf("lost at %d: %q", n, transcript(records, err))
		}
	}
}

// drawCell returns a value for excelize, and the text that it must become.
func drawCell(t *rapid.T) (any, string) {
	switch rapid.IntRange(0, 6).Draw(t, "kind") {
	case 0:
		return nil, ""
	case 1:
		value := rapid.Bool().Draw(t, "boolean")
		return value, strconv.FormatBool(value)
	case 2:
		value := rapid.IntRange(-1e14, 1e14).Draw(t, "integer")
		return value, strconv.Itoa(value)
	case 3:
		value := float64(rapid.IntRange(-1e12, 1e12).Draw(t, "digits")) / 1e7
		return value, strconv.FormatFloat(value, 'f', -1, 64)
	case 4:
		const hour = 3600 // with one at least, excelize chooses a format that shows the time
		value := time.Unix(rapid.Int64Range(0, 40_000).Draw(t, "day")*24*hour+rapid.Int64Range(hour, 24*hour-1).Draw(t, "second"), 0).UTC()
		return value, value.Format("2006-01-02T15:04:05")
	}
	value := rapid.StringMatching(`[a-c<&ü東][a-c ,"\\\n<&ü東]{0,8}`).Draw(t, "text")
	return value, value
}

func TestAWorkbookGivesTheEventsOfItsCSV(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cells, texts := [][]any{{"id", "b", "c"}}, [][]string{{"id", "b", "c"}}
		for i := range rapid.IntRange(1, 8).Draw(t, "rows") {
			b, bText := drawCell(t)
			c, cText := drawCell(t)
			cells = append(cells, []any{i, b, c})
			texts = append(texts, lines(strconv.Itoa(i), bText, cText))
		}
		is1904 := rapid.Bool().Draw(t, "1904")
		book := workbook(t, nil, func(f *excelize.File) error {
			err := f.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &is1904})
			for i, row := range cells {
				err = errors.Join(err, f.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
			}
			return err
		})
		var file strings.Builder
		check(t, csv.NewWriter(&file).WriteAll(texts))
		s := newSplitter(t, options{IgnoreHeaderLine: new(true), ParamDelimiter: ",", Escape: "none"})
		want, got := transcript(drain(s.Split("a.csv", strings.NewReader(file.String())))), transcript(drain(s.Split("a.xlsx", strings.NewReader(book))))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal("(-CSV +workbook)\n", diff)
		}
	})
}

// The strings outgrow what is kept in memory, and the sheet refers to them out of order.
func TestSharedStringsOnDiskAgreeWithExcelize(t *testing.T) {
	const rows = 3000
	folder := t.TempDir()
	book := workbook(t, nil, func(f *excelize.File) (err error) {
		for i := range rows {
			err = errors.Join(err, f.SetCellStr("Sheet1", fmt.Sprint("A", i*7919%rows+1), fmt.Sprint(i, strings.Repeat("é", i%97*35))))
		}
		return err
	})
	oracle, err := excelize.OpenReader(strings.NewReader(book))
	check(t, err)
	defer oracle.Close()
	want, err := oracle.GetRows("Sheet1")
	check(t, err)

	t.Setenv("TMPDIR", folder)
	got := transcript(drain(newSplitter(t, asLines).Split("a.xlsx", strings.NewReader(book))))
	if len(got) != rows || !slices.Equal(got, slices.Concat(want...)) {
		t.Errorf("%d rows, which differ from excelize's", len(got))
	}
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}

	t.Setenv("TMPDIR", folder+"/absent")
	if _, err := drain(newSplitter(t, asLines).Split("a.xlsx", strings.NewReader(book))); err == nil || errors.As(err, new(*splitter.Error)) {
		t.Errorf("a failure of the disk gave %v", err)
	}
}

func checkWorkbook(t fataler, rows, shared, format string) {
	styles := `<styleSheet><numFmts><numFmt numFmtId="1" formatCode="` + format + `"/></numFmts><cellXfs><xf/><xf numFmtId="1"/></cellXfs></styleSheet>`
	file := partsWith(rows).with(stringsPart, "<sst>"+shared+"</sst>").with(stylesPart, styles).zip(t)
	checkRereading(t, "a.xlsx", file, options{IgnoreHeaderLine: new(false), SkipTrailingLines: new(len(format) % 2), MaxEventSize: 100})
}

func TestAnySheetKeepsTheInvariants(t *testing.T) {
	pieces := rapid.SampledFrom(lines(`</row><row>`, `</row><row>`, `</row><row r="20">`, `<c r="D1"/>`, `<c><v>1.50</v></c>`, `<c s="1"><v>44197.5</v></c>`,
		`<c t="s"><v>0</v></c>`, `<c t="str"><v>Total</v></c>`, `<c t="str"><v>"_x0000_</v></c>`, `<c><f>1</f></c>`, `<c><v>1e99</v></c>`))
	rapid.Check(t, func(t *rapid.T) {
		checkWorkbook(t, "<row>"+strings.Join(rapid.SliceOfN(pieces, 5, 25).Draw(t, "cells"), "")+"</row>", "<si><t>a,b</t></si>",
			rapid.SampledFrom(lines("d", "000", "[h]:mm")).Draw(t, "format"))
	})
}

func FuzzXLSX(f *testing.F) {
	f.Add(`<row r="2"><c r="B2" s="1"><v>44197.25</v></c><c t="s"><v>0</v></c></row>`, "<si><r><t>a_x000D_</t></r><rPh/></si>", "d/m/y h:mm:ss.0")
	f.Add(`<row><c t="d"><v>2021-01-01</v></c><c t="inlineStr"><is><t>&amp;</t></is></c><c s="1"><f>1</f><v>-1e-3</v></c></row>`, "", "000")
	f.Fuzz(func(t *testing.T, rows, shared, format string) { checkWorkbook(t, rows, shared, format) })
}
