package splitter_test

import (
	"strings"
	"testing"
)

const cities = "id,city\n1,Zürich\n2,Leeds\n"

var (
	header   = options{IgnoreHeaderLine: new(true)}
	noHeader = options{IgnoreHeaderLine: new(false)}
	two      = lines(`{"id":"1","city":"Zürich"}`, `{"id":"2","city":"Leeds"}`)
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	var cases []fileCase
	for name, content := range map[string]string{
		"clean":            cities,
		"excel":            "\ufeff\"id\",\"city\"\r\n\"1\",\"Zürich\"\r\n2,Leeds",
		"old mac":          "id,city\r1,Zürich\r2,Leeds\r",
		"mixed line ends":  "id,city\r\n1,Zürich\n2,Leeds\r",
		"blank rows":       "\n \n,\n id , city\n1,Zürich\n,,,\n\"\",\"\"\n\t\n2,Leeds\n\n",
		"empty surplus":    "id,city\n1,Zürich,,\n2,Leeds, \n",
		"ctrl-z":           cities + "\x1a",
		"ctrl-z in row":    "id,city\n1,Zürich\n2,\"Leeds\"\x1a\x1a\r\n",
		"space past quote": "id,city\n\"1\" ,\"Zürich\"  \n2,Leeds\n",
		"semicolons":       "id;city\n1;Zürich\n2;Leeds\n",
		"quoted semicolon": "\"id\";\"city\"\n\"1\";\"Zürich\"\n\"2\";\"Leeds\"\n",
		"tabs":             "id\tcity\n1\tZürich\n2\tLeeds\n",
		"bars":             "id|city\n1|Zürich\n2|Leeds\n",
		"sep line":         "sep=^\r\nid^city\n1^Zürich\n2^Leeds\n",
		"title":            "Sales report\n" + cities,
		"padded titles":    "Sales report,\n\"March, 2026\",\n,\n" + cities,
		"title with comma": "Sales, March\n\nid;city\n1;Zürich\n2;Leeds\n",
		"title with bar":   "Sales | March\n" + cities,
		"utf-16":           "\xff\xfe" + strings.ReplaceAll(strings.Join(strings.Split(cities, ""), "\x00"), "ü", "\xfc") + "\x00",
	} {
		cases = append(cases, fileCase{name, content, header, two})
	}
	run(t, cases)
}

