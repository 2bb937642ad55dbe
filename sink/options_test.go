package sink

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func list(items ...string) []string { return items }

func TestOptions(t *testing.T) {
	t.Parallel()
	const row = `{"a":1,"b":"=x"}`
	for options, c := range map[string]struct{ events, files, rejects []string }{
		"rotateEvents: 2":                  {list("a", "b", "c"), list("export-000001.txt=a\nb\n", "export-000002.txt=c\n"), nil},
		"rotateSize: 4":                    {list("a", "b", "c", "longer", "d"), list("export-000001.txt=a\nb\n", "export-000002.txt=c\n", "export-000003.txt=longer\n", "export-000004.txt=d\n"), nil},
		"fileName: o.json, rotateSize: 11": {list("1", "2", "x", "3"), list("o-000001.json=[\n1,\n2\n]\n", "o-000002.json=[\n3\n]\n"), list("x")},
		"fileName: o.txt, numbered: false": {list("a"), list("o.txt=a\n"), nil},
		`fileName: "d/${index}_o.txt"`:     {list("a"), list("d/000001_o.txt=a\n"), nil},
		`fileName: "${subject}.txt"`:       {list("a"), list("orders.new-000001.txt=a\n"), nil},
		`fileName: "${json.to}/o.txt"`: {
			list(`{"to":"../in"}`, `{"to":"n"}`, "x"), list("_._in/o-000001.txt={\"to\":\"../in\"}\n", "_/o-000001.txt=x\n", "n/o-000001.txt={\"to\":\"n\"}\n"), nil,
		},
		`fileName: "${json.0}${json.0}${json.0}"`: {list(`["` + strings.Repeat("x", 99) + `"]`), nil, list(`["` + strings.Repeat("x", 99) + `"]`)},
		"fileName: o.jsonl":                       {list("{ }", "{"), list("o-000001.jsonl={}\n"), list("{")},
		"fileName: o.dat, fileType: json":         {list("{ }"), list("o-000001.dat=[\n{}\n]\n"), nil},
		"fileName: o.xml, rootElement: r": {
			list("<a/>", "<a>"), list("o-000001.xml=<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<r>\n<a/>\n</r>\n"), list("<a>"),
		},
		`eventDelimiter: '\r\n'`: {list("a", "b"), list("export-000001.txt=a\r\nb\r\n"), nil},
		"fileName: o.csv": {
			list(row, `{"c":1,"c":2}`, `{"b":2}`, `{"c":3}`), list("o-000001.csv=a,b\n1,'=x\n,2\n", "o-000002.csv=a,b,c\n,,3\n"), list(`{"c":1,"c":2}`),
		},
		"fileName: o.tsv":                         {list(row), list("o-000001.tsv=a\tb\n1\t'=x\n"), nil},
		`fileName: o.csv, paramDelimiter: ";"`:    {list(row), list("o-000001.csv=a;b\n1;'=x\n"), nil},
		"fileName: o.csv, paramNames: [z, a]":     {list(row), list("o-000001.csv=z,a\n,1\n"), nil},
		"fileName: o.csv, writeHeaderLine: false": {list(row), list("o-000001.csv=1,'=x\n"), nil},
		"fileName: o.csv, escapeFormulas: false":  {list(row), list("o-000001.csv=a,b\n1,=x\n"), nil},
		"fileName: o.csv, payloadFormat: text":    {list("1,=x"), list("o-000001.csv=1,'=x\n"), nil},
		"fileName: o.csv, quoteAll: true":         {list(`{"a":1,"b":null}`), list("o-000001.csv=\"a\",\"b\"\n\"1\",\"\"\n"), nil},
		`fileName: o.csv, decimalSeparator: ",", fields: {x: {from: a.b, type: decimal, required: true}, s: {value: "${subject}"}}`: {
			list(`{"a":{"b":-1.50}}`, "{}"), list("o-000001.csv=x,s\n\"-1,50\",orders.new\n"), list("{}"),
		},
		`header: "H ${file:name}\nI", trailer: "T ${count:2}", eventDelimiter: '\r\n'`: {
			list("a"), list("export-000001.txt=H export-000001.txt\r\nI\r\na\r\nT 01\r\n"), nil,
		},
		"fileType: fixed, fields: {n: {at: 6-9, type: decimal, scale: 1}, s: {at: 1-3}}": {
			list(`{"s":"é","n":-1.5}`, `{"s":"long"}`, `{"n":1.25}`, `{"n":1000}`, `{"s":"a\nb"}`, `{"s":"abc"}`),
			list("export-000001.txt=é    -015\nabc      \n"), list(`{"s":"long"}`, `{"n":1.25}`, `{"n":1000}`, `{"s":"a\nb"}`),
		},
		`fileType: fixed, fields: {s: {at: 1-1}}, header: H, recordLength: 2, blockingFactor: 4, eventDelimiter: none`: {
			list(`{"s":"a"}`), list("export-000001.txt=H a 9999"), nil,
		},
		"charset: ISO-8859-1":                   {list("é", "€"), list("export-000001.txt=\xe9\n"), list("€")},
		`doneFileName: "${file:name.noext}.ok"`: {list("a"), list("export-000001.ok=", "export-000001.txt=a\n"), nil},
		"doneFileName: done, rotateEvents: 1":   {list("a", "b"), list("done=", "export-000001.txt=a\n", "export-000002.txt=b\n"), nil},
	} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, jetstream.LimitsPolicy)
			w.publish(c.events...)
			w.once(options)
			want(t, "files", w.written(), c.files...)
			want(t, "rejects", w.rejected(), c.rejects...)
		})
	}
}

