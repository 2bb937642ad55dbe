package transform

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"
)

func mustOutput(t rapid.TB, o OutputOptions) *Output {
	output, err := NewOutput(o)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

func TestCells(t *testing.T) {
	for _, c := range []struct {
		field       Field
		value, want string // "#" marks a number, and "!" a part of a reason
	}{
		{Field{}, `"a\u00e9"`, "aé"},
		{Field{}, `19.90`, "#19,90"},
		{Field{}, `{"a":[1]}`, `{"a":[1]}`},
		{Field{}, `null`, ""},
		{Field{Type: String}, `19.90`, "19.90"},
		{Field{Type: Decimal}, `"-1.5e1"`, "#-15"},
		{Field{Type: Decimal}, `"1,5"`, `!field v: "1,5" is not a number`},
		{Field{Type: Decimal, Scale: 2}, `35.2`, "#3520"},
		{Field{Type: Decimal, Scale: 2}, `0.005`, "!more than the 2 decimals"},
		{Field{Type: Decimal, Format: from("0.00")}, `80.5`, "#80,50"},
		{Field{Type: Decimal, Format: from("0.00")}, `-5`, "#-5,00"},
		{Field{Type: Decimal, Format: from("0.00")}, `0.0000`, "#0,00"},
		{Field{Type: Decimal, Format: from("0.00")}, `1.2500`, "#1,25"},
		{Field{Type: Decimal, Format: from("0.00")}, `1e3`, "#1000,00"},
		{Field{Type: Decimal, Format: from("0.00")}, `0.30000000000000004`, "!more than the 2 decimals of format"},
		{Field{Type: Integer}, `1.5`, "!not an integer"},
		{Field{Type: Date, Format: from("dd.MM.yy")}, `"2027-02-15"`, "15.02.27"},
		{Field{Type: Date}, `"15.02.2027"`, "!not a date in ISO 8601"},
		{Field{Type: Timestamp, Format: from("HH:mm"), Timezone: "Europe/Zurich"}, `"2027-02-15T10:00:00Z"`, "11:00"},
		{Field{Type: Timestamp, Format: from("HH:mmXXX")}, `"2027-02-15T10:00:00"`, "!set timezone"},
		{Field{Values: []Replacement{{"ja", json.RawMessage("true")}}}, `true`, "ja"},
		{Field{Values: []Replacement{{"ja", json.RawMessage("true")}}}, `false`, "!not one of the values true"},
		{Field{Required: true}, `""`, "!required"},
		{Field{Type: Decimal, Default: json.RawMessage("0.00")}, `null`, "#0,00"},
		{Field{Value: "${workflow}-${json.v}"}, `1`, "export-1"},
	} {
		c.field.Name = "v"
		var row Row
		err := mustOutput(t, OutputOptions{Fields: []Field{c.field}, DecimalSeparator: ","}).Fill(&row, &Env{Workflow: "export", Payload: []byte(`{"v":` + c.value + `}`)})
		if reason, rejected := strings.CutPrefix(c.want, "!"); rejected || err != nil {
			if !rejected || err == nil || !strings.Contains(err.Error(), reason) {
				t.Errorf("%s: got %v, want %s", c.value, err, c.want)
			}
			continue
		}
		text, numeric := strings.CutPrefix(c.want, "#")
		if string(row.Cells[0].Text) != text || row.Cells[0].Numeric != numeric {
			t.Errorf("%s: got %q, %t, want %s", c.value, row.Cells[0].Text, row.Cells[0].Numeric, c.want)
		}
	}
}

func TestTotalsAreStoredAndNeverCut(t *testing.T) {
	output := mustOutput(t, OutputOptions{Trailer: "T${count:1}${any:1}${sum:a.b:6}\n${workflow}"})
	var totals Totals
	for _, amount := range []string{"-10.05", "0.10"} {
		next, err := output.Add(totals, &Env{Payload: []byte(`{"a":{"b":` + amount + `}}`)})
		stored, _ := json.Marshal(next)
		totals = Totals{}
		if err != nil || json.Unmarshal(stored, &totals) != nil {
			t.Fatal(err, string(stored))
		}
	}
	if _, err := output.Add(totals, &Env{Payload: []byte(`{"a":{"b":9999}}`)}); !errors.Is(err, ErrTrailerFull) {
		t.Errorf("got %v", err)
	}
	if got, err := output.AppendTrailer(nil, totals, &Env{Workflow: "a\nb"}); string(got) != "T2 -09.95\na b" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	fields := []Field{
		{Name: "to.name", Type: String},
		{Name: "amount", Type: Decimal},
		{Name: "cents", Type: Decimal, Scale: 2},
		{Name: "day", Type: Date, Format: from("dd.MM.yyyy")},
		{Name: "at", Type: Timestamp, Timezone: "Europe/Zurich", Format: from("yyyyMMddHHmmssSSS")},
		{Name: "paid", Values: []Replacement{{"ja", json.RawMessage("true")}, {"nein", json.RawMessage("false")}}},
	}
	const trailer = "T;${count:4};${sum:amount};${sum:cents:30}"
	rapid.Check(t, func(t *rapid.T) {
		separator := rapid.SampledFrom([]string{"", ".", ","}).Draw(t, "separator")
		output := mustOutput(t, OutputOptions{Fields: fields, DecimalSeparator: separator, Trailer: trailer})
		orNull := func(pattern string) string {
			return rapid.OneOf(rapid.StringMatching(pattern), rapid.Just("null")).Draw(t, pattern)
		}
		var file bytes.Buffer
		writer := csv.NewWriter(&file)
		writer.Comma = ';'
		lines := [][]string{{"to.name", "amount", "cents", "day", "at", "paid"}}
		var events []string
		var totals Totals
		for range rapid.IntRange(0, 10).Draw(t, "events") {
			event := fmt.Sprintf(`{"to":{"name":%s},"amount":%s,"cents":%s,"day":%s,"at":%s,"paid":%s}`,
				orNull(`"a([;é ]|\\"|\\n){0,4}z"`), orNull(`-?[1-9]\d{0,25}(\.\d{1,20})?|0\.\d{1,5}`), orNull(`-?[1-9]\d{0,20}\.\d\d`),
				orNull(`"[12]\d{3}-0[1-9]-1\d"`), orNull(`"20[12]\d-01-1\dT1\d:[0-5]\d:[0-5]\d\.\d\d[1-9]\+01:00"`), orNull(`true|false`))
			env := &Env{Payload: []byte(event)}
			var row Row
			err := output.Fill(&row, env)
			if err == nil {
				totals, err = output.Add(totals, env)
			}
			if err != nil {
				t.Fatal(err)
			}
			var cells []string
			for _, cell := range row.Cells {
				cells = append(cells, string(cell.Text))
			}
			lines = append(lines, cells)
			if strings.Join(cells, "") == "" { // a row of empty cells counts as a blank line
				t.Skip()
			}
			events = append(events, event)
		}
		last, err := output.AppendTrailer(nil, totals, &Env{})
		if err := errors.Join(err, writer.WriteAll(lines)); err != nil {
			t.Fatal(err)
		}
		file.Write(last)
		transformer, err := New(withHeader(), Options{Fields: fields, DecimalSeparator: separator, Trailer: trailer})
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(events, readAll(transformer.Split(Env{Name: "a.csv"}, &file))); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestHashTotalsAndBlocks(t *testing.T) {
	output := mustOutput(t, OutputOptions{Trailer: "${hash:v:2}\n${blocks:2}", BlockLines: 4, HeaderLines: 1})
	var totals Totals
	for _, want := range []string{"60\n01 and 0", "20\n02 and 3", "80\n02 and 2"} {
		var err error
		totals, err = output.Add(totals, &Env{Payload: []byte(`{"v":60}`)})
		trailer, _ := output.AppendTrailer(nil, totals, &Env{})
		if got := fmt.Sprintf("%s and %d", trailer, output.FillerLines(totals)); got != want || err != nil {
			t.Errorf("trailer and filler lines: got %q, %v; want %q", got, err, want)
		}
	}
}

func TestASumHasTheDecimalsOfItsFormat(t *testing.T) {
	output := mustOutput(t, OutputOptions{Fields: []Field{{Name: "v", Type: Decimal, Format: from("0.00")}}, Trailer: "${sum:v}"})
	one, err := output.Add(Totals{}, &Env{Payload: []byte(`{"v":80.5}`)})
	if err != nil {
		t.Fatal(err)
	}
	for want, totals := range map[string]Totals{"0.00": {}, "80.50": one} {
		if got, err := output.AppendTrailer(nil, totals, &Env{}); string(got) != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
