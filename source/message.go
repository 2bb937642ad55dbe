package source

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/splitter"
)

// maxHeaders is the most bytes of headers that a stream takes.
const maxHeaders = 1<<16 - 1

// record is a record as a message. That of an event is valid until the next is made; that of a reject is a copy.
type record struct {
	number    int64
	message   *nats.Msg
	reject    bool
	truncated bool
	reason    string
	line      int64
}

// composer makes the messages of one delivery.
type composer struct {
	cfg        *config.Source
	maxMessage int
	env        expr.Env
	// varies is set if the subject or a header must be worked out for each record.
	varies, timed bool
	sum           hash.Hash // of a binary file
	message       nats.Msg
	numberField   []string
	entry         string
	overhead      int // the message's size without its payload and number
	buffer        []byte
	record        record
}

func newComposer(cfg *config.Source, f *checkpoint.File, maxMessage int, context func(string) string) *composer {
	c := &composer{cfg: cfg, maxMessage: maxMessage, env: envOf(cfg, f.Seen, time.Now()), numberField: make([]string, 1)}
	c.env.Context = context
	c.message.Header = nats.Header{wire.FilePath: {f.Path.String()}, wire.FileDelivery: {f.Delivery}, wire.FileRecord: c.numberField}
	if f.Batch != "" {
		c.message.Header.Set(wire.FileBatch, f.Batch)
	}
	kinds := cfg.Subject.Kinds()
	for _, t := range cfg.Headers {
		kinds |= t.Kinds()
	}
	c.varies, c.timed = kinds.Has(expr.Context|expr.JSON|expr.Now), kinds.Has(expr.Now)
	return c
}

// chunks makes the messages those of a binary file. marker is the done marker that will follow it, if any.
func (c *composer) chunks(size int64, marker wire.Path) {
	c.sum = sha256.New()
	c.message.Header.Set(wire.FileSize, strconv.FormatInt(size, 10))
	if marker != "" {
		c.message.Header.Set(wire.FileMarker, marker.String())
	}
}

// address works out the subject and the headers that expressions give.
func (c *composer) address(payload []byte) {
	c.env.Payload = payload
	if c.timed {
		c.env.Now = time.Now()
	}
	if c.buffer = c.cfg.Subject.AppendSubject(c.buffer[:0], &c.env); c.message.Subject != string(c.buffer) {
		c.message.Subject = string(c.buffer)
	}
	c.env.Subject = c.message.Subject
	for name, t := range c.cfg.Headers {
		if c.buffer = t.AppendHeader(c.buffer[:0], &c.env); c.message.Header[name] == nil || c.message.Header[name][0] != string(c.buffer) {
			c.message.Header.Set(name, string(c.buffer))
		}
	}
	c.message.Data, c.numberField[0] = nil, ""
	c.overhead = broker.Size(&c.message)
}

// compose must be given every record in turn, also those that are stored already.
func (c *composer) compose(r *splitter.Record) *record {
	stale := c.varies || c.overhead == 0
	if r.Entry != c.entry {
		c.entry, stale = r.Entry, true
		c.message.Header.Set(wire.FileEntry, wire.Path(r.Entry).String())
	}
	if c.sum != nil {
		c.sum.Write(r.Payload)
		if r.Last {
			c.message.Header.Set(wire.FileSHA256, hex.EncodeToString(c.sum.Sum(nil)))
		}
	}
	if stale {
		c.address(r.Payload)
	}
	c.numberField[0], c.message.Data = strconv.FormatInt(r.Number, 10), r.Payload
	c.record = record{number: r.Number, message: &c.message, line: r.Line}
	switch overhead := c.overhead + len(c.numberField[0]); {
	case r.Reject != "":
		c.reject(r.Reject, r.Truncated)
	case overhead > maxHeaders:
		c.reject(fmt.Sprintf("the record's headers are larger than the broker's limit of %d bytes", maxHeaders), false)
	case overhead+len(r.Payload) > c.maxMessage:
		c.reject(fmt.Sprintf("with its headers the record is larger than %d bytes, the broker's max_payload or the stream's limit", c.maxMessage), false)
	}
	return &c.record
}

// reject turns the record into a reject that the broker is sure to take.
func (c *composer) reject(reason string, truncated bool) {
	m := &nats.Msg{Subject: wire.RejectSubject(c.cfg.Name), Header: nats.Header{}}
	roomy := c.overhead < min(maxHeaders, c.maxMessage)/2
	for name, values := range c.message.Header {
		if _, own := c.cfg.Headers[name]; roomy {
			m.Header.Set(name, values[0])
		} else if !own {
			m.Header.Set(name, wire.Line(values[0]))
		}
	}
	if c.record.line > 0 {
		reason = fmt.Sprintf("line %d: %s", c.record.line, reason)
	}
	m.Header.Set(wire.RejectReason, wire.Line(reason))
	m.Data = slices.Clone(c.message.Data[:max(0, min(len(c.message.Data), c.maxMessage-broker.Size(m)))])
	c.record.message, c.record.reject, c.record.reason = m, true, reason
	c.record.truncated = truncated || len(m.Data) < len(c.message.Data)
}

// abort returns the chunk that tells a receiver to give a binary delivery up.
func (c *composer) abort(after int64, reason string) *nats.Msg {
	c.message.Header.Set(wire.FileAbort, wire.Line(reason))
	c.address(nil)
	c.numberField[0] = strconv.FormatInt(after+1, 10)
	return &c.message
}

// noticeID is the same whenever a delivery ends in the same way, and begins with the delivery.
func noticeID(f *checkpoint.File, end *ending) string {
	if end.kind == wire.FileCompleted {
		return completedID(f)
	}
	return f.Delivery + "-failed-" + short(fmt.Sprint(f.Stored.Last(), end.reason))
}

func completedID(f *checkpoint.File) string {
	return fmt.Sprintf("%s-completed-%d-%d", f.Delivery, f.Size, f.Modified)
}

// deliveryOf returns the delivery that an event, a reject or a file's notice belongs to.
func deliveryOf(m *broker.Stored) string {
	if delivery := m.Header.Get(wire.FileDelivery); delivery != "" {
		return delivery
	}
	delivery, _, _ := strings.Cut(m.ID(), "-")
	return delivery
}
