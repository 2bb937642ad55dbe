package naming

import (
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/expr"
)

func TestNumbering(t *testing.T) {
	for template, name := range map[string]string{
		"o": "o-000007", "o.csv.gz": "o-000007.csv.gz", "v1.2/o.csv": "v1.2/o-000007.csv", ".o.csv": ".o-000007.csv",
		"${date:now:dd.MM}.csv": "01.01-000007.csv", "${index}.csv": "000007.csv", "${file:name}": "d.1/a-000007.tar.gz",
	} {
		n, err := New(&config.Sink{FileName: expr.MustParse(template), Numbered: true}, "0123456789")
		if err != nil {
			t.Fatal(err)
		}
		f, err := n.Resolve(expr.Env{Index: 7, Name: "d.1/a.tar.gz", Location: time.UTC})
		if err != nil || string(f.Name) != name {
			t.Errorf("%s: got %s, %v; want %s", template, f.Name, err, name)
		}
	}
}
