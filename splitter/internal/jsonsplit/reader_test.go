package jsonsplit

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

var roomy = record.Limits{Event: 1 << 20, Document: 64 << 20}

type fataler interface{ Fatalf(string, ...any) }

func compile(t fataler, path string, context ...string) *Path {
	p, err := Compile(path, context)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return p
}

// outcome is all that a Reader gave.
type outcome struct {
	Records    []record.Record
	Err        string
	CutOff     bool
	Unselected bool
}

func drain(r *Reader) outcome {
	defer r.Close()
	var o outcome
	for {
		rec, err := r.Next()
		if err == io.EOF {
			o.Unselected = r.Unselected()
			return o
		}
		if err != nil {
			fault, ok := errors.AsType[*record.Fault](err)
			o.Err, o.CutOff = err.Error(), ok && fault.CutOff
			return o
		}
		rec.Payload = append([]byte{}, rec.Payload...)
		o.Records = append(o.Records, rec)
	}
}

// String shows events as they are, and rejects as !line:payload, with … if truncated.
func (o outcome) String() string {
	var parts []string
	for _, rec := range o.Records {
		text := string(rec.Payload)
		if rec.Reject != "" {
			text = fmt.Sprintf("!%d:%.20s", rec.Line, text)
		}
		if rec.Truncated {
			text += "…"
		}
		if rec.Context != nil {
			text += "@" + strings.Join(rec.Context, "/")
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, " ")
}

type example struct {
	name, path, input string
	context           []string
	lines             bool
	limits            record.Limits
	want, fault       string
	cutOff            bool
}

func run(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			if e.limits == (record.Limits{}) {
				e.limits = roomy
			}
			p := compile(t, e.path, e.context...)
			got := drain(p.Reader(strings.NewReader(e.input), e.lines, e.limits))
			if got.String() != e.want || (got.Err == "") != (e.fault == "") || !strings.Contains(got.Err, e.fault) || got.CutOff != e.cutOff {
				t.Errorf("got %.300s, fault %q, cut off %v\nwant %s, fault %q, cut off %v", got, got.Err, got.CutOff, e.want, e.fault, e.cutOff)
			}
			if diff := cmp.Diff(got.String()+got.Err, describe(drain(p.Reader(iotest.OneByteReader(strings.NewReader(e.input)), e.lines, e.limits)))); diff != "" {
				t.Errorf("read a byte at a time:\n%s", diff)
			}
		})
	}
}

func describe(o outcome) string { return o.String() + o.Err }

func TestSelection(t *testing.T) {
	const shop = `{"a":{"items":[{"n":1,"tag":"Red"},{"n":20,"tag":"blue"}]},"min":5}`
	run(t, []example{
		{name: "whole", input: "[ 1,\r\n\t2 ]\n\n", want: "[1,2]"},
		{name: "untouched", path: "$[*]", input: `[{"z":10.50, "a":12345678901234567890, "z":"\u00e9 <\ud800"}]`, want: `{"z":10.50,"a":12345678901234567890,"z":"\u00e9 <\ud800"}`},
		{name: "array spreads", path: "$.a.items", input: shop, want: `{"n":1,"tag":"Red"} {"n":20,"tag":"blue"}`},
		{name: "array spreads in memory", path: "$[-1]", input: `[0,[1,[2]]]`, want: `1 [2]`},
		{name: "object does not spread", path: "$.a.items[0]", input: shop, want: `{"n":1,"tag":"Red"}`},
		{name: "rows do not spread", path: "$[*]", input: `[[1,2],[3]]`, want: "[1,2] [3]"},
		{name: "repeated name", path: "$.a", input: `{"a":[1],"b":0,"\u0061":[2]}`, want: "1 2"},
		{name: "last of a repeated name is compared", path: "$[?@.a==2]", input: `[{"a":1,"a":2},{"a":2,"a":1}]`, want: `{"a":1,"a":2}`},
		{name: "name beyond ASCII", path: "$.größe", input: `{"größer":1,"größe":2}`, want: "2"},
		{name: "union order", path: "$['b','a'][*]", input: `{"a":[1,2],"b":[3]}`, want: "3 1 2"},
		{name: "index order", path: "$[2,0:2]", input: `[0,1,2,3]`, want: "2 0 1"},
		{name: "a value before its descendants", path: "$..id", input: `{"x":{"id":1},"id":2}`, want: "2 1"},
		{name: "nested matches", path: "$..a", input: `{"a":{"a":1}}`, want: `{"a":1} 1`},
		{name: "level by level", path: "$..*", input: `[[[1]],[2]]`, want: `[[1]] [2] [1] 1 2`},
		{name: "filter on an ancestor", path: "$[?@.ok].v[*]", input: `[{"v":[1]},{"v":[2,3],"ok":1}]`, want: "2 3"},
		{name: "root in a filter", path: "$..items[?(@.n > $.min)].tag", input: shop, want: `"blue"`},
		{name: "back to back", input: "{\n\"a\":1\n}{\"a\":2}3 \"x\"true", want: `{"a":1} {"a":2} 3 "x" true`},
		{name: "each value has its own root", path: "$.v[?@ > $.min]", input: `{"v":[1,2],"min":1} {"v":[1,2],"min":0}`, want: "2 1 2"},
		{name: "joined files", input: "1\n\ufeff2\n", want: "1 2"},
		{name: "final Ctrl-Z", input: "{}\r\n\x1a\r\n", want: "{}"},
		{name: "Ctrl-Z after a number", input: "1\x1a", want: "1"},
		{name: "empty", input: " \n\x1a"},
	})
}

