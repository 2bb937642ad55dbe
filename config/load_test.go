package config

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/splitter"
)

const login = "url: sftp://shop@localhost/in/\npassword: pw\n"

// workflow returns a file in which the options start on line 6.
func workflow(section, options string) string {
	return "nats: {url: 'nats://localhost'}\n" + section + ":\n  orders:\n    " + strings.ReplaceAll(login+options, "\n", "\n    ")
}

func source(options string) string { return workflow("sources", options) }

func sink(options string) string { return workflow("sinks", options+"\nsubject: a.b") }

func parse(t *testing.T, yaml string, environ ...string) *Config {
	t.Helper()
	c, err := Parse([]byte(yaml), environ)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func problems(t *testing.T, err error) []string {
	t.Helper()
	e, ok := errors.AsType[*Error](err)
	if !ok {
		t.Fatalf("got %v, want an *Error", err)
	}
	var lines []string
	for _, p := range e.Problems {
		lines = append(lines, p.String())
	}
	return lines
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	name = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func privateKey(t *testing.T) string {
	t.Helper()
	block, err := ssh.MarshalPrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "")
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(block))
}

func TestDefaults(t *testing.T) {
	c := parse(t, "sources: {my-orders: {url: 'sftp://shop@localhost', password: pw}}")
	s := c.Sources["my-orders"]
	equal(t, fmt.Sprintln(c.NATS.Embedded, c.NATS.EmbeddedExplicit, c.NATS.AutoProvision, c.NATS.Listen, c.Checkpoint, c.HTTP.Listen, c.Log),
		"true false true 127.0.0.1:4222 {sftpipe 10s} 127.0.0.1:9474 {INFO text}\n")
	equal(t, fmt.Sprintln(s.Name, s.Username, s.URL.Addr(), s.Dir(), s.Delay, s.InitialDelay, s.ReadLock, s.ReadLockCheckInterval, s.SortBy, s.Stream),
		"my-orders shop localhost:22 . 5s 1s changed 15s file:modified;file:name SFTPIPE_MY-ORDERS\n")
	equal(t, s.Subject.SubjectPattern(s.Name), "files.my-orders")
	equal(t, []bool{s.Batch == nil, s.Delete, s.Move.IsZero(), s.Location() == time.Local}, []bool{true, false, true, true})
	equal(t, c.Warnings, nil)
}

func TestSinkDefaults(t *testing.T) {
	for options, want := range map[string]string{
		"":                                   `${workflow}.txt text false none "," true Fail 1m0s`,
		"fileName: a.CSV.gz":                 `a.CSV.gz delimited false gzip "," true Fail 1m0s`,
		"fileName: a.tsv.zst":                `a.tsv.zst delimited false zstd "\t" true Fail 1m0s`,
		"fileName: ${json.a}.json":           `${json.a}.json json false none "," true Fail 1m0s`,
		"fileName: a.jsonl":                  `a.jsonl json true none "," true Fail 1m0s`,
		"fileName: a.xml\nnumbered: no":      `a.xml xml false none "," false Fail 1m0s`,
		"fileType: binary":                   `${file:name} binary false none "," false Override 1m0s`,
		"rotateSchedule: '0 * * * *'":        `${workflow}.txt text false none "," true Fail 0s`,
		"fileExist: override\nrotateSize: 0": `${workflow}.txt text false none "," true Override 1m0s`,
	} {
		s := parse(t, sink(options)).Sinks["orders"]
		equal(t, fmt.Sprintf("%v %v %v %v %q %v %v %v", s.FileName, s.FileType, s.JSONLines, s.Compression, s.ParamDelimiter, s.Numbered, s.FileExist, s.RotateInterval), want)
	}
	s := parse(t, sink("fileName: a.csv\nparamNames: a; b\nparamDelimiter: ;\neventDelimiter: \\r\\n\nchmod: 0640\ntempFileName: none")).Sinks["orders"]
	equal(t, fmt.Sprintf("%q %q %o %v %v", s.ParamNames, s.EventDelimiter, s.Chmod, s.NoTempFile, s.TempFileName.IsZero()), `["a" "b"] "\r\n" 640 true true`)
}

