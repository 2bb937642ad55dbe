package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Stream is one stream as it was when it was looked up. It is safe for concurrent use.
type Stream struct {
	Info *jetstream.StreamInfo

	broker *Broker
}

// Stream looks a stream up by its name.
func (b *Broker) Stream(ctx context.Context, name string) (*Stream, error) {
	ctx, done := b.Request(ctx)
	defer done()
	s, err := b.js.Stream(ctx, name)
	if err == nil {
		err = fromLeader(s.CachedInfo())
	}
	if err != nil {
		return nil, fmt.Errorf("the stream %s: %w", name, b.Explain(err))
	}
	return &Stream{Info: s.CachedInfo(), broker: b}, nil
}

// StreamIfAny is Stream, but returns nil if there is no such stream.
func (b *Broker) StreamIfAny(ctx context.Context, name string) (*Stream, error) {
	stream, err := b.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	return stream, err
}

// fromLeader refuses the answer of any other replica. They answer while there is no leader, and one that lags would
// have a recovery stop short, or a sink take the stream to have gone backwards.
func fromLeader(info *jetstream.StreamInfo) error {
	c := info.Cluster
	// The list of replicas leaves out the one that answers.
	if info.Config.Replicas > 1 && c != nil &&
		(c.Leader == "" || slices.ContainsFunc(c.Replicas, func(r *jetstream.PeerInfo) bool { return r.Name == c.Leader })) {
		return errors.New("it has no leader at the moment")
	}
	return nil
}

// Name returns the stream's name.
func (s *Stream) Name() string { return s.Info.Config.Name }

// Refresh looks the stream up again.
func (s *Stream) Refresh(ctx context.Context) (*Stream, error) { return s.broker.Stream(ctx, s.Name()) }

// maxFileStoreMessage is what fits into a file store's record of 32 MiB beside the record's frame and the longest
// subject that a client can send. Newer servers refuse a larger message, and older ones store it and cannot read it back.
const maxFileStoreMessage = 32<<20 - 34 - 4096

// MaxPayload is the lower of the server's max_payload and the stream's max_msg_size.
func (s *Stream) MaxPayload() int {
	limit := int(s.broker.conn.MaxPayload())
	if own := int(s.Info.Config.MaxMsgSize); own > 0 {
		limit = min(limit, own)
	}
	return limit
}

// MaxMessage is the most bytes of headers and payload together that the stream can store and give back.
func (s *Stream) MaxMessage() int {
	limit := s.MaxPayload()
	if s.Info.Config.Storage == jetstream.FileStorage {
		limit = min(limit, maxFileStoreMessage)
	}
	if s.remote() && s.removesMessages() && s.Info.Config.AllowDirect {
		limit = min(limit, int(s.broker.conn.MaxPayload())-directGetHeaders)
	}
	return limit
}

// InactiveThreshold returns the wanted inactive threshold of a consumer, or the stream's limit if that is lower.
func (s *Stream) InactiveThreshold(wanted time.Duration) time.Duration {
	if limit := s.Info.Config.ConsumerLimits.InactiveThreshold; limit > 0 {
		return min(wanted, limit)
	}
	return wanted
}

// serverAtLeast2x is Broker.AtLeast for the server that holds the stream, which behind a leaf node may be of another version.
// The versions that it tells apart are all 2.x.
func (s *Stream) serverAtLeast2x(minor int) bool {
	const major = 2
	if s.Info.Config.Metadata[serverVersionKey] != "" {
		return HeldByAtLeast(s.Info, major, minor)
	}
	return !s.remote() && s.broker.AtLeast(major, minor)
}

// serverVersionKey is in the metadata that a server reports for a stream, from NATS 2.11.
const serverVersionKey = "_nats.ver"

// HeldByAtLeast reports whether the server that described a stream says that it is of a given version or later.
func HeldByAtLeast(info *jetstream.StreamInfo, major, minor int) bool {
	return versionAtLeast(info.Config.Metadata[serverVersionKey], major, minor)
}

// removesMessages reports whether a message may leave the stream as soon as it is read.
func (s *Stream) removesMessages() bool { return s.Info.Config.Retention != jetstream.LimitsPolicy }

func (s *Stream) replicated() bool { return s.Info.Config.Replicas > 1 }

// Stored is a message in a stream.
type Stored struct {
	Sequence uint64
	Subject  string
	Time     time.Time
	Header   nats.Header
	Data     []byte
}

