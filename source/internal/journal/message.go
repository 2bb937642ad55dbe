package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/internal/state"
	"github.com/sftpipe/sftpipe/splitter"
	"github.com/sftpipe/sftpipe/transform"
)

// perRecord are the placeholders whose values may differ between the records of a file.
const perRecord = expr.Context | expr.Payload | expr.Record | expr.Now

const contentTypeHeader = "Content-Type"

// Message is a record as the broker will hold it. An event is valid until the next is composed, and a reject for ever.
type Message struct {
	Number int64
	// Reason says why it is a reject, and is empty for an event.
	Reason string
	// Truncated marks a reject that is not all of its record.
	Truncated bool

	msg *nats.Msg
}

// IsReject reports whether the record is no event.
func (m *Message) IsReject() bool { return m.Reason != "" }

// Data is the message's payload.
func (m *Message) Data() []byte { return m.msg.Data }

// Composer makes the messages of one delivery. It copies no event's payload.
type Composer struct {
	// Origin, if not nil, describes the record that is being rejected, so that it can be repaired.
	Origin func() transform.Origin

	version             checkpoint.Version
	cfg                 *config.Source
	now                 func() time.Time
	maxEvent, maxReject int
	env                 expr.Env
	kinds               expr.Kinds // of the placeholders in the subject and headers

	// sum and size describe the chunks so far of a binary file. sum is nil for any other.
	sum  hash.Hash
	size int64

	msg    nats.Msg
	number []string // the value of the header File-Record
	entry  string
	// contentType is the value of that header, which is left to the options if they set it.
	contentType      string
	typeIsConfigured bool
	overhead         int // the message's size without its payload and number, or 0 before the first
	buffer           []byte
	message          Message
}

// Composer returns the composer of an entry's delivery. context looks up a context path. marker is the done marker that
// follows a binary file, if any.
func (j *Journal) Composer(e *checkpoint.File, context func(string) string, marker wire.Path) *Composer {
	cfg := j.deps.Config
	c := &Composer{
		cfg: cfg, version: e.Version, now: j.deps.Now, maxEvent: j.maxEvent, maxReject: j.maxReject,
		env: state.Env(cfg, e.Seen, j.deps.Now()), kinds: cfg.Subject.Kinds(), number: make([]string, 1),
	}
	c.env.Context = context
	c.env.Delivery = e.Delivery
	for name, t := range cfg.Headers {
		c.kinds |= t.Kinds()
		c.typeIsConfigured = c.typeIsConfigured || strings.EqualFold(name, contentTypeHeader)
	}
	c.msg.Header = nats.Header{wire.FilePath: {e.Path.String()}, wire.FileDelivery: {e.Delivery}, wire.FileRecord: c.number}
	if e.Batch != "" {
		c.msg.Header.Set(wire.FileBatch, e.Batch)
	}
	if cfg.FileType == config.FileTypeBinary {
		c.sum = sha256.New()
		c.msg.Header.Set(wire.FileSize, strconv.FormatInt(e.Size, 10))
		if marker != "" {
			c.msg.Header.Set(wire.FileMarker, marker.String())
		}
	}
	return c
}

// Subject returns the subject of a file's events, with wildcards if it varies between them.
func (j *Journal) Subject(e *checkpoint.File) string {
	cfg := j.deps.Config
	if cfg.Subject.Uses(perRecord) {
		return j.streams.events.subject
	}
	env := state.Env(cfg, e.Seen, j.deps.Now())
	env.Delivery = e.Delivery
	return string(cfg.Subject.AppendSubject(nil, &env))
}

