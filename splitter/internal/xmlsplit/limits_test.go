package xmlsplit

import (
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

type filler byte

func (f filler) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(f)
	}
	return len(p), nil
}

// stuffed reads doc with size bytes in place of its "~".
func stuffed(doc string, with byte, size int64) io.Reader {
	before, after, _ := strings.Cut(doc, "~")
	return io.MultiReader(strings.NewReader(before), io.LimitReader(filler(with), size), strings.NewReader(after))
}

func TestLongStretchesAreNotHeld(t *testing.T) {
	const size = 24 << 20
	for _, c := range []struct {
		path, doc string
		with      byte
		want      string // a truncated reject is "!" and its first bytes
	}{
		{"//i", "<r>~<i/></r>", 'x', "<i/>"},
		{"//i", "<r><!--~--><i/></r>", 'x', "<i/>"},
		{"//i", "<r><![CDATA[~]]><i/></r>", 'x', "<i/>"},
		{"//i", "<r><?p ~?><i/></r>", 'x', "<i/>"},
		{"//i", "<r~><i/></r>", ' ', "<i/>"},
		{"//i", "~<i/>", ' ', "<i/>"},
		{"/r[@k=1]/i", "<r a='~' k='1' xmlns='u'><i/></r>", 'x', `<i xmlns="u"/>`},
		{"//i", "<r><i><i>1</i>~<i>2</i></i><i>3</i></r>", 'x', "!<i><i>1|<i>1</i>|<i>2</i>|<i>3</i>"},
		{"//i[@k='x']", "<r><i k='~'/><i k='x'/></r>", 'x', "!<i k='x|<i k='x'/>"},
		{"//i[@k]", "<r><i>~</i><i k=''/></r>", 'x', "<i k=''/>"},
		{"//*[s = 1 and name() = 'i' and 2]", "<r>~<i><s>1</s></i></r>", 'x', "<i><s>1</s></i>"},
		{"//@*", "<r a='1' b='~' c='3'/>", 'x', "1|!xxxxxxx|3"},
		{"//text()[. != '']", "<r>~<i>1</i></r>", 'x', "!xxxxxxx|1"},
		{"/r[@a='x']/i", "<r a='~'><i/></r>", 'x', "line 1: xPath cannot be evaluated: it needs a value that is too large to hold"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got, err := drain(compile(t, c.path).Reader(stuffed(c.doc, c.with, size), "", roomy))
		runtime.ReadMemStats(&after)
		for i, r := range got {
			if r.Truncated {
				got[i].Payload = "!" + r.Payload[:7]
			}
		}
		if err == nil && payloads(got) != c.want || err != nil && !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s on %s: got %q, %v", c.path, c.doc, payloads(got), err)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > size*2/3 {
			t.Errorf("%s on %s: allocated %d bytes", c.path, c.doc, used)
		}
	}
}

func TestRecordsTooLargeToTest(t *testing.T) {
	const doc = "<r><i><s>~</s></i><i><s>y</s></i></r>"
	limits := record.Limits{Event: 100}
	if got, err := drain(compile(t, "//i[s='y']").Reader(stuffed(doc, 'x', 1<<20), "", limits)); err != nil || payloads(got) != "<i><s>y</s></i>" {
		t.Errorf("a large element that fails the test is no record: got %v, %v", got, err)
	}
	if got, err := drain(compile(t, "//i[s='y']").Reader(stuffed(doc, 'x', 5<<20), "", limits)); err != nil || len(got) != 2 || !got[0].Truncated {
		t.Errorf("one that cannot be tested is rejected: got %v, %v", got, err)
	}
	for _, p := range []*Path{compile(t, "//i[s='y'][1]"), compile(t, "//none", "//s")} {
		if _, err := drain(p.Reader(stuffed(doc, 'x', 5<<20), "", limits)); err == nil || !strings.Contains(err.Error(), "too large to hold") {
			t.Errorf("no position or context may be guessed: got %v", err)
		}
	}
}

