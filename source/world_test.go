package source_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/nats-io/nats-server/v2/server"
	"go.uber.org/goleak"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source"
	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const subject = "files.orders"

// world is an SFTP server with the folder in/, and a broker, for the source "orders".
type world struct {
	t    *testing.T
	sftp *sftptest.Server
	nats *natstest.Server
	// top is YAML for the top level of the configuration.
	top string

	mu     sync.Mutex // guards logged
	logged bytes.Buffer
}

func newWorld(t *testing.T, changes ...func(*server.Options)) *world {
	t.Parallel()
	return worldOn(t, sftptest.Start(t, sftptest.Options{}), changes...)
}

func worldOn(t *testing.T, sftp *sftptest.Server, changes ...func(*server.Options)) *world {
	w := &world{t: t, sftp: sftp, nats: natstest.Start(t, changes...)}
	sftp.Put("in/.keep", nil)
	sftp.Remove("in/.keep")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.log())
		}
	})
	return w
}

func (w *world) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logged.Write(p)
}

func (w *world) log() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logged.String()
}

// config makes a configuration from lines of YAML, which replace the test's quick defaults.
func (w *world) config(options ...string) *config.Config {
	w.t.Helper()
	for _, standard := range []string{
		"url: " + w.sftp.URL("in"), "username: " + w.sftp.User, "privateKeyFile: " + w.sftp.KeyFile, "ignoreHeaderLine: true",
		"initialDelay: 0", "delay: 10ms", "readLock: none", "sortBy: file:name", "reconnectDelay: 10ms",
	} {
		key, _, _ := strings.Cut(standard, " ")
		if !slices.ContainsFunc(options, func(o string) bool { return strings.HasPrefix(o, key) }) {
			options = append(options, standard)
		}
	}
	text := fmt.Sprintf("%s\nsources:\n  orders:\n    %s\n", w.top, strings.Join(options, "\n    "))
	cfg, err := config.Parse([]byte(text), []string{"NATS_URL=" + w.nats.URL()})
	w.check(err)
	return cfg
}

func (w *world) app(options ...string) *sftpipe.Connector {
	w.t.Helper()
	return sftpipe.New(w.config(options...), sftpipe.Options{Logger: slog.New(slog.NewTextHandler(w, nil))})
}

// once is "run --once", which must succeed.
func (w *world) once(options ...string) {
	w.t.Helper()
	w.check(w.app(options...).Once(w.t.Context()))
}

// onceFails is "run --once", which must fail with these words.
func (w *world) onceFails(words string, options ...string) {
	w.t.Helper()
	if err := w.app(options...).Once(w.t.Context()); err == nil || !strings.Contains(err.Error(), words) {
		w.t.Fatalf("the run ended with %v, want an error with %q", err, words)
	}
}

// running is a source in the background.
type running struct {
	connector *sftpipe.Connector
	w         *world
	stop      func()
}

func (w *world) run(options ...string) *running {
	w.t.Helper()
	a := w.app(options...)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- a.Run(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			w.t.Error(err)
		}
	})
	w.t.Cleanup(stop)
	return &running{a, w, stop}
}

func (r *running) Report() sftpipe.Report { return r.connector.Status()[0].Report }

// polls waits until the source has begun and ended a few more polls.
func (r *running) polls() {
	r.w.t.Helper()
	for range 3 {
		last := r.Report().Backlog.Polled
		r.w.eventually("another poll", func() bool { return r.Report().Backlog.Polled.After(last) })
	}
}

func (r *running) awaitProblem(words string) {
	r.w.t.Helper()
	r.w.eventually("a problem with "+words, func() bool { return strings.Contains(strings.Join(r.Report().Problems, "\n"), words) })
}

func (r *running) awaitHealthy() {
	r.w.t.Helper()
	r.w.eventually("no problem", func() bool { return len(r.Report().Problems) == 0 })
}

// source returns the source as a command gets it.
func (w *world) source(options ...string) *source.Source {
	w.t.Helper()
	client, err := sftpipe.Visit(w.t.Context(), w.config(options...), sftpipe.Options{})
	w.check(err)
	w.t.Cleanup(client.Close)
	s, err := client.Source("orders", &health.Board{}, true)
	w.check(err)
	w.t.Cleanup(s.Server.Disconnect)
	return s
}

func (w *world) entries() checkpoint.Files {
	w.t.Helper()
	store, err := checkpoint.Open(w.t.Context(), w.nats.Connect(), "sftpipe")
	w.check(err)
	return store.Files("orders")
}

func (w *world) eventually(what string, ok func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("never: %s", what)
		}
	}
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// rows is a CSV file with the ids from first up to, and not including, end.
func rows(first, end int) []byte { return []byte("id,city\n" + more(first, end)) }

func more(first, end int) string {
	var b strings.Builder
	for i := first; i < end; i++ {
		fmt.Fprintf(&b, "%d,Leeds\n", i)
	}
	return b.String()
}

func (w *world) put(name, content string) { w.sftp.Put("in/"+name, []byte(content)) }

// wantIDs checks that the events are those of rows, for each pair of first and end in turn.
func (w *world) wantIDs(ranges ...int) {
	w.t.Helper()
	var want []string
	for r := range slices.Chunk(ranges, 2) {
		for i := r[0]; i < r[1]; i++ {
			want = append(want, fmt.Sprintf(`{"id":"%d","city":"Leeds"}`, i))
		}
	}
	if got := w.nats.Payloads(subject); !slices.Equal(got, want) {
		w.t.Errorf("%d events, want %d: %.600s", len(got), len(want), cmp.Diff(want, got))
	}
}

func (w *world) awaitEvents(n int) {
	w.t.Helper()
	w.eventually(fmt.Sprint(n, " events"), func() bool {
		stream, err := w.nats.JS.Stream(w.t.Context(), "SFTPIPE_ORDERS")
		return err == nil && stream.CachedInfo().State.Msgs >= uint64(n)
	})
}

// headers returns a header's values in the order of the events, each run of one value once.
func (w *world) headers(name string) []string {
	return slices.Compact(headersOf(w.nats.Messages("files.>"), name))
}

func headersOf(messages []*broker.Stored, name string) (values []string) {
	for _, m := range messages {
		values = append(values, m.Header.Get(name))
	}
	return values
}

func (w *world) notices(kind wire.Kind) (notices []wire.Notice) {
	w.t.Helper()
	for _, m := range w.nats.Messages(wire.NoticeSubject("orders", kind)) {
		var n wire.Notice
		w.check(json.Unmarshal(m.Data, &n))
		notices = append(notices, n)
	}
	return notices
}

func (w *world) awaitNotice(kind wire.Kind, n int) wire.Notice {
	w.t.Helper()
	w.eventually(fmt.Sprint("notice ", n, " of ", kind), func() bool { return len(w.notices(kind)) >= n })
	return w.notices(kind)[n-1]
}

func (w *world) wantFiles(names ...string) {
	w.t.Helper()
	equal(w.t, "files", w.sftp.Files("in"), names)
}

func (w *world) awaitFiles(names ...string) {
	w.t.Helper()
	w.eventually(fmt.Sprint("the files ", names), func() bool { return slices.Equal(w.sftp.Files("in"), names) })
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("no %q in %q", word, text)
		}
	}
}

// onFirst has a hook deal with the first request of a kind for a path.
func (w *world) onFirst(op sftptest.Op, path string, hook func() error) {
	var once sync.Once
	w.sftp.OnRequest(func(r sftptest.Request) (err error) {
		if r.Op == op && strings.HasPrefix(r.Path, path) {
			once.Do(func() { err = hook() })
		}
		return err
	})
}
