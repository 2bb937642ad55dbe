//go:build unix

package demo

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/web"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/test/rig"
)

func TestTheSamplesGoThereAndBack(t *testing.T) {
	var out strings.Builder
	if err := Run(t.Context(), Options{Out: &out, Once: true, Page: "127.0.0.1:0"}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"inbox/orders.csv became 3 events\n" + `  demo.csv #1  {"order":"1001","city":"Zürich","item":"Desk lamp, brass","price":"79,50"}`,
		"inbox/payments.json became 2 events\n" + `  demo.json #1  {"payment":"P-71","order":1001,"amount":79.50,`,
		"inbox/statement.xml became 2 events\n" + `  demo.xml #1  <entry xmlns="urn:example:bank" ref="P-71">`,
		`prices.new #1  {"sku":"00123","price":1234.50,"validFrom":"2027-02-15","active":true}`,
		"prices/march.csv failed: ",
		"outbox/from-csv-000001.ndjson was written from ",
		"\n  payment,order,amount,currency\n  P-71,1001,79.50,CHF\n",
		"\n  <events>\n  <entry ",
		"takes files of your own",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}

func TestItStaysUpForTheUsersFilesThoughItsAddressIsTaken(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	out, err := os.Create(filepath.Join(t.TempDir(), "output"))
	check(t, err)
	defer out.Close()
	await := func(pattern string) (match []string) {
		t.Helper()
		rig.Await(t, pattern, func() bool {
			text, _ := os.ReadFile(out.Name())
			match = regexp.MustCompile(pattern).FindStringSubmatch(string(text))
			return match != nil
		})
		return match
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- Run(ctx, Options{Out: out, Page: taken.Addr().String()}) }()

	inbox := await(`cp yours.csv '?(.*?)'?\n`)[1]
	check(t, os.WriteFile(inbox+"yours.csv", []byte("name\nAda\n1,2\n"), 0o600))
	check(t, os.WriteFile(inbox+"cut.json", []byte("[{"), 0o600))
	await(`inbox/yours.csv became 1 event and 1 reject\n  demo.csv #1  \{"name":"Ada"\}\n  rejected #2  line 3: `)
	await(`was written from 1 event\n  \{"name":"Ada"\}`)
	await(`inbox/cut.json failed: .*line 1`)
	check(t, os.Mkdir(inbox+"folder", 0o700))
	check(t, os.WriteFile(inbox+"folder/log.jsonl", []byte(`{"a":1,"b":2}`+"\n"), 0o600))
	check(t, os.WriteFile(inbox+"answer.json", []byte(`{"items":[{}]}`), 0o600))
	await(`inbox/folder/log.jsonl became 1 event\n  lines.json #1  \{"a":1,"b":2\}`)
	await(`inbox/answer.json became 1 event\n.*\n.*jsonPath=`)

	answer, err := http.Get(await(`status page is at (\S+)`)[1] + "api/status")
	check(t, err)
	defer answer.Body.Close()
	if body, _ := io.ReadAll(answer.Body); !strings.Contains(string(body), "yours.csv") {
		t.Errorf("the page has %s", body)
	}
	cfg, err := config.Load(await(`sftpipe status -c '?(.*?)'?\n`)[1], nil)
	check(t, err)
	if reasons, err := web.Probe(ctx, cfg); err != nil || len(reasons) > 0 {
		t.Errorf("its configuration leads to %q, %v", reasons, err)
	}

	stop()
	check(t, <-ended)
	if _, err := os.Stat(filepath.Dir(cfg.File)); !os.IsNotExist(err) {
		t.Errorf("its folder is left: %v", err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
