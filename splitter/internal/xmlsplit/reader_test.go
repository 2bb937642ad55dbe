package xmlsplit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/internal/xpath"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

var roomy = record.Limits{Event: 1 << 20, Document: 64 << 20}

type result struct {
	Payload   string
	Line      int64
	Truncated bool
	Context   string
}

func drain(r *Reader) (all []result, err error) {
	defer r.Close()
	for {
		rec, err := r.Next()
		if err == io.EOF {
			return all, nil
		} else if err != nil {
			return all, err
		}
		all = append(all, result{string(rec.Payload), rec.Line, rec.Truncated, strings.Join(rec.Context, ",")})
	}
}

func compile(t testing.TB, path string, context ...string) *Path {
	t.Helper()
	p, err := Compile(path, context, map[string]string{"bound": "urn:b"})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// inMemory returns p as if it could not be streamed.
func inMemory(t testing.TB, p *Path) *Path {
	t.Helper()
	forced := compile(t, "/..", p.context...)
	forced.expr = p.expr
	forced.query, _ = xpath.NewQuery(p.expr)
	return forced
}

// split reads doc whole, a byte at a time and in memory, and demands one result from all three.
func split(t *testing.T, p *Path, doc, charsetName string, limits record.Limits) ([]result, error) {
	t.Helper()
	want, wantErr := drain(p.Reader(strings.NewReader(doc), charsetName, limits))
	got, err := drain(p.Reader(iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(doc))), charsetName, limits))
	if diff := cmp.Diff(want, got); diff != "" || fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Errorf("a byte at a time: %v, want %v\n%s", err, wantErr, diff)
	}
	got, err = drain(inMemory(t, p).Reader(strings.NewReader(doc), charsetName, limits))
	if diff := cmp.Diff(want, got); err == nil && diff != "" || fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Errorf("in memory: %v, want %v\n%s", err, wantErr, diff)
	}
	return want, wantErr
}

func payloads(all []result) string {
	var texts []string
	for _, r := range all {
		texts = append(texts, r.Payload)
	}
	return strings.Join(texts, "|")
}

