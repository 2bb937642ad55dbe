package edi

// standard holds what differs between the envelopes of X12 and EDIFACT.
type standard struct {
	name string
	// setName is what the standard calls the unit that becomes an event.
	setName                 string
	interchange, group, set envelope
	// sender and receiver are elements of the interchange header, and setType is one of a set's header.
	sender, receiver, setType int
	// services are the segments that may stand outside of a set: acknowledgements, routing and security.
	services []string
	// numericControls means that leading zeros do not count in the control number of a group or an interchange.
	numericControls bool
}

// envelope is a pair of segments. A trailer's first element is a count, and its second repeats the header's control number.
type envelope struct {
	header, trailer string
	// control is the element of the header that has the control number.
	control int
}

var x12 = standard{
	name:            "x12",
	setName:         "transaction set",
	interchange:     envelope{header: "ISA", trailer: "IEA", control: 13},
	group:           envelope{header: "GS", trailer: "GE", control: 6},
	set:             envelope{header: "ST", trailer: "SE", control: 2},
	sender:          6,
	receiver:        8,
	setType:         1,
	services:        []string{"TA1", "TA3", "ISB", "ISE", "ISX", "S1S", "S1A", "S1E", "S3S", "S3A", "S3E", "SVA"},
	numericControls: true,
}

var edifact = standard{
	name:        "edifact",
	setName:     "message",
	interchange: envelope{header: "UNB", trailer: "UNZ", control: 5},
	group:       envelope{header: "UNG", trailer: "UNE", control: 5},
	set:         envelope{header: "UNH", trailer: "UNT", control: 1},
	sender:      2,
	receiver:    3,
	setType:     2,
	services:    []string{"USH", "USA", "USC", "UST", "USR"},
}

// mayBeEnvelope is a quick test that rules out most segments. Each trailer begins with the same letter as its header.
func (s *standard) mayBeEnvelope(tag []byte) bool {
	return len(tag) > 0 && (tag[0] == s.set.header[0] || tag[0] == s.group.header[0] || tag[0] == s.interchange.header[0])
}

// interruptsSet reports whether a segment belongs to an envelope, and so cannot be within a set.
func (s *standard) interruptsSet(tag []byte) bool {
	switch string(tag) {
	case s.set.header, s.group.header, s.group.trailer, s.interchange.header, s.interchange.trailer:
		return true
	}
	return false
}

// unbCharsets maps UNB's syntax identifier to a charset. The others are ASCII or UTF-8.
var unbCharsets = map[string]string{
	"UNOC": "ISO-8859-1",
	"UNOD": "ISO-8859-2",
	"UNOE": "ISO-8859-5",
	"UNOF": "ISO-8859-7",
	"UNOG": "ISO-8859-3",
	"UNOH": "ISO-8859-4",
	"UNOI": "ISO-8859-6",
	"UNOJ": "ISO-8859-8",
	"UNOK": "ISO-8859-9",
	"UNOL": "ISO-8859-15",
	"KECA": "EUC-KR",
}
