//go:build unix

package recipes

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/wire"
)

func TestREADME(t *testing.T) {
	g := newGuide(t, "README.md")
	g.useEmbeddedBroker()
	g.write("sftpipe.yaml", g.config(intro))
	g.server.Put("outbox/orders.csv", []byte(g.block(intro, "csv")))
	wantWords(t, g.run("sftpipe check", 0), "orders.csv")
	g.run("sftpipe run --once", 0)
	wantWords(t, g.run("sftpipe tail orders", 0), g.lines(intro, "json")...)
	wantWords(t, g.run("sftpipe tail orders --json", 0), `"subject":"files.orders"`)
}

func TestPriceListGuide(t *testing.T) {
	g := newGuide(t, "docs/guides/price-list.md")
	list := g.block(intro, "csv")
	events := g.lines("Try it", "json")
	reason := g.lines("Try it", "text")[0]
	g.write("prices.csv", list)
	wantWords(t, g.run(g.block("Start from the sample", "sh"), 0), "fields:", "Artikel-Nr.")
	g.write("sftpipe.yaml", g.config("Start from the sample"))
	wantWords(t, g.run(g.block("Try it", "sh"), 1), events[0], events[1], reason)

	g.server.Put("outbox/prices.csv", []byte(list))
	commands := g.lines("Run it", "sh")
	g.run(commands[0], 0)
	g.run(commands[1], 1)
	wantWords(t, g.run(commands[2], 0), events...)
	wantWords(t, g.run(commands[3], 0), "00125;auf Anfrage")

	g.server.Put("outbox/same.csv", []byte(list))
	g.server.Put("outbox/wrong.csv", []byte(strings.Replace(list, "Summe;4", "Summe;5", 1)))
	g.server.Put("outbox/windows.csv", []byte(strings.ReplaceAll(list, "ü", "\xfc")))
	wantWords(t, g.run(commands[1], 1), "the trailer gives 5", "charset")
	want(t, "events", g.nats.Payloads("prices.updated"), events...)
	want(t, "files", g.server.Files("outbox"), ".done/prices.csv", ".done/same.csv", ".failed/windows.csv", ".failed/wrong.csv")

	repair := g.lines("Correct the reject", "sh")
	g.run(repair[0], 0)
	exported, err := os.ReadFile(filepath.Join(g.dir, "corrected.csv"))
	check(t, err)
	g.write("corrected.csv", strings.Replace(string(exported), "auf Anfrage", "5,00", 1))
	g.run(repair[1], 0)
	want(t, "the repaired event", g.nats.Payloads("prices.updated")[len(events):], g.lines("Correct the reject", "json")...)
}

func TestBankGuide(t *testing.T) {
	g := newGuide(t, "docs/guides/bank.md")
	g.write("sftpipe.yaml", g.config(intro))
	g.server.Put("outbox/statement.xml", []byte(g.block("Statements", "xml")))
	g.server.Put("outbox/again.xml", []byte(g.block("Statements", "xml")))
	check(t, os.Mkdir(g.server.Path("inbox"), 0o755))
	g.nats.Create(jetstream.StreamConfig{Name: "PAYMENTS", Subjects: []string{"bank.payments"}})
	for _, payment := range g.lines("Payments", "json") {
		_, err := g.nats.JS.Publish(t.Context(), "bank.payments", []byte(payment))
		check(t, err)
	}
	g.run("sftpipe run --once", 0)
	want(t, "entries", g.nats.Payloads("bank.entries.CH9300762011623852957"), g.lines("Statements", "json")...)
	want(t, "files", g.server.Files("inbox"), "payments-000001.csv", "payments-000001.csv.ok")
	want(t, "payments", []string{string(g.server.Read("inbox/payments-000001.csv"))}, g.block("Payments", "csv"))
}

func TestEDIGuide(t *testing.T) {
	g := newGuide(t, "docs/guides/edi-orders.md")
	interchange := g.block(intro, "edi")
	g.write("orders.edi", interchange)
	wantWords(t, g.run(g.block("See the segments", "sh"), 0), `["BEG","00","SA","PO-1001"`)

	g.write("sftpipe.yaml", g.config("Choose the fields"))
	g.server.Put("outbox/order.txt", []byte(interchange))
	g.server.Put("outbox/invoice.txt", []byte(strings.NewReplacer("ST*850", "ST*810", "BEG*", "BIG*").Replace(interchange)))
	g.run("sftpipe run --once", 0)
	g.server.Put("outbox/wrong.txt", []byte(strings.Replace(interchange, "GE*1*", "GE*2*", 1)))
	g.run("sftpipe run --once", 1)
	want(t, "orders", g.nats.Payloads("orders.ACME"), g.lines("Choose the fields", "json")...)
	want(t, "files", g.server.Files("outbox"), ".done/invoice.txt", ".done/order.txt", ".failed/wrong.txt")
}

// The test of examples/complete covers the page's section on complete files.
func TestConsumerGuide(t *testing.T) {
	g := newGuide(t, "docs/guides/consumers.md")
	g.write("sftpipe.yaml", g.config(intro))
	g.server.Put("outbox/a.csv", []byte(g.block(intro, "csv")))
	g.run("sftpipe run --once", 0)

	consumer, err := g.nats.JS.CreateConsumer(t.Context(), "SFTPIPE_ORDERS", jetstream.ConsumerConfig{Durable: "shop", FilterSubject: "orders.CH", MaxAckPending: 1})
	check(t, err)
	event, err := consumer.Next()
	check(t, err)
	headers, payload, _ := strings.Cut(g.block("Reading events", "http"), "\n\n")
	want(t, "payload", []string{string(event.Data())}, strings.TrimSpace(payload))
	for header := range strings.SplitSeq(headers, "\n") {
		name, value, _ := strings.Cut(header, ": ")
		want(t, name, event.Headers().Values(name), value)
	}
	if event.Headers().Get(wire.FileDelivery) == "" {
		t.Error("the event names no delivery")
	}
}

func TestEmbeddingGuide(t *testing.T) {
	g := newGuide(t, "docs/guides/embedding.md")
	source, err := os.ReadFile(filepath.Join(moduleRoot, "examples/embed/main.go"))
	check(t, err)
	wantWords(t, string(source), g.block(intro, "yaml"))
	wantWords(t, strings.ReplaceAll(string(source), "\n\t", "\n"), g.block(intro, "go"))

	g.write("inbox/orders.csv", g.block(intro, "csv"))
	addresses := strings.NewReplacer("nats://localhost:4222", g.nats.URL(), "/srv/inbox", filepath.Join(g.dir, "inbox"))
	g.dir, err = filepath.Abs(moduleRoot)
	check(t, err)
	wantWords(t, g.run(addresses.Replace(g.block(intro, "sh")), 0), "orders: 2 events")
	want(t, "events", g.nats.Payloads("orders.new"), g.lines(intro, "json")...)
}
