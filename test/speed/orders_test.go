//go:build linux

package speed

import (
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// format is a way to write orders. item is formatted from an order's number.
type format struct{ ext, head, item, between, tail, option string }

var (
	csvOrders = format{
		ext: "csv", head: "id,customer,sku,quantity,price,placed\n", option: "ignoreHeaderLine: true",
		item: "%d,Customer %[1]d,SKU-%06[1]d,3,19.90,2026-03-01T10:15:00Z\n",
	}
	jsonOrders = format{
		ext: "json", head: `{"orders":[`, between: ",\n", tail: "]}", option: `jsonPath: "$.orders[*]"`,
		item: `{"id":%d,"customer":"Customer %[1]d","sku":"SKU-%06[1]d","quantity":3,"price":19.90,"placed":"2026-03-01T10:15:00Z"}`,
	}
	xmlOrders = format{
		ext: "xml", head: "<orders>\n", tail: "</orders>", option: "xPath: //order",
		item: `<order id="%d"><customer>Customer %[1]d</customer><sku>SKU-%06[1]d</sku><quantity>3</quantity><price>19.90</price>` +
			"<placed>2026-03-01T10:15:00Z</placed></order>\n",
	}
)

// putOrders writes files that hold so many orders each.
func (w *world) putOrders(dir string, f format, files, each int) {
	for n := range files {
		text := []byte(f.head)
		for i := range each {
			if i > 0 {
				text = append(text, f.between...)
			}
			text = fmt.Appendf(text, f.item, n*each+i)
		}
		w.sftp.Put(fmt.Sprintf("%s/%06d.%s", dir, n, f.ext), append(text, f.tail...))
	}
}

// fill publishes orders for a sink, and returns their size as lines.
func (w *world) fill(events int) (size int) {
	w.publish(events, func(i int) *nats.Msg {
		m := &nats.Msg{Subject: subject, Data: fmt.Appendf(nil, jsonOrders.item, i)}
		size += len(m.Data) + 1
		return m
	})
	return size
}

func (w *world) publish(events int, message func(int) *nats.Msg) {
	for i := range events {
		_, err := w.nats.JS.PublishMsgAsync(message(i), jetstream.WithStallWait(time.Minute))
		check(w.b, err)
	}
	<-w.nats.JS.PublishAsyncComplete()
	if got := w.stored(); got != events {
		w.b.Fatalf("%d of %d events were stored", got, events)
	}
}
