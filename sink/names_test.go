package sink

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestNamesThatDifferOnlyInCase(t *testing.T) {
	t.Parallel()
	names := list("first", "second", "acme", "ACME")
	event := func(name string) string { return fmt.Sprintf(`{"to":%q}`, name) }
	file := func(name, to string) string { return name + ".txt=" + event(to) + "\n" }
	for _, rotation := range list("rotateEvents: 1", "rotateEvents: 2") {
		options := `fileName: "${json.to}.txt", numbered: false, ` + rotation
		start := func(ignoresCase bool) *world {
			w := newWorldOn(t, jetstream.LimitsPolicy, sftptest.Start(t, sftptest.Options{RenameOverwrites: true, IgnoresCase: ignoresCase}))
			w.sftp.OnRequest(func(r sftptest.Request) error {
				if r.Op == sftptest.Rename {
					time.Sleep(20 * time.Millisecond) // so that the requests for the next file overtake it
				}
				return nil
			})
			for _, name := range names {
				w.publish(event(name))
			}
			return w
		}

		w := start(false)
		w.once(options)
		want(t, "files", w.written(), file("ACME", "ACME"), file("acme", "acme"), file("first", "first"), file("second", "second"))

		w = start(true)
		s := w.sink(options)
		wantError(t, w.drain(s), "ACME.txt already exists")
		want(t, "files", w.collect(), file("acme", "acme"), file("first", "first"), file("second", "second"))
		check(t, w.drain(s))
		want(t, "files", w.written(), file("acme", "ACME"))
	}
}
