//go:build unix

package servers

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const subject = "orders.new"

// options are a part of a configuration.
type options = map[string]any

// world is a server, a broker, and the workflows between them.
type world struct {
	t              *testing.T
	server         server
	nats           *natstest.Server
	sources, sinks options
}

func newWorld(t *testing.T, s server) *world {
	return &world{t: t, server: s, nats: natstest.Start(t), sources: options{}, sinks: options{}}
}

func (w *world) workflow(dir string, usual, more options) options {
	o := options{"url": w.server.url + dir + "/", "subject": subject, "username": w.server.user, "privateKeyFile": w.server.keyFile}
	maps.Copy(o, usual)
	maps.Copy(o, more)
	return o
}

// source adds a source on a folder. Unless more says otherwise, it takes files as soon as it sees them.
func (w *world) source(name, dir string, more options) {
	usual := options{"initialDelay": "0s", "delay": "50ms", "readLock": "none", "sortBy": "file:name"}
	w.sources[name] = w.workflow(dir, usual, more)
}

func (w *world) sink(name, dir string, more options) { w.sinks[name] = w.workflow(dir, nil, more) }

func (w *world) start(args ...string) *rig.Process {
	w.t.Helper()
	config := options{"nats": options{"url": w.nats.URL()}, "http": options{"listen": "off"}, "sources": w.sources, "sinks": w.sinks}
	text, err := json.Marshal(config)
	check(w.t, err)
	return rig.Start(w.t, rig.Binary(w.t), append(args, "-c", rig.Config(w.t, string(text)))...)
}

// exits runs a command to its end, checks its exit status, and returns its output.
func (w *world) exits(status int, args ...string) string {
	w.t.Helper()
	p := w.start(args...)
	want(w.t, "exit status", []int{p.Wait().ExitCode()}, status)
	return p.Output()
}

func (w *world) once() { w.exits(0, "run", "--once") }

// orders returns a CSV file with n rows, numbered from first.
func orders(first, n int) []byte {
	text := []byte("id,note\n")
	for i := first; i < first+n; i++ {
		text = fmt.Appendf(text, "%d,%0100d\n", i, i)
	}
	return text
}

// events returns what the first n rows become.
func events(n int) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprintf(`{"id":"%d","note":"%0100d"}`, i, i)
	}
	return all
}

func (w *world) wantEvents(n int) {
	w.t.Helper()
	want(w.t, "events", w.nats.Payloads(subject), events(n)...)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T comparable](t *testing.T, what string, got []T, wanted ...T) {
	t.Helper()
	if !slices.Equal(got, wanted) {
		t.Fatalf("%s: got %d, want %d (-want +got):\n%.2000s", what, len(got), len(wanted), cmp.Diff(wanted, got, cmpopts.EquateEmpty()))
	}
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("no %q in:\n%s", word, text)
		}
	}
}
