package transform

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sftpipe/sftpipe/splitter"
)

var keyAndNumber = []Field{{Name: "k"}, {Name: "n", Type: Integer}}

// step is all that a Reader tells about one event or reject.
type step struct {
	Number, Line int64
	Text         string
	Last         bool
	Position     *Position
}

func steps(t rapid.TB, r *Reader) []step {
	defer r.Close()
	var all []step
	for {
		record, err := r.Next()
		if err == io.EOF {
			return all
		}
		if err != nil {
			t.Fatal(err)
		}
		s := step{Number: record.Number, Line: record.Line, Text: describe(record), Last: record.Last}
		if at, ok := r.Position(); ok {
			s.Position = &at
		}
		all = append(all, s)
	}
}

func numbered(all []step) []string {
	var texts []string
	for _, s := range all {
		text, _, _ := strings.Cut(s.Text, ": ")
		texts = append(texts, fmt.Sprintf("%d line %d %t %s", s.Number, s.Line, s.Last, text))
	}
	return texts
}

func TestGroupsKeepNumbersRising(t *testing.T) {
	transformer := mustNew(t, withHeader(), Options{Fields: keyAndNumber, GroupBy: "k", FilterRecord: "${json.n} != 0"})
	got := numbered(steps(t, transformer.Split(Env{Name: "a.csv"}, strings.NewReader("k,n\nA,1\nA,x\nB,0\nA,2\nA,x\nB,3\n"))))
	want := []string{
		"2 line 3 false field n",
		`4 line 2 false [{"k":"A","n":1},{"k":"A","n":2}]`,
		"5 line 6 false field n",
		`6 line 7 true [{"k":"B","n":3}]`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestGroupsAtTheSizeLimit(t *testing.T) {
	split := withHeader()
	split.MaxEventSize = len(`[{"k":"A"},{"k":"A"}]`)
	const content = "k\nA\nA\nA\nB\nlongerthanthelimit\n"
	const tooLong = "the record is larger than 21 bytes, the limit set by maxEventSize or the broker's max_payload <- longerthanthelimit"
	expect(t, mustNew(t, split, Options{GroupSize: 3}), "a.csv", content, `[{"k":"A"},{"k":"A"}]`, `[{"k":"A"},{"k":"B"}]`, tooLong)
	expect(t, mustNew(t, split, Options{GroupBy: "K"}), "a.csv", content,
		`the group of 3 records with the value "A" is larger than 21 bytes, the limit set by maxEventSize or the broker's max_payload; groupSize would split it <- A`,
		`[{"k":"B"}]`, tooLong)
}

func TestGroupsOfOtherFormats(t *testing.T) {
	split := splitter.Options{XPath: "//i", Context: map[string]string{"h": "//h"}}
	r := mustNew(t, split, Options{GroupSize: 2}).Split(Env{Name: "a.xml"}, strings.NewReader(`<r><h>1</h><i a="b"/><h>2</h><i/><h>3</h><i/></r>`))
	for _, want := range []string{`["<i a=\"b\"/>","<i/>"] 1`, `["<i/>"] 3`} {
		record, err := r.Next()
		if got := string(record.Payload) + " " + r.Context("h"); got != want || err != nil || r.ContentType() != "application/json" {
			t.Errorf("got %s, %v, want %s", got, err, want)
		}
	}
}

func TestManyRejectsEndAGroup(t *testing.T) {
	content := "k,n\nA,1\n" + strings.Repeat("A,x\n", maxWaitingRejects) + "A,2\n"
	got := readAll(mustNew(t, withHeader(), Options{Fields: keyAndNumber, GroupBy: "k"}).Split(Env{Name: "a.csv"}, strings.NewReader(content)))
	if len(got) != maxWaitingRejects+2 || got[0] != `[{"k":"A","n":1}]` {
		t.Errorf("got %d records, first %s", len(got), got[0])
	}
}

func TestContentType(t *testing.T) {
	for _, c := range []struct {
		name, content, want string
		split               splitter.Options
	}{
		{"a.csv", "1,2\n", "application/json", splitter.Options{}},
		{"a.csv", "1,2\n", "text/plain; charset=utf-8", splitter.Options{PayloadFormat: "text"}},
		{"a.json", "{}", "application/json", splitter.Options{}},
		{"a.xml", "<a b='c'/>", "application/xml", splitter.Options{}},
		{"a.xml", "<a b='c'/>", "text/plain; charset=utf-8", splitter.Options{XPath: "//@b"}},
		{"a.xml", "<a/>", "application/octet-stream", splitter.Options{FileType: splitter.Binary}},
	} {
		r := mustNew(t, c.split, Options{}).Split(Env{Name: c.name}, strings.NewReader(c.content))
		if _, err := r.Next(); err != nil || r.ContentType() != c.want {
			t.Errorf("%+v: got %s, %v", c, r.ContentType(), err)
		}
	}
}

func drawFile(t *rapid.T) (*Transformer, []string) {
	split := withHeader()
	// Rows with surplus cells must not make the splitter guess at a title or a footer.
	split.SkipLines = new(0)
	split.SkipTrailingLines = new(0)
	split.MaxEventSize = rapid.SampledFrom([]int{0, 40, 70}).Draw(t, "maxEventSize")
	transformer, err := New(split, Options{
		Fields:       keyAndNumber,
		FilterRecord: rapid.SampledFrom([]string{"", "${json.n} != 0"}).Draw(t, "filter"),
		GroupBy:      rapid.SampledFrom([]string{"", "k"}).Draw(t, "groupBy"),
		GroupSize:    rapid.IntRange(0, 3).Draw(t, "groupSize"),
	})
	if err != nil {
		t.Fatal(err)
	}
	row := rapid.SampledFrom([]string{"A,1\n", "A,2\n", "B,1\n", "A,0\n", "B,0\n", "A,x\n", "A,1,2,3\n"})
	return transformer, append([]string{"k,n\n", "A,1\n"}, rapid.SliceOfN(row, 0, 30).Draw(t, "rows")...)
}

func TestEveryRecordIsAccountedForAndResumable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		transformer, rows := drawFile(t)
		content := strings.Join(rows, "")
		env := Env{Name: "a.csv"}
		whole := transformer.Split(env, iotest.OneByteReader(strings.NewReader(content)))
		all := steps(t, whole)
		counted := whole.Summary().Filtered
		for i, s := range all {
			var group []json.RawMessage
			size := 1
			if json.Unmarshal([]byte(s.Text), &group) == nil {
				size = len(group)
			}
			_, _ = fmt.Sscanf(s.Text, "the group of %d", &size)
			counted += int64(size)
			if i > 0 && s.Number <= all[i-1].Number {
				t.Fatalf("number %d follows %d", s.Number, all[i-1].Number)
			}
			if s.Position == nil {
				continue
			}
			resumed := transformer.Resume(env, strings.NewReader(content), *s.Position)
			if diff := cmp.Diff(all[i+1:], append([]step{}, steps(t, resumed)...)); diff != "" || resumed.Summary().Filtered != whole.Summary().Filtered {
				t.Fatalf("resumed after %d, with %d filtered:\n%s", s.Number, resumed.Summary().Filtered, diff)
			}
		}
		if counted != int64(len(rows)-1) {
			t.Fatalf("%d of %d records are accounted for", counted, len(rows)-1)
		}
	})
}