func TestValuesAreTakenAsTyped(t *testing.T) {
	for typed, want := range map[string]string{
		"007": "007", "1e3": "1e3", "0x1F": "0x1F", "1_000": "1_000", "1.50": "1.50", "True": "True", "no": "no", ".inf": ".inf",
		"2026-01-01": "2026-01-01", "' a '": " a ", `"a\tb\u00e9"`: "a\tbé", "a#b": "a#b", "${x}": "${x}", "!!str 1": "1", "'it''s'": "it's",
	} {
		c := parse(t, "sources:\n  a:\n    url: sftp://u@localhost/\n    password: "+typed+"\n")
		equal(t, c.Sources["a"].Password.Reveal(), want)
	}
	s := parse(t, source("eventDelimiter: ~\nparamDelimiter: ' '\nstrictHostKeyChecking: false\nexclude: null")).Sources["orders"]
	equal(t, []string{s.EventDelimiter, s.ParamDelimiter, string(s.StrictHostKeyChecking)}, []string{"~", " ", "no"})
}

func TestUnitsAndLists(t *testing.T) {
	s := parse(t, source(`delay: 2
timeUnit: seconds
readLockMinAge: 250
expectEvery: 1d12h
maxFileSize: 1.5MiB
maxEventSize: 2 kB
includeExt: .CSV, *.tsv
antInclude: "*.{csv,tsv}, a?"
antExclude: [old/]
include: a|b\.csv`)).Sources["orders"]
	equal(t, []time.Duration{s.Delay, s.InitialDelay, s.ReadLockMinAge, s.ExpectEvery}, []time.Duration{2 * time.Second, time.Second, 250 * time.Millisecond, 36 * time.Hour})
	equal(t, []Size{s.MaxFileSize, s.MaxEventSize}, []Size{3 << 19, 2000})
	equal(t, [][]string{s.IncludeExt, s.AntInclude, s.AntExclude}, [][]string{{"csv", "tsv"}, {"*.{csv,tsv}", "a?"}, {"old/**"}})
	equal(t, []bool{s.Include.MatchString("B.CSV"), s.Include.MatchString("ab.csv")}, []bool{true, false})
}

func TestURL(t *testing.T) {
	for text, want := range map[string]string{
		"sftp://h/": "h:22 .", "sftp://h:2222/a/b/": "h:2222 a/b", "sftp://h//a/": "h:22 /a", "sftp://h//": "h:22 /", "sftp://h/~/a": "h:22 a",
		"SFTP://[::1]:23/a b/#1%3F": "[::1]:23 a b/#1?", "sftp://me@corp:p@ss@h/a": "h:22 a", "sftp://h.example:22/a@b": "h.example:22 a@b",
	} {
		var u URL
		if err := u.UnmarshalText([]byte(text)); err != nil {
			t.Errorf("%s: %v", text, err)
		}
		equal(t, u.Addr()+" "+u.Dir, want)
	}
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	clean := source("move: fertig-ü\nincludeExtn: csv")
	wide := []byte{0xff, 0xfe}
	for _, u := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(u), byte(u>>8))
	}
	for _, saved := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), string(wide)} {
		_, err := Parse([]byte(saved), nil)
		equal(t, problems(t, err), []string{"sftpipe.yaml:7: sources.orders.includeExtn: unknown option; did you mean includeExt?"})
	}
}

func TestJSONIsYAML(t *testing.T) {
	options := map[string]any{
		"url": "sftp://u@localhost/in/", "password": "a\"\\/<😀\n", "delay": 100, "delete": false, "include": `[ab]\.csv`, "move": nil,
		"filterFile": "${file:size} > 7 && ${file:ext} == 'csv'", "batch": map[string]any{"dependsOn": map[string][]string{"b.csv": {"a.csv"}}},
	}
	for _, indent := range []string{"", "  ", "\t"} {
		text, err := json.MarshalIndent(map[string]any{"sources": map[string]any{"a": options}}, "", indent)
		if err != nil {
			t.Fatal(err)
		}
		s := parse(t, string(text)).Sources["a"]
		equal(t, fmt.Sprintln(s.Password.Reveal(), s.Delay, s.FilterFile, s.Batch.DependsOn), fmt.Sprintln(options["password"], "100ms", options["filterFile"], "[{b.csv [a.csv]}]"))
	}
}

