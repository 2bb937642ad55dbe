package splitter_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sftpipe/sftpipe/splitter"
)

func TestEveryMistakeIsReported(t *testing.T) {
	for want, o := range map[string]options{
		"fileType compression charset payloadFormat": {FileType: "csv", Compression: "rar", Charset: "klingon", PayloadFormat: "xml"},
		"maxEventSize maxDocumentSize chunkSize":     {MaxEventSize: -1, MaxDocumentSize: -1, ChunkSize: -1},
		"skipLines skipTrailingLines quote":          {SkipLines: new(-1), SkipTrailingLines: new(-1), Quote: "''"},
		"pgpKeyFile pgpSignerFile":                   {PGPKey: []byte("a secret"), PGPSigner: []byte{}},
		"context context jsonPath xPath":             {JSONPath: "$[", XPath: "/a[", Context: map[string]string{"a": "$[", "b": "/b["}},
		"context":                                    {FileType: splitter.Delimited, Context: map[string]string{"a": "$.a"}},
		"compression":                                {FileType: splitter.Binary, Compression: "zip"},
		"paramDelimiter":                             {EventDelimiter: ";", ParamDelimiter: ";"},
		"eventDelimiter":                             {EventDelimiter: "\xff"},
		"quote":                                      {ParamDelimiter: `"`},
		"paramNames":                                 {ParamNames: lines(strings.Repeat("a,", 20_000))},
	} {
		_, err := splitter.New(o)
		joined, ok := err.(interface{ Unwrap() []error })
		if !ok || strings.Contains(err.Error(), "a secret") {
			t.Errorf("%s: got %v", want, err)
			continue
		}
		var got []string
		for _, e := range joined.Unwrap() {
			if mistake, ok := errors.AsType[*splitter.OptionError](e); ok {
				got = append(got, mistake.Option)
			}
		}
		if diff := cmp.Diff(strings.Fields(want), got); diff != "" {
			t.Errorf("%v (-want +got)\n%s", err, diff)
		}
	}
}

func TestFingerprintCoversEveryOption(t *testing.T) {
	key := newPGPKey(t)
	all := reflect.ValueOf(options{
		FileType: splitter.XML, Charset: "latin1", Compression: "gzip", PGPKey: key, PGPPassphrase: "x", PGPSigner: key,
		MaxEventSize: 1 << 20, MaxDocumentSize: 1, ChunkSize: 1, Validate: true, StopOnException: true,
		EventDelimiter: "~", PayloadFormat: "text", IgnoreHeaderLine: new(true), ParamNames: lines("a"), ParamDelimiter: ";", Quote: "none",
		SkipLines: new(1), SkipTrailingLines: new(1), Entries: lines("*"), MaxExpansion: 5, FieldColumns: lines("a"), Escape: `\`, Comment: "#",
		MixedRows: true, RecordLength: 5, FieldsWidth: 5, Trailer: true, RawRows: true, Sheet: "a", JSONPath: "$.a", XPath: "/a",
		Namespaces: map[string]string{"a": "/a"}, Context: map[string]string{"a": "/a"},
	})
	plain := newSplitter(t, options{}).Fingerprint()
	seen := map[string]string{plain: "no option"}
	for i := range all.NumField() {
		var o options
		reflect.ValueOf(&o).Elem().Field(i).Set(all.Field(i))
		name, fingerprint := all.Type().Field(i).Name, newSplitter(t, o).Fingerprint()
		if other, ok := seen[fingerprint]; ok {
			t.Errorf("%s has the fingerprint of %s", name, other)
		}
		seen[fingerprint] = name
	}
	spelledOut := options{Charset: "utf8", PayloadFormat: "json", MaxEventSize: splitter.DefaultMaxEventSize, MaxExpansion: splitter.DefaultMaxExpansion}
	// Checkpoints hold this value, so it changes only with the version of the rules.
	if got := newSplitter(t, spelledOut).Fingerprint(); got != plain || plain != "57ae8413437e1d24715ac05535237f79" {
		t.Errorf("the defaults give %s, and spelled out %s", plain, got)
	}
}

func TestFileTypes(t *testing.T) {
	json, xml := options{IgnoreHeaderLine: new(false), JSONPath: "$[*]"}, options{XPath: "//a"}
	both := options{IgnoreHeaderLine: new(false), JSONPath: "$[*]", XPath: "//a"}
	run(t, []fileCase{
		{"a.GeoJSON", "[1, 2]", options{}, lines("[1,2]")},
		{"a.ndjson.gz", compressed(t, "gzip", "1\n{\n2\n"), options{}, lines("1", "reject 2…", "2")},
		{"a.xml", "<r><a/></r>", both, lines("<a/>")},
		{"a.csv", "[1]", json, lines(`{"column1":"[1]"}`)},
		{"json.dat", "[1]", json, lines("1")},
		{"xml.dat", "<r><a/></r>", xml, lines("<a/>")},
		{"both.dat", "[1]", both, lines(`{"column1":"[1]"}`)},
		{"said.csv", "[1]", options{FileType: splitter.JSON}, lines("[1]")},
		{"mixed.zip", zipped(t, "a.json", "[1]", "b.xml", "<a/>", "c.csv", "x"), both, lines("1", "<a/>", `{"column1":"x"}`)},
		{"latin.json", "\"\xfc\"", options{Charset: "latin1"}, lines(`"ü"`)},
		{"latin.xml", "<a>\xfc</a>", options{Charset: "latin1"}, lines("<a>ü</a>")},
		{"bound.xml", `<r xmlns:x="u"><a/><x:a/></r>`, options{XPath: "//n:a", Namespaces: map[string]string{"n": "u"}}, lines(`<x:a xmlns:x="u"/>`)},
		{"large.xml", "<r><a/><a/></r>", options{XPath: "/r/a[last()]", MaxDocumentSize: 5}, lines("fault…maxDocumentSize")},
		{"validated.json", "[1,\n2", options{JSONPath: "$[*]", Validate: true}, lines("fault cutOff=true: validated.json: line 2: …")},
		{"noise.jsonl", "\x00\x01\x02\x03", options{}, lines("fault…binary")},
	})
}

func TestContextAndUnselected(t *testing.T) {
	s := newSplitter(t, options{JSONPath: "$.items[*]", XPath: "//item", Context: map[string]string{"a": "//id", "b": "$.id", "c": "//day"}})
	for name, c := range map[string]struct{ content, want string }{
		"a.json":     {`{"id":"J","items":[1]}`, ",J,"},
		"a.xml":      {`<r><id>X</id><day>D</day><item/></r>`, "X,,D"},
		"a.csv":      {"1", ",,"},
		"other.json": {`{"id":"J"}`, ""},
		"other.xml":  {`<r><id>X</id></r>`, ""},
	} {
		r, got := s.Split(name, strings.NewReader(c.content)), ""
		if _, err := r.Next(); err == nil {
			got = r.Context("a") + "," + r.Context("b") + "," + r.Context("c")
		}
		if _, err := drain(r); err != nil || got != c.want || r.Summary().Unselected != (c.want == "") {
			t.Errorf("%s: got %q, %+v, %v", name, got, r.Summary(), err)
		}
	}
}
