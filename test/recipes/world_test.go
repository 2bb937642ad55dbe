//go:build unix

// Package recipes runs the real program on the configurations in the README, the guides and docs/batches.md, and checks
// the manual's links. A test changes only addresses, logins and waiting times, and the options that it names.
package recipes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/porttest"
	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestMain(m *testing.M) { rig.Main(m) }

// block returns the first block of code in a language under a heading of the page on batches.
func block(t *testing.T, heading, language string) string {
	t.Helper()
	return pageBlock(t, "docs/batches.md", heading, language)
}

// options are a part of a configuration.
type options = map[string]any

// world is a broker, the partner's server and the warehouse's, and a recipe that is pointed at them.
type world struct {
	t                  *testing.T
	nats               *natstest.Server
	partner, warehouse *sftptest.Server
	// link carries the connections to the partner.
	link *sftptest.Link

	workflow              string
	config, source, batch options
}

func newWorld(t *testing.T, heading string) *world {
	t.Helper()
	t.Parallel()
	w := &world{t: t, nats: natstest.Start(t), partner: sftptest.Start(t, sftptest.Options{}), warehouse: sftptest.Start(t, sftptest.Options{})}
	w.link = sftptest.StartLink(t, w.partner.Addr, 0)
	check(t, os.Mkdir(w.partner.Path("outbox"), 0o755))
	hosts := strings.NewReplacer("partner.example", w.link.Addr, "warehouse.example", w.warehouse.Addr)
	check(t, yaml.Unmarshal([]byte(hosts.Replace(block(t, heading, "yaml"))), &w.config))
	for section, server := range map[string]*sftptest.Server{"sources": w.partner, "sinks": w.warehouse} {
		workflows, _ := w.config[section].(options)
		for name, workflow := range workflows {
			o := workflow.(options)
			if o["username"], o["privateKeyFile"] = server.User, server.KeyFile; section == "sources" {
				w.workflow, w.source, w.batch = name, o, o["batch"].(options)
			}
		}
	}
	w.source["initialDelay"], w.source["delay"], w.source["readLockCheckInterval"] = "0s", "50ms", "50ms"
	w.config["nats"], w.config["http"], w.config["checkpoint"] = options{"url": w.nats.URL()}, options{"listen": "off"}, options{"leaseTimeout": "2s"}
	return w
}

// command starts the program on the configuration as it is now, less a section if one is named.
func (w *world) command(without string, args ...string) *rig.Process {
	w.t.Helper()
	config := options{}
	for section, content := range w.config {
		if section != without {
			config[section] = content
		}
	}
	text, err := json.Marshal(config)
	check(w.t, err)
	return rig.Start(w.t, rig.Binary(w.t), append(args, "-c", rig.Config(w.t, string(text)))...)
}

func (w *world) run() *rig.Process { return w.command("", "run") }

// once runs to the end, checks the exit status, and returns the output.
func (w *world) once(status int) string {
	w.t.Helper()
	return w.exits(w.command("", "run", "--once"), status)
}

func (w *world) exits(p *rig.Process, status int) string {
	w.t.Helper()
	want(w.t, "exit status", []int{p.Wait().ExitCode()}, status)
	return p.Output()
}

// serveHealth has the next process serve HTTP, and returns a wait for the status of its /readyz.
func (w *world) serveHealth() (await func(status int)) {
	addr := porttest.Reserve(w.t)
	w.config["http"] = options{"listen": addr}
	return func(status int) {
		w.t.Helper()
		rig.Await(w.t, fmt.Sprint("/readyz to answer ", status), func() bool {
			r, err := http.Get("http://" + addr + "/readyz")
			return err == nil && r.Body.Close() == nil && r.StatusCode == status
		})
	}
}

func (w *world) put(rows int, names ...string) {
	var text strings.Builder
	text.WriteString("id,note\n")
	for i := range rows {
		fmt.Fprintf(&text, "%d,%0200d\n", i+1, 0)
	}
	for _, name := range names {
		w.partner.Put("outbox/"+name, []byte(text.String()))
	}
}

// awaitPolls returns when the source has listed often enough to have taken whatever it would.
func (w *world) awaitPolls() {
	w.t.Helper()
	enough := w.partner.Requests(sftptest.List) + 6
	rig.Await(w.t, "more polls", func() bool { return w.partner.Requests(sftptest.List) >= enough })
}

// stall makes a server hang at one file's byte, for the first connection that gets there, until that ends or release is called.
func stall(t *testing.T, server *sftptest.Server, op sftptest.Op, name string, offset int64) (await, release func()) {
	reached, released := make(chan struct{}), make(chan struct{})
	var first sync.Once
	server.OnRequest(func(r sftptest.Request) error {
		hang := false
		if r.Op == op && strings.Contains(r.Path, name) && r.Offset >= offset {
			first.Do(func() { hang = true })
		}
		if hang {
			close(reached)
			select {
			case <-r.Done:
			case <-released:
			}
		}
		return nil
	})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return func() {
		t.Helper()
		select {
		case <-reached:
		case <-time.After(rig.Timeout):
			t.Fatalf("byte %d of %s was never reached", offset, name)
		}
	}, release
}

func (w *world) notices(workflow string, kind wire.Kind) (notices []wire.Notice) {
	for _, body := range w.nats.Payloads(wire.NoticeSubject(cmp.Or(workflow, w.workflow), kind)) {
		var n wire.Notice
		check(w.t, json.Unmarshal([]byte(body), &n))
		notices = append(notices, n)
	}
	return notices
}

// notice waits for the source's nth notice of a kind.
func (w *world) notice(kind wire.Kind, n int) wire.Notice {
	w.t.Helper()
	rig.Await(w.t, fmt.Sprintf("notice %d of the kind %s", n, kind), func() bool { return len(w.notices("", kind)) >= n })
	return w.notices("", kind)[n-1]
}

// delivered returns the files that the source has stored whole, in order.
func (w *world) delivered() (names []string) {
	for _, n := range w.notices("", wire.FileCompleted) {
		names = append(names, string(n.Path))
	}
	return names
}

func (w *world) wantDelivered(names ...string) {
	w.t.Helper()
	want(w.t, "files delivered", slices.Sorted(slices.Values(w.delivered())), slices.Sorted(slices.Values(names))...)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T any](t *testing.T, what string, got []T, wanted ...T) {
	t.Helper()
	if diff := gocmp.Diff(wanted, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%.2000s", what, diff)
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
