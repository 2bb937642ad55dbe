package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestASinkThatFeedsItsOwnSource(t *testing.T) {
	const refused, warned, fine = "refused", "warned", "fine"
	for _, c := range []struct{ source, sink, want string }{
		{"m/", "m/, subject: files.in, fileName: o.csv", refused},
		{"m/, delete: true, includeExt: csv", "m, subject: 'files.>', fileName: '${subject}.CSV'", refused},
		{"m/, recursive: true", "m/out/, subject: files.in", refused},
		{"m/out/", "m/, subject: files.in, fileName: out/o.csv", refused},
		{"m/, antInclude: 'in-*'", "m/, subject: files.in", warned},
		{"m/, doneFileName: '${file:name}.ok'", "m/, subject: files.in", warned},
		{"m/, subject: 'a.${json.kind}'", "m/, subject: a.b", warned},
		{"m/, includeExt: csv", "m/, subject: files.in, fileName: 'o.${header.Kind}'", warned},
		{"m/, includeExt: xml", "m/, subject: files.in, fileName: o.csv", fine},
		{"m/, excludeExt: csv", "m/, subject: files.in, fileName: '${subject}.csv'", fine},
		{"m/", "m/, subject: other", fine},
		{"m/", "m/out/, subject: files.in", fine},
		{"m/, recursive: true", "m/.out/, subject: files.in", fine},
		{"m/, recursive: true", "out/, subject: files.in", fine},
		{"m/", "m/, subject: files.in, fileName: .o.csv", fine},
	} {
		const layout = "nats: {url: n}\nsources:\n  in: {password: p, url: sftp://u@h/%s}\nsinks:\n  out: {password: p, url: sftp://u@h/%s}"
		cfg, err := Parse(fmt.Appendf(nil, layout, c.source, c.sink), nil)
		got := fine
		switch {
		case err != nil && strings.Contains(err.Error(), "without end"):
			got = refused
		case err != nil:
			got = err.Error()
		case strings.Contains(strings.Join(cfg.Warnings, "\n"), "without end"):
			got = warned
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