func TestDelimitedOptions(t *testing.T) {
	names, text := lines("id", "city"), options{PayloadFormat: "text"}
	run(t, []fileCase{
		{"no names", "007,1.50\n1\n1,2,3\n", options{}, lines(`{"column1":"007","column2":"1.50"}`, `{"column1":"1","column2":null}`, `{"column1":"1","column2":"2","column3":"3"}`)},
		{"long delimiters", "1||Zürich<>2||Leeds<>", options{EventDelimiter: "<>", ParamDelimiter: "||", ParamNames: lines("id||city")}, two},
		{"end begins with separator", "1|Zürich||2|Leeds||", options{EventDelimiter: "||", ParamDelimiter: "|", ParamNames: names}, two},
		{"separator begins with end", "1||Zürich|2||Leeds|", options{EventDelimiter: "|", ParamDelimiter: "||", ParamNames: names}, two},
		{"laid out in lines", "1,Zürich~\r\n2,Leeds\r\n", options{EventDelimiter: "~", ParamNames: names}, two},
		{"typed escapes", "1\tZürich\r\n2\tLeeds\n", options{EventDelimiter: `\n`, ParamDelimiter: `\t`, ParamNames: lines(`id\tcity`)}, two},
		{"only CRLF", "a\nb\r\nc\r\n", options{IgnoreHeaderLine: new(false), EventDelimiter: `\r\n`}, lines(`{"column1":"a\nb"}`, `{"column1":"c"}`)},
		{"names joined by commas", "1;Zürich\n2;Leeds\n", options{ParamDelimiter: ";", ParamNames: lines("id,city")}, two},
		{"names tell the separator", "1;a,b\n", options{ParamNames: lines("id;x")}, lines(`{"id":"1","x":"a,b"}`)},
		{"names over header", "a,b\n1,Zürich\n2,Leeds\n", options{IgnoreHeaderLine: new(true), ParamNames: names}, two},
		{"given separator", "a;b,c\n1;2,3\n", options{IgnoreHeaderLine: new(true), ParamDelimiter: ","}, lines(`{"a;b":"1;2","c":"3"}`)},
		{"no quote", "\"a,b\"\n", options{IgnoreHeaderLine: new(false), Quote: "none"}, lines(`{"column1":"\"a","column2":"b\""}`)},
		{"other quote", "þa,þþ\"þ,ü\n", options{IgnoreHeaderLine: new(false), Quote: "þ"}, lines(`{"column1":"a,þ\"","column2":"ü"}`)},
		{"preamble", "\"Sales, March\n\n" + cities, options{IgnoreHeaderLine: new(true), SkipLines: new(2)}, two},
		{"trailer", cities + "\"TOTAL\r\n2\r\n\r\n,\r\n\x1a", options{IgnoreHeaderLine: new(true), SkipTrailingLines: new(2)}, two},
		{"end is not in the header", "a\n1\n", options{EventDelimiter: `\r\n`, IgnoreHeaderLine: new(true)}, lines("fault…line 1: eventDelimiter does not occur…")},
		{"end is not in the preamble", "a\n1\n", options{EventDelimiter: "~", SkipLines: new(1)}, lines("fault…line 1: eventDelimiter does not occur…")},
		{"end is not before the trailer", "a\n1\n", options{EventDelimiter: "~", SkipTrailingLines: new(1)}, lines("fault…line 1: eventDelimiter does not occur…")},
		{"header alone without end", "a,b\r\n", options{EventDelimiter: "~", IgnoreHeaderLine: new(true)}, nil},
		{"trailer without end", "1,Zürich~2,Leeds~END", options{EventDelimiter: "~", ParamNames: names, SkipTrailingLines: new(1)}, two},
		{"end that overlaps itself", "a~~~END", options{EventDelimiter: "~~", PayloadFormat: "text", SkipTrailingLines: new(1)}, lines("a")},
		{"all skipped", "a\nb\n", options{SkipLines: new(1), SkipTrailingLines: new(5)}, nil},
		{"windows-1252", "id,city\n1,Z\xfcrich\n2,Leeds\n", options{IgnoreHeaderLine: new(true), Charset: "cp1252"}, two},
		{"ebcdic", "\x81\x6b\x82\x15\xf1\x6b\xf2\x15", options{IgnoreHeaderLine: new(true), Charset: "IBM037"}, lines(`{"a":"1","b":"2"}`)},
		{"text", "say \"hi\r\n\r\n a,b \r\n", text, lines(`say "hi`, " a,b ")},
		{"text under header", cities, options{PayloadFormat: "text", IgnoreHeaderLine: new(true)}, lines("1,Zürich", "2,Leeds")},
		{"text with controls", "8=FIX\x019=5\x0135=0\x01\n", text, lines("8=FIX\x019=5\x0135=0\x01")},
		{"whole file", "\na,\"b\nc\n", options{PayloadFormat: "text", EventDelimiter: "xyz"}, lines("\na,\"b\nc\n")},
		{"NUL ends", "a\x00b\x00c\x00", options{PayloadFormat: "text", EventDelimiter: "\x00"}, lines("a", "b", "c")},
	})
}

func TestValuesAndNames(t *testing.T) {
	run(t, []fileCase{
		{"empty", "", header, nil},
		{"header only", "a,b", header, nil},
		{"title and header only", "Sales\n\na,b\n", header, nil},
		{"odd names", "a,a,,a_2,column3,\"x\"\"\"\n1,2,3,4,5,6\n", header, lines(`{"a":"1","a_3":"2","column3_2":"3","a_2":"4","column3":"5","x\"":"6"}`)},
		{"as typed", "a,b,c\n 5\" disk ,\"x\r\n\"\"y\"\",\",<\\\x00\x1a>\n", header, lines(`{"a":" 5\" disk ","b":"x\r\n\"y\",","c":"<\\\u0000\u001a>"}`)},
		{"decimal comma", "sku;price, net;n\nA;1,50;2\n", header, lines(`{"sku":"A","price, net":"1,50","n":"2"}`)},
		{"list in a value", "id,tags\n1,a;b\n2,c;d\n", header, lines(`{"id":"1","tags":"a;b"}`, `{"id":"2","tags":"c;d"}`)},
		{"one column", "name\nAda\nSmith, J\nBo\n", header, lines(`{"name":"Ada"}`, "reject 3…", `{"name":"Bo"}`)},
		{"first column named", "id,\n1,2\n3,4\n", header, lines(`{"id":"1","column2":"2"}`, `{"id":"3","column2":"4"}`)},
		{"two header rows", "Who,,What,\nid,name,sku,n\n1,Ada,A,2\n", header, lines("fault…line 1: …skipLines")},
		{"sparse header", "a,,b,\n1,x,y,z\n2,x,y,z\n", header, lines(`{"a":"1","column2":"x",…`, `{"a":"2",…`)},
		{"two separators", "\na,b;c\nd,e;f\n", header, lines("fault cutOff=false: two separators: line 2: …paramDelimiter")},
		{"no header, decimal comma", "A;1,50\n", options{}, lines(`{"column1":"A","column2":"1,50"}`)},
		{"no header, list", "1,a;b\n", options{}, lines(`{"column1":"1","column2":"a;b"}`)},
		{"no header, one name", "a;b\n", options{IgnoreHeaderLine: new(false), ParamNames: lines("x")}, lines(`{"x":"a;b"}`)},
		{"no header.tsv", "a,b\tc\n", noHeader, lines(`{"column1":"a,b","column2":"c"}`)},
	})
}