func TestAnchors(t *testing.T) {
	c := parse(t, `
x-partner: &partner
  url: sftp://u@localhost/in/
  password: pw
  delay: 1s
sources:
  a: *partner
  b:
    delay: 2s
    <<: *partner
`, "SFTPIPE_SOURCES_A_PASSWORD=other")
	equal(t, fmt.Sprintln(c.Sources["a"].Delay, c.Sources["b"].Delay, c.Sources["b"].Password.Reveal()), "1s 2s pw\n")
}

func TestLoadFindsTheFile(t *testing.T) {
	t.Chdir(t.TempDir())
	if _, err := Load("", nil); err == nil || !strings.Contains(err.Error(), "sftpipe demo") {
		t.Errorf("with no configuration: %v", err)
	}
	if _, err := Load("absent.yaml", nil); err == nil || !strings.Contains(err.Error(), "absent.yaml") {
		t.Errorf("with a missing file: %v", err)
	}
	t.Chdir(filepath.Dir(write(t, DefaultFile, source(""))))
	if c, err := Load("", nil); err != nil || c.File != DefaultFile {
		t.Errorf("with the default file: %v", err)
	}
}

func TestEnvironment(t *testing.T) {
	c := parse(t, strings.Replace(source("delay: 9s\nmove: .done\nincludeExt: [a]"), "orders", "my-orders", 1),
		"NATS_URL=nats://other", "SFTPIPE_HTTP_LISTEN=off", "SFTPIPE_LOG_LEVEL=DEBUG", "SFTPIPE_CHECKPOINT_LEASETIMEOUT=2s",
		"SFTPIPE_PORT=tcp://10.0.0.1:80", "SFTPIPE_NATS_PORT=tcp://10.0.0.1:4222", "SFTPIPE_NATS_SERVICE_HOST=10.0.0.1", "SFTPIPE=/bin/x",
		"SFTPIPE_SOURCES_MYORDERS_INCLUDE_EXT=csv,tsv", "SFTPIPE_SOURCES_MYORDERS_MOVE=", "SFTPIPE_SOURCES_UNUSED_URL=",
		`SFTPIPE_SOURCES_MYORDERS_HEADERS={"Size": "${file:size}"}`, "SFTPIPE_SOURCES_MYORDERS_ANT_INCLUDE=[ab].csv",
		`SFTPIPE_SOURCES_MYORDERS_BATCH={"timezone":"UTC"}`, `SFTPIPE_SOURCES_MYORDERS_BATCH_EXPECT=["a,b.csv"]`,
		`SFTPIPE_SOURCES_MYORDERS_BATCH_DEPENDS_ON={"b":["a"],"c":"a, b"}`,
		"SFTPIPE_SINKS_OUT_URL=sftp://u@localhost/out/", "SFTPIPE_SINKS_OUT_SUBJECT=a.>", "SFTPIPE_SINKS_OUT_PRIVATE_KEY="+privateKey(t),
		"SFTPIPE_SINK_OTHER_URL=sftp://localhost")
	s := c.Sources["my-orders"]
	equal(t, fmt.Sprintln(c.NATS.URL.Reveal(), c.HTTP.Off(), c.Log.Level, c.Checkpoint.LeaseTimeout, len(c.Sources), c.Sinks["out"].Subject), "nats://other true DEBUG 2s 1 a.>\n")
	equal(t, fmt.Sprintln(s.Delay, s.IncludeExt, s.Move.IsZero(), s.Headers, s.AntInclude), "9s [csv tsv] true map[Size:${file:size}] [[ab].csv]\n")
	equal(t, fmt.Sprintln(s.Location(), s.Batch.Expect, s.Batch.DependsOn), "UTC [a,b.csv] [{b [a]} {c [a b]}]\n")
	equal(t, c.Warnings, []string{"SFTPIPE_SINK_OTHER_URL: is ignored; did you mean SFTPIPE_SINKS_OTHER_URL?"})

	equal(t, parse(t, source(""), "NATS_URL=a", "SFTPIPE_NATS_URL=b").NATS.URL.Reveal(), "b")
	own := parse(t, source("delete: true"), "NATS_URL=a", "SFTPIPE_NATS_URL=", "SFTPIPE_NATS_EMBEDDED=true").NATS
	equal(t, []bool{own.Embedded, own.EmbeddedExplicit, own.URL.IsZero()}, []bool{true, true, true})
}

