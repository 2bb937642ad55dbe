//go:build unix

package repair_test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// An earlier release stored a set that a field rejected as its JSON event, not as its own text.
func TestAnEDIRejectThatIsStoredAsJSON(t *testing.T) {
	const set = `{"standard":"edifact","sender":"ACME","receiver":"SHOP","interchange":"7","type":"ORDERS","control":"1",` +
		`"segments":[["UNH","1","ORDERS"],["QTY","bad"],["UNT","3","1"]]}`
	const options = "fileType: edi, fields: {sender: {}, n: {from: segments.1.1, type: "
	w := newWorld(t)
	w.SFTP.Put("in/.keep", nil)
	w.once(orders(options + "integer}}"))
	_, err := w.NATS.JS.PublishMsg(t.Context(), &nats.Msg{Subject: "sftpipe.rejects.orders", Data: []byte(set), Header: nats.Header{
		wire.FilePath: {"a.edi"}, wire.FileDelivery: {"OLD"}, wire.FileRecord: {"1"}, wire.RejectReason: {`field n: "bad" is not a number`},
		wire.RejectOrigin: {`{"format":"json","bom":true}`},
	}})
	w.check(err)

	client := w.client(orders(options + "string}}"))
	w.wantOpen(client, "orders", 1)
	if export := w.export(client, "a.edi"); !strings.Contains(export, set) {
		t.Errorf("the export is %q", export)
	}
	w.retry(client)
	w.wantEvents(`{"sender":"ACME","n":"bad"}`)
	w.wantOpen(client, "orders", 0)
}
