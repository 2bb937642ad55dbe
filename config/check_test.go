package config

import (
	"strings"
	"testing"
)

const embedded = "sources: {a: {url: 'sftp://u@localhost/', password: pw}}\n"

// Each case has one mistake, which must give exactly one problem.
func TestRefused(t *testing.T) {
	for _, c := range []struct{ yaml, want string }{
		{"sources: [a]", "sources: must be a map"},
		{"sources: {a: b}", "sources.a: must be a map"},
		{"sources: {a: {username: u, password: p}}", "sftpipe.yaml:1: sources.a.url: is required"},
		{"sources: {a: {url: 'sftp://localhost', password: p}}", "username: is required"},
		{"sources:\n  a: b\n c: d", "sftpipe.yaml:3: not valid YAML"},
		{"a: " + strings.Repeat("[", 100_000), "nested more than"},
		{"spring: {}", "sftpipe import"},
		{embedded + "---\nlog: {}", "one document"},
		{embedded + "nats.url: x", "one key below the other"},
		{embedded + "source: {}", "did you mean sources?"},
		{strings.Replace(embedded, "a:", "A_b:", 1), "a workflow's name"},
		{strings.Replace(embedded, "a:", "rejects:", 1), "not for events"},
		{strings.Replace(embedded, "pw", "pw, delete: true", 1), "nats.embedded: true"},
		{embedded + "sinks: {a: {url: 'sftp://u@localhost/', password: pw, subject: a}}", "a source has this name"},
		{embedded + "nats: {listen: ':4222'}", "set nats.token"},
		{embedded + "nats: {embedded: false}", "nats.url: is required"},
		{embedded + "nats: {embedded: true, url: a}", "cannot go with nats.url"},
		{embedded + "nats: {url: 'http://a'}", "nats://host:4222"},
		{embedded + "nats: {url: a, user: u, token: t}", "second way"},
		{embedded + "nats: {url: a, password: p}", "needs nats.user"},
		{embedded + "nats: {url: a, credsFile: absent.creds}", "absent.creds"},
		{embedded + "nats: {replicas: 3}", "needs a cluster"},
		{embedded + "nats: {url: a, replicas: 7}", "at most 5"},
		{embedded + "nats: {domain: d}", "external broker"},
		{embedded + "http: {listen: 8000}", "not a host and port"},
		{embedded + "checkpoint: {bucket: a.b}", "a bucket's name"},
		{source("username: other"), "differs from the user in url"},
		{source("passwordFile: absent"), "cannot go with password"},
		{source("privateKey: text"), ":6: sources.orders.privateKey: is not a PEM"},
		{source("ciphers: rot13"), ":6: sources.orders.ciphers"},
		{source("delay: soon"), "no duration"},
		{source("delay: -5s"), "no duration"},
		{source("delay: 99999999999999999"), "no duration"},
		{source("maxFileSize: 9999999999TiB"), "no size"},
		{source("maxFileSize: 5M"), "no size"},
		{source("concurrency: 0"), "at least 1"},
		{source("recursive: maybe"), "neither true nor false"},
		{source("readLock: rename"), "not one of changed, none"},
		{source("include: '*.csv'"), "use antInclude"},
		{source("include: a)|(b"), "RE2"},
		{source("includeExt: csv|tsv"), "no extension"},
		{source("antInclude: '[a'"), "no pattern"},
		{source("antInclude: /a"), "would match nothing"},
		{source("minDepth: 2"), "without recursive"},
		{source("recursive: true\nminDepth: 3\nmaxDepth: 2"), "greater than maxDepth"},
		{source("filterFile: ${file:size} >"), "at character 15"},
		{source("filterFile: ${json.a} == 1"), "${json.a} has no value here"},
		{source("sortBy: subject"), "subject has no value here"},
		{source("delete: true\nmove: .done"), "cannot go with delete"},
		{source("move: ${header.a}/x"), "${header.a} has no value here"},
		{source("move: ."), "could not be told from new ones"},
		{source("moveFailed: ${file:name}"), "could not be told from new ones"},
		{source("includeExt: csv\nmove: ${file:name.noext}.csv"), "could not be told from new ones"},
		{source("doneFileName: ${file:name.noext}"), "any file"},
		{source("doneFileName: done/${file:name}.ok"), "beside its file"},
		{source("subject: sftpipe.a"), "kept for rejects"},
		{source("subject: $JS.a"), "belong to the broker"},
		{source("subject: a.*"), "wildcards"},
		{source("subject: a..b"), "empty token"},
		{source("subject: a b"), "white space"},
		{source("subject: ${json.a}.b"), "fixed token"},
		{source("subject: a.${json.a}\nfileType: binary"), "has no value here"},
		{source("subject: a.${context.iban}"), "needs a path"},
		{source("context: {iban: //a}\nheaders: {A: '${context.ibna}'}"), "did you mean iban?"},
		{source("headers: {nats-msg-id: a}"), "reserved"},
		{source("headers: {File-Path: a}"), "reserved"},
		{source("headers: {'a b': a}"), "a header's name"},
		{source("stream: a.b"), "a stream's name"},
		{source("fileType: binary\nonChange: append"), "whole files"},
		{source("distribute: true\nbatch: {expect: a}"), "cannot go with batch"},
		{source("batch: {deadline: 1h}"), "nothing says what a run is"},
		{source("batch: {expect: '*.csv'}"), "set doneFileName or batch.deadline"},
		{source("batch: {expect: ../a}"), "inside the directory"},
		{source("batch: {expect: a/b}"), "recursive"},
		{source("batch: {expect: '${file:name}'}"), "has no value here"},
		{source("batch: {manifest: /a.xml}"), "inside the directory"},
		{source("batch: {schedule: '* * *'}"), "no cron expression"},
		{source("batch: {expect: a, timezone: Mars}"), "unknown time zone"},
		{source("batch: {dependsOn: {a: [b], b: [c, d], d: [b]}}"), "cycle, so none of these could start: b -> d -> b"},
		{source("batch: {dependsOn: {a: a}}"), "a -> a"},
		{workflow("sinks", ""), "subject: is required"},
		{workflow("sinks", "subject: a.>.b"), "all the last"},
		{workflow("sinks", "subject: a.${json.a}"), "is a filter"},
		{sink("delete: true"), "only a source has it"},
		{sink("fileName: ../a.txt"), "inside the directory"},
		{sink("fileName: /a.txt"), "inside the directory"},
		{sink("fileName: ${context.a}.txt"), "has no value here"},
		{sink("fileName: ${date:window:yyyy}.txt"), "needs rotateSchedule"},
		{sink("fileName: a.zip"), "zip"},
		{sink("fileName: a.csv.pgp"), "needs pgpRecipientFile"},
		{sink("pgpRecipientFile: check_test.go"), "pgpRecipientFile"},
		{sink("paramNames: a,b"), "set fileType: delimited"},
		{sink("fileName: a.csv\nparamNames: a,a"), "name 2"},
		{sink("fileName: a.csv\neventDelimiter: ','"), "cannot be told"},
		{sink("fileName: a.json\neventDelimiter: ;"), "valid JSON"},
		{sink("fileName: a.xml\nrootElement: a b"), "XML element"},
		{sink("charset: klingon"), "charset"},
		{sink("chmod: 999"), "octal"},
		{sink("writeEmpty: true"), "needs rotateSchedule"},
		{sink("writeEmpty: true\nrotateSchedule: '@daily'\nfileName: ${subject}"), "no ${subject}"},
		{sink("rotateSchedule: '@daily'\nrotateInterval: 1s"), "takes its place"},
		{sink("rotateSize: 0\nrotateInterval: 0"), "ever be finished"},
		{sink("fileType: binary\nrotateEvents: 1"), "whole"},
		{sink("fileType: binary\nfileName: a.bin"), "one name"},
	} {
		_, err := Parse([]byte(c.yaml), nil)
		if err == nil {
			t.Errorf("accepted, want %q:\n%s", c.want, c.yaml)
		} else if got := problems(t, err); len(got) != 1 || !strings.Contains(got[0], c.want) {
			t.Errorf("got %q, want one problem with %q", got, c.want)
		}
	}
}