func TestAllErrorsAtOnce(t *testing.T) {
	_, err := Parse([]byte(source("dleay: 1\nexpect: a\nmaxDepth: -1\nnoop: true\ndelete: true\nfileName: a\nnoop: false")), []string{
		"SFTPIPE_NATS_ULR=x", "SFTPIPE_SOURCES_ORDERS_INCLUDE_EXTN=csv", "SFTPIPE_SOURCES_MY_ORDERS_URL=x", "SFTPIPE_SINKS_URL=x",
		"SFTPIPE_LOG_LEVEL=loud", "SFTPIPE_SOURCES_ORDERS_READLOCK=none", "SFTPIPE_SOURCES_ORDERS_READ_LOCK=changed",
	})
	equal(t, problems(t, err), []string{
		"SFTPIPE_NATS_ULR: unknown option; did you mean SFTPIPE_NATS_URL?",
		"SFTPIPE_SINKS_URL: needs a workflow and an option, as in SFTPIPE_SINKS_ORDERS_URL",
		"SFTPIPE_SOURCES_MY_ORDERS_URL: unknown option; did you mean SFTPIPE_SOURCES_MYORDERS_URL? A dash in a workflow's name is left out",
		"SFTPIPE_SOURCES_ORDERS_INCLUDE_EXTN: unknown option; did you mean SFTPIPE_SOURCES_ORDERS_INCLUDE_EXT?",
		"SFTPIPE_SOURCES_ORDERS_READ_LOCK: sources.orders.readLock: SFTPIPE_SOURCES_ORDERS_READLOCK gives it another value",
		`SFTPIPE_LOG_LEVEL: log.level: "loud" is not one of debug, info, warn and error`,
		"sftpipe.yaml:12: sources.orders.noop: is given twice, first at sftpipe.yaml:9",
		"sftpipe.yaml:6: sources.orders.dleay: unknown option; did you mean delay?",
		"sftpipe.yaml:7: sources.orders.expect: unknown option; did you mean batch.expect?",
		"sftpipe.yaml:11: sources.orders.fileName: unknown option; only a sink has it; the nearest that a source has is doneFileName",
		`sftpipe.yaml:8: sources.orders.maxDepth: "-1" is not a whole number of 0 or more`,
		"sftpipe.yaml:10: sources.orders.delete: cannot go with noop: a finished file stays (noop), is deleted or is moved",
	})
}

func TestSecretsNeverShow(t *testing.T) {
	const secret = "hunter2"
	c := parse(t, "nats: {url: 'nats://u:hunter2@localhost', token: hunter2}\nsources: {a: {url: 'sftp://u:hunter2@localhost/', pgpPassphrase: hunter2}}")
	equal(t, c.Sources["a"].Password.Reveal(), secret)
	var shown strings.Builder
	for _, v := range []any{c.NATS, *c.Sources["a"], c.Sources["a"].URL, c.Sources["a"].Password} {
		fmt.Fprintf(&shown, "%v %+v %#v %s %q %d", v, v, v, v, v, v)
		slog.New(slog.NewJSONHandler(&shown, nil)).Info("", "v", v)
	}
	for _, line := range []string{
		"url: sftp://u:hunter2@/", "url: ftp://u:hunter2@h/", "url: sftp://u:hunter2/x@h/", "url: sftp://u:12/hunter2@h/", "url: sftp://u:hunter2#@h/",
		"url: sftp://u:hunter2%zz@h/", "url: sftp://h/?password=hunter2", "url: sftp://u:hunter2", "pasword: hunter2", "password: [hunter2]",
		"password: {hunter2}", "password: *hunter2", "password: &hunter2", "password: !hunter2", "password: !!hunter2 a", "password: @hunter2", "password: 'hunter2",
		`password: "\hunter2"`, "password: hunter2: a", "password: |hunter2", "password: >hunter2", "password: %hunter2", "{password:hunter2}", "password:hunter2",
		"privateKey: hunter2", `privateKeyFile: "-----BEGIN hunter2"`, "hostKey: hunter2",
	} {
		_, err := Parse([]byte("sources:\n  a:\n    "+line+"\n"), []string{"SFTPIPE_NATS_URL=nats://u:hunter2@[", "SFTPIPE_NATS_TOKN=hunter2"})
		fmt.Fprintln(&shown, problems(t, err))
	}
	_, err := FromURL("sftp://u@localhost/?password=hunter2%", []string{"password=my", "hunter2"}, nil)
	fmt.Fprintln(&shown, problems(t, err))
	for line := range strings.Lines(shown.String()) {
		if strings.Contains(line, secret) {
			t.Errorf("shown: %.400s", line)
		}
	}
}

