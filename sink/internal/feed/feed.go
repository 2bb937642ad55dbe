package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
)

const (
	// A pull asks for the sink's share of allPullBytes, within these bounds. The next is sent while no more than that is
	// due, so the broker never idles.
	allPullBytes, leastPullBytes, mostPullBytes = 8 << 20, 64 << 10, 4 << 20
	// bytesPerMessage bounds a pull's messages too, since each costs memory beyond its size.
	bytesPerMessage = 512
	pullExpiry      = 30e9 // nanoseconds
	// queuedPulls is more than can be open at once.
	queuedPulls = 8
)

// Event is a message of the stream.
type Event struct {
	*nats.Msg
	Sequence uint64
	// Stored is when the broker stored it, in nanoseconds since 1970.
	Stored int64
}

// Feed is one consumer's events. It is for one goroutine, which receives from C and passes each message to Take.
type Feed struct {
	C <-chan *nats.Msg

	options     Options
	conn        *nats.Conn
	stream      jetstream.Stream
	consumer    jetstream.Consumer
	sub         *nats.Subscription
	pullSubject string
	acks        bool

	share                   int // the usual size of a pull
	pullBytes, pullMessages int
	due                     int    // bytes that were asked for and not yet taken
	taken                   uint64 // events
	waiting                 uint64
	ackPrefix               string // of reply subjects, up to their numbers
}

// Open replaces the sink's consumer and begins to read.
func Open(ctx context.Context, b *broker.Broker, o Options) (*Feed, error) {
	stream, err := b.JetStream().Stream(ctx, o.Stream.Name())
	if err != nil {
		return nil, fmt.Errorf("the stream %s: %w", o.Stream.Name(), err)
	}
	consumer, err := replaceConsumer(ctx, stream, o)
	if err != nil {
		return nil, fmt.Errorf("read the stream %s: %w", o.Stream.Name(), err)
	}
	api := jetstream.DefaultAPIPrefix
	if domain := b.JetStream().Options().Domain; domain != "" {
		api = "$JS." + domain + ".API."
	}
	pullBytes := min(max(allPullBytes/max(1, o.Sinks), leastPullBytes), mostPullBytes)
	pullMessages := pullBytes / bytesPerMessage
	info, queue := consumer.CachedInfo(), make(chan *nats.Msg, queuedPulls*pullMessages)
	f := &Feed{
		C: queue, options: o, conn: b.Conn(), stream: stream, consumer: consumer,
		pullSubject: api + "CONSUMER.MSG.NEXT." + info.Stream + "." + info.Name,
		acks:        info.Config.AckPolicy != jetstream.AckNonePolicy, waiting: info.NumPending,
		share: pullBytes, pullBytes: pullBytes, pullMessages: min(pullMessages, cmp.Or(info.Config.MaxRequestBatch, pullMessages)),
	}
	if f.sub, err = f.conn.ChanSubscribe(f.conn.NewInbox(), queue); err != nil {
		return nil, err
	}
	if err := f.pull(); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close stops reading. The consumer stays, since it is what makes an interest stream keep events.
func (f *Feed) Close() { _ = f.sub.Unsubscribe() } // fails only with the connection, which ends it anyway

// Waiting counts the events that are yet to be taken, as last heard.
func (f *Feed) Waiting() uint64 { return f.waiting }

func (f *Feed) pull() error {
	for f.due <= f.share {
		request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, f.pullMessages, f.pullBytes, int64(pullExpiry))
		if err := f.conn.PublishRequest(f.pullSubject, f.sub.Subject, request); err != nil {
			return fmt.Errorf("ask for events: %w", err)
		}
		f.due += f.pullBytes
	}
	return nil
}

// Take reads a message from C. The Event has no Msg if that was only the broker's word about a pull.
func (f *Feed) Take(m *nats.Msg) (Event, error) {
	if m.Reply == "" {
		return Event{}, f.status(m)
	}
	if f.ackPrefix == "" {
		f.ackPrefix = ackPrefix(m.Reply)
	}
	n, ok := parseReply(m.Reply, f.ackPrefix)
	if f.taken++; !ok || n.deliveries != 1 || n.count != f.taken {
		return Event{}, errors.New("an event was lost or repeated on its way from the broker")
	}
	f.waiting = n.waiting
	f.due -= m.Size()
	return Event{Msg: m, Sequence: n.sequence, Stored: int64(n.stored)}, f.pull()
}

// status handles the end of a pull, which gives back the bytes that it did not use.
func (f *Feed) status(m *nats.Msg) error {
	code, description := m.Header.Get("Status"), m.Header.Get("Description")
	unused, err := strconv.Atoi(m.Header.Get("Nats-Pending-Bytes"))
	switch {
	case code == "503":
		return errors.New("the sink's consumer is gone, or has no leader")
	case err != nil:
		return fmt.Errorf("the broker stopped sending events: %s %s", code, description)
	case unused == f.pullBytes && strings.Contains(description, "MaxBytes"):
		f.pullBytes *= 2 // the next event alone is larger
	}
	f.due -= unused
	return f.pull()
}

// Revive is for a Feed that is silent although the stream has events for it. It pulls again if the broker has
// forgotten the pulls, and reports whether events are on their way.
func (f *Feed) Revive(ctx context.Context) (sent bool, err error) {
	info, err := f.consumer.Info(ctx)
	if err != nil {
		return false, fmt.Errorf("the sink's consumer: %w", err)
	}
	if sent = info.Delivered.Consumer != f.taken; sent || info.NumWaiting > 0 || len(f.C) > 0 {
		return sent, nil
	}
	f.due = 0
	return false, f.pull()
}

// numbers end the reply subject of an event.
type numbers struct{ deliveries, sequence, count, stored, waiting uint64 }

// ackPrefix returns $JS.ACK.<stream>.<consumer>. or, of the longer form, $JS.ACK.<domain>.<account>.<stream>.<consumer>.
func ackPrefix(reply string) string {
	tokens, names := strings.SplitAfter(reply, "."), 4
	if len(tokens) >= 11 {
		names = 6
	}
	return strings.Join(tokens[:min(names, len(tokens))], "")
}

func parseReply(reply, prefix string) (numbers, bool) {
	rest, ok := strings.CutPrefix(reply, prefix)
	var n [5]uint64
	field := 0
	for i := 0; i < len(rest) && ok && field < len(n); i++ {
		if digit := rest[i] - '0'; digit <= 9 {
			n[field] = n[field]*10 + uint64(digit)
		} else {
			ok = rest[i] == '.'
			field++
		}
	}
	return numbers{n[0], n[1], n[2], n[3], n[4]}, ok && field >= len(n)-1
}