func TestEvents(t *testing.T) {
	const a, b, c = `<i k="a"><s>x</s></i>`, `<i k='b'><s>y</s><e/></i>`, `<i k="c"><s>x</s></i>`
	const items = `<r v="2"><h>H</h>` + a + b + c + `</r>`
	const spaces = `<r xmlns="urn:d" xmlns:p='urn:b'><p:i p:k="1" k="2"/><i xmlns="urn:b"/><g xmlns=""><i/></g></r>`
	for _, c := range []struct{ path, doc, want string }{
		{"", "<?xml version=\"1.0\"?>\n<!-- c -->" + items + "\n", items},
		{"/ | /r", items, items},
		{"r/i", items, a + "|" + b + "|" + c},
		{"/r/i[s='x']", items, a + "|" + c},
		{"/r/i[s='x'][2]", items, c},
		{"/r/i[last()]", items, c},
		{"(//s)[2]", items, "<s>y</s>"},
		{"/r[h='H']/i/@k", items, "a|b|c"},
		{"//e | //h | //i[e]", items, "<h>H</h>|" + b + "|<e/>"},
		{"//s[../@k='b'][/r/@v=2]/text()", items, "y"},
		{"//e/..", items, b},
		{"//i", `<r><i><i>1</i></i><i>2</i></r>`, "<i><i>1</i></i>|<i>1</i>|<i>2</i>"},
		{"//i[not(i)]", `<r><i><i>1</i></i></r>`, "<i>1</i>"},
		{"//i", `<r><!-- <i/> --><i a = ">" ><![CDATA[</i>]]> &amp;</i ></r>`, `<i a = ">" ><![CDATA[</i>]]> &amp;</i >`},
		{"//text()", "<r>a\r\n&lt;<![CDATA[&\r]]>&#xfc;&#13;<!---->b<i><![CDATA[]]></i></r>", "a\n<&\nü\r|b"},
		{"//@*", "<r xmlns='u' a='x\r\n\ty&#10;&quot;' b=''/>", "x  y\n\"|"},
		{"//comment() | //processing-instruction('p')", "<!--a--><r><?p  b ?><?q c?></r><!--d-->", "a|b |d"},
		{"//i", spaces, `<p:i xmlns="urn:d" xmlns:p="urn:b" p:k="1" k="2"/>|<i xmlns:p="urn:b" xmlns="urn:b"/>|<i xmlns:p="urn:b"/>`},
		{"//bound:i/@*", spaces, "1|2"},
		{"//p:*[not(@k)]", spaces, `<i xmlns:p="urn:b" xmlns="urn:b"/>`},
		{"//@bound:k", spaces, "1"},
		{"//@k", spaces, "1|2"},
		{"//q:i", spaces, ""},
		{"//bound:i", `<bound:i xmlns:bound="urn:other"/>`, ""},
		{"//g/namespace::*", spaces, "urn:b|http://www.w3.org/XML/1998/namespace"},
		{"//x:i", `<r><x:i/><i/></r>`, "<x:i/>"},
		{"//größe", `<r><größe é="😀"/></r>`, `<größe é="😀"/>`},
		{"/", "\ufeff\r\n <?xml version='1.0'?><r/>\r\n\x1a", "<r/>"},
		{"/", "<r/>\x00\x00\x00", "<r/>"},
		{"/", "\xff\xfe<\x00r\x00/\x00>\x00\x1a", "<r/>"},
		{"/", `<!DOCTYPE r PUBLIC "a>" 'r.dtd' [<!-- ]> --><!ELEMENT r (#PCDATA|i)*><?p ]?>%pe;<!ENTITY % pe "x">]><r/>`, "<r/>"},
		{"//i", `<!DOCTYPE r [<!ENTITY a "A'&b;"><!ENTITY b '"&#252;&amp;'><!ENTITY b "late"><!ENTITY m "<i>&b;</i>">]><r><i k="&a;">&a;<![CDATA[&a;]]><!--&a;--></i>&m;</r>`,
			`<i k="A'&#34;ü&amp;">A'"ü&amp;<![CDATA[&a;]]><!--&a;--></i>|<i>"ü&amp;</i>`},
		{"id('b c')", `<!DOCTYPE r [<!ATTLIST i k ID #REQUIRED>]><r><i k="a"/><i k="b"/><j xml:id="c"/><j k="b"/></r>`, `<i k="b"/>|<j xml:id="c"/>`},
	} {
		t.Run(c.path, func(t *testing.T) {
			got, err := split(t, compile(t, c.path), c.doc, "", roomy)
			if err != nil || payloads(got) != c.want {
				t.Errorf("got %q, %v\nwant %q", payloads(got), err, c.want)
			}
		})
	}
}

