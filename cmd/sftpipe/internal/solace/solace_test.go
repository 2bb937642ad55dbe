package solace

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"

	"github.com/sftpipe/sftpipe/config"
)

// convert imports text, and returns the result without its comments, and the notes.
func convert(t *testing.T, text string, environ ...string) (yaml, notes string) {
	t.Helper()
	result, err := Import(strings.NewReader(text), environ)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(result.YAML)) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			yaml += line
		}
	}
	for _, n := range result.Notes {
		notes += n.String() + "\n"
	}
	return yaml, notes
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

const bothWays = `
partner.host: localhost
solace:
  java: {host: "tcp://localhost:55555", client-password: hunter2}
  connector.workflows: {0: {enabled: true}, 1.enabled: true, 2: {enabled: false}}
camel-binder.checkpoint.lvqName: progress
spring.cloud.stream:
  bindings:
    input-0: {destination: "sftp://${partner.host}:${PORT:2222}/in/?delete=true&password=RAW(a&b+c)&stepwise=false", binder: camel}
    output-0: {destination: orders/new, binder: solace}
    input-1: {destination: export-queue, binder: solace}
    output-1: {destination: "sftp://shop@localhost/out/", binder: camel}
    input-2: {destination: "sftp://localhost/old/", binder: camel}
  solace.bindings.input-1.consumer.queueAdditionalSubscriptions: [orders/>]
  camel:
    default.consumer.endpoint.query-parameters: {username: nobody, delay: 2, time-unit: SECONDS}
    bindings:
      input-0:
        consumer:
          endpoint:
            queryParameters:
              USERNAME: ${SFTP_USER}
              include_ext: [csv, tsv]
              "[ignoreHeaderLine]": true
              eventDelimiter: "\n"
              sortBy: reverse:$#{file:name}
              doneFileName: ${file.name}.done
              readLock: rename
              compression: 5
              scheduler: quartz
              scheduler.cron: 0+0/5+*+?+*+2-6
      output-1.producer.endpoint.query-parameters:
        password: 007
        fileName: out-${date:now:yyyyMMdd}.csv
        fileExist: Append
        tempPrefix: tmp-
        chmod: rw
        bulkRequests: 8
`

func TestImportBothWays(t *testing.T) {
	yaml, notes := convert(t, bothWays, "SFTP_USER=shop")
	equal(t, yaml, `nats:
  url: nats://localhost:4222 # put your broker here
sources:
  workflow-0:
    url: sftp://localhost:2222/in/
    subject: orders.new
    delay: 2
    timeUnit: SECONDS
    username: shop
    includeExt: ['csv', 'tsv']
    ignoreHeaderLine: true
    eventDelimiter: "\n"
    sortBy: 'reverse:$#{file:name}'
    doneFileName: '${file:name}.done'
    delete: true
    password: 'a&b+c'
    batch:
      schedule: '0 0/5 * ? * 2-6'
sinks:
  workflow-1:
    url: sftp://shop@localhost/out/
    subject: 'orders.>'
    password: 007
    fileName: 'out-${date:now:yyyyMMdd}.csv'
    tempFileName: 'tmp-${file:onlyname}'
    maxRequests: 8
`)
	if _, err := config.Parse([]byte(yaml), nil); err != nil {
		t.Error(err)
	}
	var named []string
	for line := range strings.Lines(notes) {
		parts := strings.SplitN(line, ": ", 3)
		named = append(named, strings.TrimPrefix(parts[0], "line ")+" "+parts[1][strings.LastIndexAny(parts[1], ".?")+1:])
	}
	equal(t, strings.Join(named, ", "), "4 host, 4 client-password, 6 lvqName, 9 stepwise, 11 destination, 13 destination, 13 binder, "+
		"22 USERNAME, 28 readLock, 29 compression, 35 fileExist, 37 chmod")
	if strings.Contains(notes, "hunter2") {
		t.Errorf("a password is in the notes:\n%s", notes)
	}
}

func oneSource(parameters string) string {
	return `spring.cloud.stream.bindings.input-0.destination: sftp://u@localhost/in/
spring.cloud.stream.camel.bindings.input-0.consumer.endpoint.query-parameters: {` + parameters + "}\n"
}

