package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/backoff"
	"github.com/sftpipe/sftpipe/internal/broker"
)

const (
	// The largest pull is the sink's share of allPullBytes, up to maxPullBytes.
	allPullBytes = 8 << 20
	maxPullBytes = 4 << 20
	// firstPullBytes is little enough for a slow link. Pulls then follow the link's speed, down to minPullBytes.
	firstPullBytes = 64 << 10
	minPullBytes   = 8 << 10
	// Two pulls are open at a time. They grow if that many bytes come within fastPulls, and shrink if they take longer
	// than slowPulls, so that no answer of the broker waits long behind them.
	fastPulls = 400 * time.Millisecond
	slowPulls = time.Second
	// anyEventBytes is more than a broker takes in one message.
	anyEventBytes = 1 << 30
	// bytesPerMessage bounds a pull's messages too, since each costs memory beyond its size.
	bytesPerMessage = 512
	pullExpiry      = 30 * time.Second
	// queuedPulls is more than can be open at once.
	queuedPulls = 8
)

// pullSize follows the speed at which events arrive.
type pullSize struct {
	bytes, limit int
	// taken counts the bytes that have come since a time.
	taken int
	since time.Time
}

// add counts an event's bytes. now is only called when a measurement ends.
func (p *pullSize) add(bytes int, now func() time.Time) {
	p.taken += bytes
	if p.taken < 2*p.bytes {
		return
	}
	end := now()
	took := time.Duration(float64(end.Sub(p.since)) * float64(2*p.bytes) / float64(p.taken))
	if took < fastPulls {
		p.bytes = min(2*p.bytes, p.limit)
	} else if took > slowPulls {
		p.bytes = max(p.bytes/2, minPullBytes)
	}
	p.taken = 0
	p.since = end
}

// puller asks a consumer for events, and checks that each comes once and in order.
type puller struct {
	conn      *nats.Conn
	consumer  jetstream.Consumer
	subject   string // of pull requests
	sub       *nats.Subscription
	messages  chan *nats.Msg
	maxBatch  int // 0 if the broker has no limit
	acks      bool
	keepAlive sync.WaitGroup
	stop      context.CancelFunc

	size pullSize
	due  int // bytes that were asked for and not yet taken
	// fruitless is set from the end of a pull until an event comes, and oversize if the next event alone passes a pull.
	fruitless, oversize bool
	taken               uint64 // events
	waiting             uint64
	ackPrefix           string // of reply subjects, up to their numbers
}

func startPuller(ctx context.Context, b *broker.Broker, consumer jetstream.Consumer, sinks int) (*puller, error) {
	info := consumer.CachedInfo()
	limit := min(max(allPullBytes/max(1, sinks), firstPullBytes), maxPullBytes)
	p := &puller{
		conn:      b.Conn(),
		consumer:  consumer,
		subject:   b.APIPrefix() + "CONSUMER.MSG.NEXT." + info.Stream + "." + info.Name,
		messages:  make(chan *nats.Msg, queuedPulls*limit/bytesPerMessage),
		maxBatch:  info.Config.MaxRequestBatch,
		acks:      info.Config.AckPolicy != jetstream.AckNonePolicy,
		size:      pullSize{bytes: firstPullBytes, limit: limit, since: time.Now()},
		fruitless: true,
		waiting:   info.NumPending,
	}
	var err error
	p.sub, err = p.conn.ChanSubscribe(b.NewInbox(), p.messages)
	if err != nil {
		return nil, err
	}
	ctx, p.stop = context.WithCancel(ctx)
	if threshold := info.Config.InactiveThreshold; threshold > 0 {
		p.keepAlive.Go(func() { p.stayActive(ctx, threshold/3, b.NewInbox()) })
	}
	if err := p.pull(); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// stayActive keeps the broker from deleting the consumer while the sink waits for its server, and so does not pull.
// Any pull counts as activity, even one that no event fits.
func (p *puller) stayActive(ctx context.Context, interval time.Duration, unreadInbox string) {
	for backoff.Sleep(ctx, interval) == nil {
		_ = p.request(unreadInbox, 1, 1, time.Millisecond) // a lost connection ends the run
	}
}

func (p *puller) close() {
	p.stop()
	p.keepAlive.Wait()
	_ = p.sub.Unsubscribe() // fails only with the connection, which ends it anyway
}

func (p *puller) request(inbox string, messages, bytes int, expiry time.Duration) error {
	return p.conn.PublishRequest(p.subject, inbox, fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, messages, bytes, expiry))
}

// pull sends a request whenever no more than one is left, so the broker never idles.
func (p *puller) pull() error {
	for p.due <= p.size.bytes {
		bytes := p.size.bytes
		messages := min(bytes/bytesPerMessage, cmp.Or(p.maxBatch, bytes))
		if p.oversize {
			messages, bytes = 1, anyEventBytes
			p.oversize = false
		}
		if err := p.request(p.sub.Subject, messages, bytes, pullExpiry); err != nil {
			return fmt.Errorf("ask for events: %w", err)
		}
		p.due += bytes
	}
	return nil
}

// take reads a message. The Event has no Msg if that only said that a pull has ended.
func (p *puller) take(m *nats.Msg) (Event, error) {
	if m.Reply == "" {
		return Event{}, p.endPull(m)
	}
	if p.ackPrefix == "" {
		p.ackPrefix = ackPrefix(m.Reply)
	}
	p.taken++
	n, ok := parseReply(m.Reply, p.ackPrefix)
	if !ok || n.deliveries != 1 || n.count != p.taken {
		return Event{}, errors.New("an event was lost or repeated on its way from the broker")
	}
	p.waiting = n.waiting
	p.fruitless = false
	p.oversize = false
	p.due -= m.Size()
	p.size.add(m.Size(), time.Now)
	return Event{Msg: m, Sequence: n.sequence, Stored: time.Unix(0, int64(n.stored)), needsAck: p.acks}, p.pull()
}

// endPull handles the status that ends a pull, and gives back the bytes that the pull did not use.
func (p *puller) endPull(m *nats.Msg) error {
	code, description := m.Header.Get("Status"), m.Header.Get("Description")
	if code == "503" {
		return errors.New("the sink's consumer is gone, or has no leader")
	}
	unused, err := strconv.Atoi(m.Header.Get("Nats-Pending-Bytes"))
	if err != nil {
		return fmt.Errorf("the broker stopped sending events: %s %s", code, description)
	}
	if p.fruitless && strings.Contains(description, "MaxBytes") {
		p.oversize = true
	}
	p.fruitless = true
	p.due -= unused
	return p.pull()
}

// pullAgain is for when the broker has forgotten the open pulls.
func (p *puller) pullAgain() error {
	p.due = 0
	return p.pull()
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
