package expr

import (
	"bytes"

	"github.com/sftpipe/sftpipe/internal/xpath"
)

// parsedXML is the last payload that an Env parsed, so that several placeholders parse an event once.
type parsedXML struct {
	payload []byte
	element xpath.Node
	err     error
}

// xmlValue evaluates an XPath from the payload's document element. As with ${json.…}, the value is empty if the
// payload has no such part or is not of that format.
func (env *Env) xmlValue(query *xpath.Query) string {
	if env.xml == nil || !bytes.Equal(env.xml.payload, env.Payload) {
		element, err := xpath.ParseRecord(env.Payload)
		env.xml = &parsedXML{payload: bytes.Clone(env.Payload), element: element, err: err}
	}
	if env.xml.err != nil {
		return ""
	}
	text, _, err := query.Text(env.xml.element)
	if err != nil {
		return ""
	}
	return text
}
