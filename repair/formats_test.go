//go:build unix

package repair_test

import (
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

const isa = "ISA*00*          *00*          *ZZ*ACME           *ZZ*SHOP           *260101*1200*U*00401*000000007*0*P*>~"

func workbook(t *testing.T, rows ...[]any) string {
	book := excelize.NewFile()
	for i, row := range rows {
		cell, _ := excelize.CoordinatesToCellName(1, i+1)
		if err := book.SetSheetRow("Sheet1", cell, &row); err != nil {
			t.Fatal(err)
		}
	}
	content, err := book.WriteToBuffer()
	if err != nil {
		t.Fatal(err)
	}
	return content.String()
}

// In each file one record is bad. It is published after a change of options, or after a correction.
func TestEachFormatIsRepaired(t *testing.T) {
	t.Parallel()
	const integer, text = "fields: {n: {type: integer}}", "fields: {n: {type: string}}"
	const types = "ignoreHeaderLine: false, recordTypes: {head: {match: '^H', publish: false, fields: {bank: {from: column2}}}, " +
		"row: {match: '^D', fields: {bank: {value: '${context.head.bank}'}, n: {from: column2, type: "
	const context = "jsonPath: '$.days[*].rows[*]', context: {day: '$.days[*].day'}, fields: {day: {value: '${context.day}'}, n: {type: "
	const sheet = "decimalSeparator: ',', fields: {price: {type: decimal}, n: {type: "
	const segment = "fields: {sender: {}, item: {from: segments.1.2}, n: {from: segments.1.1, type: "
	for _, c := range []struct {
		name, file, content string
		before, after       string
		export              string
		bad, good           string
		retried, corrected  string
	}{
		{
			name: "title and trailer", file: "a.csv", content: "Report\nx;n\na;1\nb;bad\nEND 2\n",
			before: "skipLines: 1, trailer: 'END ${count}', " + integer, after: "skipLines: 1, trailer: 'END ${count}', " + text,
			export: "x;n\nb;bad\n", retried: `{"n":"bad"}`, corrected: `{"n":7}`,
		},
		{
			name: "another charset", file: "a.csv", content: "f\xfcr,n\r\na,1\r\n\xe4,bad\r\n",
			before: "charset: latin1, keepOtherFields: true, " + integer, after: "charset: latin1, keepOtherFields: true, " + text,
			export: "f\xfcr,n\r\n\xe4,bad\r\n", retried: `{"n":"bad","für":"ä"}`, corrected: `{"n":7,"für":"ä"}`,
		},
		{
			name: "groups and numbers", file: "a.csv", content: "x,n\na,1\nb,bad\nc,3\n",
			before: "groupSize: 5, fields: {at: {value: '${record}'}, n: {type: integer}}", after: "groupSize: 5, fields: {at: {value: '${record}'}, n: {type: string}}",
			export: "x,n\nb,bad\n", retried: `[{"at":"2","n":"bad"}]`, corrected: `[{"at":"2","n":7}]`,
		},
		{
			name: "fixed width", file: "a.txt", content: "a001\nbbad\n", good: "007",
			before: "fileType: fixed, fields: {n: {at: 2-4, type: integer}}", after: "fileType: fixed, fields: {n: {at: 2-4}}",
			export: "bbad\n", retried: `{"n":"bad"}`, corrected: `{"n":7}`,
		},
		{
			name: "record types", file: "a.csv", content: "H,north\nD,1\nH,south\nD,bad\n",
			before: types + "integer}}}}", after: types + "string}}}}",
			export: "H,south\nD,bad\n", retried: `{"bank":"south","n":"bad"}`, corrected: `{"bank":"south","n":7}`,
		},
		{
			name: "JSON list", file: "a.json", content: `{"rows":[{"n":1},{"n":"bad"}]}`,
			before: "jsonPath: '$.rows[*]', " + integer, after: "jsonPath: '$.rows[*]', " + text,
			export: "{\"rows\":[\n{\"n\":\"bad\"}\n]}\n", retried: `{"n":"bad"}`, corrected: `{"n":7}`,
		},
		{
			name: "JSON with context", file: "a.json", content: `{"days":[{"day":"Mo","rows":[{"n":1}]},{"day":"Tu","rows":[{"n":"bad"}]}]}`,
			before: context + "integer}}", after: context + "string}}",
			export: "{\"sftpipeRejects\":[\n{\"n\":\"bad\"}\n]}\n", retried: `{"day":"Tu","n":"bad"}`, corrected: `{"day":"Tu","n":7}`,
		},
		{
			name: "JSON Lines", file: "a.jsonl", content: "{\"n\":1}\n{\"n\":bad}\n", before: integer,
			export: "{\"n\":bad}\n", corrected: `{"n":7}`,
		},
		{
			name: "XML", file: "a.xml", content: `<all><row><n>1</n></row><row><n>bad</n></row></all>`,
			before: "xPath: /all/row, " + integer, after: "xPath: /all/row, " + text,
			export: "<sftpipeRejects>\n<row><n>bad</n></row>\n</sftpipeRejects>\n", retried: `{"n":"bad"}`, corrected: `{"n":7}`,
		},
		{
			name: "workbook", file: "a.xlsx", content: workbook(t, []any{"price", "n"}, []any{2.5, 1}, []any{1.234, "bad"}),
			before: sheet + "integer}}", after: sheet + "string}}",
			export: "price,n\n1.234,bad\n", retried: `{"price":1.234,"n":"bad"}`, corrected: `{"price":1.234,"n":7}`,
		},
		{
			name: "X12", file: "a.edi", content: isa + "GS*PO*A*B*20260101*1200*5*X*004010~ST*850*1~SE*2*1~ST*850*2~SE*9*2~GE*2*5~IEA*1*000000007~",
			before: "fields: {sender: {}, control: {}}", bad: "SE*9", good: "SE*2",
			export: "ST*850*2~SE*9*2~GE*1*5~\nIEA*1*000000007~\n", corrected: `{"sender":"ACME","control":"2"}`,
		},
		{
			name: "EDIFACT", file: "a.edi", content: "UNB+UNOC:3+ACME+SHOP+260101:1200+7'UNH+1+ORDERS'UNT+2+1'UNH+2+ORDERS'UNT+9+2'UNZ+2+7'",
			before: "fields: {sender: {}, control: {}}", bad: "UNT+9", good: "UNT+2",
			export: "UNH+2+ORDERS'UNT+9+2'UNZ+1+7'\n", corrected: `{"sender":"ACME","control":"2"}`,
		},
		{
			name: "EDIFACT value", file: "a.edi", content: "UNB+UNOC:3+ACME+SHOP+260101:1200+7'UNH+1+ORDERS'QTY+bad+M\xfcsli'UNT+3+1'UNZ+1+7'",
			before: segment + "integer}}", after: segment + "string}}",
			export:  "UNH+1+ORDERS'QTY+bad+M\xfcsli'UNT+3+1'UNZ+1+7'\n",
			retried: `{"sender":"ACME","item":"Müsli","n":"bad"}`, corrected: `{"sender":"ACME","item":"Müsli","n":7}`,
		},
	} {
		deliver := func(t *testing.T) (world, []string) {
			w := newWorld(t)
			w.SFTP.Put("in/"+c.file, []byte(c.content))
			w.once(orders(c.before))
			return w, w.NATS.Payloads("files.orders")
		}
		t.Run(c.name+" corrected", func(t *testing.T) {
			w, events := deliver(t)
			client := w.client(orders(c.before))
			if result := w.retry(client); result.Closed != 0 || result.Open.Count != 1 {
				t.Fatalf("the same options give %+v", result)
			}
			export := w.export(client, c.file)
			if !strings.HasSuffix(export, c.export) {
				t.Fatalf("the export is %q, want it to end with %q", export, c.export)
			}
			w.wantError(w.resubmit(client, c.file, export), "not published")
			bad, good := "bad", "7"
			if c.bad != "" {
				bad = c.bad
			}
			if c.good != "" {
				good = c.good
			}
			for range 2 {
				w.check(w.resubmit(client, c.file, strings.Replace(export, bad, good, 1)))
			}
			w.wantEvents(append(events, c.corrected)...)
			w.wantOpen(client, "orders", 0)
		})
		if c.after == "" {
			continue
		}
		t.Run(c.name+" retried", func(t *testing.T) {
			w, events := deliver(t)
			client := w.client(orders(c.after))
			w.retry(client)
			w.retry(client)
			w.wantEvents(append(events, c.retried)...)
			w.wantOpen(client, "orders", 0)
		})
	}
}
