package config

import (
	"strings"
	"testing"
)

func TestSlipsInVariables(t *testing.T) {
	const prefix = "SFTPIPE_SOURCES_ORDERS_"
	for variable, want := range map[string]string{
		`SUBJECT="a.b"`:                       "quotes are part of the value",
		`INCLUDE_EXT='csv'`:                   "quotes are part of the value",
		`INCLUDE_EXT="csv","tsv"`:             "quotes are part of the value",
		`PASSWORD="hunter2"`:                  "quotes are part of the value",
		`DELAY="5s"`:                          "quotes are part of the value",
		`QUOTE="`:                             "",
		`TRAILER="T";"${count}"`:              "",
		`FILTER_FILE='${file:name}' == 'a.b'`: "",
		`FIELDS_PRICE_TYPE=decimal`:           "give all of " + prefix + "FIELDS as JSON",
		`HEADERS_SUBJECT=a`:                   "give all of " + prefix + "HEADERS as JSON",
		`RECORD_TYPES_ENTRY_MATCH=^6`:         "give all of " + prefix + "RECORD_TYPES as JSON",
	} {
		cfg, err := Parse(nil, []string{prefix + "URL=sftp://u@h/", prefix + "PASSWORD=p", prefix + variable})
		var got string
		if err != nil {
			got = err.Error()
		} else {
			got = strings.Join(cfg.Warnings, "\n")
		}
		if !strings.Contains(got, want) || (got == "") != (want == "") || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", variable, got, want)
		}
	}
}
