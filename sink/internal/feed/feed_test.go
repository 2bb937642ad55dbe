package feed

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
)

func TestParseReply(t *testing.T) {
	for _, reply := range []string{"$JS.ACK.S.c.1.22.3.4000.5", "$JS.ACK._.hash.S.c.1.22.3.4000.5", "$JS.ACK.hub.hash.S.c.1.22.3.4000.5.more"} {
		if n, ok := parseReply(reply, ackPrefix(reply)); !ok || n != (numbers{1, 22, 3, 4000, 5}) {
			t.Errorf("%s: %v, %t", reply, n, ok)
		}
	}
	for _, reply := range []string{"_INBOX.x", "$JS.ACK.S.c.1.22.3", "$JS.ACK.S.c.1.x.3.4.5"} {
		if _, ok := parseReply(reply, ackPrefix(reply)); ok {
			t.Errorf("%s is accepted", reply)
		}
	}
}

func TestTakeNoticesLossAndRepeats(t *testing.T) {
	for numbers, inOrder := range map[string]bool{"1.9.2.0.0": true, "1.9.3.0.0": false, "2.7.2.0.0": false} {
		f := &Feed{due: 2 * mostPullBytes}
		_, first := f.Take(&nats.Msg{Reply: "$JS.ACK.S.c.1.7.1.0.0"})
		if _, err := f.Take(&nats.Msg{Reply: "$JS.ACK.S.c." + numbers}); first != nil || (err == nil) != inOrder {
			t.Errorf("%s: %v, %v", numbers, first, err)
		}
	}
}

func FuzzParseReply(f *testing.F) {
	f.Add("$JS.ACK.S.c.1.2.3.4.5", uint64(1))
	f.Fuzz(func(t *testing.T, junk string, sequence uint64) {
		parseReply(junk, ackPrefix(junk))
		reply := fmt.Sprintf("$JS.ACK.S.c.1.%d.3.4.5", sequence)
		if n, ok := parseReply(reply, ackPrefix(reply)); !ok || n.sequence != sequence {
			t.Errorf("%s: %v", reply, n)
		}
	})
}
