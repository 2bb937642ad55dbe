package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestTwoSourcesInOneDirectory(t *testing.T) {
	for _, c := range []struct{ a, b, mistake, warning string }{
		{a: "in/, delete: true", b: "in", mistake: "moves or deletes"},
		{a: "in/, includeExt: 'csv,tsv'", b: "in/, includeExt: [tsv, csv], move: .done", mistake: "moves or deletes"},
		{a: "in/, subject: a", b: "in/, subject: a", mistake: "published twice"},
		{a: "in/", b: "in/", warning: "both subjects"},
		{a: "in/, includeExt: csv, delete: true", b: "in/, includeExt: xml", warning: "lists this directory too"},
		{a: "in/a/", b: "in/, recursive: true", warning: "lists this directory too"},
		{a: "in/a/", b: "in/"},
		{a: "in/, includeExt: csv", b: "in/, excludeExt: csv"},
		{a: "in/, recursive: true, move: .done", b: "in/.done/"},
		{a: "in/, recursive: true", b: "inbox/"},
	} {
		const layout = "nats: {url: n}\nsources:\n  a: {password: p, url: sftp://u@h/%s}\n  b: {password: p, url: sftp://u@h/%s}"
		cfg, err := Parse(fmt.Appendf(nil, layout, c.a, c.b), nil)
		if c.mistake != "" {
			if err == nil || !strings.Contains(err.Error(), c.mistake) {
				t.Errorf("%+v: got %v", c, err)
			}
			continue
		}
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		if got := strings.Join(cfg.Warnings, "\n"); !strings.Contains(got, c.warning) || (got == "") != (c.warning == "") {
			t.Errorf("%+v: got the warnings %q", c, got)
		}
	}
}
