package transform

import (
	"testing"

	"github.com/sftpipe/sftpipe/splitter"
)

func TestAFileBegunWithUnscopedContextIsFinishedWithIt(t *testing.T) {
	o := Options{Fields: []Field{{Name: "account", Value: "${context.id}", Required: true}}}
	for _, c := range []struct {
		name, content, second string
		split                 splitter.Options
		fingerprint           string // as the release with unscoped context stored it
	}{
		{
			"a.xml", "<d><s><id>A</id><n/></s><s><n/></s></d>", "<n/>",
			splitter.Options{XPath: "//n", Context: map[string]string{"id": "//s/id"}}, "3d7958bbc68eb3a2c54ed1b56bb28952",
		},
		{
			"a.json", `[{"id":"A","n":[1]},{"n":[2]}]`, "2",
			splitter.Options{JSONPath: "$[*].n[*]", Context: map[string]string{"id": "$[*].id"}}, "556c7979043e93f710b4917a1e96bd85",
		},
	} {
		present := mustNew(t, c.split, o)
		previous := present.Previous()
		expect(t, present, c.name, c.content, `{"account":"A"}`, "field account: a value is required <- "+c.second)
		expect(t, previous, c.name, c.content, `{"account":"A"}`, `{"account":"A"}`)
		if previous.Fingerprint() != c.fingerprint || present.Fingerprint() == c.fingerprint {
			t.Errorf("%s: the fingerprints are %s and, before, %s", c.name, present.Fingerprint(), previous.Fingerprint())
		}
	}
}
