//go:build linux

package speed

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// limitRate is the most that any source could reach: events a second of a client that has them ready, with sftpipe's
// headers, and publishes them in one fast-ingest batch.
func (w *world) limitRate(events int) float64 {
	const inFlight = 16_000
	conn := w.nats.JS.Conn()
	inbox := conn.NewInbox()
	acks, err := conn.SubscribeSync(inbox + ".>")
	check(w.b, err)
	acknowledged, ended := 0, false
	awaitAck := func() {
		m, err := acks.NextMsg(time.Minute)
		check(w.b, err)
		var ack struct {
			Type     string `json:"type"`
			Sequence int    `json:"seq"`
		}
		check(w.b, json.Unmarshal(m.Data, &ack))
		acknowledged = ack.Sequence
		ended = ack.Type == ""
	}
	number := make([]string, 1)
	m := &nats.Msg{
		Subject: subject,
		Header:  nats.Header{wire.FilePath: {"000000.csv"}, wire.FileDelivery: {wire.NewID()}, wire.FileRecord: number},
		Data:    fmt.Appendf(nil, jsonOrders.item, events),
	}
	began := time.Now()
	for n := 1; n <= events; n++ {
		operation := ".1.$FI"
		switch n {
		case 1:
			operation = ".0.$FI"
		case events:
			operation = ".2.$FI"
		}
		number[0] = strconv.Itoa(n)
		m.Reply = inbox + ".batch.500.fail." + number[0] + operation
		check(w.b, conn.PublishMsg(m))
		for n-acknowledged > inFlight && !ended {
			awaitAck()
		}
	}
	for !ended {
		awaitAck()
	}
	took := time.Since(began)
	if got := w.stored(); got != events {
		w.b.Fatalf("%d of %d events were stored", got, events)
	}
	return float64(events) / took.Seconds()
}
