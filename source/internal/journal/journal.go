// Package journal stores what a source delivers, and finds out after a break how much of it was stored.
// It is the only part of a source that sees NATS types.
//
// Its invariants:
//
//   - Events are stored in order, then the rejects among them, then notices, and only then the progress.
//   - After any break, how far a file came is read from the streams, and never guessed.
//   - An entry's floor lies below every message of its delivery that its progress does not count.
package journal

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

var (
	// ErrStale means that the entries or the stream were changed from outside, so that a new Journal must be opened.
	ErrStale = errors.New("the entries have been changed from outside")
	// ErrBroken is what a job gets once the broker has failed. Deps.Abort has been given the cause.
	ErrBroken = errors.New("the broker has failed")
)

// Deps are what a Journal works with.
type Deps struct {
	Config *config.Source
	Broker *broker.Broker
	Store  *checkpoint.Store
	Lease  *checkpoint.Lease
	Board  *health.Board
	Now    func() time.Time
	// Abort is called when the broker fails. It must end the context of every call.
	Abort func(error)
}

// Journal is where all jobs of one session publish. It is safe for concurrent use.
type Journal struct {
	deps    Deps
	files   checkpoint.Files
	streams *streams
	// maxEvent and maxReject are the sizes of the largest messages that those streams take.
	maxEvent, maxReject int

	floor atomic.Pointer[checkpoint.Floor] // below all that will be published from now on
	// recovering holds from a recovery until an event is stored. Until then a predecessor's event may arrive, and the
	// floor must stay below it.
	recovering atomic.Bool
	raising    sync.Mutex   // held while the floor is raised
	lastActive atomic.Int64 // in nanoseconds since 1970

	wake  chan struct{} // something has been sent since the last commit
	hurry chan struct{} // commit now

	// Only the goroutine of Run uses these.
	rejects, notices *broker.Publisher
	// Only one SaveRecord at a time uses these.
	record       *checkpoint.Cell[checkpoint.Source]
	otherNotices *broker.NoticeWriter

	mu      sync.Mutex // guards all below, and is held while events are committed
	events  *broker.Publisher
	pending *round
}

// Stored is what the checkpoint bucket holds of a source when a Journal is opened.
type Stored struct {
	Record checkpoint.Source
	// Entries lacks those that Peers work on.
	Entries *state.Entries
	// Peers holds the leases of the other live instances.
	Peers map[string]bool
}

// Open loads a source's checkpoints, and recovers the deliveries that ended leases have left. Close must follow.
func Open(ctx context.Context, deps Deps) (*Journal, *Stored, error) {
	name := deps.Config.Name
	j := &Journal{
		deps: deps, files: deps.Store.Files(name), record: deps.Store.Source(name), otherNotices: deps.Broker.NoticeWriter(name, deps.Lease),
		wake: make(chan struct{}, 1), hurry: make(chan struct{}, 1),
	}
	var err error
	if j.streams, err = findStreams(ctx, deps.Broker, deps.Config); err != nil {
		return nil, nil, err
	}
	stored, err := j.load(ctx)
	if err != nil {
		return nil, nil, err
	}
	recovered, err := j.recover(ctx, stored.Entries)
	if err != nil {
		return nil, nil, err
	}
	if err := j.startPublishers(recovered); err != nil {
		j.Close()
		return nil, nil, err
	}
	j.maxEvent = j.streams.events.stream.MaxMessage()
	j.maxReject = min(j.maxEvent, j.streams.rejects.stream.MaxMessage())
	j.floor.Store(j.streams.floor())
	j.recovering.Store(len(recovered) > 0)
	j.pending = newRound(j.floor.Load().Events)
	return j, stored, nil
}

