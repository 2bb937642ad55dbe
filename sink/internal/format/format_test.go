package format

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/splitter"
)

// The kinds of file.
var (
	text      = config.Sink{FileType: config.FileTypeText}
	table     = config.Sink{FileType: config.FileTypeDelimited}
	rows      = config.Sink{FileType: config.FileTypeDelimited, PayloadFormat: config.PayloadText}
	jsonArray = config.Sink{FileType: config.FileTypeJSON}
	jsonLines = config.Sink{FileType: config.FileTypeJSON, JSONLines: true}
	xmlFile   = config.Sink{FileType: config.FileTypeXML}
)

// options adds the defaults to a kind of file.
func options(kind config.Sink) *config.Sink {
	kind.Numbered = true
	kind.EventDelimiter = "\n"
	kind.RootElement = "events"
	kind.ParamDelimiter = ","
	kind.WriteHeaderLine = true
	kind.EscapeFormulas = true
	return &kind
}

// encodeFile returns the file of the events, or the first error.
func encodeFile(cfg *config.Sink, events ...string) ([]byte, error) {
	f, err := New(cfg, func([]byte) {})
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	var size int64
	file := f.NewFile(expr.Env{Workflow: "export"}, nil)
	defer file.Release()
	for _, event := range events {
		size, err = file.Encode(&expr.Env{Payload: []byte(event)})
		if err != nil {
			return nil, err
		}
		if err := file.Append(&content); err != nil {
			return nil, err
		}
	}
	if err := file.Finish(&content); err != nil {
		return nil, err
	}
	if len(events) > 0 && size != int64(content.Len()) {
		return nil, fmt.Errorf("%d bytes were announced for %q", size, content.Bytes())
	}
	return content.Bytes(), nil
}

func TestLateColumnsAreEmptyInEarlierRows(t *testing.T) {
	cfg := options(table)
	cfg.Numbered = false
	cfg.Charset = "UTF-16LE"
	long := strings.Repeat("x", 2*heldMemory)
	file, err := encodeFile(cfg, `{"a":"1\n2"}`, `{"b":"`+long+`"}`, `{"c":3,"a":4}`)
	set, _ := charset.Lookup(cfg.Charset)
	want, _ := set.Encode(set.BOM(), []byte("a,b,c\n\"1\n2\",,\n,"+long+",\n4,,3\n"))
	if !bytes.Equal(file, want) {
		t.Errorf("got %.100q, %v", file, err)
	}
}

