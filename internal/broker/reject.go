package broker

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// MaxHeaders is the most bytes of headers that a stream takes.
const MaxHeaders = 1<<16 - 1

// Reject is a record or an event that could not be delivered. Its messages go through a Publisher on the RejectStream.
type Reject struct {
	Workflow string
	Reason   string
	// Origin says where it comes from, such as a file and a record number. These headers are always kept.
	Origin nats.Header
	// Header has its other headers. They are left out if they would fill half of a message.
	Header nats.Header
	Data   []byte
}

// Truncated returns the reject as one message of at most limit bytes, and reports whether its data had to be cut.
// The message shares no memory with the reject.
func (r Reject) Truncated(limit int) (m *nats.Msg, cut bool) {
	m = r.emptyMessage(limit)
	kept := min(len(r.Data), max(0, limit-Size(m)))
	m.Data = slices.Clone(r.Data[:kept])
	return m, kept < len(r.Data)
}

// Parts returns the reject as one message or, if that would pass limit bytes, as several, so that all of it is kept.
// Each has room left for a Nats-Msg-Id. Their data is the reject's own.
func (r Reject) Parts(limit int) []*nats.Msg {
	const idAndPartHeaders = 96
	whole := r.emptyMessage(limit)
	room := limit - Size(whole) - idAndPartHeaders
	if len(r.Data) <= room || room <= 0 {
		whole.Data = r.Data
		return []*nats.Msg{whole}
	}
	var parts []*nats.Msg
	count := (len(r.Data) + room - 1) / room
	for data := range slices.Chunk(r.Data, room) {
		m := r.emptyMessage(limit)
		m.Data = data
		m.Header.Set(wire.RejectPart, fmt.Sprintf("%d/%d", len(parts)+1, count))
		parts = append(parts, m)
	}
	return parts
}

func (r Reject) emptyMessage(limit int) *nats.Msg {
	m := &nats.Msg{Subject: wire.RejectSubject(r.Workflow), Header: WithoutServerHeaders(r.Header)}
	maps.Copy(m.Header, WithoutServerHeaders(r.Origin))
	if Size(m) > min(limit, MaxHeaders)/2 {
		m.Header = nats.Header{}
		for name := range r.Origin {
			m.Header.Set(name, wire.Line(r.Origin.Get(name)))
		}
	}
	m.Header.Del(wire.RejectPart)
	m.Header.Set(wire.RejectReason, wire.Line(r.Reason))
	return m
}

// WithoutServerHeaders returns a copy of a stored message's headers that can be published again. It leaves out those
// named Nats-*, such as Nats-Expected-Last-Sequence and Nats-Msg-Id, for which a stream would refuse or skip the message.
func WithoutServerHeaders(header nats.Header) nats.Header {
	own := make(nats.Header, len(header))
	for name, values := range header {
		if !strings.HasPrefix(name, "Nats-") {
			own[name] = slices.Clone(values)
		}
	}
	return own
}
