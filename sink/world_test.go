package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestMain(m *testing.M) {
	rig.SetParallel(8)
	goleak.VerifyTestMain(m)
}

const (
	subject = "orders.new"
	// large is more bytes than a file keeps in memory.
	large = 40 << 10
)

var retentions = []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.InterestPolicy, jetstream.WorkQueuePolicy}

// world is a broker with the stream ORDERS, and an SFTP server whose folder "out" a sink writes to.
type world struct {
	t      testing.TB
	nats   *natstest.Server
	sftp   *sftptest.Server
	broker *broker.Broker
	store  *checkpoint.Store
	stream jetstream.StreamConfig
	// local makes sinks write to the server's folder as one of this machine.
	local bool

	mu  sync.Mutex // guards log
	log bytes.Buffer
}

func newWorld(t testing.TB, retention jetstream.RetentionPolicy) *world {
	t.Helper()
	return newWorldOn(t, retention, sftptest.Start(t, sftptest.Options{}))
}

func newWorldOn(t testing.TB, retention jetstream.RetentionPolicy, server *sftptest.Server) *world {
	t.Helper()
	w := &world{t: t, nats: natstest.Start(t), sftp: server}
	w.stream = jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.>"}, Retention: retention}
	w.nats.Create(w.stream)
	w.broker = w.nats.Connect()
	var err error
	w.store, err = checkpoint.Open(t.Context(), w.broker, "sftpipe")
	check(t, err)
	if retention == jetstream.InterestPolicy {
		w.once("") // or the stream would keep nothing
	}
	return w
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T any](t testing.TB, what string, got []T, wanted ...T) {
	t.Helper()
	if diff := cmp.Diff(wanted, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%.3000s", what, diff)
	}
}

func wantError(t testing.TB, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (w *world) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(p)
}

func (w *world) logged(words string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Count(w.log.String(), words)
}

// testSink is a sink with the parts that tests look at.
type testSink struct {
	*Sink
	Board  *health.Board
	Server remote.Server
	Broker *broker.Broker
	steps  *steps
}

// sink makes a sink from options in YAML's flow style. Each change alters its parts first.
func (w *world) sink(options string, changes ...func(*Deps)) *testSink {
	w.t.Helper()
	return w.namedSink("export", options, changes...)
}

func (w *world) namedSink(name, options string, changes ...func(*Deps)) *testSink {
	w.t.Helper()
	if !strings.Contains(options, "subject:") {
		options = "subject: " + subject + ", " + options
	}
	connection := fmt.Sprintf("url: %q, username: %q, privateKeyFile: %q", w.sftp.URL("out"), w.sftp.User, w.sftp.KeyFile)
	if w.local {
		connection = fmt.Sprintf("url: %q", "file://"+w.sftp.Path("out"))
	}
	all, err := config.Parse(fmt.Appendf(nil, "nats: {url: %q}\nsinks:\n  %s: {%s, %s}", w.nats.URL(), name, connection, options), nil)
	check(w.t, err)
	cfg, logger := all.Sinks[name], slog.New(slog.NewTextHandler(w, nil))
	cfg.MaximumReconnectAttempts = 0
	server, err := cfg.NewServer(config.ServerDeps{Logger: logger})
	check(w.t, err)
	w.t.Cleanup(server.Disconnect)

	s := &testSink{Board: &health.Board{}, Server: server, steps: &steps{}}
	deps := Deps{Server: steppedServer{server, s.steps}, Board: s.Board, Logger: logger, PollInterval: 50 * time.Millisecond}
	for _, change := range changes {
		change(&deps)
	}
	if deps.Broker == nil {
		deps.Broker = natstest.Connect(w.t, "nats://"+startSteppedBroker(w.t, w.nats.Addr, s.steps))
	}
	s.Broker = deps.Broker
	deps.Store, err = checkpoint.Open(w.t.Context(), deps.Broker, "sftpipe")
	check(w.t, err)
	s.Sink, err = New(cfg, deps)
	check(w.t, err)
	return s
}

// pollRarely leaves a sink to act on its events and deadlines alone.
func pollRarely(d *Deps) { d.PollInterval = time.Hour }

// direct connects a sink to the broker with no proxy between.
func (w *world) direct(d *Deps) { d.Broker = w.broker }

func (w *world) run(stop context.Context, s *testSink, drain <-chan struct{}) error {
	lease, err := w.store.Acquire(stop, checkpoint.Candidate{Workflow: s.cfg.Name, Timeout: time.Minute, Board: s.Board})
	if err != nil {
		return err
	}
	defer lease.Release()
	alive, kill := context.WithCancelCause(context.Background())
	defer kill(nil)
	s.steps.onRefusal(func(cause error) {
		kill(cause)
		lease.Abandon(cause)
	})
	err = s.Run(stop, lease, drain)
	if alive.Err() != nil {
		// Nothing that the dead sink has sent is still on its way when the next one starts.
		s.Server.Disconnect()
		return errors.Join(context.Cause(alive), s.Broker.Conn().Flush())
	}
	return err
}

