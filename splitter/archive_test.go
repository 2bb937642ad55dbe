package splitter_test

import (
	"archive/tar"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe/internal/codec"
)

// tarred takes the name and the content of each entry in turn.
func tarred(t fataler, entries ...string) string {
	var file strings.Builder
	w := tar.NewWriter(&file)
	check(t, w.WriteHeader(&tar.Header{Name: "folder/", Typeflag: tar.TypeDir}))
	for e := range slices.Chunk(entries, 2) {
		check(t, w.WriteHeader(&tar.Header{Name: e[0], Size: int64(len(e[1]))}))
		_, err := io.WriteString(w, e[1])
		check(t, err)
	}
	check(t, w.Close())
	return file.String()
}

func TestArchives(t *testing.T) {
	bzip2, err := base64.StdEncoding.DecodeString("QlpoOTFBWSZTWS2AElIAAAzdgAAQAAVzADAANiOKACAAIiNBo00yYhTCaaA0xGuXu62rIQGCZQa0N3UpjJPAz8XckU4UJAtgBJSA")
	check(t, err)
	entries := lines("README.txt", "About\nthis\n", "out/A.CSV", payments, "terms.pdf", "%PDF-1.4")
	mixed, plain := zipped(t, entries...), tarred(t, "._a.csv", "\x00", "a.csv", payHeader+"1,Ann,5.50\n", "b.csv", payHeader+"2,Bob,6.25\n")
	gz := compressed(t, codec.Gzip, payments)
	selecting := func(globs ...string) options { return options{Entries: globs} }
	run(t, []fileCase{
		{"a.tar", plain, options{}, paid},
		{"a.tar.gz", compressed(t, codec.Gzip, plain), options{}, paid},
		{"a.TGZ", compressed(t, codec.Gzip, plain), options{Validate: true}, paid},
		{"said.dat", plain, options{Compression: "tar"}, paid},
		{"unsaid.dat", plain, options{}, lines("fault…set compression to tar")},
		{"cut in an entry.tar", plain[:3*512+5], options{}, lines("fault cutOff=true…tar")},
		{"cut between entries.tar", plain[:5*512], options{}, lines("fault cutOff=true…tar")},
		{"misnamed.tar", strings.Repeat(payments, 100), options{}, lines("fault cutOff=false…not in this format")},
		{"a.csv.bz2", string(bzip2), options{}, paid},
		{"cut.csv.bz2", string(bzip2[:30]), options{}, lines("fault cutOff=true…bzip2")},
		{"unsaid.csv", string(bzip2), options{}, lines("fault…set compression to bzip2")},
		{"padded.csv.gz", gz + strings.Repeat("\x00", 100), options{}, paid},
		{"joined.csv.gz", gz + "\x00" + gz, options{}, with(paid, paid...)},
		{"garbage.csv.gz", gz + "\x00garbage after it", options{}, lines("fault…other bytes after it")},
		{"mixed.zip", mixed, options{}, lines(`fault…(out/A.CSV) and others (README.txt, terms.pdf); set entries`)},
		{"mixed.tar", tarred(t, entries...), options{}, lines("fault…set entries")},
		{"readme.zip", zipped(t, "a.txt", payments, "readme.txt", "x"), options{}, lines("fault…set entries")},
		{"no known extension.zip", zipped(t, "a.txt", payments, "b.dat", payments), options{}, with(paid, paid...)},
		{"chosen.zip", mixed, selecting("*.csv"), paid},
		{"chosen.tar", tarred(t, entries...), selecting("x", "out/*"), paid},
		{"none chosen.zip", mixed, selecting("*.xml"), lines("fault…selects nothing…README.txt, out/A.CSV, terms.pdf")},
		{"cp437.zip", zipped(t, "M\x84rz.csv", payments), selecting("März.*"), paid},
		{"deflate64.zip", withMethod(zipped(t, "a.csv", payments), 9), options{}, lines("fault…Deflate64")},
		{"a.csv.xz", "\xfd7zXZ\x00\x00", options{}, lines("fault…but xz")},
		{"a.7z", "7z\xbc\xaf\x27\x1c\x00", options{}, lines("fault…7z archive")},
		{"page.zip", "<html><body>", options{}, lines("fault…not zip but an HTML page")},
		{"page.csv.gz", "<html><body>", options{}, lines("fault…not gzip but an HTML page")},
	})
}

// withMethod changes the compression method in a zip archive's directory.
func withMethod(archive string, method byte) string {
	changed := []byte(archive)
	changed[strings.Index(archive, "PK\x01\x02")+10] = method
	return string(changed)
}

func TestPaddedRecordsStayWithinTheDefaultExpansion(t *testing.T) {
	const rows = 9000
	var file strings.Builder
	for i := range rows {
		fmt.Fprintf(&file, "%-8000d\n", i)
	}
	packed := compressed(t, codec.Zstd, file.String())
	if file.Len() < 1000*len(packed) {
		t.Fatalf("%d bytes became as many as %d", file.Len(), len(packed))
	}
	r := newSplitter(t, options{PayloadFormat: "text"}).Split("a.zst", strings.NewReader(packed))
	defer r.Close()
	for range rows {
		_, err := r.Next()
		check(t, err)
	}
}

func TestAQuadraticFilterIsStopped(t *testing.T) {
	ids := strings.Repeat("1000000,", 20_000) + "1"
	document := "\n" + `{"ids":[` + ids + `],"o":[` + strings.Repeat(`{"id":2},`, 20_000) + `{"id":1}]}`
	for _, path := range lines("$.o[?@.id in $.ids]", "$.o[?@.id nin $.ids && @.id == 1]") {
		got := transcript(drain(newSplitter(t, options{JSONPath: path}).Split("a.json", strings.NewReader(document))))
		if len(got) != 1 || !matches(got[0], "fault…line 2: …500 million steps") {
			t.Errorf("%s: got %.200q", path, got)
		}
	}
}
