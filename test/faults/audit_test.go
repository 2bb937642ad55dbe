//go:build unix

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/test/rig"
)

// settle waits until the source has finished every file and every event is written, and has the ledger judge it all.
func (p *pipe) settle() {
	p.t.Helper()
	p.await("the source to delete or move every file", func() bool { return len(p.waiting()) == 0 })
	p.audit()
	// A file that stays shows nothing by being there, and one that is moved may still grow.
	if p.cleanUp != deleteFiles {
		p.await("the last notice of every file", func() bool {
			if p.state("SFTPIPE_NOTICES").State.LastSeq > p.read["SFTPIPE_NOTICES"] {
				p.audit()
			}
			return p.allCompleted()
		})
	}
	p.judge()
	if p.noSink {
		p.unwritten = nil
	}
	p.await("the sink to write every event and leave nothing behind", func() bool {
		p.receive()
		return len(p.unwritten) == 0 && len(p.disk.Files("out")) == 0
	})
}

// finish shows that the pipe still works, stops it, and judges whatever was still on its way.
func (p *pipe) finish() {
	p.t.Helper()
	p.put(10)
	p.settle()
	for _, in := range p.instances {
		// A process that has only just been started is not yet listening for the signal.
		p.await("a process to start", func() bool { return in.Output() != "" })
		if status := in.Stop(); status != 0 {
			p.t.Errorf("a clean stop exits with %d", status)
		}
		rig.Await(p.t, "the broker to read all that was sent", func() bool { return in.tap.open.Load() == 0 })
	}
	p.instances = nil
	p.demandKeptFiles()
	p.settle()
	p.awaitReplicas("all events", func(r *jetstream.StreamInfo) bool { return r.State.LastSeq >= p.read[streamName] })
	if !p.noSink && !p.expectBroken && p.announced != p.outputs {
		p.t.Errorf("the sink has written %d files and told of %d", p.outputs, p.announced)
	}
}

func (p *pipe) info(stream string, options ...jetstream.StreamInfoOpt) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(p.t.Context(), 2*time.Second)
	defer cancel()
	s, err := p.broker.JS.Stream(ctx, stream)
	if err != nil {
		return nil, err
	}
	info, err := s.Info(ctx, options...)
	if err == nil && len(p.broker.Nodes) > 1 && info.Cluster.Leader == "" {
		err = errors.New("no leader")
	}
	return info, err
}

func (p *pipe) state(stream string, options ...jetstream.StreamInfoOpt) (info *jetstream.StreamInfo) {
	p.t.Helper()
	p.retry("the stream "+stream, func() (err error) { info, err = p.info(stream, options...); return err })
	return info
}

// awaitReplicas waits until something holds of each node's own copy of the stream.
func (p *pipe) awaitReplicas(what string, holds func(*jetstream.StreamInfo) bool) {
	p.t.Helper()
	for _, node := range p.broker.Nodes {
		p.retry(node.Name+" to have "+what, func() error {
			replica, err := node.Replica(streamName)
			if err == nil && !holds(replica) {
				err = fmt.Errorf("it has %+v", replica.State)
			}
			return err
		})
	}
}

// receive takes the sink's files as their receiver would: each once its marker is there.
func (p *pipe) receive() {
	for _, marker := range p.disk.Files("out") {
		name, isMarker := strings.CutSuffix(marker, ".done")
		switch {
		case !isMarker || name[0] == '.':
			continue
		case !p.disk.Has("out/" + name):
			p.wrong("not whole: %s is there without its file", marker)
		case name > p.outputName(p.outputs+1) && p.disk.Has("out/"+p.outputName(p.outputs+1)+".done"):
			return // the listing has missed an earlier one
		default:
			p.written(name, p.disk.Read("out/"+name))
			p.disk.Remove("out/" + name)
		}
		p.disk.Remove("out/" + marker)
	}
}