func (j *Journal) load(ctx context.Context) (*Stored, error) {
	record, _, err := j.record.Load(ctx)
	if err != nil {
		return nil, err
	}
	entries := state.NewEntries()
	if err := j.files.Load(ctx, func(e *checkpoint.File) { entries.Set(e.Place(), e) }); err != nil {
		return nil, err
	}
	// Asked after the entries are read, so that no owner among them can be too new to be listed.
	peers, err := j.deps.Lease.Peers(ctx)
	for place, e := range entries.All() {
		if peers[e.Owner] {
			entries.Set(place, nil)
		}
	}
	return &Stored{Record: record, Entries: entries, Peers: peers}, err
}

func (j *Journal) startPublishers(recovered orphans) (err error) {
	var late func(*broker.Stored) bool
	if len(recovered) > 0 {
		late = func(m *broker.Stored) bool { return recovered[deliveryOf(m)] != nil }
	}
	start := func(t topic) (*broker.Publisher, error) { return t.stream.Publisher(j.deps.Lease, late) }
	if j.events, err = start(j.streams.events); err != nil {
		return err
	}
	if j.rejects, err = start(j.streams.rejects); err != nil {
		return err
	}
	j.notices, err = start(j.streams.notices)
	return err
}

// Close frees the Journal once Run has returned. It commits nothing.
func (j *Journal) Close() {
	for _, p := range []*broker.Publisher{j.events, j.rejects, j.notices} {
		if p != nil {
			p.Close()
		}
	}
}

// MaxMessage is the most bytes of headers and payload that an event may have.
func (j *Journal) MaxMessage() int { return j.maxEvent }

// MaxPayload is the broker's or the stream's limit on a message, which MaxMessage may be below.
func (j *Journal) MaxPayload() int { return j.streams.events.stream.MaxPayload() }

// IsRefusedForNow reports whether an event was not sent because the stream would discard it. All before it can be committed.
func IsRefusedForNow(err error) bool {
	_, refused := errors.AsType[*broker.NoConsumerError](err)
	return refused
}

// broken aborts the session unless err is nil.
func (j *Journal) broken(err error) error {
	if err == nil {
		return nil
	}
	j.deps.Abort(err)
	return ErrBroken
}

// Sync makes all that an embedded broker has stored survive a power cut.
func (j *Journal) Sync() error { return j.broken(j.deps.Broker.Sync()) }

// Floor returns the floor for an entry that is about to be claimed. After a quiet second it looks at the stream again,
// since others may have added much that no recovery need read.
func (j *Journal) Floor(ctx context.Context) (*checkpoint.Floor, error) {
	j.raising.Lock()
	defer j.raising.Unlock()
	if j.deps.Now().Sub(time.Unix(0, j.lastActive.Load())) > time.Second {
		if err := j.raiseFloor(ctx); err != nil {
			return nil, err
		}
	}
	j.lastActive.Store(j.deps.Now().UnixNano())
	return j.floor.Load(), nil
}

func (j *Journal) raiseFloor(ctx context.Context) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.pending.events > 0 {
		return nil
	}
	floor := *j.floor.Load()
	stream, err := j.streams.events.stream.Refresh(ctx)
	if err != nil {
		return j.broken(err)
	}
	last := stream.Info.State.LastSeq
	if !stream.Info.Created.Equal(floor.Created) || last < floor.Events || stream.MaxMessage() != j.maxEvent {
		return ErrStale
	}
	if !j.recovering.Load() {
		floor.Events = last
		j.floor.Store(&floor)
		j.pending.after = last
	}
	return nil
}

// WatchCommands returns a channel that is closed once a command has changed entries, and a function that ends the watch.
func WatchCommands(ctx context.Context, files checkpoint.Files) (changed <-chan struct{}, stop func(), err error) {
	wakes, endWatch, err := files.Wakes(ctx)
	if err != nil {
		return nil, nil, err
	}
	woken := make(chan struct{})
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer close(woken)
		select {
		case <-wakes:
		case <-ctx.Done():
		}
	}()
	return woken, func() {
		cancel()
		<-woken
		endWatch()
	}, nil
}