func TestAGrownFileRepeatsItsGroups(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		transformer, rows := drawFile(t)
		var delivered []string
		var ends []int64
		for size := 2; size <= len(rows); size += rapid.IntRange(1, 10).Draw(t, "growth") {
			r := transformer.Split(Env{Name: "a.csv"}, strings.NewReader(strings.Join(rows[:size], "")))
			r.EndGroupsAt(ends...)
			var got []string
			for _, s := range steps(t, r) {
				got = append(got, fmt.Sprint(s.Number, s.Text))
				if s.Last {
					ends = append(ends, s.Number)
				}
			}
			if len(got) < len(delivered) || !slices.Equal(got[:len(delivered)], delivered) {
				t.Fatalf("delivered %q, and now reads %q", delivered, got)
			}
			delivered = got
		}
	})
}

func TestTrailer(t *testing.T) {
	const rows = "k;n\na;1.234,50\nb;0,10\nc;x\n"
	const events = `{"n":1234.50}|field n: "x" is not a number <- c;x`
	o := Options{Fields: []Field{{Name: "n", Type: Decimal}}, DecimalSeparator: ",", FilterRecord: "${json.n} > 1"}
	for _, c := range []struct{ trailer, line, want string }{
		{"Summe;${sum:n};${count}", "Summe;1.234,60;3\n\n", events},
		{"Summe;${sum:n};${count}", `"Summe";"1234,6";"3";;`, events},
		{"T${count:3}${sum:n:9}${any:2}${file:name}", "T003001234,60xxa.csv", events},
		{"${any}${count} rows", "There are 3 rows", events},
		{"Summe;${count}", "Summe;99", "error: a.csv: the trailer gives 99 as the count of records, but it is 3"},
		{"Summe;${sum:n}", "Summe;1.234,61", "error: a.csv: the trailer gives 1.234,61 as the sum of n, but it is 1234,60, without 1 rejected record(s) whose value could not be read" +
			` (line 4: field n: "x" is not a number)`},
		{"Summe;${count}", "", `error: a.csv: the trailer is missing: the last line is "c;x", which is not of the form "Summe;${count}"`},
	} {
		o.Trailer = c.trailer
		expect(t, mustNew(t, withHeader(), o), "a.csv", rows+c.line, strings.Split(c.want, "|")...)
	}
	plain := mustNew(t, withHeader(), Options{Trailer: "T,${sum:N},${count}"})
	expect(t, plain, "a.csv", "k,n\na,-1.5\nT,1.50-,1\n", `{"k":"a","n":"-1.5"}`)
	expect(t, plain, "a.csv", "k,n\nT,0,0\n")
	expect(t, plain, "a.csv", "", `error: a.csv: the trailer "T,${sum:N},${count}" is missing: the file is empty, or is not read by lines`)
}