func TestSummaryAndWarnings(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	w.publish(`{"a":"=1","b":1}`, "bad", `{"a":2,"b":2}`)
	w.once("fileName: o.csv, paramNames: a")
	notice := w.notices(wire.FileWritten)[0]
	if notice.Opened.IsZero() || notice.Opened.After(notice.Time) {
		t.Errorf("opened at %v, and announced at %v", notice.Opened, notice.Time)
	}
	want(t, "notice", []wire.File{*notice.File}, wire.File{
		Path: "o-000001.csv", Size: 8, Records: 2, Rejected: 1, Stream: "ORDERS", Subject: subject, FirstSequence: 1, LastSequence: 3,
		Index: 1, Opened: notice.Opened,
		Notes: list("cells escaped so that a spreadsheet does not run them: 1"),
	})
	want(t, "log", []int{w.logged("key=b"), w.logged("escapedFormulas=1")}, 1, 1)
}

func TestNamesFromHeadersAndDates(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	w.send(&nats.Msg{Subject: subject, Header: nats.Header{"Shop": {"north"}}, Data: []byte("a")})
	w.once(`fileName: "${header.Shop}${date:now:Z}.txt", timezone: Asia/Tokyo`)
	want(t, "files", w.written(), "north+0900-000001.txt=a\n")
}

func TestTemporaryNames(t *testing.T) {
	t.Parallel()
	for option, pattern := range map[string]string{
		"":                                    `^out/d/\.o-000001\.txt\.\w+\.tmp$`,
		`tempFileName: "${file:name}.part"`:   `^out/d/o-000001\.txt\.\w+\.part$`,
		`tempFileName: "../tmp/${file:name}"`: `^tmp/d/o-000001\.\w+\.txt$`,
		"tempFileName: staging/":              `^out/staging/o-000001\.\w+\.txt$`,
		"tempFileName: none":                  `^out/d/o-000001\.txt$`,
	} {
		w := newWorld(t, jetstream.LimitsPolicy)
		w.publish("a")
		s := w.sink("fileName: d/o.txt, " + option)
		w.killAfterStart(s, stepSeal)
		if files := w.sftp.Files("."); len(files) != 1 || !regexp.MustCompile(pattern).MatchString(files[0]) {
			t.Errorf("%s: written as %q", option, files)
		}
		w.once("fileName: d/o.txt, " + option)
		want(t, option, w.sftp.Files("."), "out/d/o-000001.txt")
	}
}

func TestChmod(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	w.publish("a")
	w.once("chmod: 604, doneFileName: done")
	for _, name := range list("done", "export-000001.txt") {
		if info, err := os.Stat(w.sftp.Path("out/" + name)); err != nil || info.Mode().Perm() != 0o604 {
			t.Errorf("%s: %v, %v", name, info.Mode(), err)
		}
	}
}

