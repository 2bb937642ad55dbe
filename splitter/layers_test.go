package splitter_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/ProtonMail/go-crypto/openpgp/packet"
	openpgp "github.com/ProtonMail/go-crypto/openpgp/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/splitter"
)

func through(t fataler, content string, open func(io.Writer) (io.WriteCloser, error)) string {
	t.Helper()
	var file strings.Builder
	w, err := open(&file)
	check(t, err)
	_, err = io.WriteString(w, content)
	check(t, errors.Join(err, w.Close()))
	return file.String()
}

func compressed(t fataler, c codec.Compression, content string) string {
	return through(t, content, func(w io.Writer) (io.WriteCloser, error) { return codec.Compress(w, c) })
}

// zipped takes the name and the content of each entry in turn.
func zipped(t fataler, entries ...string) string {
	var file strings.Builder
	z := zip.NewWriter(&file)
	for e := range slices.Chunk(entries, 2) {
		method := zip.Store
		if len(e[1]) > 100 {
			method = zip.Deflate
		}
		w, err := z.CreateHeader(&zip.FileHeader{Name: e[0], Method: method})
		check(t, err)
		_, err = io.WriteString(w, e[1])
		check(t, err)
	}
	check(t, z.Close())
	return file.String()
}

func newPGPKey(t fataler) []byte {
	e, err := openpgp.NewEntity("test", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	check(t, err)
	var key bytes.Buffer
	check(t, e.SerializePrivate(&key, nil))
	return key.Bytes()
}

func sealed(t fataler, recipient, signer []byte, armored bool, content string) string {
	recipients, err := codec.PublicKeys(recipient)
	check(t, err)
	signers, err := codec.SecretKeys(signer, "")
	check(t, err)
	return through(t, content, func(w io.Writer) (io.WriteCloser, error) {
		return codec.Sealer{Recipients: recipients, Signers: signers}.Seal(w, armored)
	})
}

// noisyTable is a table that does not compress much.
func noisyTable(rows int) string {
	random, table := rand.New(rand.NewPCG(1, 2)), []byte("id,city\n")
	for i := range rows {
		table = fmt.Appendf(table, "%d,%x\n", i, random.Uint64())
	}
	return string(table)
}

func TestCompressedFiles(t *testing.T) {
	gz, archive := compressed(t, codec.Gzip, cities), zipped(t, "a.csv", cities)
	as := func(compression string) options {
		return options{IgnoreHeaderLine: new(true), Compression: compression}
	}
	run(t, []fileCase{
		{"a.CSV.GZ", gz, header, two},
		{"a.csv.zst", compressed(t, codec.Zstd, cities), header, two},
		{"a.zip", archive, header, two},
		{"said.dat", gz, as("gzip"), two},
		{"said.bin", archive, as("zip"), two},
		{"plain.gz", cities, as("none"), two},
		{"validated.gz", gz, options{IgnoreHeaderLine: new(true), Validate: true}, two},
		{"within.zip", zipped(t, "a.csv.gz", gz), header, two},
		{"empty.zip", zipped(t), header, nil},
		{"unsaid.csv", gz, header, lines("fault…set compression to gzip")},
		{"misnamed.gz", cities, header, lines("fault cutOff=false: misnamed.gz: gzip: …compression")},
		{"misnamed.zip", cities, header, lines("fault cutOff=false: misnamed.zip: zip: …compression")},
		{"cut.gz", gz[:len(gz)-4], header, lines("fault cutOff=true: cut.gz: gzip: …")},
		{"cut.zip", archive[:len(archive)-4], header, lines("fault cutOff=true: cut.zip: zip: …")},
		{"damaged.zip", strings.Replace(archive, "Leeds", "Lyons", 1), header, lines("fault cutOff=false: damaged.zip: entry a.csv: zip: …checksum")},
		{"nested.zip", zipped(t, "b.zip", archive), header, lines("fault…entry b.zip: …within an archive")},
		{"validated.zip", zipped(t, "a.csv", cities, "b.csv", "a\n\""), options{Validate: true}, lines("fault…entry b.csv: line 2")},
	})
}

func TestZipEntries(t *testing.T) {
	archive := zipped(t, "d/", "", "d/b.csv", "x\n1\n", "__MACOSX/d/b.csv", "\x00", ".git/a", "x\ny\n", "d/.a", "x\ny\n", "./a.tsv", "T\ny\tz\n2\t3\n")
	r := newSplitter(t, header).Split("a.zip", strings.NewReader(archive))
	got, err := drain(r)
	check(t, err)
	want := []splitter.Record{
		{Number: 1, Payload: []byte(`{"x":"1"}`), Line: 2, Entry: "d/b.csv"},
		{Number: 2, Payload: []byte(`{"y":"2","z":"3"}`), Line: 3, Entry: "./a.tsv"},
	}
	if diff := cmp.Diff(want, got) + cmp.Diff(lines(`./a.tsv: skipped the title "T"`), r.Summary().Notes); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
	r = newSplitter(t, header).Split("a.zip", strings.NewReader(zipped(t, ".a.csv", cities)))
	if got, err := drain(r); len(got) > 0 || err != nil || !r.Summary().Unselected {
		t.Errorf("hidden entries alone gave %v, %v, %+v", got, err, r.Summary())
	}
}

func TestAnArchivesNameSpeaksForEntriesThatSayNothing(t *testing.T) {
	run(t, []fileCase{{"a.json.zip", zipped(t, "-", `{"a": 1}`, "b.csv", "b\n2\n"), header, lines(`{"a":1}`, `{"b":"2"}`)}})
}

func TestLimitsOfCompression(t *testing.T) {
	zeros := compressed(t, codec.Zstd, strings.Repeat("x", 65<<20))
	for _, c := range []fileCase{
		{"many.zip", zipped(t, slices.Repeat(lines("a.csv", ""), 10_001)...), options{}, lines("10,000 entries")},
		{"long.zip", zipped(t, slices.Repeat(lines(strings.Repeat("a", 60_000), ""), 150)...), options{}, lines("8 MiB")},
		{"bomb.zst", zeros, options{MaxEventSize: 100, MaxExpansion: 1000, PayloadFormat: "text"}, lines("1000 times its size; raise maxExpansion")},
		{"bomb.zip", zipped(t, "a.zst", zeros), options{MaxEventSize: 100}, lines("10000 times")},
	} {
		_, err := drain(newSplitter(t, c.options).Split(c.name, strings.NewReader(c.content)))
		if !errors.As(err, new(*splitter.Error)) || !strings.Contains(err.Error(), c.want[0]) {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}

func TestPGP(t *testing.T) {
	ours, theirs := newPGPKey(t), newPGPKey(t)
	keyed, strict := options{IgnoreHeaderLine: new(true), PGPKey: ours}, options{IgnoreHeaderLine: new(true), PGPKey: ours, PGPSigner: theirs}
	long := []byte(sealed(t, ours, nil, false, noisyTable(5000)))
	long[len(long)-1] ^= 1
	run(t, []fileCase{
		{"a.csv.pgp", sealed(t, ours, nil, false, cities), keyed, two},
		{"a.csv.gz.asc", sealed(t, ours, theirs, true, compressed(t, codec.Gzip, cities)), strict, two},
		{"a.zip.gpg", sealed(t, ours, theirs, false, zipped(t, "a.csv", cities)), strict, two},
		{"plain.csv", cities, keyed, two},
		{"plain.asc", cities, header, two},
		{"keyless.pgp", sealed(t, ours, nil, false, cities), header, lines("fault…pgpKeyFile")},
		{"keyless.asc", sealed(t, ours, nil, true, cities), header, lines("fault…pgpKeyFile")},
		{"unsigned.pgp", sealed(t, ours, nil, false, cities), strict, lines("fault…no signature")},
		{"unsigned.csv", cities, strict, lines("fault…pgpSignerFile")},
		{"damaged at the end.pgp", string(long), keyed, lines("fault…PGP…damaged")},
	})
}

func TestLostConnectionIsNoFault(t *testing.T) {
	key, table := newPGPKey(t), noisyTable(4000)
	for _, c := range []fileCase{
		{name: "a.csv", content: table},
		{name: "trailer.csv", content: table, options: options{SkipTrailingLines: new(1)}},
		{name: "latin.csv", content: table, options: options{Charset: "latin1"}},
		{name: "validated.csv", content: table, options: options{Validate: true}},
		{name: "a.bin", content: table, options: options{FileType: splitter.Binary, ChunkSize: 1000}},
		{name: "a.gz", content: compressed(t, codec.Gzip, table)},
		{name: "a.zst", content: compressed(t, codec.Zstd, table)},
		{name: "a.zip", content: zipped(t, "a.csv", table)},
		{name: "a.asc", content: sealed(t, key, nil, true, table), options: options{PGPKey: key}},
	} {
		s := newSplitter(t, c.options)
		whole := transcript(drain(s.Split(c.name, strings.NewReader(c.content))))
		for _, lost := range []error{errLost, io.ErrUnexpectedEOF} {
			for _, n := range []int{0, 2, 600, len(c.content) / 2, len(c.content) - 3, len(c.content)} {
				records, err := drain(s.Split(c.name, io.MultiReader(strings.NewReader(c.content[:n]), iotest.ErrReader(lost))))
				if err != lost || !slices.Equal(transcript(records, nil), whole[:len(records)]) {
					t.Errorf("%s lost at %d: %d records and %v", c.name, n, len(records), err)
				}
			}
		}
	}
}

func TestLargeFilesPassThroughTheSpool(t *testing.T) {
	key, table := newPGPKey(t), noisyTable(60_000)
	file := sealed(t, key, nil, false, zipped(t, "a.csv", table))
	s := newSplitter(t, options{PGPKey: key, Validate: true})
	got := transcript(drain(s.Split("a.zip.pgp", strings.NewReader(file))))
	if want := transcript(drain(newSplitter(t, options{}).Split("a.csv", strings.NewReader(table)))); !slices.Equal(got, want) {
		t.Errorf("got %d lines, want %d; the last is %s", len(got), len(want), got[len(got)-1])
	}

	for _, variable := range []string{"TMPDIR", "TMP"} {
		t.Setenv(variable, filepath.Join(t.TempDir(), "missing"))
	}
	if _, err := drain(s.Split("a.zip.pgp", strings.NewReader(file))); err == nil || errors.As(err, new(*splitter.Error)) {
		t.Errorf("with no room for a spool: %v", err)
	}
}

func TestContextStopsTheReadingOfASpool(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r := newSplitter(t, header).Split("a.zip", strings.NewReader(zipped(t, "a.csv", noisyTable(20_000))))
	r.StopWith(ctx)
	_, err := r.Next()
	check(t, err)
	cancel()
	if records, err := drain(r); err != context.Canceled {
		t.Errorf("got %d more records and %v", len(records), err)
	}
}

func TestBinary(t *testing.T) {
	key, gz := newPGPKey(t), compressed(t, codec.Gzip, "abcde")
	whole, small := options{FileType: splitter.Binary}, options{FileType: splitter.Binary, ChunkSize: 2}
	secret := sealed(t, key, nil, false, gz)
	cases := []fileCase{
		{"empty", "", small, lines("")},
		{"even", "\xff\xfe\x00\n", small, lines("\xff\xfe", "\x00\n")},
		{"odd", "abcde", small, lines("ab", "cd", "e")},
		{"limited", "abcde", options{FileType: splitter.Binary, MaxEventSize: 3}, lines("abc", "de")},
		{"a.gz", gz, whole, lines(gz)},
		{"a.gz.pgp", secret, whole, lines(secret)},
		{"keyed.gz.pgp", secret, options{FileType: splitter.Binary, PGPKey: key}, lines(gz)},
		{"said.gz", gz, options{FileType: splitter.Binary, Compression: "gzip"}, lines("abcde")},
	}
	run(t, cases)
	for _, c := range cases {
		chunks, _ := drain(newSplitter(t, c.options).Split(c.name, strings.NewReader(c.content)))
		if i := slices.IndexFunc(chunks, func(r splitter.Record) bool { return r.Last }); i != len(chunks)-1 {
			t.Errorf("%s: chunk %d of %d is marked as the last", c.name, i+1, len(chunks))
		}
	}
}

func TestARejectThatConversionHasSpoiledIsNotWhole(t *testing.T) {
	cp1252 := options{Charset: "cp1252"}
	run(t, []fileCase{
		{"unreadable.jsonl", "[\"\x81\"]\n[2]\n", cp1252, lines("reject 1…truncated=true: …charset", "[2]")},
		{"broken before that.jsonl", "[x\x81]\n[2]\n", cp1252, lines("reject 1…truncated=true: …", "[2]")},
		{"lone surrogate.jsonl", "\xff\xfe[\x00\x00\xd8]\x00\n\x00", options{}, lines("reject 1…truncated=true: …")},
		{"readable.jsonl", "[\xfc]\n", cp1252, lines(`reject 1 "[ü]" truncated=false: …`)},
		{"not converted.jsonl", "[\"\x81\"]\n", options{}, lines(`reject 1 "[\"\x81\"]" truncated=false: …`)},
	})
}