func TestFaults(t *testing.T) {
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	run(t, []example{
		{name: "cut off", path: "$[*]", input: "[1,\n25", want: "1", fault: "line 2: the file ends", cutOff: true},
		{name: "trailing comma", path: "$[*]", input: "[1,\n]", want: "1", fault: `line 2: invalid JSON: found ']', expected a value`},
		{name: "leading zero", path: "$[*]", input: "[01]", fault: "found '1'"},
		{name: "words run together", input: "truefalse", fault: "found 'f'"},
		{name: "in a skipped value", path: "$.a", input: `{"a":1,"b":[nul]}`, want: "1", fault: "the rest of null"},
		{name: "bad escape", input: `"C:\dir"`, fault: "an escape"},
		{name: "charset in a string", input: "\"Z\xfcrich\"", fault: "charset"},
		{name: "charset outside", input: "[\xa01]", fault: "charset"},
		{name: "UTF-16", input: "[\x00]\x00", fault: "charset"},
		{name: "early Ctrl-Z", input: "1 \x1a 2", want: "1", fault: "Ctrl-Z"},
		{name: "deepest", path: "$..a", input: nested(1000)},
		{name: "too deep", input: nested(1001), fault: "nests more than 1000"},
		{name: "too deep while walking", path: "$..a", input: nested(1001), fault: "nests more than 1000"},
		{name: "too many ways", path: "$..*..*..*..a", input: nested(900), fault: "ways at once"},
	})
}

func TestLimits(t *testing.T) {
	small := record.Limits{Event: 16, Document: 40}
	huge := `"` + strings.Repeat("x", minTested) + `"`
	run(t, []example{
		{name: "white space does not count", limits: small, path: "$[*]", input: `[[ 12345678901234 ],[123456789012345],1]`, want: `[12345678901234] !1:[123456789012345… 1`},
		{name: "in memory", limits: small, path: "$[::-1]", input: `[1,[123456789012345]]`, want: `!1:[123456789012345… 1`},
		{name: "inside an oversized record", limits: small, path: "$..a", input: `{"a":{"x":` + huge + `,"a":1}}`, want: `!1:{"x":"xxxxxxxxxx… 1`},
		{name: "oversized records are filtered", limits: small, path: "$[?@.n==1]", input: `[{"x":` + huge + `,"n":0},{"y":` + huge + `,"n":1}]`, want: `!1:{"y":"xxxxxxxxxx…`},
		{name: "too large to test", limits: small, path: "$[?@.x=='a']", input: `[{"x":` + huge + `}]`, want: `!1:{"x":"xxxxxxxxxx…`},
		{name: "wrappers are no rejects", limits: small, path: "$..[?@==1]", input: `{"a":[[` + huge[:99] + `",1]]}`, want: `1`},
		{name: "document too large", limits: small, path: "$.a[?@ > $.min]", input: `{"a":[` + huge + `]}`, fault: `a path such as "$.a[*]" streams`},
		{name: "only the array is held", limits: small, path: "$.a[*].v[-1]", input: `{"x":` + huge + `,"a":[{"v":[1,2]},{"v":[3]}]}`, want: "2 3"},
		{name: "context too large", context: []string{"$.a"}, input: `{"a":` + huge + `}`, fault: "context path"},
	})
}

