//go:build linux

package speed

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/test/rig"
)

var peerBinary = flag.String("peer", "", "the absolute path of a Bento binary to measure beside sftpipe")

// peerPatience ends a slow run of the peer, which is then rated by what it has done.
const peerPatience = 20 * time.Second

// measurePeer gives Bento the same job.
func (l workload) measurePeer(b *testing.B) outcome {
	w, done := l.prepare(b)
	defer w.close()
	server := fmt.Sprintf("address: %q, credentials: {username: %q, private_key_file: %q}", w.addr, w.sftp.User, w.sftp.KeyFile)
	broker := fmt.Sprintf("urls: [%q], subject: %s", w.natsURL, subject)
	read := func(scanner, processors string) string {
		if processors != "" {
			processors = ", processors: [" + processors + "]"
		}
		return fmt.Sprintf(`{sftp: {%s, paths: ["in/*"], scanner: {%s: {}}}%s}`, server, scanner, processors)
	}
	const oneByOne, elements = "{split: {size: 1}}", "{unarchive: {format: json_array}}, {split: {size: 1}}"
	input, output := read("csv", ""), "{nats_jetstream: {"+broker+"}}"
	switch {
	case l.files == 0:
		const batch = 1000
		path := "out/orders.txt"
		if l.perFile < batch {
			path = "out/${! uuid_v4() }"
		}
		input = fmt.Sprintf("{batched: {child: {nats_jetstream: {%s, durable: peer, max_ack_pending: 20000}}, "+
			"policy: {count: %d, period: 100ms, processors: [{archive: {format: lines}}]}}}", broker, min(l.perFile, batch))
		output = fmt.Sprintf("{sftp: {%s, path: %q, codec: lines}}", server, path)
	case l.format == jsonOrders:
		input = read("to_the_end", "{mapping: root = this.orders}, "+elements)
	case l.format == xmlOrders:
		input = read("to_the_end", "{xml: {operator: to_json}}, {mapping: root = this.orders.order}, "+elements)
	case l.files == 1 && l.rtt > 0: // where reading the file whole is far quicker than its streaming scanner
		input = read("to_the_end", "{unarchive: {format: csv}}, "+oneByOne)
	}
	// It would exit at the end of its input, before its memory has been read.
	const endless = "{generate: {interval: 1h, mapping: root = deleted()}}"
	config := fmt.Sprintf("http: {enabled: false}\ninput: {broker: {inputs: [%s, %s]}}\noutput: %s\n", input, endless, output)
	o := w.race(func() bool { return done() >= l.events }, peerPatience, *peerBinary, "-c", rig.Config(b, config))
	o.done = done()
	if o.done == 0 {
		b.Fatal("the peer has done nothing")
	}
	return o
}
