package transform

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sftpipe/sftpipe/splitter"
)

func withHeader() splitter.Options { return splitter.Options{IgnoreHeaderLine: new(true)} }

func mustNew(t testing.TB, split splitter.Options, o Options) *Transformer {
	t.Helper()
	transformer, err := New(split, o)
	if err != nil {
		t.Fatal(err)
	}
	return transformer
}

// describe writes an event as its payload, and a reject as "REASON <- PAYLOAD".
func describe(r splitter.Record) string {
	if r.Reject != "" {
		return r.Reject + " <- " + string(r.Payload)
	}
	return string(r.Payload)
}

// readAll describes each record, and last the error if there is one.
func readAll(r *Reader) []string {
	defer r.Close()
	var all []string
	for {
		record, err := r.Next()
		if err == io.EOF {
			return all
		}
		if err != nil {
			return append(all, "error: "+err.Error())
		}
		all = append(all, describe(record))
	}
}

func expect(t *testing.T, transformer *Transformer, name, content string, want ...string) {
	t.Helper()
	got := readAll(transformer.Split(Env{Name: name, Workflow: "prices"}, strings.NewReader(content)))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", name, diff)
	}
}

func from(paths ...string) []string { return paths }

func TestValues(t *testing.T) {
	decimal := Field{Type: Decimal}
	zurich := Field{Type: Timestamp, Timezone: "Europe/Zurich"}
	yesNo := []Replacement{{"ja", json.RawMessage("true")}, {"01", json.RawMessage(`"1"`)}}
	for _, c := range []struct {
		field           Field
		separator, cell string
		want            string // the JSON, or "!" and a part of the reason
	}{
		{Field{}, "", " a\\ ", `" a\\ "`},
		{Field{}, "", "", `""`},
		{Field{Type: String}, "", " 007 ", `"007"`},
		{Field{Type: String}, "", " ", `null`},
		{Field{Type: Decimal, Format: from("0.00")}, ",", "1.234,5", `1234.50`},
		{Field{Type: Decimal, Format: from("0.00")}, "", "0.125", `!more than the 2 decimals`},
		{Field{Type: Integer}, "", "+007", `7`},
		{Field{Type: Integer}, ",", "1.000,00", `1000`},
		{Field{Type: Integer}, "", "2.000", `!set decimalSeparator`},
		{Field{Type: Integer}, "", "-250.000", `!set decimalSeparator`},
		{Field{Type: Integer}, ",", "2.000", `2000`},
		{Field{Type: Integer}, ".", "2.000", `2`},
		{Field{Type: Integer}, "", "2.00", `2`},
		{Field{Type: Integer}, "", "0.000", `0`},
		{Field{Type: Integer}, "", "2000.000", `2000`},
		{Field{Type: Integer}, "", "1.5", `!"1.5" is not an integer`},
		{decimal, "", "19.90", `19.90`},
		{decimal, "", "12345678901234567890.123456789", `12345678901234567890.123456789`},
		{decimal, "", "5-", `-5`},
		{decimal, "", "(.5)", `-0.5`},
		{decimal, "", "−5.", `-5`},
		{decimal, "", "-0.00", `0.00`},
		{decimal, "", "--5", `!is not a number`},
		{decimal, "", "NaN", `!is not a number`},
		{decimal, "", "1.23E+11", `!rounded away`},
		{decimal, "", "-1.990E+01", `-19.90`},
		{decimal, ",", "1,5e-05", `0.000015`},
		{decimal, "", "1,234", `!decimalSeparator`},
		{decimal, "", strings.Repeat("1", 1001), `!limit of 1000 digits`},
		{decimal, ".", "1,234,567.8", `1234567.8`},
		{decimal, ".", "1'234.5", `1234.5`},
		{decimal, ",", "1\u00a0234,5", `1234.5`},
		{decimal, ",", "12.5", `!groups of three`},
		{decimal, ",", "0.125", `!groups of three`},
		{decimal, ",", "1234.567", `!groups of three`},
		{decimal, ",", "1.234 567", `!groups of three`},
		{Field{Type: Decimal, Scale: 2}, "", "0003521", `35.21`},
		{Field{Type: Decimal, Scale: 3}, "", "5-", `-0.005`},
		{Field{Type: Decimal, Scale: 2}, "", "35.21", `!decimals of its own`},
		{Field{Type: Boolean}, "", "TRUE", `true`},
		{Field{Type: Boolean}, "", "0", `false`},
		{Field{Type: Boolean}, "", "ja", `!under values`},
		{Field{Type: Date}, "", "2027-02-15", `"2027-02-15"`},
		{Field{Type: Date}, "", "2028-02-29", `"2028-02-29"`},
		{Field{Type: Date}, "", "2027-02-29", `!is not a date`},
		{Field{Type: Date}, "", "2027-13-01", `!is not a date`},
		{Field{Type: Date}, "", "20270215", `"2027-02-15"`},
		{Field{Type: Date}, "", "2027-02-15+01:00", `"2027-02-15"`},
		{Field{Type: Date}, "", "15.02.2027", `!set format`},
		{Field{Type: Date, Format: from("dd.MM.yyyy", "d MMM yy")}, "", "1 Feb 27", `"2027-02-01"`},
		{Field{Type: Date, Format: from("dd.MM.yyyy")}, "", "31.02.2027", `!"31.02.2027" is not a date in the format dd.MM.yyyy`},
		{Field{Type: Date, Timezone: "Asia/Tokyo"}, "", "2027-02-15T20:00Z", `"2027-02-16"`},
		{Field{Type: Timestamp}, "", "2027-02-15 04:14", `"2027-02-15T04:14:00"`},
		{Field{Type: Timestamp}, "", "2027-02-15", `"2027-02-15T00:00:00"`},
		{Field{Type: Timestamp}, "", "20270215T041400.25-0330", `"2027-02-15T04:14:00.25-03:30"`},
		{zurich, "", "2027-07-01T12:00:00", `"2027-07-01T12:00:00+02:00"`},
		{zurich, "", "2027-07-01T12:00:00Z", `"2027-07-01T12:00:00Z"`},
		{zurich, "", "2027-10-31T02:30:00", `"2027-10-31T02:30:00+02:00"`},
		{zurich, "", "2027-03-28T02:30:00", `!does not exist in Europe/Zurich`},
		{Field{Values: yesNo}, "", " ja", `true`},
		{Field{Values: yesNo}, "", "01", `"1"`},
		{Field{Values: yesNo}, "", "", `null`},
		{Field{Values: yesNo}, "", "Ja", `!"Ja" is not one of the values ja, 01`},
		{Field{Required: true}, "", " ", `!field v: a value is required`},
		{Field{Type: Decimal, Scale: 2, Default: json.RawMessage("1.50")}, ",", "", `1.50`},
		{Field{Type: Decimal, Default: json.RawMessage(`"1,50"`)}, ",", "", `1.50`},
		{Field{Type: String, Default: json.RawMessage("7")}, "", "", `"7"`},
		{Field{Value: "${workflow}/${file:name}#${record}=${json.v}"}, "", "x", `"prices/a.csv#1=x"`},
	} {
		c.field.Name = "v"
		split := withHeader()
		split.ParamDelimiter = ";"
		transformer := mustNew(t, split, Options{Fields: []Field{c.field}, DecimalSeparator: c.separator})
		row := "1;" + c.cell
		got := strings.Join(readAll(transformer.Split(Env{Name: "a.csv", Workflow: "prices"}, strings.NewReader("id;v\n"+row+"\n"))), "\n")
		reason, rejected := strings.CutPrefix(c.want, "!")
		if rejected && (!strings.Contains(got, reason) || !strings.HasSuffix(got, " <- "+row)) || !rejected && got != `{"v":`+c.want+`}` {
			t.Errorf("%+v on %.40q: got %.200s, want %s", c.field, c.cell, got, c.want)
		}
	}
}

