package splitter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sftpipe/sftpipe/splitter"
)

const (
	payHeader = "id,name,sum\n"
	payRows   = "1,Ann,5.50\n2,Bob,6.25\n"
	payments  = payHeader + payRows
)

var paid = lines(`{"id":"1","name":"Ann","sum":"5.50"}`, `{"id":"2","name":"Bob","sum":"6.25"}`)

func with(events []string, more ...string) []string { return slices.Concat(events, more) }

func TestPlainEvidenceGivesTheCleanResult(t *testing.T) {
	var cases []fileCase
	for name, content := range map[string]string{
		"clean":                 payments,
		"title":                 "Payments\n" + payments,
		"title with commas":     "New list,made on Monday, May 4,by Cy\n" + payments,
		"title of equal width":  "Payments,by Cy,Bern\n\n" + payments,
		"title in the middle":   ",Spend July,,\nid,name,sum,\n1,Ann,5.50,\n2,Bob,6.25,\n",
		"keys and values":       "Account,0000 1111,\nFrom,May,\n" + payments,
		"long preamble":         strings.Repeat("Holder,Ann Lee\nFrom,2026-01-01\nBalance,5.00\n", 5) + "\n" + payments,
		"comment above":         "# Source: Office, Bern, CH\n" + payments,
		"comment between":       payHeader + "1,Ann,5.50\n# paused\n2,Bob,6.25\n",
		"units":                 payHeader + ",,EUR\n" + payRows,
		"units in brackets":     payHeader + "[-],[-],[kg]\n" + payRows,
		"joined":                "\ufeff" + payHeader + "1,Ann,5.50\n\ufeff" + payHeader + "2,Bob,6.25\n",
		"total":                 payments + "Total,,11.75\n",
		"total in column two":   payments + ",Summe:,\"11,75\"\n",
		"total without a label": payments + ",,11.75\n",
		"subtotal":              payHeader + "1,Ann,5.50\nSubtotal,,5.50\n2,Bob,6.25\n",
		"total and notes":       payments + "Total,,11.75\n\nSource: the office,,\n* provisional",
		"footer":                payments + "\n(2 rows affected)\n",
		"footer with commas":    payments + "\nSource: Office, Bern, CH\n",
		"closing balance":       payments + "\nClosing balance,100.00\n",
		"code fence":            "```csv\n" + payments + "```\n",
		"NUL padding":           payments + strings.Repeat("\x00", 70_000),
		"NULs after a value":    strings.TrimSpace(payments) + "\x00\x00\x00\x00",
		"trailing separator":    strings.ReplaceAll(payments, "\n", ",\n"),
		"spaces":                "id, name, sum\n1, \"Ann\", 5.50\n2,  Bob, 6.25\n",
		"spaces but for quotes": "id, name, sum\n1,\"Ann\", 5.50\n2, Bob, 6.25\n",
		"empty first columns":   ",,id,name,sum\n,,1,Ann,5.50\n,,2,Bob,6.25\n",
		"underlined":            payHeader + "--,----,---\n" + payRows + "\n(2 rows affected)\n",
		"types":                 payHeader + "int,string,float\n" + payRows,
		"single quotes":         "'id','name','sum'\n1,'Ann',5.50\n2,'Bob','6.25'\n",
		"double spaced":         strings.ReplaceAll(payments, "\n", "\r\r\n"),
		"preamble, semicolons":  "Konto;DE02\nZeitraum;1.1.2026 - 2.1.2026\n\n" + strings.ReplaceAll(payments, ",", ";"),
	} {
		cases = append(cases, fileCase{name, content, header, paid}, fileCase{name + " with no option", content, options{}, paid})
	}
	run(t, cases)
}

