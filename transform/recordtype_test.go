package transform

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sftpipe/sftpipe/splitter"
)

var fixedWidth = splitter.Options{FileType: splitter.Fixed}

func TestFixedWidthFields(t *testing.T) {
	transformer := mustNew(t, fixedWidth, Options{Fields: []Field{
		{Name: "name", At: "1-5"},
		{Name: "amount", At: "6-10", Type: Decimal, Scale: 2},
		{Name: "code", At: "11-12"},
	}})
	expect(t, transformer, "a.dat", "Zoë  035211J\n Bob 0352J\nCy\x00\x00\x00  10{\nDi   0000}\nEd   0352I\nFlo\nGus  12J  \nHal  1A2B3\nIda  -0012\n",
		`{"name":"Zoë","amount":35.21,"code":"1J"}`,
		`{"name":"Bob","amount":-35.21,"code":""}`,
		`{"name":"Cy","amount":1.00,"code":""}`,
		`{"name":"Di","amount":0.00,"code":""}`,
		`{"name":"Ed","amount":35.29,"code":""}`,
		`{"name":"Flo","amount":null,"code":""}`,
		`field amount: "12J" is not a number <- Gus  12J  `,
		`field amount: "1A2B3" is not a number <- Hal  1A2B3`,
		`{"name":"Ida","amount":-0.12,"code":""}`)
}

// batchTypes read lines such as "B01,5" (a batch with a rate) and "E007" (an entry).
func batchTypes() []RecordType {
	return []RecordType{
		{Name: "batch", Match: "^B", Unpublished: true, Fields: []Field{{Name: "its.rate", At: "2-5", Type: Decimal}}},
		{Name: "entry", Match: "^E", Fields: []Field{
			{Name: "rate", Value: "${context.batch.its.rate}", Type: Decimal},
			{Name: "n", At: "2-4", Type: Integer},
		}},
		{Name: "note", Match: "^[NE]", Fields: []Field{{Name: "text", At: "2-9"}}},
	}
}

func TestRecordTypes(t *testing.T) {
	o := Options{RecordTypes: batchTypes(), DecimalSeparator: ",", Fields: []Field{{Name: "type", Value: "${recordType}"}}}
	expect(t, mustNew(t, fixedWidth, o), "a.dat", "E001\nB01,5\nE002\nNhello\nX\nBbad\nE003\nNstill\nB2\nE004\nB\xff\nE005\n",
		`{"type":"entry","rate":null,"n":1}`,
		`{"type":"entry","rate":1.5,"n":2}`,
		`{"type":"note","text":"hello"}`,
		"the line matches none of recordTypes: batch, entry, note <- X",
		`field its.rate: "bad" is not a number <- Bbad`,
		"it needs values from the batch record at line 6, which was rejected <- E003",
		`{"type":"note","text":"still"}`,
		`{"type":"entry","rate":2,"n":4}`,
		"the row has bytes that are not valid UTF-8; set charset to the one that the file was saved in, such as windows-1252 <- B\xff",
		"it needs values from the batch record at line 11, which was rejected <- E005")
}

func TestRecordTypesWithTrailerFilterAndGroups(t *testing.T) {
	o := Options{RecordTypes: batchTypes(), Trailer: "T${count:2}${sum:n:3}", GroupBy: "rate", FilterRecord: "${recordType} == 'entry'"}
	transformer := mustNew(t, fixedWidth, o)
	const body = "B1\nE001\nNa\nE002\nB2\nE004\n"
	expect(t, transformer, "a.dat", body+"T04007\n", `[{"rate":1,"n":1},{"rate":1,"n":2}]`, `[{"rate":2,"n":4}]`)
	expect(t, transformer, "a.dat", body+"T04008\n", "error: a.dat: the trailer gives 008 as the sum of n, but it is 7")
}

func TestFilterOnAFieldOfARecordType(t *testing.T) {
	o := Options{RecordTypes: batchTypes(), Fields: []Field{{Name: "type", Value: "${recordType}"}}, FilterRecord: "${json.n} > 1"}
	expect(t, mustNew(t, fixedWidth, o), "a.dat", "B1\nE001\nE002\n", `{"type":"entry","rate":1,"n":2}`)
}