func TestEncode(t *testing.T) {
	for _, c := range []struct {
		kind        config.Sink
		event, want string
	}{
		{text, "\xff\n", "\xff\n\n"},
		{jsonLines, "\uFEFF { \"a\" : [1.50, 1e400, \"\\u00e9 <\"], \"a\":0 }\n", `{"a":[1.50,1e400,"\u00e9 <"],"a":0}` + "\n"},
		{table, `{"n":1.50,"t":true,"z":null,"o":{"a": [1,"}"]},"s":"a\"\n\u00e9"}`, "n,t,z,o,s\n1.50,true,,\"{\"\"a\"\":[1,\"\"}\"\"]}\",\"a\"\"\né\"\n"},
		{table, `{"a":""}`, "a\n\"\"\n"},
		{table, `{"=a":"=a,b","x;y":1}`, "'=a,\"x;y\"\n\"'=a,b\",1\n"},
		{rows, `=a,"=b,""=c",-1,"-2",x"y,@d` + "\n+e1", `'=a,"'=b,""=c",-1,"-2",x"y,'@d` + "\n'+e1\n"},
		{xmlFile, "<?xml version=\"1.0\"?>\n<p:a xmlns:p=\"u\" xml:lang=\"de\"/>\n", "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<events>\n<p:a xmlns:p=\"u\" xml:lang=\"de\"/>\n</events>\n"},
	} {
		if got, err := encodeFile(options(c.kind), c.event); string(got) != c.want {
			t.Errorf("%q: got %q, %v; want %q", c.event, got, err, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	var wide strings.Builder
	for i := range maxColumns {
		fmt.Fprintf(&wide, `"%d":0,`, i)
	}
	for kind, events := range map[*config.Sink]map[string]string{
		&jsonArray: {"": "not JSON", "1 2": "byte 3", "\"\xff\"": "UTF-8", strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth): "1000"},
		&table: {
			"[1]": "not a JSON object", "{}": "0 keys", `{"a":1,"a":2}`: "twice", `{"a":"\ud800"}`: "surrogate", "{" + wide.String() + `"x":0}`: "20000",
		},
		&xmlFile: {
			"": "there are 0", "<a/><a/>": "there are 2", "<a>": "not closed", "</events><events>": "closes no", "<a></b>": "closes no",
			"x<a/>": "outside", "<![CDATA[ ]]><a/>": "outside", "<!DOCTYPE a><a/>": "DOCTYPE", "<a>&nbsp;</a>": "entity", "<p:a/>": "prefix",
			`<a><b xmlns:p="u"/><c p:d="1"/></a>`: "prefix", `<a b="1" b="2"/>`: "twice", "<a><!--\x01--></a>": "control",
			`<a><?xml version="1.0"?></a>`: "declaration", strings.Repeat("<a>", maxDepth): "1000",
		},
	} {
		for event, words := range events {
			if _, err := encodeFile(options(*kind), event); err == nil || !strings.Contains(err.Error(), words) {
				t.Errorf("%.40q: got %v, want %q", event, err, words)
			}
		}
	}
	if _, err := encodeFile(options(table), `{"a":1}`, `{"b":1}`); !errors.Is(err, ErrNewColumn) {
		t.Errorf("a new key: %v", err)
	}
}

func TestFormulas(t *testing.T) {
	for runs, cells := range map[bool][]string{
		true: {
			"=1", "=word", "@word", "@SUM(A1)", "+A1", "-1+1", "-2+3+cmd|' /C calc'!A0", "\t=1", "\r\n@a", "-E1", "-NOW()", "-NOW ()",
			"-5/ab12", "+Sheet1.A1", "-R1C1", "-A:A", "-$A$1", `+HYPERLINK("x")`, "-a&b", "-Table[a]", "-ＮＯＷ（）", "-Rabatt\n=1",
		},
		false: {
			"", "a=1", "-", "-2", "-1.5e-10", "+1E5", "-1,234.50", "-5%", "+41 44 123 45 67", "+1 (555) 123-4567", "\tword",
			"-Rabatt 5", "- Gebühr 2,50 €", "+Zuschlag 5%", "-Rechnung 2027/05", "-скидка",
		},
	} {
		for _, cell := range cells {
			if isFormula([]byte(cell)) != runs {
				t.Errorf("%q: want %t", cell, runs)
			}
		}
	}
}

func readBack(name string, o splitter.Options, file []byte) (events []string, err error) {
	s, err := splitter.New(o)
	if err != nil {
		return nil, err
	}
	r := s.Split(name, bytes.NewReader(file))
	defer r.Close()
	for {
		record, err := r.Next()
		switch {
		case err == io.EOF:
			return events, nil
		case err != nil:
			return nil, err
		case record.Reject != "":
			return nil, errors.New(record.Reject)
		}
		events = append(events, string(record.Payload))
	}
}

func TestTheSplitterReadsBackTheSameEvents(t *testing.T) {
	cell := rapid.StringOf(rapid.SampledFrom([]rune("ab1 ,;|\t\"'\r\n\\<&=-é")))
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"o.csv", "o.json", "o.ndjson", "o.xml", "o.txt"}).Draw(t, "name")
		o := options(map[string]config.Sink{"o.csv": table, "o.json": jsonArray, "o.ndjson": jsonLines, "o.xml": xmlFile, "o.txt": text}[name])
		o.EscapeFormulas, o.EventDelimiter = false, rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end")
		o.ParamDelimiter = rapid.SampledFrom([]string{",", ";", "\t", "||"}).Draw(t, "separator")
		read := splitter.Options{Charset: rapid.SampledFrom([]string{"UTF-8", "UTF-8-BOM", "UTF-16", "ISO-8859-1"}).Draw(t, "charset")}
		o.Charset = read.Charset

		var events []string
		for range rapid.IntRange(1, 5).Draw(t, "events") {
			a, b := cell.Draw(t, "a"), cell.Draw(t, "b")+"x" // a row of empty cells is no record
			var event bytes.Buffer
			switch name {
			case "o.xml":
				_ = xml.NewEncoder(&event).Encode(struct {
					XMLName xml.Name `xml:"o"`
					A       string   `xml:"a,attr"`
					B       string
				}{A: a, B: b})
				read.XPath = "/events/*"
			case "o.txt":
				event.WriteString(strings.NewReplacer("\r", "", "\n", "").Replace(a + b))
				read.PayloadFormat = "text"
			default:
				encoder := json.NewEncoder(&event)
				encoder.SetEscapeHTML(false)
				_ = encoder.Encode(map[string]string{"a": a, "b, \"c\"": b})
				event.Truncate(event.Len() - 1)
			}
			events = append(events, event.String())
		}
		switch name {
		case "o.csv":
			read.IgnoreHeaderLine, read.ParamDelimiter = new(true), o.ParamDelimiter
		case "o.json":
			read.JSONPath = "$[*]"
		default:
		}
		file, err := encodeFile(o, events...)
		if err != nil {
			t.Fatal(err)
		}
		got, err := readBack(name, read, file)
		if diff := cmp.Diff(events, got); diff != "" {
			t.Fatalf("%q: %v\n%s", file, err, diff)
		}
	})
}

