package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// The operations of JetStream's fast ingest (NATS ADR-50), as they end a reply subject:
// <inbox>.<batch id>.<most messages between acknowledgements>.<gap mode>.<position in the batch>.<operation>.$FI
const (
	opStart  = ".0.$FI"
	opAppend = ".1.$FI"
	opLast   = ".2.$FI" // appends and ends the batch
	opCommit = ".3.$FI" // ends the batch and stores no message of its own
	opPing   = ".4.$FI"
)

const (
	// A batch may have so many acknowledgements outstanding, or leastWindow messages if that is more. The server asks
	// for one every 500 messages, and more often the more batches share its queue.
	openAcks, leastWindow = 32, 1000
	// unreachable is a position that no batch comes to, and a sequence that no stream does.
	unreachable = "4611686018427387904"
	// unknownBatch is the server's code for a batch that has ended or never began.
	unknownBatch = 10208
)

// fastIngest publishes in batches with the gap mode "fail": the server ends a batch at the first message that it
// refuses or misses, and stores none after it.
type fastIngest struct {
	guard *guard
	inbox *inbox

	sent, acknowledged uint64 // positions in the open batch; sent is 0 where there is none
	window             uint64 // the most messages that may be unacknowledged, as the last acknowledgement had it
	lastSubject        string
	reply              []byte
	replyPrefix        int

	// held is the latest message, kept back on a replicated stream so that it can end its batch. The replicas do not hear
	// of a bare commit, and one that became leader would take the next batch for more of this one, whatever it had missed.
	held nats.Msg
	// shared is set once another publisher has been met. recentID is the id of the last batch's first message.
	shared   bool
	recentID string
}

// The gap modes of a batch.
const (
	failOnGap = "fail"
	allowGaps = "ok"
)

func batchPrefix(in *inbox, id, gapMode string) string {
	return in.prefix + id + ".500." + gapMode + "."
}

func newFastIngest(g *guard, in *inbox) *fastIngest {
	prefix := batchPrefix(in, g.lease.ID(), failOnGap)
	return &fastIngest{guard: g, inbox: in, reply: []byte(prefix), replyPrefix: len(prefix)}
}

func (f *fastIngest) send(subject string, header nats.Header, data []byte, position uint64, op string) error {
	f.reply = append(strconv.AppendUint(f.reply[:f.replyPrefix], position, 10), op...)
	return f.inbox.broker.conn.PublishMsg(&nats.Msg{Subject: subject, Reply: string(f.reply), Header: header, Data: data})
}

func (f *fastIngest) publish(ctx context.Context, m *nats.Msg) error {
	if !f.guard.stream.replicated() {
		return f.put(ctx, m, opAppend)
	}
	if f.held.Subject != "" {
		if err := f.put(ctx, &f.held, opAppend); err != nil {
			return err
		}
	}
	copyMessage(&f.held, m)
	return nil
}

func (f *fastIngest) publishAlone(ctx context.Context, m *nats.Msg) error {
	f.recentID = "" // an empty batch could expire before the message has arrived
	return f.put(ctx, m, opLast)
}

// copyMessage reuses the buffers of to.
func copyMessage(to, from *nats.Msg) {
	if to.Header == nil {
		to.Header = nats.Header{}
	}
	maps.DeleteFunc(to.Header, func(name string, _ []string) bool { return from.Header[name] == nil })
	for name, values := range from.Header {
		to.Header[name] = append(to.Header[name][:0], values...)
	}
	to.Subject = from.Subject
	to.Data = append(to.Data[:0], from.Data...)
}

// put adds a message to the open batch or a new one. With opLast it waits until that batch is stored.
func (f *fastIngest) put(ctx context.Context, m *nats.Msg, op string) error {
	f.lastSubject = m.Subject
	if f.sent == 0 {
		return f.open(ctx, m, op)
	}
	for f.sent-f.acknowledged >= max(f.window, leastWindow) {
		a, err := f.next(ctx)
		if err != nil {
			return err
		}
		if a.Type == "" {
			return errors.New("the broker ended the batch")
		}
		f.acknowledged = min(a.Sequence, f.sent)
		f.window = openAcks * a.Every
	}
	// An id costs the broker much, and is needed only where a recovery might not find the message.
	if f.guard.stream.removesMessages() && m.Header.Get(jetstream.MsgIDHeader) == "" {
		m.Header.Set(jetstream.MsgIDHeader, messageID(m.Header))
		defer m.Header.Del(jetstream.MsgIDHeader)
	}
	f.sent++
	if err := f.send(m.Subject, m.Header, m.Data, f.sent, op); err != nil || op != opLast {
		return err
	}
	return f.awaitEnd(ctx, f.sent)
}