func TestDisconnect(t *testing.T) {
	t.Parallel()
	for disconnect, open := range map[bool]int{true: 0, false: 1} {
		w := newWorld(t, jetstream.LimitsPolicy)
		link := sftptest.StartLink(t, w.sftp.Addr, 0)
		w.sftp.Addr = link.Addr
		w.start(w.sink(fmt.Sprint("rotateEvents: 1, disconnect: ", disconnect)))
		for n := range 2 {
			w.publish("a")
			eventually(t, "a file, and the connection as it should be", func() bool {
				return len(w.announced(wire.FileWritten)) > n && link.Open() == open
			})
		}
		if again := w.sftp.Accepted() > 1; again != disconnect {
			t.Errorf("disconnect: %t made %d connections", disconnect, w.sftp.Accepted())
		}
	}
}

func TestRotateInterval(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	s := w.sink("rotateInterval: 50ms", pollRarely)
	w.start(s)
	for _, name := range list("out/export-000001.txt", "out/export-000002.txt") {
		w.publish("a")
		eventually(t, name, func() bool { return w.sftp.Has(name) })
	}
}

const everySecond = `rotateSchedule: "* * * * * ?", fileName: "${date:window:yyyyMMddHHmmss}.json", numbered: false, timezone: UTC`

func TestScheduleCutsByStoredTime(t *testing.T) {
	t.Parallel()
	for _, writeEmpty := range []bool{false, true} {
		t.Run(fmt.Sprint("writeEmpty ", writeEmpty), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, jetstream.LimitsPolicy)
			w.publish("1")
			time.Sleep(2 * time.Second)
			w.publish("2")
			stored := w.nats.Messages(subject)
			name := func(at time.Time) string { return at.UTC().Format("20060102150405") + ".json" }
			wanted := list(name(stored[0].Time) + "=[\n1\n]\n")
			for at := stored[0].Time.Add(time.Second); writeEmpty && name(at) != name(stored[1].Time); at = at.Add(time.Second) {
				wanted = append(wanted, name(at)+"=[\n]\n")
			}
			wanted = append(wanted, name(stored[1].Time)+"=[\n2\n]\n")
			if writeEmpty {
				wanted = append(wanted, name(stored[1].Time.Add(time.Second))+"=[\n]\n")
			}
			s := w.sink(fmt.Sprint(everySecond, ", writeEmpty: ", writeEmpty), pollRarely)
			stop := w.start(s)
			eventually(t, "the windows to end", func() bool { return len(w.announced(wire.FileWritten)) >= len(wanted) })
			stop()
			want(t, "files", w.written()[:len(wanted)], wanted...)
		})
	}
}

func TestRestartDoesNotCutAWindow(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.WorkQueuePolicy)
	const options = `rotateSchedule: "0 0 0 1 1 ? 2099"`
	w.publish("a")
	stop := w.start(w.sink(options))
	eventually(t, "an open file", func() bool { return len(w.sftp.Files("out")) == 1 })
	stop()
	want(t, "files", w.written())
	w.publish("b")
	w.once(options)
	want(t, "files", w.written(), "export-000001.txt=a\nb\n")
}

func TestManySortedFiles(t *testing.T) {
	t.Parallel()
	const maxFiles = 256
	for _, options := range list(`fileName: "${json.to}.txt"`, `fileName: "${json.to}.txt.gz"`, `fileName: "${json.to}.txt", maxRequests: 1`) {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, jetstream.LimitsPolicy)
			var events []string
			wanted := map[string]string{}
			for i := range 2*maxFiles + 1 {
				to, index := i%maxFiles, 1
				if i == 2*maxFiles {
					to, index = maxFiles, 2
				}
				events = append(events, fmt.Sprintf(`{"to":%d,"fill":"%0*d"}`, to, 1+to%64/63*large, i))
				wanted[fmt.Sprintf("%d-%06d.txt", to, index)] += events[i] + "\n"
			}
			w.publish(events...)
			w.once(options)
			got := map[string]string{}
			for _, name := range w.sftp.Files("out") {
				got[strings.TrimSuffix(name, ".gz")] = w.inflated(name, codec.LayersOf(name).Compression)
			}
			want(t, "files", []map[string]string{got}, wanted)
		})
	}
}

