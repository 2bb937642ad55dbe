package xmlsplit

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

func pick(t *rapid.T, among ...string) string { return rapid.SampledFrom(among).Draw(t, "") }

func upTo(t *rapid.T, n int) int { return rapid.IntRange(0, n).Draw(t, "") }

func genElement(t *rapid.T, depth int) string {
	name := pick(t, "a", "b", "a", "b", "p:a", "c")
	tag := "<" + name + pick(t, "", "", ` k="1"`, "\nk = '2'", ` k="x&amp;é" p:j="1"`, ` j="2" xml:lang="en-GB"`) +
		pick(t, "", "", "", ` xmlns="urn:b"`, ` xmlns:p="urn:b"`, ` xmlns=""`)
	if depth == 0 {
		tag += ` xmlns:q="urn:q"`
		if !strings.Contains(tag, "xmlns:p") {
			tag += ` xmlns:p="urn:p"`
		}
	}
	children := 1 + upTo(t, 4)
	if depth > 0 && (depth == 4 || upTo(t, 4) == 4) {
		return tag + "/>"
	}
	tag += ">"
	for range children {
		if upTo(t, 1) == 0 {
			tag += genElement(t, depth+1)
		} else {
			tag += pick(t, "1", "2", "x", "\r\n", "&#49;", "<![CDATA[2]]>", "<![CDATA[]]>", "<!--1-->", "<?a 2?>", "é")
		}
	}
	return tag + "</" + name + ">"
}

func genDocument(t *rapid.T) string {
	return pick(t, "", "<?xml version='1.0'?>\n", "<!--2-->") + genElement(t, 0) + pick(t, "", "\n<?a 1?>")
}

func genStep(t *rapid.T, depth int, down bool) string {
	step := pick(t, "a", "*", "b", "a", "*", "node()", "p:a", "bound:*", "text()", "comment()", "processing-instruction('a')", "@k", "@*", ".", "..")
	if step[0] == '.' {
		if down {
			return "."
		}
		return step
	}
	if step[0] != '@' && upTo(t, 3) == 3 {
		axes := []string{"descendant", "descendant-or-self", "self", "ancestor", "parent", "ancestor-or-self", "following-sibling", "preceding-sibling", "following", "preceding"}
		if down {
			axes = axes[:3]
		}
		step = pick(t, axes...) + "::" + step
	}
	for i := 0; i < 2 && depth < 2 && upTo(t, 2) == 2; i++ {
		step += genPredicate(t, depth+1)
	}
	return step
}

func genSteps(t *rapid.T, depth int, down bool) string {
	path := genStep(t, depth, down)
	for range upTo(t, 2) {
		path += pick(t, "/", "//") + genStep(t, depth, down)
	}
	return path
}

func genPredicate(t *rapid.T, depth int) string {
	if upTo(t, 1) == 0 {
		return pick(t, "[1]", "[2]", "[@k]", "[@k=1]", "[position()>1]", "[position() mod 2 = 1]", "[last()]", "[.=1]", "[b]", "[lang('en')]",
			"[../@k]", "[/*/@k]", "[name()='p:a']", "[namespace-uri()='urn:b']", "[count(namespace::*)>3]", "[count(ancestor::*)]", "[string-length()>1]")
	}
	operand := func() string {
		path := pick(t, "", "", "", "", "/", "//") + genSteps(t, depth, false)
		if upTo(t, 5) == 5 {
			path = "(" + path + "|" + genSteps(t, depth, false) + ")" + pick(t, "", "[1]", "[last()]") + pick(t, "", "/..", "/*", "/following-sibling::*")
		}
		return fmt.Sprintf(pick(t, "%s", "%s", "not(%s)", "count(%s)", "name(%s)", "string(%s)", "sum(%s)"), path)
	}
	if upTo(t, 1) == 0 {
		return "[" + operand() + "]"
	}
	return "[" + operand() + pick(t, " = ", " != ", " < ", " >= ", " or ", " and ") + pick(t, "1", "'x'", "true()", operand()) + "]"
}

func genPath(t *rapid.T, down bool) string {
	one := func() string { return pick(t, "//", "//", "/*/", "/") + genSteps(t, 0, down) }
	switch upTo(t, 7) {
	case 5:
		return one() + " | " + one()
	case 6:
		return "(" + one() + ")" + genPredicate(t, 1) + pick(t, "", "/*")
	case 7:
		return "(" + one() + " | " + one() + ")" + pick(t, "/*", "//@k", "[@k]")
	}
	return one()
}

