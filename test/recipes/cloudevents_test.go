//go:build unix

package recipes

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/binding"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/test/apptest"
)

// The binary mode of CloudEvents has the same headers on NATS as on HTTP, so the SDK's core module can read it.
func TestCloudEvents(t *testing.T) {
	recipe := pageBlock(t, "docs/guides/consumers.md", "CloudEvents", "yaml")
	w := apptest.New(t)
	modified := time.Date(2020, 2, 15, 4, 14, 0, 0, time.UTC)
	w.SFTP.PutAt("in/May orders.csv", []byte("id,price\n7,19.90\n8,0.10\n"), modified)
	options := "url: SFTP/in/\nreadLock: none\ninitialDelay: 0\nfields: {id: integer, price: decimal}\n" + recipe
	cfg := w.Config("sources:\n  orders:\n    " + strings.ReplaceAll(options, "\n", "\n    "))
	if err := sftpipe.New(cfg, sftpipe.Options{Logger: w.Log()}).Once(t.Context()); err != nil {
		t.Fatal(err)
	}
	messages := w.NATS.Messages("files.orders")
	if len(messages) != 2 {
		t.Fatalf("%d events", len(messages))
	}
	header := http.Header{}
	for name, values := range messages[1].Header {
		header.Set(name, values[0])
	}
	event, err := binding.ToEvent(t.Context(), cehttp.NewMessage(header, io.NopCloser(bytes.NewReader(messages[1].Data))))
	if err != nil {
		t.Fatal(err)
	}
	if err := event.Validate(); err != nil {
		t.Fatal(err)
	}
	if event.ID() != header.Get("File-Delivery")+"-2" || event.Source() != "/sftpipe/orders" || event.Subject() != "May orders.csv" ||
		!event.Time().Equal(modified) || event.DataContentType() != "application/json" || string(event.Data()) != `{"id":8,"price":0.10}` {
		t.Errorf("got %s", event)
	}
}