// Compose must be given every record in turn, also those that are stored already.
func (c *Composer) Compose(r *splitter.Record, contentType string) *Message {
	stale := c.overhead == 0 || c.kinds.Has(perRecord)
	if r.Entry != c.entry {
		c.entry = r.Entry
		c.msg.Header.Set(wire.FileEntry, wire.Path(r.Entry).String())
		stale = true
	}
	if contentType != c.contentType && !c.typeIsConfigured {
		c.contentType = contentType
		c.msg.Header.Set(contentTypeHeader, contentType)
		stale = true
	}
	if c.sum != nil {
		c.addChunk(r)
	}
	if stale {
		c.env.Record = r.Number
		c.render(r.Payload)
	}
	c.number[0] = strconv.FormatInt(r.Number, 10)
	c.msg.Data = r.Payload
	c.message = Message{Number: r.Number, msg: &c.msg}
	switch overhead := c.overhead + len(c.number[0]); {
	case r.Reject != "":
		c.reject(r, r.Reject)
	case overhead > broker.MaxHeaders:
		c.reject(r, fmt.Sprintf("the record's headers are larger than the broker's limit of %d bytes", broker.MaxHeaders))
	case overhead+len(r.Payload) > c.maxEvent:
		c.reject(r, fmt.Sprintf("with its headers the record is larger than %d bytes, the broker's max_payload or the stream's limit", c.maxEvent))
	}
	return &c.message
}

// addChunk gives the last chunk the file's hash and its real size, which may differ from the listed one.
func (c *Composer) addChunk(r *splitter.Record) {
	c.sum.Write(r.Payload)
	c.size += int64(len(r.Payload))
	if r.Last {
		c.msg.Header.Set(wire.FileSHA256, hex.EncodeToString(c.sum.Sum(nil)))
		c.msg.Header.Set(wire.FileSize, strconv.FormatInt(c.size, 10))
	}
}

// render works out the subject and the headers that expressions give. It allocates only for values that have changed.
func (c *Composer) render(payload []byte) {
	c.env.Payload = payload
	if c.kinds.Has(expr.Now) {
		c.env.Now = c.now()
	}
	c.buffer = c.cfg.Subject.AppendSubject(c.buffer[:0], &c.env)
	if c.msg.Subject != string(c.buffer) {
		c.msg.Subject = string(c.buffer)
	}
	c.env.Subject = c.msg.Subject
	for name, t := range c.cfg.Headers {
		c.buffer = t.AppendHeader(c.buffer[:0], &c.env)
		if values := c.msg.Header[name]; values == nil || values[0] != string(c.buffer) {
			c.msg.Header.Set(name, string(c.buffer))
		}
	}
	c.msg.Data = nil
	c.number[0] = ""
	c.overhead = broker.Size(&c.msg)
}

// reject turns the message into a reject that the broker is sure to take.
func (c *Composer) reject(r *splitter.Record, reason string) {
	if r.Line > 0 {
		reason = fmt.Sprintf("line %d: %s", r.Line, reason)
	}
	reject := broker.Reject{Workflow: c.cfg.Name, Reason: reason, Origin: nats.Header{}, Header: nats.Header{}, Data: r.Payload}
	for name, values := range c.msg.Header {
		_, configured := c.cfg.Headers[name]
		switch {
		case strings.EqualFold(name, contentTypeHeader): // a reject has the record's own bytes
		case configured:
			reject.Header[name] = values
		default:
			reject.Origin[name] = values
		}
	}
	// A record that is rejected here has become an event already.
	c.addOrigin(&reject, r.Truncated || r.Reject == "")
	msg, cut := reject.Truncated(c.maxReject)
	if cut {
		c.addOrigin(&reject, true)
		msg, cut = reject.Truncated(c.maxReject)
	}
	c.message = Message{Number: r.Number, Reason: reason, Truncated: cut || r.Truncated, msg: msg}
}

func (c *Composer) addOrigin(reject *broker.Reject, partial bool) {
	if c.Origin != nil {
		reject.Origin.Set(wire.RejectOrigin, Origin{Origin: c.Origin(), Version: c.version, Partial: partial}.encode(c.maxReject))
	}
}

// abort returns the empty chunk that follows a given one.
func (c *Composer) abort(after int64, reason string) *nats.Msg {
	c.msg.Header.Set(wire.FileAbort, wire.Line(reason))
	c.render(nil)
	c.number[0] = strconv.FormatInt(after+1, 10)
	return &c.msg
}

// Size is how many bytes the message takes, with its headers.
func (m *Message) Size() int { return broker.Size(m.msg) }