func TestFromURL(t *testing.T) {
	c, err := FromURL("sftp://u@localhost/in/?includeExt=csv&delay=1&password=a+b%26", []string{"delay=2s", "nats.url=nats://n", "headers.A.b=c", "batch.dependsOn.b.csv=a.csv"},
		[]string{"NATS_URL=nats://other", "SFTPIPE_SOURCES_OTHER_DELAY=1", "SFTPIPE_SOURCES_DEFAULT_RECURSIVE=true"})
	if err != nil {
		t.Fatal(err)
	}
	s := c.Sources[URLWorkflow]
	equal(t, fmt.Sprintln(len(c.Sources), c.NATS.URL.Reveal(), s.IncludeExt, s.Delay, s.Password.Reveal(), s.Headers, s.Batch.DependsOn, s.Recursive),
		"1 nats://n [csv] 2s a+b& map[A.b:c] [{b.csv [a.csv]}] true\n")
	_, err = FromURL("sftp://u@localhost/", []string{"password=x", "recursiv=true"}, nil)
	equal(t, problems(t, err), []string{"recursiv: unknown option; did you mean recursive?"})
}

func TestParseSplit(t *testing.T) {
	source, err := ParseSplit([]string{
		"paramDelimiter= ", "paramNames=a b,c", "eventDelimiter=~", "ignoreHeaderLine=true", "jsonPath=$[?@.a == 1]",
		`namespaces={"a":"urn:a"}`, "context.id=//a:id", "delete=true", "maxEventSize=1KiB", "skipLines=1", "skipTrailingLines=2", "quote='",
		"charset=latin1", "compression=none", "validate=true", "stopOnException=true", "xPath=//a:b",
	})
	if err != nil {
		t.Fatal(err)
	}
	got, err := source.Splitter()
	if err != nil {
		t.Fatal(err)
	}
	equal(t, got, splitter.Options{
		ParamDelimiter: " ", ParamNames: []string{"a b,c"}, EventDelimiter: "~", IgnoreHeaderLine: new(true), JSONPath: "$[?@.a == 1]",
		Namespaces: map[string]string{"a": "urn:a"}, Context: map[string]string{"id": "//a:id"}, MaxEventSize: 1024, MaxExpansion: 10_000, SkipLines: new(1), SkipTrailingLines: new(2),
		Quote: "'", Charset: "latin1", Compression: "none", Validate: true, StopOnException: true, XPath: "//a:b", PayloadFormat: "json", MaxDocumentSize: 64 << 20,
	})
	_, err = ParseSplit([]string{"jsonPath=", "xpath=/"})
	equal(t, problems(t, err), []string{"jsonPath: is empty", "xpath: unknown option; did you mean xPath?"})
}

func FuzzParse(f *testing.F) {
	f.Add(source("batch: {expect: [a], dependsOn: {a: b}}\nmove: ${file:name}.x"), "SFTPIPE_SOURCES_ORDERS_HEADERS={\"a\":1}")
	f.Add(sink("fileName: a.csv\nparamNames: [a, b]\nrotateSchedule: 0 * * * *"), "SFTPIPE_NATS=")
	f.Add("x-a: &a {b: |\n c}\nsinks: {<<: [*a], ? x : !!str y}\n---\n- 1", "SFTPIPE_SINKS_X_URL=[]")
	f.Fuzz(func(t *testing.T, yaml, variable string) {
		if strings.Contains(strings.ToLower(yaml+variable), "file:") && strings.Contains(yaml+variable, "/dev") {
			t.Skip("would read a device")
		}
		if c, err := Parse([]byte(yaml), []string{variable}); (c == nil) == (err == nil) || err != nil && len(problems(t, err)) == 0 {
			t.Errorf("got %v and %v", c, err)
		}
	})
}

func TestPathErrorsNameTheirPlace(t *testing.T) {
	_, err := Parse([]byte(source("jsonPath: $[\nxPath: //a[\ncharset: klingon")), nil)
	got := strings.Join(problems(t, err), "\n")
	for _, want := range []string{":6: sources.orders.jsonPath: ", ":7: sources.orders.xPath: ", ":8: sources.orders.charset: "} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}
