//go:build unix

package faults

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sftpipe/sftpipe/test/sftptest"
)

// step names a request by its place in the source's protocol or the sink's.
type step string

const (
	takeLease      step = "lease"
	list           step = "source: list"
	claim          step = "source: store reading"
	openFile       step = "source: open"
	readOn         step = "source: read on"
	firstEvent     step = "source: first event"
	event          step = "source: event"
	commit         step = "source: commit"
	progress       step = "source: store progress"
	reject         step = "source: reject"
	completed      step = "source: notice"
	published      step = "source: store published"
	done           step = "source: store done"
	renameRead     step = "source: rename"
	taken          step = "source: store taken"
	deleteRead     step = "source: delete"
	blank          step = "source: blank the entry"
	forget         step = "source: remove entry"
	fence          step = "source: fence"
	readBack       step = "source: read back"
	listOpen       step = "sink: store open"
	create         step = "sink: create"
	write          step = "sink: write"
	closeWritten   step = "sink: close"
	seal           step = "sink: store sealed"
	renameWritten  step = "sink: rename"
	mark           step = "sink: mark"
	written        step = "sink: notice"
	finish         step = "sink: store finished"
	acknowledge    step = "sink: acknowledge"
	removeOpen     step = "sink: remove open file"
	deleteConsumer step = "sink: delete consumer"
	createConsumer step = "sink: create consumer"
)

var fileState = regexp.MustCompile(`"state":"(\w+)"`)

// brokerStep names a message to the broker. Those that are no step of a protocol have no name.
func brokerStep(subject, reply string, message []byte) step {
	has := func(prefix string) bool { return strings.HasPrefix(subject, prefix) }
	says := func(text string) bool { return bytes.Contains(message, []byte(text)) }
	switch ping := strings.HasSuffix(reply, ".4.$FI"); {
	case ping && !strings.HasSuffix(reply, ".1.4.$FI"):
		return fence
	case ping:
		return ""
	case subject == eventSubject && (strings.HasSuffix(reply, ".3.$FI") || strings.HasSuffix(reply, ".2.$FI")):
		return commit
	case subject == eventSubject && says("Nats-Expected-Last-Sequence"):
		return firstEvent
	case subject == eventSubject:
		return event
	case subject == rejectSubject && says("Reject-Reason"):
		return reject
	case has("sftpipe.notices.in."):
		return completed
	case has("sftpipe.notices.out."):
		return written
	case has("$KV.sftpipe.lease."):
		return takeLease
	case has("$KV.sftpipe.file.") && says(`"state":"reading"`) && says(`"stored"`):
		return progress
	case has("$KV.sftpipe.file.") && !says(`"state"`):
		return blank
	case has("$KV.sftpipe.file."):
		return "source: store " + step(fileState.FindSubmatch(message)[1])
	case has("$JS.API.STREAM.PURGE.") && says(".file."):
		return forget
	case has("$JS.API.STREAM.MSG.GET."+streamName) && says("next_by_subj"):
		return readBack
	case has("$KV.sftpipe.sink.") && says(`"sealed"`):
		return seal
	case has("$KV.sftpipe.sink.") && says(`"open"`):
		return listOpen
	case has("$KV.sftpipe.sink."):
		return finish
	case has("$JS.ACK."):
		return acknowledge
	case has("$JS.API.CONSUMER.CREATE." + streamName + ".sftpipe_out_"):
		return createConsumer
	case has("$JS.API.CONSUMER.DELETE." + streamName + ".sftpipe_out_"):
		return deleteConsumer
	}
	return ""
}

var (
	sourceRequests = map[sftptest.Op]step{
		sftptest.List: list, sftptest.Open: openFile, sftptest.Read: readOn, sftptest.Rename: renameRead, sftptest.Remove: deleteRead,
	}
	sinkRequests = map[sftptest.Op]step{
		sftptest.Create: create, sftptest.Write: write, sftptest.Close: closeWritten, sftptest.Rename: renameWritten,
		sftptest.Replace: mark, sftptest.Remove: removeOpen,
	}
)

func isSFTP(s step) bool {
	return slices.Contains(slices.Collect(maps.Values(sourceRequests)), s) || slices.Contains(slices.Collect(maps.Values(sinkRequests)), s)
}

// sftpStep is brokerStep for the SFTP server.
func sftpStep(r sftptest.Request) step {
	switch {
	case path.Dir(r.Path) == "out":
		return sinkRequests[r.Op]
	case r.Op == sftptest.Read && r.Offset == 0:
		return ""
	}
	return sourceRequests[r.Op]
}

// verdict is what becomes of a request.
type verdict int

const (
	pass verdict = iota
	// cut ends the connection without the request.
	cut
	// loseAnswer performs the request and ends the connection.
	loseAnswer
	// freeze loses the request and all that follows it, and tells neither end.
	freeze
)

// hit is a request that is held, with all behind it on its connection, until it is given its verdict.
type hit struct {
	instance *instance
	verdict  chan verdict
}

func (h *hit) release(v verdict) { h.verdict <- v }

// trap holds one chosen request. It is safe for concurrent use.
type trap struct {
	hits chan *hit
	over <-chan struct{} // closed when the test ends

	mu    sync.Mutex // guards all below
	armed step
	skip  int
	seen  map[step]int
}

// arm has the trap hold a request of a step, after letting some pass.
func (tr *trap) arm(s step, skip int) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.armed, tr.skip = s, skip
}

func (tr *trap) count(s step) int {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.seen[s]
}

func (tr *trap) steps() []step {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.Sorted(maps.Keys(tr.seen))
}

// decide is asked about every request, and calls holding before it holds one.
func (tr *trap) decide(by *instance, s step, holding func()) verdict {
	if s == "" {
		return pass
	}
	tr.mu.Lock()
	tr.seen[s]++
	caught := s == tr.armed && tr.skip == 0
	if caught {
		tr.armed = ""
	} else if s == tr.armed {
		tr.skip--
	}
	tr.mu.Unlock()
	if !caught {
		return pass
	}
	holding()
	h := &hit{instance: by, verdict: make(chan verdict, 1)}
	tr.hits <- h
	select {
	case v := <-h.verdict:
		return v
	case <-tr.over:
		return cut
	}
}
