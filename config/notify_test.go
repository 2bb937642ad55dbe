package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestNotifyFromAFileAndFromTheEnvironment(t *testing.T) {
	const defaults = "[file.failed file.rejects source.silent batch.overdue batch.failed sink.gap workflow.unhealthy]"
	for _, c := range []struct {
		yaml    string
		environ []string
		want    string
	}{
		{yaml: "notify: [{url: 'https://a/b', on: [sink.gap]}]", want: "[sink.gap]"},
		{yaml: "notify: ['https://a/b']", want: defaults},
		{environ: []string{"SFTPIPE_NOTIFY_URL=https://a/b", "SFTPIPE_NOTIFY_ON=sink.gap,file.failed"}, want: "[sink.gap file.failed]"},
		{environ: []string{`SFTPIPE_NOTIFY=[{"url": "https://a/b"}]`}, want: defaults},
	} {
		hooks := parse(t, embedded+c.yaml, c.environ...).Notify
		if len(hooks) != 1 || hooks[0].URL.Reveal() != "https://a/b" || fmt.Sprint(hooks[0].On) != c.want {
			t.Errorf("%+v: got %v", c, hooks)
		}
	}
}

func TestMistakesInNotifyShowNoURL(t *testing.T) {
	_, err := Parse([]byte(embedded+"notify:\n- url: ftp://a/secret\n- url: smtp://u:secret@a\n- {url: 'https://a/secret', on: failed}"), nil)
	got := strings.Join(problems(t, err), "\n")
	for _, want := range []string{":3: notify.1.url: must start with", ":4: notify.2.url: needs its recipients", `:5: notify.3.on: "failed" is not`} {
		if !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("want %q, got\n%s", want, got)
		}
	}
}