func TestLongAttributesOfManyAncestors(t *testing.T) {
	const depth = 40
	doc := strings.Repeat(`<g a="`+strings.Repeat("x", 900<<10)+`" xmlns:p="urn:b" k="1">`, depth) + "<p:i/>" + strings.Repeat("</g>", depth)
	got, err := drain(compile(t, "//bound:i[count(ancestor::g[@k = 1]) = 40]").Reader(strings.NewReader(doc), "", roomy))
	if err != nil || payloads(got) != `<p:i xmlns:p="urn:b"/>` {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWaitingRecordsAreBounded(t *testing.T) {
	doc := `<r xmlns="` + strings.Repeat("u", 500<<10) + `">` + strings.Repeat(`<g xmlns:p="1"><i/></g>`, 200) + "</r>"
	if _, err := drain(compile(t, "//*").Reader(strings.NewReader(doc), "", roomy)); err == nil || !strings.Contains(err.Error(), "limit of 67108864") {
		t.Errorf("got %v", err)
	}
}

func TestEventLimitCountsInheritedDeclarations(t *testing.T) {
	const doc, event = `<r xmlns="u"><i>é</i></r>`, `<i xmlns="u">é</i>`
	for limit, want := range map[int]result{len(event): {Payload: event, Line: 1}, len(event) - 1: {"<i>é</i>", 1, true, ""}, 4: {"<i>", 1, true, ""}} {
		got, err := split(t, compile(t, "//i"), doc, "", record.Limits{Event: limit, Document: 100})
		if err != nil || len(got) != 1 || got[0] != want {
			t.Errorf("limit %d: got %v, %v", limit, got, err)
		}
	}
}

func TestDocumentLimit(t *testing.T) {
	const doc = "<r><h>H</h><i/></r>\n"
	p := compile(t, "/r[h='H']/i")
	if got, err := drain(p.Reader(strings.NewReader(doc), "", record.Limits{Event: 100, Document: int64(len(doc))})); err != nil || len(got) != 1 {
		t.Errorf("at the limit: got %v, %v", got, err)
	}
	for _, src := range []io.Reader{strings.NewReader(doc), stuffed("<r>~", 'x', 1<<60)} {
		_, err := drain(p.Reader(src, "", record.Limits{Event: 100, Document: int64(len(doc)) - 1}))
		var fault *record.Fault
		if !errors.As(err, &fault) || !strings.Contains(fault.Reason, "maxDocumentSize") || !strings.HasSuffix(fault.Reason, "such as /r/i") {
			t.Errorf("got %v", err)
		}
	}
}

func TestLargeDocumentInMemory(t *testing.T) {
	doc := string(orders(30_000, ""))
	for path, want := range map[string]int{
		"//order[qty = //order[2]/qty]": 15_000, "//order/following-sibling::order": 29_999, "//order/preceding::order": 29_999,
		"//order[preceding-sibling::order[1]/qty = 0]": 15_000, "//order[@id > sum(//qty)]": 14_999, "//order[@id = //qty]": 2,
		"//order[qty = ../order[last()]/qty]": 15_000, "//qty[not(ancestor::*/header/id = 1)]": 30_000,
	} {
		if got := count(t, compile(t, path), strings.NewReader(doc)); got != want {
			t.Errorf("%s: %d records, want %d", path, got, want)
		}
	}
}

func TestQuadraticPathsLeaveXMLQuery(t *testing.T) {
	doc := orders(2000, "")
	p := compile(t, "//order[qty = ../order[last()]/qty]")
	if _, ok := selectWithXMLQuery(p.query, doc); ok || p.query == nil {
		t.Error("the step limit did not stop xmlquery")
	}
	if got := count(t, p, strings.NewReader(string(doc))); got != 1000 {
		t.Errorf("%d records", got)
	}
}