func TestImportCases(t *testing.T) {
	for _, c := range []struct{ input, has, lacks, note string }{
		{oneSource(`fileName: "a-$#{date:now:yyyy}.csv"`), `filterFile: '${file:name} == "a-$#{date:now:yyyy}.csv"'`, "fileName", ""},
		{oneSource(`maxMessagesPerPoll: -1`), "maxMessagesPerPoll: 0", "nats:", ""},
		{oneSource(`filter: "#bean", delete: true`), "url:", "delete", "a filter was left out"},
		{oneSource(`include: "${PATTERN}", delete: true`), "url:", "delete", "SFTPIPE_SOURCES_WORKFLOW0_INCLUDE "},
		{oneSource(`include: "(?!a).*", delete: true`), "include: '(?!a).*'", "exclude", "must be fixed"},
		{oneSource(`delete: true, move: .done`), "move: .done", "delete", "move is set too"},
		{oneSource(`delete: true, noop: true`), "noop: true", "delete", "cannot go with noop"},
		{oneSource(`privateKeyUri: "file:/absent/key"`), "privateKeyFile: /absent/key", "Uri", "must be fixed"},
		{oneSource(`scheduler: spring, scheduler.cron: "0 0 0 ? * 1"`), "url:", "batch", "weekdays"},
		{oneSource(`password: "${a}"`) + "a: ${a}${a}", "url:", "password", "a has no value"},
		{oneSource(`password: "${A:${B:x}}"`), "password: x", "$", ""},
		{oneSource(`delay: 1`) + "---\nspring.config.activate.on-profile: other\n" + oneSource(`delay: 2`), "delay: 1", "delay: 2", "profile is not active"},
		{oneSource(`delay: 1`) + "spring.profiles.active: p\n---\nspring.config.activate.on-profile: p\n" + oneSource(`delay: 2`), "delay: 2", "delay: 1", "replaces it"},
		{strings.Replace(oneSource(""), "/in/", "//in/", 1), "localhost/in/", "//in", "relative"},
		{oneSource("") + "spring.cloud.stream.bindings.output-0.destination: a b/*", "subject: a_b._", "*", "cannot say exactly this"},
	} {
		yaml, notes := convert(t, c.input)
		if !strings.Contains(yaml, c.has) || strings.Contains(yaml, c.lacks) || !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
			t.Errorf("%s\ngave\n%s%swant %q, no %q, and the note %q", c.input, yaml, notes, c.has, c.lacks, c.note)
		}
	}
}

func TestImportTellsOfOtherDefaults(t *testing.T) {
	for parameters, want := range map[string]bool{"": true, "readLock: none": false} {
		result, err := Import(strings.NewReader(oneSource(parameters)), nil)
		if err != nil || strings.Contains(string(result.YAML), "# readLock is changed") != want {
			t.Errorf("with %q: %v\n%s", parameters, err, result.YAML)
		}
	}
}

func TestImportKeepsOrMentionsSolacesDefaults(t *testing.T) {
	result, err := Import(strings.NewReader(oneSource("")), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"\n    ignoreHeaderLine: false\n", "Solace's is delimited", "Solace's is always a comma", "Solace's is 2 MB"} {
		if !strings.Contains(string(result.YAML), want) {
			t.Errorf("%q is not in\n%s", want, result.YAML)
		}
	}
	if yaml, _ := convert(t, oneSource("fileType: json")); strings.Contains(yaml, "ignoreHeaderLine") {
		t.Errorf("a JSON source got a header option:\n%s", yaml)
	}
}

func TestImportRefuses(t *testing.T) {
	for input, want := range map[string]string{"": "no enabled workflow", "a: b": "no enabled workflow", "a=b": "application.yml", "a: 'b": "line 1"} {
		if _, err := Import(strings.NewReader(input), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", input, err, want)
		}
	}
}

func TestAnyPasswordSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		password := rapid.OneOf(rapid.StringN(1, 12, -1), rapid.StringMatching(`[ -~]{1,6}`), rapid.StringMatching(`[-.:,0a_@/]{1,4}`)).Draw(t, "password")
		result, err := Import(strings.NewReader(oneSource(`password: "${P}"`)), []string{"P=" + password})
		if err != nil {
			t.Fatal(err)
		}
		c, err := config.Parse(result.YAML, nil)
		if err != nil || c.Sources["workflow-0"].Password.Reveal() != password {
			t.Fatalf("%s became\n%s%v", strconv.Quote(password), result.YAML, err)
		}
	})
}

func FuzzImport(f *testing.F) {
	f.Add(bothWays)
	f.Add(withMappings)
	f.Add(oneSource(`a[0]: b, a[1]: "${c:${d}}"`))
	f.Fuzz(func(t *testing.T, input string) {
		result, err := Import(strings.NewReader(input), nil)
		if err == nil && strings.Contains(fmt.Sprint(result.Notes), "\n") {
			t.Errorf("a note has two lines: %q", result.Notes)
		}
	})
}

func TestJaywaysSpellingsBecomeStandard(t *testing.T) {
	for jayway, want := range map[string]string{
		`$.[*]`:                  `$[*]`,
		`$.order-lines.[0].sku`:  `$['order-lines'][0].sku`,
		`$..line-item..[0]`:      `$..['line-item']..[0]`,
		`$[?(@.a-b > 1.5e-3)]`:   `$[?(@['a-b'] > 1.5e-3)]`,
		`$[?(@.a == 'x.y-z.[')]`: `$[?(@.a == 'x.y-z.[')]`,
		`$[?(@.a =~ /.[a-z]/)]`:  `$[?(@.a =~ /.[a-z]/)]`,
	} {
		yaml, _ := convert(t, `spring.cloud.stream:
  bindings.input-0.destination: sftp://u@localhost/
  camel.bindings.input-0.consumer.endpoint.query-parameters.jsonPath: `+strconv.Quote(jayway))
		cfg, err := config.Parse([]byte(yaml), nil)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, cfg.Sources["workflow-0"].JSONPath, want)
	}
}
