package config

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe/transform"
)

func eventsOf(t *testing.T, s *Source, content string) (events []string) {
	t.Helper()
	split, _ := s.Splitter()
	options, _ := s.Transform()
	transformer, err := transform.New(split, options)
	if err != nil {
		t.Fatal(err)
	}
	r := transformer.Split(transform.Env{Name: "a.ach"}, strings.NewReader(content))
	defer r.Close()
	for {
		record, err := r.Next()
		if err == io.EOF {
			return events
		}
		if err != nil || record.Reject != "" {
			t.Fatal(err, record.Reject)
		}
		events = append(events, r.Context("batch.class")+" "+string(record.Payload))
	}
}

func TestTheNACHARecipe(t *testing.T) {
	page, err := os.ReadFile("../docs/fixed-width.md")
	if err != nil {
		t.Fatal(err)
	}
	recipe := regexp.MustCompile("(?s)## NACHA.*?```yaml\r?\n(.*?)```").FindStringSubmatch(string(page))[1]
	var records []string
	for _, line := range []string{
		"101 12104288212345678902702141200A094101FIRST EXAMPLE BANK     EXAMPLE SHOP",
		"5220EXAMPLE SHOP                        1234567890PPDPAYROLL         270215   1121042880000001",
		"62223138010412345678         0000003521E-7            ANN LEE                 0121042880000001",
		"82200000010023138010000000000000000000003521",
		"9000001000001000000010023138010000000000000000000003521",
	} {
		records = append(records, fmt.Sprintf("%-94s", line))
	}
	want := []string{`PPD {"company":"EXAMPLE SHOP","class":"PPD","effective":"2027-02-15","code":"22","routing":"231380104","account":"12345678",` +
		`"amount":35.21,"id":"E-7","name":"ANN LEE","trace":"121042880000001"}`}
	for _, s := range parse(t, source(recipe+"subject: ach.${recordType}.${context.batch.class}")).Sources {
		equal(t, s.usedContext(), []string{"batch.class", "recordType"})
		equal(t, eventsOf(t, s, strings.Join(records, "\r\n")), want)
		equal(t, eventsOf(t, s, strings.Join(records, "")), want)
	}
}

func TestRecordTypesAsArguments(t *testing.T) {
	s, err := ParseSplit([]string{"fileType=fixed", "recordTypes.head.match=^H", "recordTypes.head.publish=false",
		"recordTypes.line.match=^L", "recordTypes.line.fields.to.zip.at=2-3"})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, eventsOf(t, s, "H\nL12\n"), []string{` {"to":{"zip":"12"}}`})
}
