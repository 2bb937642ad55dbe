//go:build unix

package faults

import (
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// TestAnOldClusterIsNeverFilled is about replicas of NATS 2.10, which drift apart if an event meets a limit as it changes.
func TestAnOldClusterIsNeverFilled(t *testing.T) {
	t.Parallel()
	p := newPipe(t, layout{cluster: true, old: true, alone: true, noSink: true})
	config := p.streamConfig()
	config.MaxBytes = 30_000
	p.fillOldCluster(config, p.feed(200))
	p.settle()
	config.MaxBytes, config.MaxMsgs = 0, 300
	p.fillOldCluster(config, p.feed(200))
	p.finish()
}

// fillOldCluster gives the stream a limit, demands that the source stops a tenth short of it, and lifts it again.
func (p *pipe) fillOldCluster(limited jetstream.StreamConfig, feed func()) {
	p.t.Helper()
	// Here a tenth is too few events to outlast a node that a busy machine holds up.
	limitAll := func(c jetstream.StreamConfig) {
		p.configure(c)
		p.awaitReplicas("the new limit", func(r *jetstream.StreamInfo) bool {
			return max(r.Config.MaxMsgs, 0) == c.MaxMsgs && max(r.Config.MaxBytes, 0) == c.MaxBytes
		})
	}
	limitAll(limited)
	before := map[*instance]int{}
	for _, in := range p.instances {
		before[in] = len(in.Output())
	}
	feed()
	p.await("the source to say that the stream is nearly full", func() bool {
		return slices.ContainsFunc(p.instances, func(in *instance) bool { return strings.Contains(in.Output()[before[in]:], "nine tenths full") })
	})
	state := p.state(streamName).State
	if limit := limited.MaxMsgs; limit > 0 && int64(state.Msgs) != limit-limit/10 {
		p.t.Errorf("the source has stopped at %d of %d events", state.Msgs, limit)
	}
	if limit := limited.MaxBytes; limit > 0 && (int64(state.Bytes) > limit*9/10 || int64(state.Bytes) < limit*8/10) {
		p.t.Errorf("the source has stopped at %d of %d bytes", state.Bytes, limit)
	}
	p.catch(firstEvent, 0, func() { limitAll(p.streamConfig()) }).release(pass)
}