func TestContext(t *testing.T) {
	const statements = `{"s":[{"e":[0]},{"iban":"A\u00e9","e":[1,2],"c":"EUR"},{"iban":"B","e":[3],"c":"USD"},{"e":[4],"iban":"C"}]}`
	run(t, []example{
		{name: "last seen", path: "$.s[*].e[*]", context: []string{"$..iban", "$.s[*].c"}, input: statements, want: "0@/ 1@Aé/ 2@Aé/ 3@B/ 4@/"},
		{name: "in memory", path: "$.s[::-1].e[*]", context: []string{"$..iban"}, input: statements, want: "4@ 3@B 1@Aé 2@Aé 0@"},
		{name: "filter decided after the records", path: "$.s[*].e[*]", context: []string{"$.s[?@.c=='EUR'].iban"}, input: statements, want: "0@ 1@Aé 2@Aé 3@ 4@"},
		{name: "header", path: "$.s[*].e[*]", context: []string{"$.h.id"}, input: `{"h":{"id":"A"},"s":[{"e":[1]},{"e":[2]}]}`, want: "1@A 2@A"},
		{
			name: "one of several headers", path: "$.e[*]", context: []string{"$.p[?@.buyer].id"},
			input: `{"p":[{"id":"A","buyer":1},{"id":"B"}],"e":[1]}`, want: "1@A",
		},
		{name: "header among the records", path: "$[*]", context: []string{"$[0].id"}, input: `[{"id":"A"},{},{}]`, want: `{"id":"A"}@ {}@A {}@A`},
		{name: "members by key", path: "$.*.e[*]", context: []string{"$.*.id"}, input: `{"x":{"id":"A","e":[1]},"y":{"e":[2]}}`, want: "1@A 2@"},
		{name: "a statement a line", path: "$.e[*]", context: []string{"$.id"}, input: "{\"id\":\"A\",\"e\":[1]}\n{\"e\":[2]}", want: "1@A 2@"},
		{name: "header line", path: "$.e[*]", context: []string{"$.h.id"}, input: "{\"h\":{\"id\":\"A\"}}\n{\"e\":[1]}\n{\"e\":[2]}", want: "1@A 2@A"},
		{name: "not from inside the record", context: []string{"$.n"}, input: "{\"n\":1.0}\n{\"n\":[2, 3]}\n{}", want: `{"n":1.0}@ {"n":[2,3]}@1.0 {}@[2,3]`},
	})
	if _, err := Compile("$", []string{"$.a[-1]"}); err == nil || !strings.Contains(err.Error(), `"$.a[*]" streams`) {
		t.Errorf("a context path that counts from the end gave %v", err)
	}
}

func TestJSONLines(t *testing.T) {
	long := strings.Repeat("x", minChecked)
	small := record.Limits{Event: 16, Document: 1 << 20}
	var examples []example
	for _, e := range []example{
		{name: "unfinished line", input: "{\"a\":1}\n{\"a\":\n{\"a\":3}\n", want: `{"a":1} !2:{"a": {"a":3}`},
		{name: "broken first line", input: "{\"a\":\r\n{\"a\":2}\r\n{\"a\":3}", want: `!1:{"a": {"a":2} {"a":3}`},
		{name: "two broken lines", input: "[1]\n\n x\n{\"a\n[2]\n", want: `[1] !3: x !4:{"a [2]`},
		{name: "nothing of a broken line leaves", path: "$[*]", input: "[1]\n[2,3}\n[4]\n", want: `1 !2:[2,3} 4`},
		{name: "charset", input: "[1]\n[\"\xfc\"]\n", want: "[1] !2:[\"\xfc\"]"},
		{name: "cut off", input: "[1]\n[2,", want: "[1]", fault: "line 2", cutOff: true},
		{name: "broken and unterminated", input: "[1]\n[2}", want: "[1]", fault: "line 2", cutOff: true},
		{name: "Ctrl-Z", input: "[1]\r\n[2]\x1a", want: "[1] [2]"},
		{name: "Ctrl-Z in the middle", input: "[1]\n\x1a\n[2]\n", want: "[1] !2:\x1a [2]"},
		{name: "oversized lines", limits: small, input: "[1]\n[\"" + long[:20] + "\"]\n[\"" + long + "\"]\n[2]\n", want: `[1] !2:["xxxxxxxxxxxxxx… !3:["xxxxxxxxxxxxxx… [2]`},
		{name: "indented document", input: "{\n  \"a\": [\n    1\n  ]\n}\n", want: `{"a":[1]}`},
		{name: "indented document cut off", input: "{\n  \"a\": [\n    1\n", fault: "ends", cutOff: true},
		{name: "array cut off", input: "[\n{},\n{}\n", fault: "ends", cutOff: true},
	} {
		named := e
		named.name, named.lines = e.name+".jsonl", true
		e.name += ".json"
		examples = append(examples, e, named)
	}
	run(t, append(examples, []example{
		{name: "a document after a line", input: "[1]\n[\n[2]\n]\n[3]\n", want: "[1] [[2]] [3]"},
		{name: "a cut-off document after a line", input: "[1]\n[\n[2],\n[3]\n", want: "[1]", fault: "ends", cutOff: true},
		{name: "a broken last line", lines: true, input: "[1]\n[2,\n", want: "[1] !2:[2,"},
		{name: "a long broken line", lines: true, limits: small, input: "[\"" + long + "\n[2]\n", want: `!1:["xxxxxxxxxxxxxx… [2]`},
		{name: "a long line cut off", lines: true, input: "[\"" + long + long, fault: "line 1", cutOff: true},
	}...))
}