// ID returns the Nats-Msg-Id with which the message was given to a Publisher.
func (m *Stored) ID() string {
	id, _, _ := strings.Cut(m.Header.Get(jetstream.MsgIDHeader), retryMark)
	return id
}

type getRequest struct {
	Sequence uint64 `json:"seq,omitempty"`
	LastFor  string `json:"last_by_subj,omitempty"`
	NextFor  string `json:"next_by_subj,omitempty"`
}

// Last returns the last message on a subject, or nil.
func (s *Stream) Last(ctx context.Context, subject string) (*Stored, error) {
	return s.get(ctx, getRequest{LastFor: subject})
}

// Next returns the first message on a subject after a sequence, or nil.
func (s *Stream) Next(ctx context.Context, subject string, after uint64) (*Stored, error) {
	if s.remote() {
		// A replica holds a prefix of the stream, so a message that it finds is the right one.
		if m, err := s.nextUnencoded(ctx, subject, after); m != nil || err != nil {
			return m, err
		}
	}
	return s.get(ctx, getRequest{Sequence: after + 1, NextFor: subject})
}

// get asks the leader. The client library prefers direct gets, which a replica that lags may answer.
func (s *Stream) get(ctx context.Context, request getRequest) (*Stored, error) {
	var answer struct {
		Message struct {
			Subject  string    `json:"subject"`
			Sequence uint64    `json:"seq"`
			Header   []byte    `json:"hdrs"`
			Data     []byte    `json:"data"`
			Time     time.Time `json:"time"`
		} `json:"message"`
	}
	err := call(ctx, s, "MSG.GET", request, &answer)
	if hasCode(err, jetstream.JSErrCodeMessageNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	m := answer.Message
	stored := &Stored{Sequence: m.Sequence, Subject: m.Subject, Time: m.Time, Data: m.Data}
	if len(m.Header) > 0 {
		// Another publisher's header may be malformed, and then it is none of ours.
		stored.Header, _ = nats.DecodeHeadersMsg(m.Header)
	}
	return stored, nil
}

// Subjects returns the subjects that match a filter and hold a message, with their counts. The server lists 100,000 at most.
func (s *Stream) Subjects(ctx context.Context, filter string) (map[string]uint64, error) {
	request := struct {
		Filter string `json:"subjects_filter"`
	}{filter}
	var info jetstream.StreamInfo
	if err := call(ctx, s, "INFO", request, &info); err != nil {
		return nil, err
	}
	if err := fromLeader(&info); err != nil {
		return nil, fmt.Errorf("ask the stream %s: %w", s.Name(), err)
	}
	return info.State.Subjects, nil
}

// Purge removes a subject's messages up to and including a sequence, and returns how many there were.
func (s *Stream) Purge(ctx context.Context, subject string, through uint64) (uint64, error) {
	var answer struct {
		Purged uint64 `json:"purged"`
	}
	err := call(ctx, s, "PURGE", jetstream.StreamPurgeRequest{Subject: subject, Sequence: through + 1}, &answer)
	return answer.Purged, err
}

func (s *Stream) apiSubject(operation string) string {
	return s.broker.APIPrefix() + operation + "." + s.Name()
}

// call makes one request of the JetStream API about a stream.
func call[Request, Answer any](ctx context.Context, s *Stream, operation string, request Request, answer *Answer) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	ctx, done := s.broker.Request(ctx)
	defer done()
	reply, err := s.broker.conn.RequestWithContext(ctx, s.apiSubject("STREAM."+operation), body)
	if err != nil {
		return fmt.Errorf("ask the stream %s: %w", s.Name(), s.broker.Explain(err))
	}
	if err := refusalIn(reply.Data); err != nil {
		return fmt.Errorf("ask the stream %s: %w", s.Name(), err)
	}
	return json.Unmarshal(reply.Data, answer)
}

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	apiErr, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, apiErr.ErrorCode)
}

// IsMismatch reports whether a write was refused because the stream was not where the writer expected it.
func IsMismatch(err error) bool {
	const wrongLastMessageID = 10070
	return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant, wrongLastMessageID)
}

// KeepsAllAfter reports whether a reader is sure to find every message that was stored after a sequence.
func (s *Stream) KeepsAllAfter(sequence uint64) bool {
	state := s.Info.State
	return !s.removesMessages() && state.FirstSeq <= sequence+1 && state.NumDeleted == 0
}