func drained() <-chan struct{} {
	drain := make(chan struct{})
	close(drain)
	return drain
}

func (w *world) drain(s *testSink) error {
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	defer cancel()
	return errors.Join(w.run(ctx, s, drained()), ctx.Err())
}

func (w *world) once(options string) *testSink {
	w.t.Helper()
	s := w.sink(options, w.direct)
	check(w.t, w.drain(s))
	return s
}

// start runs a sink until the returned function stops it.
func (w *world) start(s *testSink) (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	done := make(chan error, 1)
	go func() { done <- w.run(ctx, s, nil) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			w.t.Error(err)
		}
	})
	w.t.Cleanup(stop)
	return stop
}

func (w *world) send(messages ...*nats.Msg) {
	w.t.Helper()
	var acks []jetstream.PubAckFuture
	for i, m := range messages {
		ack, err := w.nats.JS.PublishMsgAsync(m)
		check(w.t, err)
		if acks = append(acks, ack); len(acks) < 1000 && i < len(messages)-1 {
			continue
		}
		for _, ack := range acks {
			select {
			case <-ack.Ok():
			case err := <-ack.Err():
				w.t.Fatal(err)
			}
		}
		acks = nil
	}
}

func (w *world) publish(payloads ...string) {
	w.t.Helper()
	w.publishOn(subject, payloads...)
}

func (w *world) publishOn(subject string, payloads ...string) {
	w.t.Helper()
	var messages []*nats.Msg
	for _, p := range payloads {
		messages = append(messages, &nats.Msg{Subject: subject, Data: []byte(p)})
	}
	w.send(messages...)
}

func (w *world) orders() jetstream.Stream {
	w.t.Helper()
	stream, err := w.nats.JS.Stream(w.t.Context(), "ORDERS")
	check(w.t, err)
	return stream
}

// written returns "name=content" for each file in the sink's folder, hidden ones too.
func (w *world) written() (files []string) {
	for _, name := range w.sftp.Files("out") {
		files = append(files, name+"="+string(w.sftp.Read("out/"+name)))
	}
	return files
}

// collect is written for a receiver that takes the finished files away.
func (w *world) collect() (files []string) {
	for _, name := range w.sftp.Files("out") {
		if path.Base(name)[0] != '.' {
			files = append(files, name+"="+string(w.sftp.Read("out/"+name)))
			w.sftp.Remove("out/" + name)
		}
	}
	return files
}

func (w *world) notices(kind wire.Kind) (notices []wire.Notice) {
	for _, body := range w.nats.Payloads(wire.NoticeSubject("export", kind)) {
		var n wire.Notice
		check(w.t, json.Unmarshal([]byte(body), &n))
		notices = append(notices, n)
	}
	return notices
}

func (w *world) announced(kind wire.Kind) (paths []string) {
	for _, n := range w.notices(kind) {
		paths = append(paths, string(n.Path))
	}
	return paths
}

func (w *world) gaps() (gaps []wire.Gap) {
	for _, n := range w.notices(wire.SinkGap) {
		gaps = append(gaps, *n.Gap)
	}
	return gaps
}

func (w *world) rejected() []string { return w.nats.Payloads(wire.RejectSubject("export")) }

// forgetIDs makes the streams of rejects and notices as good as blind to duplicates, as after a long outage.
func (w *world) forgetIDs() {
	const least = 100 * time.Millisecond
	w.nats.Create(jetstream.StreamConfig{Name: wire.NoticeStream, Subjects: []string{wire.NoticeSubjects}, Duplicates: least})
	w.nats.Create(jetstream.StreamConfig{
		Name: wire.RejectStream, Subjects: []string{wire.RejectSubjects}, Duplicates: least, AllowBatchPublish: w.broker.AtLeast(2, 14),
	})
}

func (w *world) checkpoint() checkpoint.Sink {
	w.t.Helper()
	record, _, err := w.store.Sink("export").Load(w.t.Context())
	check(w.t, err)
	return record
}

func (w *world) wantAcknowledged() {
	w.t.Helper()
	if w.stream.Retention != jetstream.LimitsPolicy {
		eventually(w.t, "every event to be acknowledged", func() bool {
			info, err := w.orders().Info(w.t.Context(), jetstream.WithSubjectFilter(subject))
			return err == nil && info.State.Subjects[subject] == 0
		})
	}
}

func eachRetention(t *testing.T, test func(t *testing.T, w *world)) {
	for _, retention := range retentions {
		t.Run(retention.String(), func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t, retention))
		})
	}
}