func TestCheckpointOfLongNamesFitsTheBroker(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	var events []string
	for i := range 100 {
		events = append(events, fmt.Sprintf(`["%d%s"]`, i, strings.Repeat("&", 99)))
	}
	for _, rotation := range list("rotateEvents: 0", "rotateEvents: 1") {
		w.publish(events...)
		w.once(`fileName: "${json.0}/${json.0}/${json.0}/${json.0}/${json.0}/${json.0}/o.txt", doneFileName: "${file:name}.ok", ` + rotation)
		want(t, "files", []int{len(w.collect())}, 2*len(events))
	}
}

func (w *world) inflated(name string, c codec.Compression) string {
	w.t.Helper()
	data := w.sftp.Read("out/" + name)
	if c == codec.None {
		return string(data)
	}
	data, err := io.ReadAll(codec.Decompress(bytes.NewReader(data), c))
	check(w.t, err)
	return string(data)
}

func TestCompression(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	for options, c := range map[string]codec.Compression{
		"fileName: a.gz": codec.Gzip, "fileName: b.zst": codec.Zstd, "fileName: c, compression: zstd": codec.Zstd,
	} {
		w.publish("a", "b")
		w.once(options)
		want(t, options, list(w.inflated(w.sftp.Files("out")[0], c)), "a\nb\n")
		w.collect()
	}
}

func TestGPGReadsWhatIsWritten(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("gpg"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	home, err := os.MkdirTemp("", "gpg") // short, for the agent's socket
	check(t, err)
	t.Cleanup(func() {
		_ = exec.Command("gpgconf", "--homedir", home, "--kill", "all").Run()
		_ = os.RemoveAll(home)
	})
	gpg := func(args ...string) (out []byte, status string) {
		var stderr strings.Builder
		cmd := exec.Command("gpg", slices.Concat(list("--homedir", home, "--batch", "--status-fd=2", "--pinentry-mode=loopback", "--passphrase="), args)...)
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("gpg %s: %v: %s", args, err, &stderr)
		}
		return out, stderr.String()
	}
	public, secret := filepath.Join(home, "public"), filepath.Join(home, "secret")
	gpg("--quick-generate-key", "partner", "future-default")
	gpg("--output", public, "--export")
	gpg("--output", secret, "--export-secret-keys")

	w := newWorld(t, jetstream.LimitsPolicy)
	encrypt, sign := ", pgpRecipientFile: "+public, ", pgpKeyFile: "+secret
	for _, options := range list("o.csv.pgp"+encrypt, "o.csv.asc"+encrypt+sign, "o.csv.gpg"+sign, "o.csv.gz.pgp"+encrypt) {
		w.publish(`{"a":1}`)
		w.once("fileName: " + options)
		name := "out/" + w.sftp.Files("out")[0]
		text, status := gpg("--decrypt", w.sftp.Path(name))
		if strings.Contains(name, ".gz") {
			text, err = io.ReadAll(codec.Decompress(bytes.NewReader(text), codec.Gzip))
			check(t, err)
		}
		want(t, options, list(string(text)), "a\n1\n")
		want(t, options+": encrypted, signed, armoured",
			[]bool{strings.Contains(status, "DECRYPTION_OKAY"), strings.Contains(status, "GOODSIG"), bytes.HasPrefix(w.sftp.Read(name), []byte("-----"))},
			strings.Contains(options, encrypt), strings.Contains(options, sign), strings.HasSuffix(name, ".asc"))
		w.collect()
	}
}

func TestAWindowIsOneFileAndNoPartReplacesAnother(t *testing.T) {
	t.Parallel()
	const window = `fileName: o.csv, numbered: false, rotateSchedule: "0 0 1 1 *", fileExist: `
	for _, options := range list(window+"Fail", window+"Override", window+"Override, tempFileName: none") {
		w := newWorld(t, jetstream.WorkQueuePolicy)
		w.publish(`{"id":1,"iban":"x"}`, `{"id":2,"card":"y"}`)
		s := w.once(options)
		want(t, "rotateSize", []config.Size{s.cfg.RotateSize}, 0)
		w.publish(`{"id":3}`)
		err := w.drain(w.sink(options))
		if wantError(t, err, "earlier part of the same window"); strings.Contains(err.Error(), "Override") {
			t.Errorf("advises overwriting: %v", err)
		}
		want(t, "the first part", w.collect(), "o.csv=id,iban,card\n1,x,\n2,,y\n")
		w.once(options)
		want(t, "the second part", w.written(), "o.csv=id\n3\n")
	}
}
