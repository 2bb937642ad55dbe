//go:build unix

package faults

import (
	"io"
	"net/http"
	"regexp"
	"strconv"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// holdings is what a process holds at rest, on this machine and on its servers.
type holdings struct {
	Goroutines, Descriptors, BrokerConnections, SFTPHandles, Consumers, BucketKeys, BucketBytes int
}

// within allows for a poll or a renewal that is under way, and for numbers that have grown by a digit.
func (h holdings) within(first holdings) bool {
	return h.Goroutines <= first.Goroutines+3 && h.Descriptors <= first.Descriptors+1 && h.BrokerConnections == 2 && h.SFTPHandles == 0 &&
		h.Consumers <= first.Consumers && h.BucketKeys <= first.BucketKeys && h.BucketBytes <= first.BucketBytes+256
}

func (p *pipe) metric(in *instance, name string) int {
	answer, err := http.Get("http://" + in.http + "/metrics")
	check(p.t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	check(p.t, err)
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(text)
	if match == nil {
		p.t.Fatalf("there is no metric %s", name)
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	check(p.t, err)
	return int(value)
}

func (p *pipe) holdings(in *instance) holdings {
	bucket := p.state("KV_sftpipe").State
	return holdings{
		Goroutines: p.metric(in, "go_goroutines"), Descriptors: p.metric(in, "process_open_fds"),
		BrokerConnections: int(in.tap.open.Load()), SFTPHandles: in.sftp.OpenFiles(),
		Consumers: bucket.Consumers, BucketKeys: int(bucket.Msgs), BucketBytes: int(bucket.Bytes),
	}
}

// entries counts the checkpoints of files.
func (p *pipe) entries() int {
	return len(p.state("KV_sftpipe", jetstream.WithSubjectFilter("$KV.sftpipe.file.>")).State.Subjects)
}

func TestNothingLeaks(t *testing.T) {
	t.Parallel()
	rounds, files := 6, 200
	if *soak {
		rounds, files = 50, 2_000
	}
	l := calm
	l.rotate = 50
	p := newPipe(t, l)
	in := p.instances[0]
	var first, now holdings
	t.Cleanup(func() { t.Logf("after %d files: %+v\nafter %d: %+v", files, first, p.lastFile, now) })
	for round := range rounds {
		// Each round but the first also loses a connection, so that what a break leaves behind is counted too.
		s := []step{firstEvent, openFile, write, seal}[round%4]
		h := p.catch(s, 0, p.feed(2))
		if round == 0 {
			h.release(pass)
		} else {
			h.release(cut)
		}
		for range files - 1 {
			p.put(2)
		}
		p.settle()
		p.await("the entries to go", func() bool { return p.entries() == 0 })
		if round == 0 {
			first = p.holdings(in)
		}
		p.await("the process to hold no more than at first", func() bool {
			now = p.holdings(in)
			return now.within(first)
		})
		if round%10 == 0 || round == rounds-1 {
			t.Logf("after %d files the next collection is at %d KiB", p.lastFile, p.metric(in, "go_memstats_next_gc_bytes")>>10)
		}
	}
}