func TestAccepted(t *testing.T) {
	for _, c := range []struct{ yaml, warning string }{
		{embedded + "nats: {listen: ':4222', token: t}", ""},
		{embedded + "nats: {url: [a, 'tls://b:1']}\nhttp: {listen: false}", ""},
		{source("jsonPath: $.a[*]\nxPath: //a\nignoreHeaderLine: true\npassiveMode: true\nbinary: true"), ""},
		{source("noop: false\ndelete: false\nmove: ../done\nmoveFailed: .error/$#{file:name}.error"), ""},
		{source("subject: a.${json.a}\nheaders: {File-Size: '${file:size}', To: '${subject}'}\ndoneFileName: ${file:name.noext}.ok"), ""},
		{source("batch: {expect: ['*.csv', 'b_${date:now:yyyy}'], deadline: 1h, dependsOn: {d: [b, c], b: a, c: a}}"), ""},
		{workflow("sinks", "subject: sftpipe.rejects.>"), ""},
		{sink("fileName: ${date:window:yyyy}/a.csv\nrotateSchedule: '@daily'\nwriteEmpty: true\ndoneFileName: ${file:name}.ok\ntempFileName: ../tmp/${file:onlyname}"), ""},
		{source("maxDepth: 2"), "sftpipe.yaml:6: sources.orders.maxDepth: has no effect without recursive"},
		{source("fileType: xml\njsonPath: $"), "jsonPath: has no effect"},
		{source("move: done/${date:now:yyyy}"), "end it with /"},
		{source("move: ${file:name.noext}-${date:now:yyyyMMdd}.${file:ext}"), "skipped as moved already"},
		{source("strictHostKeyChecking: no"), "no host key is checked"},
		{source("batch: {schedule: 0 0 0 1 1 ? 2001}"), "will not fire again"},
		{sink("rootElement: a"), "has no effect"},
		{sink("numbered: false\nfileExist: Override"), "replaces the one before"},
	} {
		got := strings.Join(parse(t, c.yaml).Warnings, "\n")
		if !strings.Contains(got, c.warning) || c.warning == "" && got != "" {
			t.Errorf("got the warnings %q, want %q", got, c.warning)
		}
	}
}
