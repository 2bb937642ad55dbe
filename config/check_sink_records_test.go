package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestMistakesInASinksRecords(t *testing.T) {
	for options, words := range map[string]string{
		"fields: {a: decimal}": "set fileType: delimited or fixed",
		"fileName: o.csv, fields: {a: decimal}, paramNames: [a]":     "cannot go with fields",
		"fileName: o.csv, fields: {a: decimal}, payloadFormat: text": "payloadFormat: text",
		"fileName: o.csv, fields: {a: {at: 1-2}}":                    "fields.a.at: needs fileType: fixed",
		"fileName: o.csv, fields: {a: string}, trailer: '${sum:a}'":  "integer or decimal",
		"fileName: o.csv, recordLength: 9":                           "needs fileType: fixed",
		"fileName: o.json, trailer: T":                               "invalid JSON",
		"fileType: binary, filterRecord: '${json.a} == 1'":           "changes no byte",
		"fileType: fixed":                                               "needs fields",
		"fileType: fixed, fields: {a: decimal}":                         "needs its place",
		"fileType: fixed, fields: {a: {at: 1-3}, b: {at: 3-4}}":         "overlaps the field a",
		"fileType: fixed, fields: {a: {at: 1-3}}, recordLength: 2":      "ends after recordLength",
		"fileType: fixed, fields: {a: {at: 1-3}}, trailer: '${blocks}'": "needs blockingFactor",
		"header: '${json.a}'":                                           "has no value here",
		"trailer: '${date:window:yyyy}'":                                "needs rotateSchedule",
		"filterRecord: '${file:name} == a'":                             "has no value here",
	} {
		_, err := Parse(fmt.Appendf(nil, "sinks: {o: {url: 'sftp://u@h/', password: p, subject: s, %s}}", options), nil)
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", options, err, words)
		}
	}
}
