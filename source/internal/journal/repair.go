package journal

import (
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/splitter"
	"github.com/sftpipe/sftpipe/transform"
)

// Origin is the value of a reject's header Reject-Origin.
type Origin struct {
	transform.Origin
	// Version is that of the file, for its placeholders.
	checkpoint.Version
	// Partial means that the reject, or this header, does not hold all that is needed to read the record again.
	Partial bool `json:"partial,omitempty"`
}

// ParseOrigin reports false for a reject that has no Origin.
func ParseOrigin(header nats.Header) (o Origin, ok bool) {
	text := header.Get(wire.RejectOrigin)
	if text == "" {
		return o, false
	}
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		return Origin{Partial: true}, true // it was cut, with other headers that were too large
	}
	return o, true
}

// encode returns the header's value. One that would take too much of a message of limit bytes keeps only the format and the charset.
func (o Origin) encode(limit int) string {
	text, _ := json.Marshal(o) // strings, bytes and numbers cannot fail
	if len(text) > min(limit, broker.MaxHeaders)/3 {
		short := Origin{Version: o.Version, Partial: true}
		short.Layout = splitter.Layout{Format: o.Format, Charset: o.Charset, BOM: o.BOM, HeaderLost: o.Header != nil}
		text, _ = json.Marshal(short)
	}
	return string(text)
}

// RepairComposer returns the composer of the events that replace rejects of a delivery. e describes the file, and has
// the delivery of the repair.
func RepairComposer(cfg *config.Source, now func() time.Time, maxMessage int, e *checkpoint.File, repairs string, context func(string) string) *Composer {
	j := &Journal{deps: Deps{Config: cfg, Now: now}, maxEvent: maxMessage, maxReject: maxMessage}
	c := j.Composer(e, context, "")
	c.msg.Header.Set(wire.FileRepairs, repairs)
	return c
}

// Msg is the message itself.
func (m *Message) Msg() *nats.Msg { return m.msg }