// audit gives the ledger all that has been stored since the last audit.
func (p *pipe) audit() {
	p.t.Helper()
	// Notices are read up to an earlier time than the events that they tell of.
	notices := p.state("SFTPIPE_NOTICES").State.LastSeq
	last := p.state(streamName).State.LastSeq
	p.readCheckpoints()
	for p.eventsLeave() && p.read[streamName] < last {
		m, err := p.copies.NextMsg(rig.Timeout)
		check(p.t, err)
		at, err := time.Parse(time.RFC3339Nano, m.Header.Get(nats.JSTimeStamp))
		check(p.t, err)
		if p.read[streamName]++; m.Header.Get(nats.JSSequence) != strconv.FormatUint(p.read[streamName], 10) {
			p.t.Fatalf("the copy of the event %d is missing", p.read[streamName])
		}
		p.stored(m.Header, m.Data, at, false)
	}
	p.readUpTo(streamName, last, func(m jetstream.Msg, at time.Time) {
		if m.Subject() == eventSubject {
			p.stored(m.Headers(), m.Data(), at, false)
		}
	})
	p.readUpTo("SFTPIPE_REJECTS", p.state("SFTPIPE_REJECTS").State.LastSeq, func(m jetstream.Msg, at time.Time) {
		p.stored(m.Headers(), m.Data(), at, true)
	})
	p.readUpTo("SFTPIPE_NOTICES", notices, func(m jetstream.Msg, at time.Time) { p.noticed(m.Data(), at) })
}

// subscribeToCopies is for a stream that events leave before an audit can read them.
func (p *pipe) subscribeToCopies() {
	var err error
	p.copies, err = p.broker.JS.Conn().SubscribeSync("copies")
	check(p.t, err)
	check(p.t, p.copies.SetPendingLimits(-1, -1))
	if p.window != shortestWindow {
		return // nothing repeats within the duplicate window
	}
	bucket, err := p.broker.JS.CreateKeyValue(p.t.Context(), jetstream.KeyValueConfig{Bucket: "sftpipe"})
	check(p.t, err)
	p.entryUpdates, err = bucket.Watch(p.t.Context(), "file.>")
	check(p.t, err)
	p.checkpoints = map[string][]checkpoint{}
}

// readCheckpoints gives the ledger the entries that the source has stored.
func (p *pipe) readCheckpoints() {
	for p.entryUpdates != nil {
		select {
		case update := <-p.entryUpdates.Updates():
			var entry struct {
				Record struct {
					Delivery string
					Stored   struct{ Events struct{ Last int } }
				}
			}
			if update != nil && json.Unmarshal(update.Value(), &entry) == nil {
				r := entry.Record
				p.checkpoints[r.Delivery] = append(p.checkpoints[r.Delivery], checkpoint{r.Stored.Events.Last, update.Created()})
			}
		case <-time.After(20 * time.Millisecond):
			return
		}
	}
}

// readUpTo reads with the client library alone, so that no fault of the product's own reading can hide another.
func (p *pipe) readUpTo(stream string, last uint64, visit func(jetstream.Msg, time.Time)) {
	p.t.Helper()
	p.retry("the stream "+stream+" to be read", func() error {
		if p.read[stream] >= last {
			return nil
		}
		consumer, err := p.broker.JS.CreateConsumer(p.t.Context(), stream, jetstream.ConsumerConfig{
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: p.read[stream] + 1,
			AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 5 * time.Second,
		})
		if err != nil {
			return err
		}
		messages, err := consumer.Messages(jetstream.PullMaxMessages(5000))
		if err != nil {
			return err
		}
		defer messages.Stop()
		for p.read[stream] < last {
			m, err := messages.Next(jetstream.NextMaxWait(5 * time.Second))
			if err != nil {
				return err
			}
			meta, err := m.Metadata()
			if err != nil || meta.Sequence.Stream != p.read[stream]+1 {
				return errors.Join(err, fmt.Errorf("%v follows the sequence %d", meta, p.read[stream]))
			}
			p.read[stream]++
			visit(m, meta.Timestamp)
		}
		return nil
	})
}

// leader returns the instance that holds a workflow's lease, or nil.
func (p *pipe) leader(workflow string) *instance {
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Second)
	defer cancel()
	var lease struct {
		Record struct {
			ID  string
			PID int
		}
	}
	bucket, err := p.broker.JS.KeyValue(ctx, "sftpipe")
	if err != nil {
		return nil
	}
	entry, err := bucket.Get(ctx, "lease."+workflow+".leader")
	if err != nil || json.Unmarshal(entry.Value(), &lease) != nil || lease.Record.ID == "" {
		return nil
	}
	if i := slices.IndexFunc(p.instances, func(in *instance) bool { return in.PID() == lease.Record.PID }); i >= 0 {
		return p.instances[i]
	}
	return nil
}