func TestTheHeader(t *testing.T) {
	named := options{ParamNames: lines("id,name,sum")}
	both := options{IgnoreHeaderLine: new(true), ParamNames: named.ParamNames}
	asks := lines("fault…line 1: …set ignoreHeaderLine to true")
	run(t, []fileCase{
		{"all text", "name,city\nAnn,Bern\n", options{}, asks},
		{"alone", payHeader, options{}, asks},
		{"years", "country,2024,2025\nPeru,5,6\n", options{}, asks},
		{"years below a title", "Exports,,\ncountry,2024,2025\nPeru,5,6\n", header, lines(`{"country":"Peru","2024":"5","2025":"6"}`)},
		{"missing value", "Ann,n/a\nBob,6\n", options{}, asks},
		{"value that recurs", "Ann,late\nAnn,6\n", options{}, asks},
		{"codes", "name,mail\nA,a@b\nB,b@c\nC,c@d\n", options{}, lines(`{"name":"A"…`, `{"name":"B"…`, `{"name":"C"…`)},
		{"date", "Ann,4 May 2026\n", options{}, lines(`{"column1":"Ann","column2":"4 May 2026"}`)},
		{"expected by fields", "Report\nName,City\nAnn,Bern\n", options{FieldColumns: lines("name", "city")}, lines(`{"Name":"Ann","City":"Bern"}`)},
		{"equal to the names", "A, b\nx,y\n", options{ParamNames: lines("a,b")}, lines(`{"a":"x","b":"y"}`)},
		{"names without a header", payRows, named, paid},
		{"reordered", "sum,ID,name\n5.50,1,Ann\n6.25,2,Bob\n7\n", both, with(paid, `{"id":null,"name":null,"sum":"7"}`)},
		{"reordered in a margin", ",sum,id,name\n,5.50,1,Ann\n,6.25,2,Bob\n", both, paid},
		{"renamed", "no,who,eur,\n" + payRows, both, paid},
		{"reordered and renamed", "name,id,eur\nAnn,1,5\n", both, lines("fault…another place…paramNames")},
		{"fewer columns", "id,sum\n1,5.50\n", both, lines("fault…2 columns but paramNames has 3")},
		{"more columns", "id,name,sum,tax\n1,Ann,5,1\n", both, lines("fault…4 columns but paramNames has 3")},
		{"one name short", "id,name\n" + payRows, header, lines("fault…line 1: …set paramNames to all 3 names")},
		{"one name short, named", "id,name\n" + payRows, both, paid},
		{"row numbers", "\"n\"\n\"1\",5\n\"2\",6\n", header, lines(`{"column1":"1","n":"5"}`, `{"column1":"2","n":"6"}`)},
		{"two candidates", "no,who,eur\n" + payments, header, lines("fault…set skipLines to 1 to take the names from line 2, or to 0")},
		{"names in the gaps", "day,travel,,sum\n,air,rail,\n2026-01-01,5,6,11\n", header, lines("fault…line 1: …skipLines")},
		{"two tables", "a,b\n1,2\n3,4\n\nc,d\n5,6\n7,8\n", header, lines(`{"a":"1"…`, `{"a":"3"…`, "fault…line 5: another table")},
		{"title above text", "Staff list\n\nname,city\nAnn,Bern\n", header, lines(`{"name":"Ann","city":"Bern"}`)},
		{"title and header alone", "Payments in May\n" + payHeader, header, nil},
		{"year above text", "state,2018\nAK,R+1\nAL,R+2\nAR,D+3\n", options{}, asks},
		{"keys as wide as the table", "Account,12345\nCurrency,EUR\n\nday,sum\n2026-01-01,5\n", header, lines(`{"day":"2026-01-01","sum":"5"}`)},
		{"keys that fit the table", "Account,12345\n\nname,sum\nAnn,5\n", header, lines("fault…skipLines to 2")},
		{"title above one column", "Customer list\n\nname\nAnn\nBob\n", header, lines("fault…skipLines to 2")},
		{"comment or header", "# Source: a, b\nname,city\nAnn,Bern\n", header, lines("fault…skipLines to 1")},
		{"title with a date", "Made on Monday, May 4, by Cy\nname,city\nAnn,Bern\nBob,Rome\n", options{}, asks},
		{"title or one column", "to\nann;bob\ncy;di\n", header, lines("fault…skipLines to 1…paramDelimiter")},
		{"skipLines 0", "Payments,,\n" + payments, options{IgnoreHeaderLine: new(true), SkipLines: new(0), SkipTrailingLines: new(0)},
			lines(`{"Payments":"id",…`, `{"Payments":"1",…`, `{"Payments":"2",…`)},
		{"another separator", "id^sum\n1^5\n2^6\n", header, lines(`fault…"^"; set paramDelimiter`)},
	})
}

