package transform_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/splitter"
	"github.com/sftpipe/sftpipe/transform"
)

// eventsWith reads a file with options that are pasted under a source.
func eventsWith(t *testing.T, options, name, content string) []string {
	t.Helper()
	yaml := "sources:\n  s:\n    url: sftp://u:p@partner.example/\n    " + strings.ReplaceAll(options, "\n", "\n    ")
	cfg, err := config.Parse([]byte(yaml), nil)
	if err != nil {
		t.Fatalf("%v in\n%s", err, options)
	}
	split, _ := cfg.Sources["s"].Splitter()
	o, _ := cfg.Sources["s"].Transform()
	transformer, err := transform.New(split, o)
	if err != nil {
		t.Fatal(err)
	}
	r := transformer.Split(transform.Env{Name: name}, strings.NewReader(content))
	defer r.Close()
	var events []string
	for {
		record, err := r.Next()
		if err == io.EOF {
			return events
		}
		if err != nil || record.Reject != "" {
			t.Fatalf("%v %s with\n%s", err, record.Reject, options)
		}
		events = append(events, string(record.Payload))
	}
}

func TestSuggestedOptionsReadTheSample(t *testing.T) {
	for _, c := range []struct {
		name, content string
		first         string   // the first event with the suggested options
		checks        []string // a part of each line that is marked
	}{
		{
			"prices.csv",
			"Preisliste Mai\n\nArtikel-Nr.;Preis;Gültig ab;Menge;Rabatt;null;Notiz\n00123;1.234,50;15.02.2027;1.000;5;true;\n00124;0,10;1.3.2027;2;auf Anfrage;false;\n",
			`{"artikelNr":"00123","Preis":1234.50,"gültigAb":"2027-02-15","Menge":1000,"Rabatt":"5","null":true,"Notiz":""}`,
			[]string{`not "auf Anfrage"`, "Notiz: {}  # CHECK: the sample has no value"},
		},
		{
			"unclear.csv", "day,n,at\n01/02/2027,\"1,234\",02/13/2027 1:05 PM\n",
			`{"day":"01/02/2027","n":"1,234","at":"2027-02-13T13:05:00"}`,
			[]string{"format: dd/MM/yyyy or MM/dd/yyyy", "decimal or for thousands"},
		},
		{
			"dates.csv", "n,from,to\n1,15.02.2027,2027-02-15\n2,31.02.2027,open\n3,01.03.2027,2027-03-01\n",
			`{"n":1,"from":"15.02.2027","to":"2027-02-15"}`,
			[]string{`not "31.02.2027"; with type: date, format: dd.MM.yyyy that`, `not "open"; with type: date that`},
		},
		{
			"order.edi", "UNB+UNOC:3+4012345000009+SHOP+260101:1200+7'UNH+1+ORDERS'UNT+2+1'UNZ+1+7'",
			`{"standard":"edifact","sender":"4012345000009","receiver":"SHOP","interchange":"7","type":"ORDERS","control":"1",` +
				`"segments":[["UNH","1","ORDERS"],["UNT","2","1"]]}`,
			nil,
		},
		{"words.csv", "name,city\nAnn,Leeds\n", `{"name":"Ann","city":"Leeds"}`, nil},
		{
			"orders.json", `{"shop":"n","all orders":[{"id":7,"to":{"zip":"01067"},"a.b":1.5,"tags":["x"],"lines":[{"at":"2027-02-15T04:14:00Z"}]}]}`,
			`{"id":7,"toZip":"01067","aB":1.5,"tags":["x"],"lines":[{"at":"2027-02-15T04:14:00Z"}]}`,
			[]string{"longest list"},
		},
		{
			"statement.xml", `<D xmlns="urn:d"><S><Id>1</Id><N><Amt Ccy="EUR">8.85</Amt><T>a</T></N><N><Amt Ccy="EUR">7.00</Amt><T>b</T><T>c</T></N></S></D>`,
			`{"Amt":8.85,"amtCcy":"EUR","T":["a"]}`,
			[]string{"xPath: /D/S/N"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			options, err := transform.Suggest(splitter.Options{}, c.name, strings.NewReader(c.content))
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.first, eventsWith(t, options, c.name, c.content)[0]); diff != "" {
				t.Errorf("with\n%s%s", options, diff)
			}
			for _, check := range c.checks {
				if !strings.Contains(options, check) {
					t.Errorf("%q is missing from\n%s", check, options)
				}
			}
		})
	}
}

func TestTheManualsFirstExample(t *testing.T) {
	page, err := os.ReadFile(filepath.Join("..", "docs", "fields.md"))
	if err != nil {
		t.Fatal(err)
	}
	blocks := strings.Split(strings.ReplaceAll(string(page), "\r\n", "\n"), "```")
	body := func(i int) string {
		_, text, _ := strings.Cut(blocks[2*i+1], "\n")
		return text
	}
	if diff := cmp.Diff(body(2), strings.Join(eventsWith(t, body(0), "prices.csv", body(1)), "\n")+"\n"); diff != "" {
		t.Error(diff)
	}
}