// tight opens a reader with a window that moves every few bytes.
func tight(p *Path, doc string, limits record.Limits, hold int64, window int) *Reader {
	r := p.reader(iotest.HalfReader(strings.NewReader(doc)), "", limits, hold)
	r.pass.scanner.SetWindow(window)
	return r
}

func TestStreamingAgreesWithMemory(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		doc := genDocument(rt)
		for range 20 {
			path := genPath(rt, true)
			p := compile(t, path, "//b[@k]", "//a/@k | //c/text()")
			got, err := drain(tight(p, doc, roomy, 1<<20, 1+upTo(rt, 40)))
			want, wantErr := drain(inMemory(t, p).Reader(strings.NewReader(doc), "", roomy))
			if diff := cmp.Diff(want, got); diff != "" || err != nil || wantErr != nil {
				rt.Fatalf("%s on %q: %v, %v\n%s", path, doc, err, wantErr, diff)
			}
		}
	})
}

func TestOversizedRecordsLeaveTheRest(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		doc := genDocument(rt)
		for range 3 {
			at := strings.LastIndexByte(doc[:upTo(rt, len(doc))], '/')
			if long := strings.Repeat("é", upTo(rt, 1500)); at > 0 && doc[at-1] == '<' {
				doc = doc[:at-1] + fmt.Sprintf(pick(rt, "%s", "<!--%s-->", "<a\nk='%s' j='1'/>"), long) + doc[at-1:]
			}
		}
		p := compile(t, pick(rt, "//*", "//a", "//node()", "//@* | //b", "//a[2] | //text()"))
		limits := record.Limits{Event: 20 + upTo(rt, 100), Document: 1 << 20}
		got, err := drain(tight(p, doc, limits, 250, 1+upTo(rt, 40)))
		want, wantErr := drain(p.Reader(strings.NewReader(doc), "", limits))
		if diff := cmp.Diff(want, got); diff != "" || err != nil || wantErr != nil {
			rt.Fatalf("%v, %v\n%s", err, wantErr, diff)
		}
	})
}

// standardText returns the text that encoding/xml finds within the document element.
func standardText(doc []byte) (string, error) {
	var text strings.Builder
	d := xml.NewDecoder(bytes.NewReader(doc))
	for depth := 0; ; {
		token, err := d.Token()
		if err == io.EOF {
			return text.String(), nil
		} else if err != nil {
			return "", err
		}
		switch token := token.(type) {
		case xml.StartElement:
			depth++
		case xml.EndElement:
			depth--
		case xml.CharData:
			if depth > 0 {
				text.Write(token)
			}
		}
	}
}

func FuzzDocument(f *testing.F) {
	f.Add(everything, uint8(3))
	f.Add("<a xmlns:p='u' k=\"&lt;\">x\r\n<p:b><![CDATA[]]]]>&#x41;</p:b><!-- - --><?p ??></a>", uint8(1))
	f.Add(`<!DOCTYPE a [<!ENTITY e "<b k='&f;'>]]&#62;</b>"><!ENTITY f "&#39;">]><a>&e;</a>`, uint8(9))
	f.Add("\xff\xfe<\x00a\x00/\x00>\x00", uint8(2))
	elements, text := compile(f, "//*[. = .]", "//@*"), compile(f, "//text()")
	f.Fuzz(func(t *testing.T, doc string, window uint8) {
		if len(doc) > 2000 {
			t.Skip()
		}
		limits := record.Limits{Event: 1 << 20, Document: 1 << 20}
		events, err := drain(elements.Reader(strings.NewReader(doc), "", limits))
		again, errAgain := drain(tight(elements, doc, limits, minHeldToTest, 1+int(window)))
		if !slices.Equal(events, again) || fmt.Sprint(err) != fmt.Sprint(errAgain) {
			t.Fatalf("the result depends on reads: %v, %v and %v, %v", events, err, again, errAgain)
		}
		for _, e := range events {
			if _, err := standardText([]byte(e.Payload)); err != nil && !e.Truncated && !oddName(err) {
				t.Fatalf("the event %q is not well-formed: %v", e.Payload, err)
			}
		}
		if want, wantErr := standardText([]byte(doc)); err == nil && wantErr == nil && !strings.Contains(doc, "<!DOCTYPE") {
			var got strings.Builder
			runs, _ := drain(text.Reader(strings.NewReader(doc), "", limits))
			for _, run := range runs {
				got.WriteString(run.Payload)
			}
			if got.String() != want {
				t.Fatalf("text %q, want %q", got.String(), want)
			}
		}
	})
}