func TestColumns(t *testing.T) {
	fields := []Field{
		{Name: "to.name", From: from("Name", "Firma")},
		{Name: "day", From: from("Gültig")},
		{Name: "to.zip", Default: json.RawMessage("null")},
	}
	plain := mustNew(t, withHeader(), Options{Fields: fields})
	expect(t, plain, "a.csv", "x, FIRMA ,Gu\u0308ltig,name\n1,F,d,\n2,F,d,N\n",
		`{"to":{"name":"F","zip":null},"day":"d"}`, `{"to":{"name":"N","zip":null},"day":"d"}`)
	expect(t, plain, "a.csv", "x,Gültig\n1,d\n",
		`error: a.csv: there is no column "Name" or "Firma" for the field to.name; the columns are x, Gültig`)
	expect(t, mustNew(t, withHeader(), Options{Fields: fields, KeepOtherFields: true}), "a.csv", "x,Name,Gültig,day\n1,N,d,other\n",
		`{"to":{"name":"N","zip":null},"day":"d","x":"1"}`)
	expect(t, mustNew(t, splitter.Options{}, Options{Fields: []Field{{Name: "c", From: from("column3")}}}), "a.csv", "1,2\n1,2,3\n",
		`{"c":null}`, `{"c":"3"}`)
}