// open starts a batch, and checks the lease once the server knows of it. So a successor either finds the batch to
// close it, or no more than a guarded message is on its way.
func (f *fastIngest) open(ctx context.Context, m *nats.Msg, op string) error {
	id, header := messageID(m.Header), maps.Clone(m.Header)
	header.Set(jetstream.MsgIDHeader, id)
	// People publish rejects again with their headers, so none may be stored with a condition.
	isReject := header[wire.RejectReason] != nil
	f.shared = f.shared || isReject
	for {
		if f.shared && f.recentID != "" {
			err := f.openEmpty(ctx, m.Subject)
			if err == nil {
				delete(header, jetstream.ExpectedLastSeqHeader)
				f.recentID = id
				f.guard.mismatches = 0
				return f.put(ctx, &nats.Msg{Subject: m.Subject, Header: header, Data: m.Data}, op)
			}
			if !IsMismatch(err) {
				return err
			}
			f.recentID = ""
		}
		if isReject {
			err := f.storeUnguarded(ctx, &nats.Msg{Subject: m.Subject, Header: header, Data: m.Data})
			if !hasCode(err, unknownBatch) {
				return err
			}
			isReject = false // the batch has expired before the message arrived, which a guard does not
		}
		if err := f.guard.apply(header); err != nil {
			return err
		}
		err := f.start(ctx, m.Subject, header, m.Data, op)
		if err == nil {
			f.recentID = id
			f.guard.mismatches = 0
			f.guard.late = nil // the stream has moved on, so no earlier guard can hold
			return f.guard.lease.Check()
		}
		if !IsMismatch(err) {
			return err
		}
		f.shared = true
		if err := f.guard.mismatched(ctx, err); err != nil {
			return err
		}
	}
}

// openEmpty starts a batch without racing other publishers for the end of the stream. Its message can never be stored:
// the server skips it as a duplicate and keeps the batch open or, once it has forgotten the id, refuses it by its guard.
func (f *fastIngest) openEmpty(ctx context.Context, subject string) error {
	header := nats.Header{jetstream.MsgIDHeader: {f.recentID}, jetstream.ExpectedLastSeqHeader: {unreachable}}
	if err := f.start(ctx, subject, header, nil, opAppend); err != nil {
		return err
	}
	return f.guard.lease.Check()
}

// storeUnguarded stores one message in a batch that a successor can close, where there is no recent id for openEmpty.
// A batch that allows gaps stays open after its first message is refused, and with one more message it can have no gap.
func (f *fastIngest) storeUnguarded(ctx context.Context, m *nats.Msg) error {
	if err := f.guard.refresh(ctx); err != nil {
		return err
	}
	conn, prefix := f.inbox.broker.conn, batchPrefix(f.inbox, f.guard.lease.ID(), allowGaps)
	refused := &nats.Msg{Subject: m.Subject, Reply: prefix + "1" + opStart, Header: nats.Header{jetstream.ExpectedLastSeqHeader: {unreachable}}}
	err := conn.PublishMsg(refused)
	for err == nil {
		_, err = f.next(ctx)
	}
	if !IsMismatch(err) {
		return err
	}
	if err := f.guard.lease.Check(); err != nil {
		return err
	}
	m.Reply = prefix + "2" + opLast
	if err := conn.PublishMsg(m); err != nil {
		return err
	}
	if err := f.awaitEnd(ctx, 2); err != nil {
		return err
	}
	f.recentID = m.Header.Get(jetstream.MsgIDHeader)
	f.guard.late = nil // the stream has moved on, so no earlier guard can hold
	return nil
}

// start sends a batch's first message and returns its refusal, if any. The server acknowledges a batch before it looks at that
// message and says nothing of a good one, so a ping follows: by its answer any refusal has come.
func (f *fastIngest) start(ctx context.Context, subject string, header nats.Header, data []byte, op string) error {
	if op == opLast {
		if err := f.send(subject, header, data, 1, opLast); err != nil {
			return err
		}
		return f.awaitEnd(ctx, 1)
	}
	if err := errors.Join(f.send(subject, header, data, 1, opStart), f.send(subject, nil, nil, 1, opPing)); err != nil {
		return err
	}
	var refusal error
	for {
		a, err := f.inbox.next(ctx)
		if err != nil {
			return err
		}
		if refusal == nil {
			refusal = a.failure()
		}
		if !strings.HasSuffix(a.to, opPing) {
			continue
		}
		if refusal == nil {
			f.sent = 1
			f.acknowledged = 0
		}
		return refusal
	}
}

func (f *fastIngest) commit(ctx context.Context) error {
	if f.held.Subject != "" {
		defer func() { f.held.Subject = "" }()
		return f.put(ctx, &f.held, opLast)
	}
	if f.sent == 0 {
		return nil
	}
	if err := f.send(f.lastSubject, nil, nil, f.sent+1, opCommit); err != nil {
		return err
	}
	return f.awaitEnd(ctx, f.sent)
}

// awaitEnd waits for the answer that ends a batch.
func (f *fastIngest) awaitEnd(ctx context.Context, sent uint64) error {
	for {
		a, err := f.next(ctx)
		if err != nil {
			return err
		}
		if a.Type != "" {
			continue
		}
		if a.Count != sent {
			return fmt.Errorf("the broker stored %d of a batch of %d", a.Count, sent)
		}
		f.guard.stored(a.Sequence)
		f.sent = 0
		return nil
	}
}

// next returns the next answer that reports no failure.
func (f *fastIngest) next(ctx context.Context) (answer, error) {
	a, err := f.inbox.next(ctx)
	if err != nil {
		return a, err
	}
	return a, a.failure()
}

func (a answer) failure() error {
	switch {
	case a.Error != nil:
		return a.Error
	case a.Type == "gap":
		return errors.New("the broker missed a message")
	}
	return nil
}