// oddName reports whether encoding/xml refused a name, for which it follows older and narrower rules.
func oddName(err error) bool {
	return strings.Contains(err.Error(), "name")
}

func FuzzPath(f *testing.F) {
	for _, path := range []string{
		"//a[b = 1 and @k][2] | /*/text()", "(//a)[last()]/preceding::node()[1]", "id('1')/namespace::*/..",
		"//*[substring(translate(., 'x', ''), 1 div 0, -1) != concat(name(), 1.5)]",
	} {
		f.Add(path)
	}
	const doc = `<?a b?><a xmlns:p="u" k="1">x<b xml:id="1">1<!--c--></b><p:a k="2"><b/>y</p:a></a>`
	f.Fuzz(func(t *testing.T, path string) {
		p, err := Compile(path, nil, nil)
		if err != nil || len(path) > 100 {
			t.Skip()
		}
		advice(p.expr)
		got, err := drain(p.Reader(strings.NewReader(doc), "", roomy))
		want, wantErr := drain(inMemory(t, p).Reader(strings.NewReader(doc), "", roomy))
		if err == nil && wantErr == nil && !slices.Equal(got, want) {
			t.Fatalf("streamed %v, in memory %v", got, want)
		}
	})
}

// withoutXMLQuery returns p with xmlquery switched off.
func withoutXMLQuery(t testing.TB, p *Path) *Path {
	forced := inMemory(t, p)
	forced.query = nil
	return forced
}

// The streaming matcher and the evaluator share no evaluation code with xmlquery, so each checks the other.
func TestXMLQueryAgrees(t *testing.T) {
	compared := 0
	rapid.Check(t, func(rt *rapid.T) {
		doc := genDocument(rt)
		for range 20 {
			path := genPath(rt, upTo(rt, 1) == 0)
			oracle := inMemory(t, compile(t, path))
			if _, ok := selectWithXMLQuery(oracle.query, []byte(doc)); !ok {
				continue
			}
			compared++
			want, wantErr := drain(oracle.Reader(strings.NewReader(doc), "", roomy))
			for name, p := range map[string]*Path{"as configured": compile(t, path), "evaluator": withoutXMLQuery(t, oracle)} {
				got, err := drain(p.Reader(strings.NewReader(doc), "", roomy))
				if diff := cmp.Diff(want, got); diff != "" || err != nil || wantErr != nil {
					rt.Fatalf("%s: %s on %q: %v, %v\n%s", name, path, doc, err, wantErr, diff)
				}
			}
		}
	})
	if compared < 300 {
		t.Errorf("xmlquery evaluated only %d paths", compared)
	}
}

func TestDocumentedPathsGoToXMLQuery(t *testing.T) {
	const doc = `<r><h>H</h><order><qty>1</qty><sku>a</sku></order><i/><i/></r>`
	for path, want := range map[string]int{
		"//order[qty > 0]/sku": 1, "/r[h = 'H']/i": 2, "//i[../h = 'H']": 2, "/r/i[last()]": 1, "//h/following-sibling::i": 2, "//sku/..": 1,
	} {
		selected, ok := selectWithXMLQuery(compile(t, path).query, []byte(doc))
		if !ok || len(selected.nodes) != want {
			t.Errorf("%s: %d nodes, %t; want %d", path, len(selected.nodes), ok, want)
		}
	}
}

func TestValuesThatXMLQueryMisreads(t *testing.T) {
	for _, c := range []struct{ path, doc, want string }{
		{"//o[q > 0]/s", "<r><o><q>1e3</q><s/></o></r>", ""},
		{"/r[o/@k = 'a b']/o/s", "<r><o k='a\nb'><s/></o></r>", "<s/>"},
		{"//x:o/..", "<r><x:o/></r>", "<r><x:o/></r>"},
		{"//o/..", "<?xml version='1.1'?><😀><o/></😀>", "<😀><o/></😀>"},
	} {
		got, err := split(t, compile(t, c.path), c.doc, "", roomy)
		if err != nil || payloads(got) != c.want {
			t.Errorf("%s: got %q, %v", c.path, payloads(got), err)
		}
	}
}
