package splitter_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/splitter"
)

const (
	isa = "ISA*00*          *00*          *ZZ*ACME           *ZZ*SHOP           *260301*1015*^*00501*000000020*0*P*:~"
	gs  = "GS*PO*ACME*SHOP*20260301*1015*7*X*005010~"

	orderSet   = "ST*850*0001~BEG*00*SA*PO1~SE*3*0001~"
	orderEvent = `{"standard":"x12","sender":"ACME","receiver":"SHOP","interchange":"000000020","type":"850","control":"0001",` +
		`"segments":[["ST","850","0001"],["BEG","00","SA","PO1"],["SE","3","0001"]]}`

	invoice      = "UNB+UNOA:3+ACME:14+SHOP:14+260301:1015+R1'UNH+M1+INVOIC:D:96A:UN'BGM+380+I?+1'UNT+3+M1'UNZ+1+R1'"
	invoiceEvent = `{"standard":"edifact","sender":"ACME","receiver":"SHOP","interchange":"R1","type":"INVOIC","control":"M1",` +
		`"segments":[["UNH","M1",["INVOIC","D","96A","UN"]],["BGM","380","I+1"],["UNT","3","M1"]]}`
)

// x12 puts transaction sets into one group of one interchange.
func x12(sets ...string) string {
	return fmt.Sprintf("%s%s%sGE*%d*7~IEA*1*000000020~", isa, gs, strings.Join(sets, ""), len(sets))
}

// x12With is an interchange whose one set has this segment.
func x12With(segment string) string { return x12("ST*850*1~" + segment + "~SE*3*1~") }

// edifactWith is an interchange whose one message has this segment.
func edifactWith(syntax, segment string) string {
	return "UNB+" + syntax + "+A+B+260301:1015+R1'UNH+1+ORDERS'" + segment + "'UNT+3+1'UNZ+1+R1'"
}

func replaced(text string, pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace(text)
}

func wrapped(text string, width int, lineEnd string) string {
	var file strings.Builder
	for line := range slices.Chunk([]rune(text), width) {
		file.WriteString(string(line) + lineEnd)
	}
	return file.String()
}

func encodedAs(t fataler, name, text string) string {
	c, err := charset.Lookup(name)
	check(t, err)
	encoded, err := c.Encode(c.BOM(), []byte(text))
	check(t, err)
	return string(encoded)
}

func TestEDIAsPartnersWriteIt(t *testing.T) {
	order, one, none := x12(orderSet), lines(orderEvent), options{}
	run(t, []fileCase{
		{"plain.x12", order, none, one},
		{"plain.edifact", invoice, none, lines(invoiceEvent)},
		{"named.txt", order, options{FileType: splitter.EDI}, one},
		{"lines.edi", replaced(order, "~", "~\r\n"), none, one},
		{"indented.edi", "\n " + replaced(order, "~", "~ \n\t "), none, one},
		{"LF ends segments.edi", replaced(order, "~", "\n"), none, one},
		{"CR ends segments.edi", replaced(order, "~", "\r"), none, one},
		{"CRLF ends segments.edi", replaced(order, "~", "\r\n  "), none, one},
		{"control characters.edi", replaced(order, "~", "\x1c", "*", "\x1d", ":", "\x1f"), none, one},
		{"wide separators.edi", replaced(order, "~", "…\n", "*", "•"), none, one},
		{"high byte.edi", replaced(order, "~", "\x85"), none, one},
		{"trimmed ISA.edi", replaced(order, " ", ""), none, one},
		{"padded.edi", "\ufeff" + order + "~\r\n\x00\x00\x1a", none, one},
		{"no last terminator.edi", strings.TrimSuffix(order, "~"), none, one},
		{"unpadded control.edi", replaced(order, "IEA*1*0000000", "IEA*00001*"), none, one},
		{"EBCDIC.edi", encodedAs(t, "IBM037", replaced(order, "~", "¬")), options{Charset: "ebcdic"}, one},
		{"UTF-16.edi", encodedAs(t, "UTF-16", order), none, one},
		{"joined.edi", order + "\n\ufeff" + invoice + replaced(order, "*", "|") + "UNA:+.? '" + invoice, none,
			lines(orderEvent, invoiceEvent, orderEvent, invoiceEvent)},
		{"two groups.edi", replaced(order, "IEA*1", gs+orderSet+"GE*1*7~IEA*2"), none, lines(orderEvent, orderEvent)},
		{"empty group.edi", x12(), none, nil},
		{"empty.edi", " \n", none, nil},
		{"UNA.edi", "UNA=*.! ~\n" + replaced(invoice, "?+", "+", ":", "=", "+", "*", "'", "~"), none, lines(invoiceEvent)},
		{"UNA with line ends.edi", "UNA:+.? \r\n" + replaced(invoice, "'", "\r\n"), none, lines(invoiceEvent)},
		{"level B.edi", replaced(invoice, "?+", "+", ":", "\x1f", "+", "\x1d", "'", "\x1c"), none, lines(invoiceEvent)},
		{"UNG.edi", replaced(invoice, "UNH", "UNG+INVOIC+A+B+260301:1015+G1'UNH", "UNZ", "UNE+1+G1'UNZ"), none, lines(invoiceEvent)},
		{"text.edi", replaced(order, "~", "~\n"), options{PayloadFormat: "text"}, lines("ST*850*0001~\nBEG*00*SA*PO1~\nSE*3*0001~")},
	})
}