func TestJSONRecords(t *testing.T) {
	split := splitter.Options{JSONPath: "$[*]"}
	fields := []Field{
		{Name: "total", From: from("sum.net"), Type: Decimal},
		{Name: "raw"},
		{Name: "tags", Each: "tags", Type: Integer},
		{Name: "lines", Each: "lines", Fields: []Field{{Name: "qty", From: from("n"), Type: Integer}}},
	}
	expect(t, mustNew(t, split, Options{Fields: fields, DecimalSeparator: ","}), "a.json",
		`[{"sum":{"net":1.250e2},"raw":{"a": 12345678901234567890.10},"tags":["1",2],"lines":{"n":"3"}},
		{"sum":{"net":"1.250"}}, {"lines":[{"n":1},{"n":"x"}]}, {"sum":{"net":[1]}}]`,
		`{"total":125.0,"raw":{"a":12345678901234567890.10},"tags":[1,2],"lines":[{"qty":3}]}`,
		`{"total":1250,"raw":null,"tags":[],"lines":[]}`,
		`item 2 of lines: field qty: "x" is not a number <- {"lines":[{"n":1},{"n":"x"}]}`,
		`field total: "[1]" is an object or a list, not a decimal <- {"sum":{"net":[1]}}`)
	kept := Options{KeepOtherFields: true, Fields: []Field{{Name: "id", From: from("no")}, {Name: "to.zip", Type: Integer}}}
	expect(t, mustNew(t, split, kept), "a.json", `[{"x":1.0,"no":7,"to":{"city":"B","zip":"12"}}]`, `{"id":7,"to":{"zip":12,"city":"B"},"x":1.0}`)
}

func TestXMLRecords(t *testing.T) {
	split := splitter.Options{XPath: "//Ntry", Context: map[string]string{"iban": "//IBAN"}, Namespaces: map[string]string{"c": "urn:c"}}
	fields := []Field{
		{Name: "account", Value: "${context.iban}"},
		{Name: "amount", From: from("c:Amt"), Type: Decimal},
		{Name: "currency", From: from("Amt/@Ccy")},
		{Name: "day", From: from("Dt", "DtTm"), Type: Date},
		{Name: "n", From: from("count(Tx)"), Type: Integer},
		{Name: "parts", Each: "Tx", Fields: []Field{{Name: "id", From: from("@id")}, {Name: "of", From: from("../Amt")}}},
	}
	expect(t, mustNew(t, split, Options{Fields: fields}), "a.xml",
		`<n:S xmlns:n="urn:c"><n:IBAN>CH93</n:IBAN><n:Ntry><n:Amt Ccy="EUR"> 8.85 </n:Amt><n:DtTm>2027-02-15T10:00:00</n:DtTm><n:Tx id="a&amp;b"/></n:Ntry>`+
			`<n:Ntry><n:Amt>x</n:Amt></n:Ntry></n:S>`,
		`{"account":"CH93","amount":8.85,"currency":"EUR","day":"2027-02-15","n":1,"parts":[{"id":"a&b","of":" 8.85 "}]}`,
		`field amount: "x" is not a number <- <n:Ntry xmlns:n="urn:c"><n:Amt>x</n:Amt></n:Ntry>`)
	byExtension := mustNew(t, splitter.Options{}, Options{Fields: []Field{{Name: "a b"}}})
	if got := readAll(byExtension.Split(Env{Name: "a.xml"}, strings.NewReader("<r/>"))); !strings.Contains(got[0], `error: a.xml: fields.a b: "a b" is not a usable XPath`) {
		t.Errorf("got %q", got)
	}
}

