package feed

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/internal/wire"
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
		p := &puller{due: 2 * maxPullBytes}
		_, first := p.take(&nats.Msg{Reply: "$JS.ACK.S.c.1.7.1.0.0"})
		if _, err := p.take(&nats.Msg{Reply: "$JS.ACK.S.c." + numbers}); first != nil || (err == nil) != inOrder {
			t.Errorf("%s: %v, %v", numbers, first, err)
		}
	}
}

func TestPullsFollowTheLink(t *testing.T) {
	var now time.Time
	size := pullSize{bytes: firstPullBytes, limit: maxPullBytes, since: now}
	for _, rate := range []int{100 << 20, 1 << 20, 50 << 10, 500 << 10} {
		const event = 1 << 10
		for start := now; now.Sub(start) < time.Minute; {
			now = now.Add(event * time.Second / time.Duration(rate))
			size.add(event, func() time.Time { return now })
		}
		queued := time.Duration(2*size.bytes) * time.Second / time.Duration(rate)
		if queued > slowPulls || queued < fastPulls && size.bytes != maxPullBytes {
			t.Errorf("at %d bytes a second, two pulls of %d take %s", rate, size.bytes, queued)
		}
	}
}

func TestUnannounced(t *testing.T) {
	gap := func(first, last uint64) wire.Gap { return wire.Gap{FirstSequence: first, LastSequence: last} }
	announced := []wire.Gap{gap(3, 4), gap(7, 7)}
	for lost, want := range map[wire.Gap][]wire.Gap{
		gap(1, 2): {gap(1, 2)},
		gap(3, 4): nil,
		gap(4, 6): {gap(5, 6)},
		gap(1, 9): {gap(1, 2), gap(5, 6), gap(8, 9)},
	} {
		if got := unannounced(lost, announced); !slices.Equal(got, want) {
			t.Errorf("%v: got %v, want %v", lost, got, want)
		}
	}
	for i := range uint64(2 * maxGaps) {
		announced = withGap(announced, gap(20+2*i, 20+2*i))
	}
	if again := unannounced(gap(3, 4), announced); len(announced) != maxGaps || again != nil {
		t.Errorf("with %d gaps remembered, %v would be announced again", len(announced), again)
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