func TestRowsThatAreRecords(t *testing.T) {
	run(t, []fileCase{
		{"one column", "to\nann\nbob\ncy;di\ned;flo\n", header, lines(`{"to":"ann"}`, `{"to":"bob"}`, `{"to":"cy;di"}`, `{"to":"ed;flo"}`)},
		{"one column and a surplus value", "name\nAda\n1,2\n", header, lines(`{"name":"Ada"}`, "reject 3…2 values")},
		{"mostly surplus", "k,n\nA,1\nA,1,2,3\nB,1,2,3\n", header, lines(`{"k":"A","n":"1"}`, "reject 3…", "reject 4…")},
		{"only a name", "name,a,b\nAnn,1,2\nBob,3,4\nCy,,\n", header, lines("{…", "{…", `{"name":"Cy","a":"","b":""}`)},
		{"late value in a margin", ",a,b\n" + strings.Repeat(",1,2\n", 200) + "7,1,2\n", header,
			with(slices.Repeat(lines(`{"a":"1","b":"2"}`), 200), `{"column1":"7","a":"1","b":"2"}`)},
		{"a firm", "firm,city,sum\nShell,Delft,5\nBP,Hull,2\nTotal,Paris,7\n", header, lines("{…", "{…", `{"firm":"Total","city":"Paris","sum":"7"}`)},
		{"a firm in two columns", "firm,sum\nShell,5\nBP,1\nTotal,7\n", header, lines("{…", "{…", `{"firm":"Total","sum":"7"}`)},
		{"text for a number", "name,sum\nAnn,on request\nBob,6\nCy,7\n", header, lines(`{"name":"Ann","sum":"on request"}`, "{…", "{…")},
		{"text for an id", payments + "new,Cy,\n", header, with(paid, `{"id":"new","name":"Cy","sum":""}`)},
		{"marks for numbers", "name,min,max\nAnn,**,**\nBo,closed,closed\n" + strings.Repeat("Cy,1,2\n", 9), header, slices.Repeat(lines(`{"name"…`), 11)},
		{"empty value", "name,sum\nAnn,5\nBob,6\nCy,\n", header, lines("{…", "{…", `{"name":"Cy","sum":""}`)},
		{"number sign", "order,sum\n#1,5\n#2,6\n", header, lines(`{"order":"#1","sum":"5"}`, `{"order":"#2","sum":"6"}`)},
		{"separator in a value", "name,sum\nDoe, Jo,late\nBob,6\nCy,7\n", header, lines("reject 2…3 values", "{…", "{…")},
		{"apostrophes", "id,name\n1,'t Hooft\n2,'quoted'\n3,plain\n", header, lines(`{"id":"1","name":"'t Hooft"}`, `{"id":"2","name":"'quoted'"}`, "{…")},
		{"paths", "id,dir\n1,\"C:\\new\\\"\n", header, lines(`{"id":"1","dir":"C:\\new\\"}`)},
		{"skipTrailingLines 0", payments + "Total,,11.75\n", options{SkipTrailingLines: new(0)}, with(paid, `{"id":"Total","name":"","sum":"11.75"}`)},
		{"comment none", payments + "# a\n", options{Comment: "none", SkipTrailingLines: new(0)}, with(paid, `{"id":"# a","name":null,"sum":null}`)},
	})
}

func TestAmbiguousRowsAreRejected(t *testing.T) {
	long := "firm,sum\n" + strings.Repeat("Shell,5\n", 200)
	shell := slices.Repeat(lines(`{"firm":"Shell","sum":"5"}`), 200)
	run(t, []fileCase{
		{"total of a long file", long + "Total,1000\n", header, with(shell, "reject 202…set skipTrailingLines to 1")},
		{"too small for a total", long + "Total,7\n", header, with(shell, `{"firm":"Total","sum":"7"}`)},
		{"footer", "name,sum\nAnn,5\nBob,6\nDraft\n", header, lines("{…", "{…", "reject 4…set skipTrailingLines to 1")},
		{"average", "day,n\n2026-01-01,1\n2026-01-02,2\nAverage,1.5\n", header, lines("{…", "{…", "reject 4…set skipTrailingLines to 1")},
		{"trailer record", "sku,name,sum\nA1,Ann,5\nA2,Bob,6\nT,2\n", header, lines("{…", "{…", "reject 4…set skipTrailingLines to 1")},
		{"count below text", "name,city\nAnn,Bern\nBob,Rome\nTotal,2\n", header, lines("{…", "{…", "reject 4…totals")},
		{"heading", payHeader + "1,Ann,5.50\nNorth,,\n2,Bob,6.25\n", header, lines(paid[0], "reject 3…set comment", paid[1])},
		{"titles of sections", "name,sum\nA,1\n\nMay 2026 sales,\nB,2\nC,3\nD,3\nE,3\n\nJune sales,\nF,4\n", header, lines("{…", "reject 4…", "{…", "{…", "{…", "{…", "reject 10…", "{…")},
		{"comment", payments + "# a,b,c\n", header, with(paid, `reject 4…set comment to "#"`)},
		{"columns in another order", payments + "sum,id,name\n7,3,Cy\n", header, with(paid, "fault…line 4: …another order")},
	})
}