func TestXPathSumsAreExact(t *testing.T) {
	o := Options{Fields: []Field{{Name: "total", From: from("sum(a)"), Type: Decimal}}}
	expect(t, mustNew(t, splitter.Options{XPath: "/all/r"}, o), "a.xml",
		"<all><r><a>0.1</a><a> 0.20 </a></r><r><a>100.10</a><a>-100</a></r><r><a>60</a><a>40</a></r><r/><r><a>1</a><a>2,5</a></r></all>",
		`{"total":0.3}`, `{"total":0.1}`, `{"total":100}`, `{"total":0}`,
		`field total: "NaN" is not a number <- <r><a>1</a><a>2,5</a></r>`)
}

func TestRecordsBelowTheTopNeedAPath(t *testing.T) {
	transformer := mustNew(t, splitter.Options{}, Options{Fields: []Field{{Name: "id"}}})
	const failure = "the fields are not at the top of the document but further down; set "
	for _, content := range []string{`[{"id":1}]`, `{"orders":[{"id":1}]}`} {
		expect(t, transformer, "a.json", content, "error: a.json: "+failure+"jsonPath to the records, such as $[*] or $.orders[*]")
	}
	expect(t, transformer, "a.xml", "<r><o><id>1</id></o></r>", "error: a.xml: "+failure+"xPath to the records, such as //order")
	expect(t, transformer, "a.json", `{"other":{"no":1}}`, `{"id":null}`)
}

func TestFilterAndSchema(t *testing.T) {
	o := Options{
		Fields:       []Field{{Name: "n", Type: Decimal}},
		FilterRecord: "${json.n} != 2",
		Schema:       []byte(`{"properties":{"n":{"maximum":12345678901234567.1}}}`),
	}
	r := mustNew(t, withHeader(), o).Split(Env{Name: "a.csv"}, strings.NewReader("n\n2.0\n1\n12345678901234567.2\n2\n"))
	var got []string
	for record, err := r.Next(); err == nil; record, err = r.Next() {
		got = append(got, fmt.Sprint(record.Number, " ", describe(record)))
	}
	if len(got) != 2 || got[0] != `2 {"n":1}` || !strings.HasPrefix(got[1], "3 the event does not satisfy schemaFile: at '/n': maximum") ||
		!strings.HasSuffix(got[1], "<- 12345678901234567.2") || r.Summary().Filtered != 2 {
		t.Errorf("got %q and %+v", got, r.Summary())
	}
}

func TestKeepOtherFieldsKeepsTheColumnsOfGroupsAndSums(t *testing.T) {
	o := Options{Fields: []Field{{Name: "n", From: from("no")}}, KeepOtherFields: true, GroupBy: "order", Trailer: "T,${sum:price}"}
	expect(t, mustNew(t, withHeader(), o), "a.csv", "order,no,price\nA,1,2.5\nT,2.5\n", `[{"n":"1","order":"A","price":"2.5"}]`)
}

func TestFilterOnAColumnThatAFieldHasRenamed(t *testing.T) {
	o := Options{Fields: []Field{{Name: "price", From: from("preis")}}, KeepOtherFields: true, FilterRecord: "${json.Preis} > 0"}
	expect(t, mustNew(t, withHeader(), o), "a.csv", "Preis,b\n1,2\n",
		"error: a.csv: filterRecord tests ${json.Preis}, but a field reads that column, so the event has it under the field's name")
	o.FilterRecord = "${json.preis} > 0"
	if _, err := New(withHeader(), o); err == nil || !strings.Contains(err.Error(), "the event has no preis") {
		t.Errorf("got %v", err)
	}
}

func TestFilterThatCannotMatchFailsTheFile(t *testing.T) {
	onJSON := mustNew(t, withHeader(), Options{FilterRecord: "${json.active} == 1"})
	expect(t, onJSON, "a.csv", "active\n1\n0\n", `{"active":"1"}`)
	expect(t, onJSON, "a.csv", "Active\n1\n", "error: a.csv: filterRecord tests ${json.active}, but no column has exactly that name; the columns are Active")
	expect(t, onJSON, "a.xml", "<r/>", "error: a.xml: filterRecord tests ${json.active}, but the events are XML; use ${xml.PATH}")
	onXML := mustNew(t, withHeader(), Options{FilterRecord: "${xml.@active} == 1"})
	expect(t, onXML, "a.xml", "<r active='1'/>", "<r active='1'/>")
	expect(t, onXML, "a.json", "{}", "error: a.json: filterRecord tests ${xml.@active}, but the events are JSON; use ${json.NAME}")
}

