package config

import (
	"encoding/json"
	"testing"

	"github.com/sftpipe/sftpipe/transform"
)

func TestFieldsKeepTheirOrderAndTypes(t *testing.T) {
	want := []transform.Field{
		{Name: "z", Type: transform.Integer},
		{Name: "a.b", From: []string{"Name, first"}, Default: json.RawMessage("null")},
		{Name: "v", Default: json.RawMessage(`""`), Values: []transform.Replacement{
			{InFile: "y", InEvent: json.RawMessage("true")}, {InFile: "1", InEvent: json.RawMessage(`"1"`)}, {InFile: "n", InEvent: json.RawMessage("1.50")},
		}},
		{Name: "list", Each: "l", Fields: []transform.Field{{Name: "x"}}},
	}
	fromFile := parse(t, source(`fields:
  z: integer
  a.b: {from: "Name, first", default: null}
  v: {default: "", values: {y: true, 1: "1", n: 1.50}}
  list:
    each: l
    fields:
      x:`))
	equal(t, fromFile.Sources["orders"].Fields.List(), want)
	fromVariable := parse(t, source(""), `SFTPIPE_SOURCES_ORDERS_FIELDS={"z": "integer", "a.b": {"from": "Name, first", "default": null},
		"v": {"default": "", "values": {"y": true, "1": "1", "n": 1.50}}, "list": {"each": "l", "fields": {"x": {}}}}`)
	equal(t, fromVariable.Sources["orders"].Fields.List(), want)
	fromArguments, err := ParseSplit([]string{"fields.to.zip=string", "fields.to.zip.from=PLZ", "fields.n.default=007"})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, fromArguments.Fields.List(), []transform.Field{
		{Name: "to.zip", Type: transform.String, From: []string{"PLZ"}}, {Name: "n", Default: json.RawMessage(`"007"`)},
	})
}

func TestMistakesInFieldsHaveTheirLines(t *testing.T) {
	_, err := Parse([]byte(`sources:
  orders:
    url: sftp://shop:secret@partner.example/in/
    fields:
      a: float
      b.c:
        type: date
        format: dd.mm.yyyy
      d: {form: x}
      e:
        each: e
        fields:
          f: {type: integer, default: x}
    trailer: ${sum:g}
`), nil)
	equal(t, problems(t, err), []string{
		`sftpipe.yaml:5: sources.orders.fields.a.type: "float" is not one of string, integer, decimal, boolean, date, timestamp`,
		"sftpipe.yaml:9: sources.orders.fields.d.form: unknown option; did you mean from?",
		"sftpipe.yaml:8: sources.orders.fields.b.c.format: m is the minute; write MM for the month",
		`sftpipe.yaml:13: sources.orders.fields.e.fields.f.default: "x" is not a number`,
		"sftpipe.yaml:14: sources.orders.trailer: there is no field g; the fields are a, b.c, d, e",
	})
}