func TestDialects(t *testing.T) {
	const escaped = "\"id\",\"item\"\n\"1\",\"Screen 27\\\"\"\n2,Doe\\, A\\\\B\n"
	unescaped := lines(`{"id":"1","item":"Screen 27\""}`, `{"id":"2","item":"Doe, A\\B"}`)
	one := lines(`{"a":"1","b":"2"}`)
	late := "id;note;n\r\n" + strings.Repeat("1;a;5\r\n", 200)
	run(t, []fileCase{
		{"escape", escaped + "3,a\\\nb\\c\n", options{Escape: `\`}, with(unescaped, `{"id":"3","item":"a\nbc"}`)},
		{"plain escapes", escaped, header, unescaped},
		{"doubtful escapes", "id,item\n1,\"a \\\"b\\\" c\\d\"\n", header, lines("reject 2…set escape")},
		{"single quotes where needed", "a,b\n1,'x,y'\n2,z\n", header, lines(`{"a":"1","b":"x,y"}`, `{"a":"2","b":"z"}`)},
		{"single quotes and escapes", "'a','b'\n'1','it\\'s'\n", header, lines(`{"a":"1","b":"it's"}`)},
		{"notes in one column", "id\n1\n# x\n2\n(2 rows)\n", header, lines(`{"id":"1"}`, `{"id":"2"}`)},
		{"escape none", "a,b\n1,x\\,y\n1,2\n", options{Escape: "none"}, with(lines("reject 2…"), one...)},
		{"comment", "; \"a\n" + payments + ";b,c,d", options{Comment: ";"}, paid},
		{"comment in text", "#a\nb\n", options{Comment: "#", PayloadFormat: "text"}, lines("b")},
		{"unicode escape", "a\x01b\n1\x012\n", options{ParamDelimiter: `\u0001`}, one},
		{"octal escape", "a\x01b\n1\x012\n", options{ParamDelimiter: `\001`}, one},
		{"NUL", "a\x00b\n1\x002\n", options{ParamDelimiter: `\0`}, one},
		{"unsaid control", "a\x01b\n1\x012\n", header, lines(`fault…"\x01"; set paramDelimiter`)},
		{"line feeds in values", "id;note;n\r\n1;a\nb\nc;5\r\n2;d;e\nf\r\n", header, lines(`{"id":"1","note":"a\nb\nc","n":"5"}`, `{"id":"2","note":"d","n":"e\nf"}`)},
		{"late line feed", late + "2;a\nb;6\r\n", header, with(slices.Repeat(lines("{…"), 200), `{"id":"2","note":"a\nb","n":"6"}`)},
		{"spaces as typed", "a, b\n1, 2\n", options{ParamDelimiter: ","}, lines(`{"a":"1","b":" 2"}`)},
		{"UTF-16 without a mark", "a\x00\n\x001\x00", options{Charset: "UTF-16"}, lines("fault…UTF-16LE…UTF-16BE")},
		{"latin1", "a,b\n1,5 \x80\x81\n", options{Charset: "latin1"}, lines(`{"a":"1","b":"5 €` + "\u0081" + `"}`)},
		{"page.csv", "<!DOCTYPE html>\n<html>", header, lines("fault…HTML")},
		{"page.json", "\n<html lang=en>", header, lines("fault…HTML")},
		{"page.xml", "<html><body/></html>", header, lines("fault…HTML")},
		{"xml.csv", "<?xml version=\"1.0\"?>\n<a/>\n", header, lines("fault…set fileType to xml")},
		{"zeros", strings.Repeat("\x00", 100), header, lines("fault…not text")},
	})
}

func summaryOf(t *testing.T, r *splitter.Reader) splitter.Summary {
	t.Helper()
	_, err := drain(r)
	check(t, err)
	return r.Summary()
}

func TestSummary(t *testing.T) {
	for _, c := range []struct {
		content string
		options options
		want    splitter.Summary
	}{
		{"sep=,\nSales\a\n" + payments + "Total,,11.75", options{Validate: true},
			splitter.Summary{Notes: lines(`skipped the line "sep=,"`, `skipped the title "Sales\a"`, `skipped the total "Total,,11.75"`)}},
		{"a\n\n#b\n" + payments, options{SkipLines: new(2), Comment: "#", SkipTrailingLines: new(1), ParamNames: lines("a,b,c")}, splitter.Summary{LineEnded: true,
			Notes: lines(`skipped the line "a"`, `skipped the comment "#b"`, `skipped the header "id,name,sum"`, `skipped the trailer "2,Bob,6.25"`)}},
		{payRows, options{JSONPath: "$.a", Entries: lines("*")}, splitter.Summary{Unnamed: true, LineEnded: true,
			Notes: lines("jsonPath has no effect on this delimited file", "entries has no effect on a file that is not an archive")}},
	} {
		got := summaryOf(t, newSplitter(t, c.options).Split("a.csv", strings.NewReader(c.content)))
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%q: (-want +got)\n%s", c.content, diff)
		}
	}
}

func TestManySkippedLinesAreCounted(t *testing.T) {
	s := newSplitter(t, options{Comment: "#", SkipTrailingLines: new(1)})
	file := payHeader + strings.Repeat("#"+strings.Repeat("x", 500)+"\n1,Ann,5\n", 1000) + "END\n"
	notes := summaryOf(t, s.Split("a.csv", strings.NewReader(file))).Notes
	want := lines(fmt.Sprintf("skipped the comment %q", "#"+strings.Repeat("x", 199)), `skipped the trailer "END"`, "skipped lines that are not quoted here: 960")
	if diff := cmp.Diff(want, notes[39:]); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}

	r := s.Split("a.csv", strings.NewReader(file))
	for range 999 {
		_, err := r.Next()
		check(t, err)
	}
	at, _ := r.Position()
	check(t, r.Close())
	notes = summaryOf(t, s.Resume("a.csv", strings.NewReader(file), at)).Notes
	if got := notes[len(notes)-1]; len(notes) != 3 || got != "skipped lines that are not quoted here: 999" {
		t.Errorf("after resuming: %.60q", notes)
	}
}

func TestOnlyAPlainFileHasAnUnendedRow(t *testing.T) {
	content := strings.TrimSpace(payments)
	for name, file := range map[string]string{"a.csv": content, "a.csv.gz": compressed(t, "gzip", content)} {
		records, err := drain(newSplitter(t, header).Split(name, strings.NewReader(file)))
		if err != nil || records[0].Unended || records[1].Unended != (name == "a.csv") {
			t.Errorf("%s: %+v, %v", name, records, err)
		}
	}
}

// The fingerprints and the records here are those that the first release gave.
func TestPreviousReadsAsTheFirstReleaseDid(t *testing.T) {
	for _, c := range []fileCase{
		{"68ec9a4a58cf398f4ba8ad85efeae349", "a,b\n1, 2\n", options{}, lines(`{"column1":"a","column2":"b"}`, `{"column1":"1","column2":" 2"}`)},
		{"68ec9a4a58cf398f4ba8ad85efeae349", "a;b\n", options{IgnoreHeaderLine: new(false), SkipLines: new(0)}, lines(`{"column1":"a","column2":"b"}`)},
		{"773886fb0d5610a45099913eb0542228", "Title\na,b,\n1,2,\na,b,\nTotal,2,\n", header,
			lines(`{"a":"1","b":"2","column3":""}`, `{"a":"a","b":"b","column3":""}`, `{"a":"Total","b":"2","column3":""}`)},
		{"2cf0681976e930e59644240e93b3aca8", "b,a\n\x80,2\n", options{IgnoreHeaderLine: new(true), Charset: "latin1", ParamNames: lines("a,b")}, lines("{\"a\":\"\u0080\",\"b\":\"2\"}")},
	} {
		current := newSplitter(t, c.options)
		previous := current.Previous()
		if previous.Fingerprint() != c.name || current.Fingerprint() == c.name {
			t.Errorf("%q: the fingerprints are %s and %s", c.content, previous.Fingerprint(), current.Fingerprint())
		}
		if diff := cmp.Diff(c.want, transcript(drain(previous.Split("a.csv", strings.NewReader(c.content))))); diff != "" {
			t.Errorf("%q: (-want +got)\n%s", c.content, diff)
		}
	}
	binary := newSplitter(t, options{FileType: splitter.Binary})
	if binary.Previous() != nil || binary.Fingerprint() != "3c684f0a40b2d95836e4543281de8ac6" || newSplitter(t, options{Comment: "#"}).Previous() != nil {
		t.Errorf("a binary file has the fingerprint %s, or a previous version where none is needed", binary.Fingerprint())
	}
}