func TestBadValueFailsTheFileOnRequest(t *testing.T) {
	o := Options{Fields: []Field{{Name: "n", Type: Integer}}}
	const content, failure = "n\n1\nx\n3\n", `error: a.csv: line 3: field n: "x" is not a number`
	split := withHeader()
	split.StopOnException = true
	expect(t, mustNew(t, split, o), "a.csv", content, `{"n":1}`, failure)
	split = withHeader()
	split.Validate = true
	expect(t, mustNew(t, split, o), "a.csv", content, failure)
}

func TestMistakes(t *testing.T) {
	one := func(f Field) Options {
		f.Name = "a"
		return Options{Fields: []Field{f}}
	}
	for want, o := range map[string]Options{
		"fields.a.type: is not one of":          one(Field{Type: "float"}),
		"fields.a.format: needs type":           one(Field{Format: from("yyyy")}),
		"fields.a.format: Y is the year":        one(Field{Type: Date, Format: from("dd.MM.YYYY")}),
		"fields.a.format: M is the month":       one(Field{Type: Timestamp, Format: from("dd.MM.yyyy HH:MM")}),
		"fields.a.format: m is the minute":      one(Field{Type: Timestamp, Format: from("dd.mm.yyyy HH:mm")}),
		"fields.a.format: S is a fraction":      one(Field{Type: Timestamp, Format: from("dd.MM.yyyy HH:mm:SS")}),
		"fields.a.timezone: unknown":            one(Field{Type: Timestamp, Timezone: "Mars"}),
		"fields.a.scale: needs type: decimal":   one(Field{Type: Integer, Scale: 2}),
		`fields.a.default: "x" is not a number`: one(Field{Type: Integer, Default: json.RawMessage(`"x"`)}),
		"fields.a.value: ${date:now:yyyy}":      one(Field{Value: "${date:now:yyyy}"}),
		"fields.a.value: ${context.x} needs":    one(Field{Value: "${context.x}"}),
		"fields.a.value: field a":               one(Field{Value: "x", Type: Integer}),
		"fields.a.from: takes a gjson path":     one(Field{From: from("$.a")}),
		"fields.a.fields: needs each":           one(Field{Fields: []Field{{Name: "b"}}}),
		"fields.a.at: \"3-1\" is not a range":   one(Field{At: "3-1"}),
		"fields.a.b: a is already a member":     {Fields: []Field{{Name: "a"}, {Name: "a.b"}}},
		"fields.a.: a field's name":             {Fields: []Field{{Name: "a."}}},
		"decimalSeparator":                      {DecimalSeparator: ";"},
		"filterRecord: ${index} has no value":   {FilterRecord: "${index} > 1"},
		"filterRecord: the event has no a.c":    {Fields: []Field{{Name: "a.b"}}, FilterRecord: "${json.a.c} == 1"},
		"filterRecord: tests the event":         {Fields: []Field{{Name: "a"}}, FilterRecord: "${xml.a} == 1"},
		"groupBy: there is no field b":          {Fields: []Field{{Name: "a"}}, GroupBy: "b"},
		"trailer: ${sum:a} needs a field of":    {Fields: []Field{{Name: "a"}}, Trailer: "${sum:a}"},
		"trailer: a sum names its field":        {Trailer: "${sum}"},
		"trailer: only a width":                 {Trailer: "${count:x}"},
		"nothing else is loaded":                {Schema: []byte(`{"$ref":"other.json"}`)},
	} {
		if _, err := New(splitter.Options{}, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestFingerprint(t *testing.T) {
	plain, err := splitter.New(withHeader())
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for i, o := range []Options{
		{MaxGroupBytes: 10}, {Fields: []Field{{Name: "a"}}}, {Fields: []Field{{Name: "a", Type: Integer}}}, {Fields: []Field{{Name: "a"}}, KeepOtherFields: true},
		{Fields: []Field{{Name: "a"}}, DecimalSeparator: ","}, {FilterRecord: "${json.a} == 1"}, {Schema: []byte("{}")}, {Trailer: "END"},
		{GroupBy: "a"}, {GroupSize: 2}, {GroupSize: 2, MaxGroupBytes: 10},
	} {
		fingerprint := mustNew(t, withHeader(), o).Fingerprint()
		if seen[fingerprint] || (i == 0) != (fingerprint == plain.Fingerprint()) {
			t.Errorf("%+v has the fingerprint of other options", o)
		}
		seen[fingerprint] = true
	}
}