func TestUnselected(t *testing.T) {
	for input, want := range map[string]bool{`{"orders":[]}`: true, `{}`: true, `{"orders":[1]}`: false, "\n\n": false} {
		if got := drain(compile(t, "$.orders[*]").Reader(strings.NewReader(input), false, roomy)); got.Unselected != want {
			t.Errorf("%q: got %v", input, got.Unselected)
		}
	}
}

func TestOrderIsKeptOrTheFileFails(t *testing.T) {
	const n = 1500
	limits := record.Limits{Event: 1 << 20, Document: minWaiting}
	items := `[` + strings.Repeat(`"`+strings.Repeat("x", 1000)+`",`, n-1) + `1]`
	for _, c := range []struct {
		path, input string
		records     int
		fault       string
	}{
		{"$..v[*]", `{"a":{"v":` + items + `}}`, n, ""},
		{"$..v[*]", `{"a":{"v":` + items + `},"v":[1]}`, n, "spell out the way down"},
		{"$..v[::-1]", `{"a":{"v":` + items + `},"v":[1]}`, n, "spell out the way down"},
		{"$['b','a'][*]", `{"a":` + items + `,"b":[1]}`, n + 1, ""},
		{"$['b','a'][*]", `{` + strings.Repeat(`"a":`+items+`,`, 4) + `"c":[1]}`, 4 * n, ""},
		{"$[?@.ok].v[*]", `[{` + strings.Repeat(`"v":`+items+`,`, 4) + `"ok":1}]`, 0, "filters only the record itself"},
	} {
		got := drain(compile(t, c.path).Reader(strings.NewReader(c.input), false, limits))
		if len(got.Records) != c.records || !strings.Contains(got.Err, c.fault) || (got.Err == "") != (c.fault == "") {
			t.Errorf("%s: %d records and %q, want %d and %q", c.path, len(got.Records), got.Err, c.records, c.fault)
		}
	}
}

func TestLargeDocumentIsRefusedBeforeItsEnd(t *testing.T) {
	input := &repeated{head: "[", item: "1,", count: 1 << 40}
	got := drain(compile(t, "$[-1]").Reader(input, false, record.Limits{Event: 100, Document: 1000}))
	if !strings.Contains(got.Err, "maxDocumentSize (1000 bytes)") {
		t.Errorf("got %q", got.Err)
	}
}

func TestPathIsSharedAndReaderClosesEarly(t *testing.T) {
	p := compile(t, "$.v[?match(@, $.p)]", "$.p")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 50 {
				r := p.Reader(strings.NewReader(`{"p":"a.","v":["x","ab","ac"]}`), false, roomy)
				if rec, err := r.Next(); err != nil || string(rec.Payload) != `"ab"` {
					t.Errorf("got %s, %v", rec.Payload, err)
				}
				r.Close()
				r.Close()
				if _, err := r.Next(); err == nil {
					t.Error("a closed Reader gave a record")
				}
			}
		})
	}
	group.Wait()
}