func TestBadRows(t *testing.T) {
	first, limited := `{"a":"1","b":"2"}`, options{IgnoreHeaderLine: new(true), MaxEventSize: 20}
	huge, wide := strings.Repeat("x\n", 600_000), strings.Repeat("x,", 20_000)+"x\n"
	run(t, []fileCase{
		{"ragged", "a,b\n\"1\n\r\n\r\"\n4,5,6\n1,2\n", header, lines(`{"a":"1\n\r\n\r","b":null}`, `reject 6 "4,5,6" truncated=false: …3 values`, first)},
		{"cut", "a,b\n1,2\n3", header, lines(first, "fault cutOff=true: cut: line 3: …cut off")},
		{"short as before", "a,b\n1\n3", header, lines(`{"a":"1","b":null}`, `{"a":"3","b":null}`)},
		{"unclosed", "a,b\n1,2\n3,\"4\n5,6\n", header, lines(first, "fault cutOff=true: unclosed: line 3: …quote")},
		{"closed by a later row", "a,b\n3,\"4\n5,\"6\"\n", header, lines("fault cutOff=false: closed by a later row: line 2: …quote")},
		{"stray", "a,b\n\"5\" disk,x\n1,2\n", header, lines("reject 2…closing quote", first)},
		{"invalid", "a,b\n1,\xfc\n1,2\n", header, lines(`reject 2 "1,\xfc" truncated=false: …set charset`, first)},
		{"invalid text", "\xfc\n", options{PayloadFormat: "text"}, lines("reject 1…set charset")},
		{"invalid when converted", "\x81\n", options{IgnoreHeaderLine: new(false), Charset: "cp1252"}, lines("reject 1…truncated=true: …windows-1252")},
		{"invalid header", "a,\xfc\n1,2\n", header, lines("fault cutOff=false: invalid header: line 1: …set charset")},
		{"object too large", "a,b\n12345,67890\n1,2\n", limited, lines(`reject 2 "12345,67890" truncated=false: …max_payload`, first)},
		{"row too large", "a,b\n1,\"" + huge + "\"\n4,5,6\n1,2\n", limited, lines(`reject 2 "1,\"`+strings.Repeat(`x\n`, 8)+`x" truncated=true: …20 bytes`, "reject 600003…", first)},
		{"wide header", wide, header, lines("fault…line 1: …20,000 columns")},
		{"wide row", "a,b\n" + wide + "1,2\n", header, lines("reject 2…20,000 columns", first)},
		{"large trailer", strings.Repeat("x", 300_000), options{SkipTrailingLines: new(1)}, lines("fault…skipTrailingLines…256 KiB")},
		{"stop", "a,b\n1,2\n4,5,6\n1,2\n", options{IgnoreHeaderLine: new(true), StopOnException: true}, lines(first, "fault cutOff=false: stop: line 3: …3 values")},
		{"validate reject", "a,b\n1,2\n4,5,6\n", options{IgnoreHeaderLine: new(true), Validate: true}, lines("fault…line 3: …3 values")},
		{"validate fault", "a,b\n1,2\n4", options{IgnoreHeaderLine: new(true), Validate: true}, lines("fault cutOff=true…line 3")},
		{"validate good", cities, options{IgnoreHeaderLine: new(true), Validate: true}, two},
		{"not text", "\x7fELF\x02\x01\x01\x00\x00\x00", options{}, lines("fault…binary")},
		{"unmarked utf-16", "a\x00,\x00b\x00\n\x00", options{}, lines("fault…set charset")},
		{"book.csv", "PK\x03\x04", options{}, lines("fault…Excel")},
		{"\x1b[2J", "\"", options{}, lines(`fault cutOff=true: \x1b[2J: line 1: …`)},
	})
}
