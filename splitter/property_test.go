package splitter_test

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/splitter"
)

// tableOptions turns each bit of a number into an option.
func tableOptions(bits uint32) options {
	pick := func(choices ...string) string {
		choice := choices[int(bits)%len(choices)]
		bits /= uint32(len(choices))
		return choice
	}
	number := func() *int { return map[string]*int{"0": new(0), "1": new(1)}[pick("", "", "0", "1")] }
	return options{
		IgnoreHeaderLine:  map[string]*bool{"yes": new(true), "no": new(false)}[pick("yes", "no", "yes", "")],
		EventDelimiter:    pick("", "", "\n", "~~", "\r\n"),
		ParamDelimiter:    pick("", ",", "||", "~"),
		Quote:             pick("", "þ"),
		Escape:            pick("", "", `\`),
		Comment:           pick("", "", "#"),
		PayloadFormat:     pick("", "", "", "text"),
		ParamNames:        lines(pick("", "", "a,b")),
		SkipLines:         number(),
		SkipTrailingLines: number(),
		MaxEventSize:      30 * len(pick("", "x")),
		Validate:          pick("", "", "", "x") != "",
	}
}

// checkInvariants holds for any bytes: the records are sound, and depend neither on where reads end nor on resuming.
func checkInvariants(t fataler, content string, o options) {
	s := newSplitter(t, o)
	var positions []splitter.Position
	r := s.Split("a.csv", strings.NewReader(content))
	for _, err := r.Next(); err == nil; _, err = r.Next() {
		if at, ok := r.Position(); ok {
			positions = append(positions, at)
		}
	}
	check(t, r.Close())

	records, err := drain(s.Split("a.csv", strings.NewReader(content)))
	if err != nil && !errors.As(err, new(*splitter.Error)) {
		t.Fatal("not a fault in the content: ", err)
	}
	for _, r := range records {
		if o.MaxEventSize > 0 && len(r.Payload) > o.MaxEventSize || r.Reject == "" && (!utf8.Valid(r.Payload) || o.PayloadFormat == "" && !json.Valid(r.Payload)) {
			t.Fatal("unsound payload: ", string(r.Payload))
		}
	}
	same := func(what string, r *splitter.Reader, want []splitter.Record) {
		got, gotErr := drain(r)
		if diff := cmp.Diff(append([]splitter.Record(nil), want...), got) + cmp.Diff(err, gotErr); diff != "" {
			t.Fatal(what, " (-want +got)\n", diff)
		}
	}
	same("byte by byte", s.Split("a.csv", iotest.OneByteReader(strings.NewReader(content))), records)
	for _, at := range positions[:min(len(positions), 20)] {
		same("resumed", s.Resume("a.csv", strings.NewReader(content), at), records[at.Record:])
	}
}

func TestAnyBytesKeepTheInvariants(t *testing.T) {
	pieces := rapid.SampledFrom(lines("a", "1", ",", ",", ";", "|", "||", "~", "~~", "\n", "\n", "\r\n", "\r", `"`, `"a"`, "þ", " ", "\x1a", "\xc3", `\`, "\ufeff", "sep=;\n",
		"#", "\x00", "'", "Total", "a,b\n", "1,2\n", "1,2\r\n"))
	rapid.Check(t, func(t *rapid.T) {
		checkInvariants(t, strings.Join(rapid.SliceOfN(pieces, 10, 60).Draw(t, "content"), ""), tableOptions(rapid.Uint32().Draw(t, "options")))
	})
}

func FuzzDelimited(f *testing.F) {
	for i, seed := range lines(cities, "sep=;\nTitle\n\na;b\n\"1\r\n\"\"\";2\n3\x1a", "a||þbþ~~\nc||d~~", "\xff\xfea\x00") {
		f.Add(seed, uint32(i*131))
	}
	f.Fuzz(func(t *testing.T, content string, bits uint32) { checkInvariants(t, content, tableOptions(bits)) })
}

func TestValuesSurviveEncodingCSV(t *testing.T) {
	type pair struct{ A, B string }
	value := rapid.OneOf(rapid.StringMatching(`[a1,;|"\t\r\n \\]*`), rapid.StringMatching(`\PC*`))
	s := newSplitter(t, header)
	rapid.Check(t, func(t *rapid.T) {
		var file strings.Builder
		w := csv.NewWriter(&file)
		w.Comma = rapid.SampledFrom([]rune(",;\t|")).Draw(t, "separator")
		rows := [][]string{{"A", "B"}}
		var want, got []pair
		for range rapid.IntRange(0, 8).Draw(t, "rows") {
			p := pair{value.Draw(t, "a"), value.Draw(t, "b") + "."}
			rows, want = append(rows, lines(p.A, p.B)), append(want, p)
		}
		check(t, w.WriteAll(rows))
		records, err := drain(s.Split("a.csv", strings.NewReader(file.String())))
		check(t, err)
		for _, r := range records {
			var p pair
			check(t, json.Unmarshal(r.Payload, &p))
			got = append(got, p)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

type countingSeeker struct {
	io.ReadSeeker
	read int
}

func (c *countingSeeker) Read(p []byte) (int, error) {
	n, err := c.ReadSeeker.Read(p)
	c.read += n
	return n, err
}

func TestResumeReadsOnlyTheHeadAndTheRest(t *testing.T) {
	const rows = 50_000
	s, table := newSplitter(t, header), "\ufeff"+noisyTable(rows)
	r := s.Split("a.csv", strings.NewReader(table))
	defer r.Close()
	for range rows - 1 {
		_, err := r.Next()
		check(t, err)
	}
	at, ok := r.Position()
	want, err := drain(r)
	check(t, err)

	file := &countingSeeker{ReadSeeker: strings.NewReader(table)}
	if got, err := drain(s.Resume("a.csv", file, at)); !ok || err != nil || !cmp.Equal(got, want) || file.read > len(table)/4 {
		t.Errorf("got %v, %v after reading %d of %d bytes", got, err, file.read, len(table))
	}
	// A file that allows no seeking is counted through.
	packed := compressed(t, codec.Gzip, table)
	if got, err := drain(s.Resume("a.csv.gz", strings.NewReader(packed), at)); err != nil || !cmp.Equal(got, want) {
		t.Errorf("compressed: got %v, %v", got, err)
	}
	for name, content := range map[string]string{"a.csv.gz": packed, "utf16.csv": "\xff\xfea\x00\n\x001\x00\n\x00", "unended.csv": "a\n1"} {
		r := s.Split(name, strings.NewReader(content))
		_, err := r.Next()
		if at, ok := r.Position(); ok || err != nil {
			t.Errorf("%s: position %+v, %v", name, at, err)
		}
		check(t, r.Close())
	}
}

func TestRowsCostNoAllocation(t *testing.T) {
	r := newSplitter(t, header).Split("a.csv", strings.NewReader("a,b\n"+strings.Repeat("ü,\"x,\"\"\n\"\n", 30_000)))
	defer r.Close()
	if n := testing.AllocsPerRun(20_000, func() {
		if _, err := r.Next(); err != nil {
			t.Fatal(err)
		}
	}); n > 0 {
		t.Errorf("%v allocations a row", n)
	}
}