func FuzzNumber(f *testing.F) {
	for _, text := range []string{"-1.234,50", "(5)", "1'000.5-", "1e-3", "0,0"} {
		f.Add(text, true, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, comma bool, scale uint8) {
		separator := map[bool]string{true: ",", false: "."}[comma]
		n, _ := notationOf(separator)
		number := field{kind: Decimal, notation: n, scale: int(scale % 4)}
		for _, kind := range []valueKind{textValue, numberValue} {
			event, err := number.convert(nil, value{kind: kind, text: text})
			if err != nil || len(event) > maxDigits {
				continue
			}
			cell, err := number.writeNumber(nil, string(event))
			again, againErr := number.convert(nil, value{kind: textValue, text: string(cell)})
			same := string(again) == string(event) || number.scale > 0 && strings.ContainsAny(text, "eE")
			if !json.Valid(event) || err != nil || againErr != nil || !same {
				t.Fatalf("%q is read as %s, written as %s and read as %s: %v, %v", text, event, cell, again, err, againErr)
			}
		}
	})
}

func FuzzFile(f *testing.F) {
	f.Add("T,${count},${sum:n:4}${any}", "k,n,t\na,1,2027-02-15T04:14:00+01:00\nT,1,0001\n", uint8(0))
	f.Add("", `{"k":[1],"n":1e2,"t":"20270215"}`, uint8(1))
	f.Add("", `<r k="a"><n>1</n><t/></r>`, uint8(2))
	fields := []Field{{Name: "k"}, {Name: "n", Type: Decimal}, {Name: "t", Type: Timestamp, Timezone: "Europe/Zurich"}}
	f.Fuzz(func(t *testing.T, trailer, content string, format uint8) {
		transformer, err := New(withHeader(), Options{Fields: fields, Trailer: trailer, GroupBy: "k", KeepOtherFields: format%3 != 2})
		if err != nil {
			return
		}
		r := transformer.Split(Env{Name: []string{"a.csv", "a.json", "a.xml"}[format%3]}, strings.NewReader(content))
		defer r.Close()
		for record, err := r.Next(); err == nil; record, err = r.Next() {
			if record.Reject == "" && !json.Valid(record.Payload) {
				t.Fatalf("the event %s is not JSON", record.Payload)
			}
		}
	})
}