func TestEDIElements(t *testing.T) {
	has := func(segment string) []string { return lines("{…]," + segment + ",[…") }
	none := options{}
	run(t, []fileCase{
		{"empty.edi", x12With("N1**A**"), none, has(`["N1","","A","",""]`)},
		{"escapes.edi", x12With(`NTE*"a"\` + "\t?"), none, has(`["NTE","\"a\"\\\t?"]`)},
		{"repeats.edi", x12With("AK3*a^b:c^*d:"), none, has(`["AK3",{"repeat":["a",["b","c"],""]},["d",""]]`)},
		{"no repeats before 00402.edi", replaced(x12With("N1*U^U"), "^*00501", "U*00401"), none, has(`["N1","U^U"]`)},
		{"release.edi", edifactWith("UNOA:3", "FTX+a?'b??+?:c*d"), none, has(`["FTX","a'b?",":c*d"]`)},
		{"no release.edi", "UNA:+.  '" + edifactWith("UNOA:3", "FTX+a? b?"), none, has(`["FTX","a? b?"]`)},
		{"version 4.edi", edifactWith("UNOA:4", "COM+a:TE*b?*:FX"), none, has(`["COM",{"repeat":[["a","TE"],["b*","FX"]]}]`)},
		{"BIN.edi", x12With("BIN*7*a~*\r\n:^"), none, has(`["BIN","7","a~*\r\n:^"]`)},
		{"BDS.edi", x12With("BDS*NOF*3*\xff~\x00"), none, has(`["BDS","NOF","3",{"base64":"/34A"}]`)},
		{"BIN in Latin-1.edi", x12With("BIN*2*\xc3\xa9"), options{Charset: "latin1"}, has(`["BIN","2",{"base64":"w6k="}]`)},
		{"BIN as text.edi", x12With("BIN*1*\xff"), options{PayloadFormat: "text"}, lines("ST*850*1~BIN*1*\xff~SE*3*1~")},
		{"UNOC.edi", edifactWith("UNOC:3", "NAD+M\xfcnchen"), none, has(`["NAD","München"]`)},
		{"UNOE.edi", edifactWith("UNOE:3", "NAD+\xbc\xd8\xe0"), none, has(`["NAD","Мир"]`)},
		{"UNOW.edi", edifactWith("UNOW:4", "NAD+東京"), none, has(`["NAD","東京"]`)},
		{"UNOC as text.edi", edifactWith("UNOC:3", "NAD+\xfc"), options{PayloadFormat: "text"}, lines("UNH+1+ORDERS'NAD+ü'UNT+3+1'")},
		{"charset wins.edi", edifactWith("UNOC:3", "NAD+München"), options{Charset: "UTF-8"}, has(`["NAD","München"]`)},
		{"tilde within a character.edi", encodedAs(t, "Shift_JIS", x12With("N1*ミ")), options{Charset: "Shift_JIS"}, has(`["N1","ミ"]`)},
		{"UNOC in UTF-8.edi", edifactWith("UNOC:3", "NAD+München"), none, lines("reject…segment 2…looks like UTF-8; set charset")},
		{"X12 in Latin-1.edi", x12With("N1*\xfc"), none, lines("reject…segment 3…not valid UTF-8; set charset")},
		{"UNOX.edi", edifactWith("UNOX:4", "NAD+A"), none, lines("fault…segment 1…set charset")},
	})
}

func TestAWrongSetIsARejectAndTheFileGoesOn(t *testing.T) {
	c := func(name, set, want string) fileCase {
		return fileCase{name + ".edi", x12(set, orderSet), options{MaxEventSize: 300}, lines(want, orderEvent)}
	}
	run(t, []fileCase{
		c("count", "ST*850*1~SE*3*1~", `reject 1 "ST*850*1~SE*3*1~" truncated=false: segment 4: SE gives the number of segments as "3"…has 2`),
		c("control", "\nST*850*1~SE*2*01~", `reject 2 "ST*850*1~SE*2*01~"…segment 4: SE has the control number "01", but ST has "1"`),
		c("no trailer", "ST*850*1~N1*A~", `reject 1 "ST*850*1~N1*A~"…segment 5…lacks its trailer, SE`),
		c("terminator in a value", "ST*850*1~N1*A~B CO~SE*4*1~", "reject…segment 5…segment tag"),
		c("short binary", "ST*850*1~BIN*1*ab~SE*3*1~", "reject…segment 4…does not end after the 1 bytes"),
		c("no length", "ST*850*1~BIN*-1*ab~SE*3*1~", "reject…segment 4…not a number"),
		c("large event", "ST*850*1~N1"+strings.Repeat("*", 100)+"~SE*3*1~", "reject…truncated=false…maxEventSize"),
		c("large segment", "ST*850*1~N1*"+strings.Repeat("a", 100_000)+"~SE*3*1~", "reject…truncated=true…maxEventSize"),
		c("large binary", "ST*850*1~BIN*100000*"+strings.Repeat("~", 100_000)+"~SE*3*1~", "reject…truncated=true…maxEventSize"),
	})
}

func TestAWrongEnvelopeFailsTheFile(t *testing.T) {
	order, none := x12(orderSet), options{}
	c := func(name, old, by, want string) fileCase {
		return fileCase{name + ".edi", replaced(order, old, by), none, lines(orderEvent, "fault cutOff=false…"+want)}
	}
	run(t, []fileCase{
		c("GE count", "GE*1", "GE*2", `segment 6: GE gives the number of transaction sets as "2", but the file has 1`),
		c("GE control", "GE*1*7", "GE*1*8", "segment 6: GE has the control number"),
		c("no GE", "GE*1*7~", "", "segment 6…lacks its trailer, GE"),
		c("IEA count", "IEA*1", "IEA*2", "segment 7: IEA gives the number of groups"),
		c("IEA control", "IEA*1*000000020", "IEA*1*21", "segment 7: IEA has the control number"),
		c("no IEA", "IEA*1*000000020~", order, "segment 7: another interchange begins"),
		c("stray segment", "GE*", "N1*A~GE*", `segment 6: "N1*A" stands outside`),
		c("stray text", "IEA*1*000000020~", "IEA*1*000000020~Regards", `segment 8: "Regards" follows the end`),
		{"UNZ count.edi", replaced(invoice, "UNZ+1", "UNZ+2"), none, lines(invoiceEvent, "fault…segment 5: UNZ gives the number of messages")},
		{"validated.edi", replaced(order, "GE*1", "GE*2"), options{Validate: true}, lines("fault…GE gives")},
		{"table.edi", "id,name\n1,Ann\n", none, lines("fault cutOff=false…not X12 or EDIFACT")},
		{"no envelope.edi", orderSet, none, lines("fault cutOff=false…not with ISA")},
		{"short ISA.edi", replaced(order, "*0*P*", "*0*"), none, lines("fault cutOff=false…ISA segment is malformed")},
		{"endless ISA.edi", "ISA*" + strings.Repeat("a", 1000), none, lines("fault cutOff=false…16 elements")},
		{"bad UNA.edi", "UNA++.? '" + invoice, none, lines("fault cutOff=false…UNA is malformed")},
		{"package.edi", replaced(invoice, "UNZ", "UNO+1'UNZ"), none, lines(invoiceEvent, "fault…segment 5…UNO")},
	})
}

func TestEDIThatEndsEarly(t *testing.T) {
	s := newSplitter(t, options{})
	for _, file := range lines(x12(orderSet, "ST*275*2~BIN*3*a~b~SE*3*2~"), "UNA:+.? '"+invoice) {
		whole := transcript(drain(s.Split("a.edi", strings.NewReader(file))))
		for n := 1; n <= len(file); n++ {
			records, err := drain(s.Split("a.edi", strings.NewReader(file[:n])))
			fault, _ := errors.AsType[*splitter.Error](err)
			isCutOff := fault != nil && fault.CutOff && strings.Contains(fault.Reason, "segment")
			if isCutOff != (n < len(file)-1) || !slices.Equal(transcript(records, nil), whole[:len(records)]) {
				t.Errorf("%q: %q", file[:n], transcript(records, err))
			}
			records, err = drain(s.Split("a.edi", io.MultiReader(strings.NewReader(file[:n]), iotest.ErrReader(errLost))))
			if err != errLost || !slices.Equal(transcript(records, nil), whole[:len(records)]) {
				t.Errorf("lost after %q: %q", file[:n], transcript(records, err))
			}
		}
	}
}

func TestEDIIsNeverSplitAsATableInSilence(t *testing.T) {
	order, refused, none := x12(orderSet), lines("fault…set fileType to edi"), options{}
	run(t, []fileCase{
		{"a.txt", order, none, refused},
		{"a.csv", "\ufeff\r\n" + wrapped(order, 80, "\r\n"), options{ParamDelimiter: ";", EventDelimiter: `\n`}, refused},
		{"control characters.dat", replaced(order, "~", "\x1c", "*", "\x1d", ":", "\x1f"), none, refused},
		{"a", invoice, none, refused},
		{"UNA.dat", "UNA:+.? '\n" + invoice, none, refused},
		{"a.zip", zipped(t, "a.txt", order), none, refused},
		{"savings.csv", "ISA,12,Ann\n", none, lines(`{"column1":"ISA","column2":"12","column3":"Ann"}`)},
	})
	for _, o := range []options{{FileType: splitter.Delimited}, {EventDelimiter: "~", ParamDelimiter: "*"}, {PayloadFormat: "text"}} {
		o.IgnoreHeaderLine = new(false)
		r := newSplitter(t, o).Split("a.txt", strings.NewReader(order+"\n"))
		records, err := drain(r)
		if notes := strings.Join(r.Summary().Notes, "\n"); err != nil || len(records) == 0 || !strings.Contains(notes, "fileType to edi") {
			t.Errorf("%+v: %q with the notes %q", o, transcript(records, err), notes)
		}
	}
}

func TestSegmentsOutsideOfSetsAreNoted(t *testing.T) {
	const acknowledgement = "TA1*000000019*260301*1015*A*000"
	r := newSplitter(t, options{}).Split("a.edi", strings.NewReader(isa+acknowledgement+"~IEA*0*20~"))
	records, err := drain(r)
	if notes := r.Summary().Notes; err != nil || len(records) > 0 || len(notes) != 1 || !strings.Contains(notes[0], acknowledgement) {
		t.Errorf("%q with the notes %q", transcript(records, err), notes)
	}
}

func TestEDIWithinLayers(t *testing.T) {
	order, key := x12(orderSet), newPGPKey(t)
	run(t, []fileCase{
		{"a.x12.gz", compressed(t, codec.Gzip, order), options{}, lines(orderEvent)},
		{"a.zip", zipped(t, "a.x12", order, "b.edi", invoice), options{}, lines(orderEvent, invoiceEvent)},
		{"a.edi.pgp", sealed(t, key, nil, false, order), options{PGPKey: key}, lines(orderEvent)},
	})
}

func TestWrappingEDIChangesNothing(t *testing.T) {
	s, file := newSplitter(t, options{}), x12(orderSet)+"UNA:+.? '"+invoice+invoice
	for width := 1; width <= 110; width++ {
		for _, lineEnd := range lines("\n", "\r\n") {
			got := transcript(drain(s.Split("a.edi", strings.NewReader(wrapped(file, width, lineEnd)))))
			if !slices.Equal(got, lines(orderEvent, invoiceEvent, invoiceEvent)) {
				t.Fatalf("width %d: %q", width, got)
			}
		}
	}
}

func TestValuesSurviveEDIFACT(t *testing.T) {
	s := newSplitter(t, options{})
	release := strings.NewReplacer("?", "??", "+", "?+", ":", "?:", "'", "?'", "*", "?*")
	value := rapid.OneOf(rapid.StringMatching(`[a?+:'*"\\ ]*`), rapid.StringMatching(`\PC*`))
	rapid.Check(t, func(t *rapid.T) {
		a, b, c := value.Draw(t, "a"), value.Draw(t, "b"), value.Draw(t, "c")
		segment := fmt.Sprintf("FTX+%s+%s:%s*%[1]s", release.Replace(a), release.Replace(b), release.Replace(c))
		file := wrapped(edifactWith("UNOW:4", segment), rapid.IntRange(1, 80).Draw(t, "width"), "\n")
		records, err := drain(s.Split("a.edi", strings.NewReader(file)))
		check(t, err)
		var event struct{ Segments [][]any }
		check(t, json.Unmarshal(records[0].Payload, &event))
		want := []any{"FTX", a, map[string]any{"repeat": []any{[]any{b, c}, a}}}
		if diff := cmp.Diff(want, event.Segments[1]); diff != "" {
			t.Fatal(diff)
		}
	})
}

// checkRereading holds for any bytes in a format that is resumed by counting records: the records are sound, and depend
// neither on where reads end nor on resuming.
func checkRereading(t fataler, name, content string, o options) {
	s := newSplitter(t, o)
	records, err := drain(s.Split(name, strings.NewReader(content)))
	if err != nil && !errors.As(err, new(*splitter.Error)) {
		t.Fatal("not a fault in the content: ", err)
	}
	for _, r := range records {
		isSound := r.Reject != "" || o.PayloadFormat == "text" || utf8.Valid(r.Payload) && json.Valid(r.Payload)
		if !isSound || o.MaxEventSize > 0 && len(r.Payload) > o.MaxEventSize {
			t.Fatal("unsound payload: ", string(r.Payload))
		}
	}
	same := func(what string, r *splitter.Reader, want []splitter.Record) {
		got, gotErr := drain(r)
		if diff := cmp.Diff(append([]splitter.Record(nil), want...), got) + cmp.Diff(err, gotErr); diff != "" {
			t.Fatal(what, " (-want +got)\n", diff)
		}
	}
	same("byte by byte", s.Split(name, iotest.OneByteReader(strings.NewReader(content))), records)
	for n := range min(len(records), 5) {
		same("resumed", s.Resume(name, strings.NewReader(content), splitter.Position{Record: int64(n + 1)}), records[n+1:])
	}
}

func ediOptions(bits uint8) options {
	var o options
	if bits&1 != 0 {
		o.PayloadFormat = "text"
	}
	if bits&2 != 0 {
		o.MaxEventSize = 220
	}
	if bits&4 != 0 {
		o.Charset = "windows-1252"
	}
	return o
}

func TestAnyEDIKeepsTheInvariants(t *testing.T) {
	files := rapid.SampledFrom(lines(x12(orderSet, orderSet, orderSet), invoice+invoice, replaced(x12(orderSet, orderSet), "~", "…")))
	pieces := rapid.SampledFrom(lines("*", "~", ":", "^", "+", "'", "?", "\n", "\r\n", " ", `"`, "\xe2", "…", "ü", "~BIN*3*", "~SE*2*0001~", orderSet))
	rapid.Check(t, func(t *rapid.T) {
		file := files.Draw(t, "file")
		for range rapid.IntRange(0, 4).Draw(t, "insertions") {
			at := len(file) - rapid.IntRange(0, len(file)).Draw(t, "from the end")
			file = file[:at] + pieces.Draw(t, "piece") + file[at:]
		}
		checkRereading(t, "a.edi", file, ediOptions(rapid.Uint8().Draw(t, "options")))
	})
}

func FuzzEDI(f *testing.F) {
	for i, seed := range lines(x12(orderSet), x12With("BIN*3*a~\xff~AK3*a^b:c"), "UNA:+.?*'\n"+edifactWith("UNOC:4", "FTX+?'\xfc*a:b")) {
		f.Add(seed, uint8(i))
	}
	f.Fuzz(func(t *testing.T, content string, bits uint8) { checkRereading(t, "a.edi", content, ediOptions(bits)) })
}
