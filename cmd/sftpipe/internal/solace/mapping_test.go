package solace

import (
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe/config"
)

var withMappings = oneSource("password: p, ignoreHeaderLine: true") + `
solace.connector.workflows.0:
  transform-headers.expressions: {Origin: "headers.scst_file_name", Old: "T(String).format('%s', headers.a)"}
  transform:
    enabled: true
    source-payload.content-type: application/json
    expressions:
      - transform: "target['headers']['scst_targetDestination'] = #joinString('/', 'shop/orders', source['payload']['City'])"
      - transform: "target['payload']['address']['city'] = source['payload']['City']"
      - transform: "target['payload']['price'] = #convertStringToNumber(source['payload']['Unit price'])"
      - transform: "target.payload.file = 'it''s ' + source.headers.scst_file_relative_path"
      - transform: "target['payload']['name'] = #upperCase(source['payload']['Name'])"
      - transform: "target['headers']['Name'] = source['payload']['Name']"
`

func TestSimpleMappingsAreCarriedOverAndOthersNamed(t *testing.T) {
	yaml, notes := convert(t, withMappings)
	equal(t, yaml, `sources:
  workflow-0:
    url: sftp://u@localhost/in/
    password: p
    ignoreHeaderLine: true
    subject: 'shop.orders.${json.address.city}'
    fields:
      address.city: {from: City}
      price: {from: 'Unit price', type: decimal}
      file: {value: 'it''s ${file:name}'}
    headers:
      Origin: '${file:onlyname}'
`)
	if _, err := config.Parse([]byte(yaml), nil); err != nil {
		t.Error(err)
	}
	for _, want := range []string{"expressions.Old: not carried over", "[4].transform: not carried over", "[5].transform: not carried over"} {
		if !strings.Contains(notes, want) || strings.Count(notes, "\n") != 3 {
			t.Errorf("want three notes and %q, got\n%s", want, notes)
		}
	}
}