func TestRecordTypesOfADelimitedFile(t *testing.T) {
	transformer := mustNew(t, splitter.Options{}, Options{RecordTypes: []RecordType{
		{Name: "order", Match: "^H;", Unpublished: true, Fields: []Field{{Name: "id", From: from("column2")}}},
		{Name: "line", Match: "^D;", Fields: []Field{{Name: "order", Value: "${context.order.id}"}, {Name: "qty", From: from("column4"), Type: Integer}}},
		{Name: "end", Match: "^Total"},
	}})
	expect(t, transformer, "a.csv", "H;A\nD;x;1,5;2\n\"H\";\"B\"\nD;y;2,5;3\n\nTotal;5",
		`{"order":"A","qty":2}`, `{"order":"B","qty":3}`, `{"column1":"Total","column2":"5"}`)
	expect(t, transformer, "a.json", "{}", "error: a.json: recordTypes is for the lines of a fixed-width or delimited file, and this is json")
}

func TestTheCallerGetsTheContextThatItDeclares(t *testing.T) {
	types := []RecordType{
		{Name: "head", Match: "^H", Unpublished: true, Fields: []Field{{Name: "bank", At: "2-4"}}},
		{Name: "rest", Match: "."},
	}
	for _, groupSize := range []int{0, 1} {
		o := Options{RecordTypes: types, UsedContext: []string{"head.bank"}, GroupSize: groupSize}
		r := mustNew(t, fixedWidth, o).Split(Env{Name: "a.dat"}, strings.NewReader("HUBS\nx\n"))
		record, err := r.Next()
		_, canSeek := r.Position()
		got := fmt.Sprintf("%d %s %s %d %t %v", record.Number, r.Context("head.bank"), r.Context("recordType"), r.Summary().Filtered, canSeek, err)
		if want := "2 UBS rest 1 false <nil>"; got != want {
			t.Errorf("groupSize %d: got %s, want %s", groupSize, got, want)
		}
		_ = r.Close()
	}
}