func TestLinesAndContext(t *testing.T) {
	doc := "<!DOCTYPE d [<!ENTITY e 'a\nb'>]><d><n/>\r\n<s id='1'><acct>A<b>&amp;</b></acct>\r<n>&e;</n>\n<n><acct>B</acct><n/></n></s>\n<s\nid='2'><n/></s></d>"
	got, err := split(t, compile(t, "//n | //s/@id", "//acct", "//s/@id", "//s[acct='none']"), doc, "", roomy)
	want := []result{
		{"<n/>", 2, false, ",,"}, {"1", 3, false, ",1,"}, {"<n>a&#10;b</n>", 4, false, "A&,1,"},
		{"<n><acct>B</acct><n/></n>", 5, false, "A&,1,"}, {"<n/>", 5, false, "B,1,"}, {"2", 7, false, ",2,"}, {"<n/>", 7, false, ",2,"},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func encode(t *testing.T, name, text string) string {
	t.Helper()
	c, err := charset.Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	b, err := c.Encode(nil, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

func TestEncodings(t *testing.T) {
	const body = "<r>ü</r>"
	says := func(name string) string { return `<?xml version="1.0" encoding='` + name + `'?>` + body }
	for _, c := range []struct{ saved, text, option string }{
		{"latin1", says("ISO-8859-1"), ""},
		{"latin1", "\n " + says("windows-1252"), "Shift_JIS"},
		{"latin1", body, "latin1"},
		{"latin1", `<?xml version="1.0"?>` + body, "latin1"},
		{"UTF-8", says("utf-8"), "latin1"},
		{"UTF-8", "\ufeff" + says("ISO-8859-1"), "latin1"},
		{"UTF-8", says("UTF-16"), ""},
		{"UTF-16LE", "\ufeff" + says("UTF-16"), "latin1"},
		{"UTF-16BE", "\ufeff" + body, ""},
		{"UTF-16LE", says("UTF-8"), ""},
		{"UTF-16BE", "\n" + body, ""},
		{"UTF-32LE", "\ufeff" + body, ""},
		{"UTF-32BE", body, ""},
		{"IBM037", says("IBM037"), ""},
		{"IBM037", says("UTF-8"), ""},
		{"IBM1047", body, "IBM1047"},
	} {
		got, err := split(t, compile(t, "/"), encode(t, c.saved, c.text), c.option, roomy)
		if err != nil || payloads(got) != body {
			t.Errorf("%+v: got %q, %v", c, payloads(got), err)
		}
	}
}

func TestFaults(t *testing.T) {
	bomb := `<!DOCTYPE r [<!ENTITY e0 "">`
	for i := range 12 {
		bomb += fmt.Sprintf(`<!ENTITY e%d "%s">`, i+1, strings.Repeat(fmt.Sprintf("&e%d;", i), 10))
	}
	var attrs, declarations strings.Builder
	for i := range 10_001 {
		fmt.Fprintf(&attrs, ` a%d=""`, i)
		if i <= 2000 {
			fmt.Fprintf(&declarations, ` xmlns:a%d="u"`, i)
		}
	}
	for _, c := range []struct{ doc, want string }{
		{"<r>\n<a></b></r>", `line 2: the element "a" is closed by an end tag for "b"`},
		{"<r/>\r\r<r/>", "line 3: more follows"},
		{"<r/>x", "nothing after the end"},
		{"<r/>\x1a<r/>", "end-of-file mark"},
		{"</r>", "closes no element"},
		{"id,name\n", "not XML"},
		{"<r>A & B</r>", "&amp;"},
		{"<r>AT&T </r>", "&amp;"},
		{"<r>1 < 2</r>", "&lt;"},
		{"<r>&nbsp;</r>", `"nbsp" is not declared`},
		{"<r>&#0;</r>", "&#0; is not a character"},
		{"<r>&#xFFFFFFFF41;</r>", "is not a character"},
		{"<r>\x01</r>", "U+0001"},
		{"<r>]]></r>", "CDATA"},
		{"<r><!-- -- --></r>", "inside a comment"},
		{"<r a='1' a='2'/>", "given twice"},
		{"<r a='1'b='2'/>", "white space"},
		{"<r a=1/>", "quotes"},
		{"<r a/>", `"="`},
		{"<r a='<'/>", "&lt;"},
		{"<r><?xml version='1.0'?></r>", "come first"},
		{"<r>\nZ\xfcrich</r>", "line 2: bytes that are not valid UTF-8 (set the charset option"},
		{"<r><a\xfc/></r>", "charset option"},
		{"<?xml version='1.0' encoding='UTF-8'?><r a='\xfc'/>", "wins over the charset option"},
		{"<?xml version='1.0' encoding='klingon'?><r/>", `"klingon" is not a known charset`},
		{`<!DOCTYPE r [<!ENTITY x SYSTEM "other.xml">]><r>&x;</r>`, "external entities are never read"},
		{`<!DOCTYPE r [<!ENTITY a "&b;"><!ENTITY b "&a;">]><r>&a;</r>`, "refers to itself"},
		{bomb + "]>\n<r>&e12;</r>", "line 2: entities expand past the limit"},
		{strings.Repeat("<a>", 1001), "nest deeper than the limit of 1000"},
		{"<" + strings.Repeat("a", 2000) + "/>", "limit of 1000 bytes"},
		{"<r" + attrs.String() + "/>", "limit of 10000"},
		{"<r" + declarations.String() + "/>", "limit of 2000"},
	} {
		_, err := split(t, compile(t, "//i"), c.doc, "", roomy)
		var fault *record.Fault
		if !errors.As(err, &fault) || fault.CutOff || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.50q: got %v, want a fault with %q", c.doc, err, c.want)
		}
	}
	deepest := strings.Repeat("<a>", 1000) + strings.Repeat("</a>", 1000)
	if got, err := split(t, compile(t, "/"), deepest, "", roomy); err != nil || payloads(got) != deepest {
		t.Errorf("at the limit of nesting: %v", err)
	}
}

const everything = `<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE r SYSTEM "r.dtd" [<!ENTITY e "é"><!ATTLIST r a ID #IMPLIED>%p;]><!-- c -->
<r a="&e;&#65;é" b = 'x'><i>&e;😀&amp;&#x41;]]<![CDATA[]]]]></i><?p d?><i/><é:i></é:i ><!--ü--></r>`

func TestEveryTruncationIsCutOff(t *testing.T) {
	p := compile(t, "//i | //text()")
	all, _ := split(t, p, everything, "", roomy)
	broken := errors.New("connection lost")
	for _, doc := range []string{everything, encode(t, "UTF-16LE", everything)} {
		for n := 1; n <= len(doc); n++ {
			got, err := split(t, p, doc[:n], "", roomy)
			var fault *record.Fault
			if n < len(doc) && (!errors.As(err, &fault) || !fault.CutOff) || !slices.Equal(got, all[:len(got)]) {
				t.Fatalf("%q: got %q, %v", doc[:n], payloads(got), err)
			}
			for _, cause := range []error{broken, fmt.Errorf("lost: %w", io.EOF)} {
				if _, err = drain(p.Reader(io.MultiReader(strings.NewReader(doc[:n]), iotest.ErrReader(cause)), "", roomy)); err != cause {
					t.Errorf("%q: got %v, want %v", doc[:n], err, cause)
				}
			}
		}
	}
}

func TestUnselected(t *testing.T) {
	for _, path := range []string{"//i", "//i[last()]"} {
		for doc, want := range map[string]bool{"": false, "\r\n": false, "\ufeff": false, "<r/>": true, "<i/>": false} {
			r := compile(t, path).Reader(strings.NewReader(doc), "", roomy)
			if _, err := drain(r); err != nil || r.Unselected() != want {
				t.Errorf("%s on %q: got %t, %v", path, doc, r.Unselected(), err)
			}
			r.Close()
			if _, err := r.Next(); err != errClosed {
				t.Errorf("after Close: %v", err)
			}
		}
	}
}

func TestPathIsShared(t *testing.T) {
	var group sync.WaitGroup
	for _, p := range []*Path{compile(t, "//i[. = 2][1]", "//i"), compile(t, "//i[. = //i[2]]")} {
		for range 4 {
			group.Go(func() {
				got, err := drain(p.Reader(bytes.NewReader([]byte("<r><i>1</i><i>2</i></r>")), "", roomy))
				if err != nil || payloads(got) != "<i>2</i>" {
					t.Errorf("got %q, %v", payloads(got), err)
				}
			})
		}
	}
	group.Wait()
}

func TestContextDoesNotApplyInARepetition(t *testing.T) {
	for _, c := range []struct{ name, context, doc, want string }{
		{"next statement", "//s/a/id", `<d><s><a><id>A</id></a><n/></s><s><a><other/></a><n/></s><s><n/></s><s><a><id>B</id></a><n/></s></d>`, "A,,,B"},
		{"statement without records", "//id", `<d><s><id>A</id></s><x/><s><g><n/></g></s></d>`, ""},
		{"value after the records", "//id", `<d><s><n/><id>A</id></s><s><n/><id>B</id></s></d>`, ","},
		{"outer repetition", "//id", `<d><m><s><id>A</id><n/></s></m><m><t><n/></t></m></d>`, "A,"},
		{"attribute", "//s/@id", `<d><s id="A"><n/></s><s><n/></s></d>`, "A,"},
		{"text", "//id/text()", `<d><s><id>A</id><n/></s><s><id/><n/></s></d>`, "A,"},
		{"another prefix", "//id", `<d xmlns:p="u" xmlns:q="u"><p:s><id>A</id><n/></p:s><q:s><n/></q:s></d>`, "A,"},
		{"header", "//h/id", `<d><h><id>A</id></h><s><n/></s><s><h/><n/></s></d>`, "A,A"},
		{"one of several headers", "//p[@buyer]/id", `<d><p buyer=""><id>A</id></p><p><id>B</id></p><n/></d>`, "A"},
		{"header among the records", "//n[@head]/id", `<d><n head=""><id>A</id></n><n/><n/></d>`, ",A,A"},
	} {
		streamed := compile(t, "//n", c.context)
		for _, p := range []*Path{streamed, inMemory(t, streamed)} {
			records, err := split(t, p, c.doc, "", roomy)
			var got []string
			for _, r := range records {
				got = append(got, r.Context)
			}
			if err != nil || strings.Join(got, ",") != c.want {
				t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
			}
		}
	}
}
