package sftp

import (
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var everyKind = []sftptest.Kind{sftptest.InProcess, sftptest.OpenSSH, sftptest.ProFTPD}

func optionsFor(s *sftptest.Server) Options {
	return Options{Addr: s.Addr, Username: s.User, PrivateKey: s.Key(), SoTimeout: 20 * time.Second}
}

func newServer(t testing.TB, o Options) *Server {
	t.Helper()
	server, err := New(o)
	check(t, err)
	t.Cleanup(server.Disconnect)
	return server
}

func connect(t testing.TB, o Options) *Conn {
	t.Helper()
	server := newServer(t, o)
	server.habits.keepsFiles.Store(true) // so that the first files are read ahead too
	c, err := server.Connect(t.Context())
	check(t, err)
	return c.(*Conn)
}

// tryLogin connects, makes one request and leaves.
func tryLogin(t testing.TB, o Options) error {
	t.Helper()
	server := newServer(t, o)
	defer server.Disconnect()
	c, err := server.Connect(t.Context())
	if err == nil {
		_, err = c.Stat(t.Context(), ".")
	}
	return err
}

func open(t testing.TB, c *Conn, name string) remote.Reader {
	t.Helper()
	e, err := c.Stat(t.Context(), name)
	check(t, err)
	return openEntry(t, c, e)
}

// openListed opens a file as the listing describes it.
func openListed(t testing.TB, c *Conn, name string) remote.Reader {
	t.Helper()
	entries, err := c.List(t.Context(), ".")
	check(t, err)
	return openEntry(t, c, entries[slices.IndexFunc(entries, func(e remote.Entry) bool { return e.Name == name })])
}

// openAll opens every listed file ahead, the last one first.
func openAll(t testing.TB, c *Conn) []remote.Reader {
	t.Helper()
	entries, err := c.List(t.Context(), ".")
	check(t, err)
	readers := make([]remote.Reader, len(entries))
	for i, e := range slices.Backward(entries) {
		readers[i] = openEntry(t, c, e)
	}
	return readers
}

func openEntry(t testing.TB, c *Conn, e remote.Entry) remote.Reader {
	t.Helper()
	r, err := c.Open(t.Context(), e.Name, e.Size, e.ModTime)
	check(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(data)
	return data
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error, mentions ...string) {
	t.Helper()
	if err == nil || want != nil && !errors.Is(err, want) || errors.Is(err, io.EOF) {
		t.Fatalf("got error %v, want %v", err, want)
	}
	for _, mention := range mentions {
		if !strings.Contains(err.Error(), mention) {
			t.Errorf("error %q does not mention %q", err, mention)
		}
	}
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still not: %s", what)
		}
	}
}

func inFlight(c *Conn) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pending)
}

// stall makes the server sit on requests of one kind until the returned function is called.
func stall(s *sftptest.Server, op sftptest.Op) (resume func()) {
	resumed := make(chan struct{})
	s.OnRequest(func(r sftptest.Request) error {
		if r.Op == op {
			select {
			case <-resumed:
			case <-r.Done:
			}
		}
		return nil
	})
	return func() { close(resumed) }
}