// FuzzEncode checks that whatever is accepted leaves the file valid.
func FuzzEncode(f *testing.F) {
	for _, seed := range []string{`{"a":"=\"\\","b":[{},"]"],"c":null}`, `<a xmlns:p="u" p:b="&lt;"><!-- c --></a>`, `"=a"",",-1`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, event string) {
		if file, err := encodeFile(options(jsonArray), event, event); err == nil && !json.Valid(file) {
			t.Errorf("invalid JSON: %q", file)
		}
		if file, err := encodeFile(options(xmlFile), event, event); err == nil && xml.Unmarshal(file, new(struct{})) != nil {
			t.Errorf("invalid XML: %q", file)
		}
		if file, err := encodeFile(options(table), event, event); err == nil && bytes.Count(file, []byte(`"`))%2 != 0 {
			t.Errorf("an open quote: %q", file)
		}
		unescaped := strings.NewReplacer("'", "")
		if file, err := encodeFile(options(rows), event); err != nil || unescaped.Replace(string(file)) != unescaped.Replace(event+"\n") {
			t.Errorf("a changed row: %q, %v", file, err)
		}
	})
}

func BenchmarkEncode(b *testing.B) {
	const object = `{"id":"123456","customer":"Ada Lovelace","city":"London, UK","item":"Analytical engine","quantity":"3","price":"-1499.50","date":"2026-01-02T03:04:05Z"}`
	for _, c := range []struct {
		name  string
		kind  config.Sink
		event string
	}{
		{"text", text, object}, {"table", table, object}, {"lines", jsonLines, object},
		{"rows", rows, `123456,Ada Lovelace,"London, UK",Analytical engine,3,-1499.50,2026-01-02T03:04:05Z`},
		{"xml", xmlFile, `<order id="123456"><customer>Ada Lovelace</customer><city>London, UK</city><item>Analytical engine</item><price>1499.50</price></order>`},
	} {
		b.Run(c.name, func(b *testing.B) {
			f, err := New(options(c.kind), nil)
			if err != nil {
				b.Fatal(err)
			}
			file := f.NewFile(expr.Env{}, nil)
			event := &expr.Env{Payload: []byte(c.event)}
			b.SetBytes(int64(len(c.event)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := file.Encode(event); err != nil {
					b.Fatal(err)
				}
				_ = file.Append(io.Discard)
			}
		})
	}
}