func TestMistakesInFixedWidthOptions(t *testing.T) {
	at := []Field{{Name: "a", At: "1-5"}}
	for want, o := range map[string]Options{
		"fields.a: a value of a fixed-width record is a field with at": {Fields: []Field{{Name: "a"}}},
		"fields.a.at: goes beyond recordLength":                        {Fields: []Field{{Name: "a", At: "9-11"}}},
		"recordTypes.x: needs match":                                   {RecordTypes: []RecordType{{Name: "x"}}},
		"recordTypes.x.match: error parsing":                           {RecordTypes: []RecordType{{Name: "x", Match: "("}}},
		"recordTypes: no type is published":                            {RecordTypes: []RecordType{{Name: "x", Match: ".", Unpublished: true}}},
		"recordTypes.x.fields.a: a is already a member":                {Fields: at, RecordTypes: []RecordType{{Name: "x", Match: ".", Fields: at}}},
		"fields.a.value: ${recordType} needs recordTypes":              {Fields: []Field{{Name: "a", Value: "${recordType}"}}},
		"filterRecord: the event has no b; the fields are a":           {FilterRecord: "${json.b} == 1", RecordTypes: []RecordType{{Name: "x", Match: ".", Fields: at}}},
		"filterRecord: tests ${json.a}, but without fields":            {FilterRecord: "${json.a} == 1"},
		"filterRecord: ${context.x.b} must name a type":                {FilterRecord: "${context.x.b} == 1", RecordTypes: []RecordType{{Name: "x", Match: ".", Fields: at}}},
	} {
		_, err := New(splitter.Options{FileType: splitter.Fixed, RecordLength: 10}, o)
		if !errors.As(err, new(*splitter.OptionError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// Wherever a position is given, resuming there must give the rest of the file's events, with or without context values.
func TestRecordTypesResumeExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		types := batchTypes()
		usesContext := rapid.Bool().Draw(t, "usesContext")
		if !usesContext {
			types[1].Fields = types[1].Fields[1:]
		}
		transformer, err := New(fixedWidth, Options{RecordTypes: types})
		if err != nil {
			t.Fatal(err)
		}
		line := rapid.SampledFrom([]string{"B1\n", "B2\n", "Bx\n", "E001\n", "E00J\n", "Exyz\n", "Nä\n", "?\n", "\n"})
		content := strings.Join(rapid.SliceOfN(line, 0, 30).Draw(t, "lines"), "")
		env := Env{Name: "a.dat"}
		whole := readAll(transformer.Split(env, strings.NewReader(content)))
		r := transformer.Split(env, strings.NewReader(content))
		defer r.Close()
		for i := range whole {
			if _, err := r.Next(); err != nil {
				t.Fatal(err)
			}
			at, ok := r.Position()
			if ok == usesContext {
				t.Fatalf("record %d: a position is given: %t", i, ok)
			}
			if !ok {
				continue
			}
			if rest := readAll(transformer.Resume(env, strings.NewReader(content), at)); !slices.Equal(rest, whole[i+1:]) {
				t.Fatalf("after %+v (-want +got):\n%s", at, cmp.Diff(whole[i+1:], rest))
			}
		}
	})
}

func BenchmarkFixedWidth(b *testing.B) {
	const length = 94
	const entries = 5000 // in a batch
	transformer := mustNew(b, splitter.Options{FileType: splitter.Fixed, RecordLength: length}, Options{RecordTypes: []RecordType{
		{Name: "batch", Match: "^5", Unpublished: true, Fields: []Field{{Name: "company", At: "5-20"}}},
		{Name: "entry", Match: "^6", Fields: []Field{
			{Name: "company", Value: "${context.batch.company}"},
			{Name: "account", At: "13-29"},
			{Name: "amount", At: "30-39", Type: Decimal, Scale: 2},
			{Name: "name", At: "55-76"},
			{Name: "trace", At: "80-94"},
		}},
	}})
	for _, layout := range []struct{ name, end string }{{"lines", "\n"}, {"no line ends", ""}} {
		block := fmt.Appendf(nil, "%-94s%s", "5220EXAMPLE SHOP", layout.end)
		for i := range entries {
			block = fmt.Appendf(block, "622121042882%-17d%010d%-15d%-22s  0%015d%s", i, i, i, "Ann Lee", i, layout.end)
		}
		for _, megabytes := range []int{200, 2000} {
			b.Run(fmt.Sprintf("%s/%dMB", layout.name, megabytes), func(b *testing.B) {
				blocks := megabytes * 1e6 / len(block)
				b.SetBytes(int64(blocks * len(block)))
				b.ReportAllocs()
				for b.Loop() {
					parts := make([]io.Reader, blocks)
					for i := range parts {
						parts[i] = bytes.NewReader(block)
					}
					events := 0
					drain(b, transformer.Split(Env{Name: "a.ach"}, io.MultiReader(parts...)), func() { events++ })
					if events != blocks*entries {
						b.Fatalf("%d events, want %d", events, blocks*entries)
					}
				}
			})
		}
	}
}

func TestAnEmptyValueOfALaterHeaderReplacesTheEarlierOne(t *testing.T) {
	types := func(company Field) Options {
		return Options{RecordTypes: []RecordType{
			{Name: "batch", Match: "^H", Unpublished: true, Fields: []Field{company}},
			{Name: "entry", Match: "^D", Fields: []Field{{Name: "company", Value: "${context.batch.company}"}}},
		}}
	}
	want := []string{`{"company":"A"}`, `{"company":""}`, `{"company":"B"}`, `{"company":""}`}
	const content = "H,A\nD,1\nH,\nD,2\nH,B\nD,3\nH\nD,4\n"
	expect(t, mustNew(t, splitter.Options{}, types(Field{Name: "company", From: from("column2"), Type: String})), "a.csv", content, want...)
	expect(t, mustNew(t, splitter.Options{FileType: splitter.Fixed}, types(Field{Name: "company", At: "3"})), "a.txt", content, want...)
}
