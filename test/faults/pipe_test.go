//go:build unix

package faults

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/test/porttest"
	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

const (
	streamName     = "EVENTS"
	eventSubject   = "events.in"
	rawSubject     = "events.raw"
	rejectSubject  = "sftpipe.rejects.in"
	leaseTimeout   = time.Second
	shortestWindow = 100 * time.Millisecond
	// A short file has a reject, and a long one takes more than one read.
	shortFile, longFile = 600, 6000
)

// layout says how a pipe is built. The zero value is a leader and a standby, on a stream with fast ingest.
type layout struct {
	program    string // default rig.Binary
	chained    bool   // the stream has no fast ingest
	old        bool   // the broker is rig.OldNATS, which has none either
	cluster    bool   // three nodes, and as many replicas
	atomic     bool   // the stream allows atomic batches
	restricted bool   // sftpipe has only the permissions that the manual lists
	renamed    bool   // the source publishes on rawSubject, which the stream stores as eventSubject
	crowded    bool   // another publisher keeps the stream busy
	distribute bool   // three instances share the files
	abreast    int    // the source's concurrency
	alone      bool   // there is no standby
	noSink     bool
	lease      time.Duration
	rotate     int // events a file
	retention  jetstream.RetentionPolicy
	window     time.Duration // for duplicates; by default the shortest that the guarantees allow

	reading
	writing
	cleanUp      cleanUp
	transport    transport
	habits       sftptest.Options
	uploadsPause bool // the source waits for files to stop changing, and has an upload grace
}

// eventsLeave reports whether the stream discards the events that the sink has written.
func (l layout) eventsLeave() bool { return l.retention != jetstream.LimitsPolicy }

// pipe is the instances of one configuration, their servers, and the ledger. It belongs to the test's goroutine.
type pipe struct {
	layout
	*ledger
	t            *testing.T
	random       *rand.Rand
	broker       *rig.NATS
	disk         *sftptest.Server // for the files, which all instances' servers share
	instances    []*instance
	trap         *trap
	lastFile     int
	read         map[string]uint64    // by stream, the last sequence that the ledger has had
	copies       *nats.Subscription   // of what was stored, if events leave the stream
	entryUpdates jetstream.KeyWatcher // if events may repeat since the last checkpoint
	doing        string               // for the report of a failure
	// dawdle makes long files slow enough to be checkpointed half way.
	dawdle atomic.Bool
	// expectBroken is for a program that is meant to break the promises.
	expectBroken bool
}

// instance is one place for a process, with ways of its own to the broker and to the files.
type instance struct {
	*rig.Process
	pipe         *pipe
	config, http string
	tap          *tap
	sftp         *sftptest.Server
	sinkSFTP     *sftptest.Server
	lag          atomic.Int64
}

func newPipe(t *testing.T, l layout) *pipe {
	t.Helper()
	if l.program == "" {
		l.program = rig.Binary(t)
	}
	l.lease, l.rotate, l.abreast = cmp.Or(l.lease, leaseTimeout), cmp.Or(l.rotate, 1000), cmp.Or(l.abreast, 1)
	p := &pipe{layout: l, ledger: newLedger(), t: t, random: randomFor(t), read: map[string]uint64{}}
	p.sink = l.writing
	p.trap = &trap{hits: make(chan *hit, 1), over: t.Context().Done(), seen: map[step]int{}}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the last fault was %q; repeat with -seed %d", p.doing, *seed)
		}
	})
	// A batch that timed out by itself would hide a missing fence.
	options := rig.NATSOptions{Nodes: 1, JetStream: `limits { batch { timeout: "10m" } }`}
	if l.old {
		options.Program, options.JetStream = rig.OldNATS(t), ""
	}
	if l.cluster {
		options.Nodes = 3
	}
	if l.restricted {
		options.Config = leastPermissions(t)
	}
	p.broker = rig.StartNATS(t, options)
	if l.restricted {
		_, err := p.broker.JS.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "sftpipe"})
		check(t, err)
	}
	p.configure(p.streamConfig())
	if !l.distribute {
		for name, subject := range map[string]string{"SFTPIPE_REJECTS": "sftpipe.rejects.>", "SFTPIPE_NOTICES": "sftpipe.notices.>"} {
			c := p.streamConfig()
			p.configure(jetstream.StreamConfig{
				Name: name, Subjects: []string{subject}, Replicas: c.Replicas, AllowBatchPublish: c.AllowBatchPublish,
				AllowAtomicPublish: c.AllowAtomicPublish, Duplicates: shortestWindow,
			})
		}
	}
	if l.eventsLeave() {
		p.subscribeToCopies()
	}
	p.startDisk()
	if l.crowded {
		p.crowd()
	}
	p.addInstance()
	if !l.alone {
		p.addInstance()
	}
	if l.distribute {
		p.addInstance()
	}
	return p
}

func (p *pipe) streamConfig() jetstream.StreamConfig {
	c := jetstream.StreamConfig{
		Name: streamName, Subjects: []string{"events.*"}, Replicas: len(p.broker.Nodes), Discard: jetstream.DiscardNew,
		AllowBatchPublish: !p.chained && !p.old, AllowAtomicPublish: p.atomic,
	}
	if p.renamed {
		c.SubjectTransform = &jetstream.SubjectTransformConfig{Source: rawSubject, Destination: eventSubject}
	}
	if p.eventsLeave() {
		c.Retention = p.retention
		c.RePublish = &jetstream.RePublish{Source: eventSubject, Destination: "copies"}
	}
	// The shortest window shows that nothing rests on it, except where docs/guarantees.md says so.
	c.Duplicates = p.window
	if p.window == 0 && !p.eventsLeave() && !p.crowded && !p.distribute {
		c.Duplicates = shortestWindow
	}
	return c
}

func (p *pipe) configure(c jetstream.StreamConfig) {
	p.t.Helper()
	p.retry("the stream to be configured", func() error {
		_, err := p.broker.JS.CreateOrUpdateStream(p.t.Context(), c)
		return err
	})
}

// retry repeats a request to a broker that may be restarting or electing.
func (p *pipe) retry(what string, request func() error) {
	p.t.Helper()
	var err error
	defer func() {
		if err != nil {
			p.t.Log(err)
		}
	}()
	rig.Await(p.t, what, func() bool { err = request(); return err == nil })
}

// crowd publishes on another subject of the stream until the test ends.
func (p *pipe) crowd() {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for p.t.Context().Err() == nil {
			_ = p.broker.JS.Conn().Publish("events.other", nil) // the broker may be down
			time.Sleep(500 * time.Microsecond)
		}
	}()
	p.t.Cleanup(func() { <-ended })
}

const (
	baseConfig = `
nats: {url: "nats://%s", replicas: %d, enableFastIngest: false, inboxPrefix: _INBOX_sftpipe}
checkpoint: {leaseTimeout: %s}
http: {listen: %q}
sources:
  in: {%s, subject: ` + eventSubject + `, %s, %s,
       %s, delay: 50ms, initialDelay: 0, distribute: %t, concurrency: %d}
`
	sinkConfig = `
sinks:
  out: {%s, subject: ` + eventSubject + `, fileName: events%s%s, doneFileName: "${file:name}.done",
        rotateEvents: %d, rotateInterval: 200ms}
`
	uploadGrace = 8 * time.Second
)

func (p *pipe) addInstance() {
	in := &instance{pipe: p, http: porttest.Reserve(p.t)}
	in.startServers()
	in.tap = &tap{lag: &in.lag, decide: in.onMessage}
	for i := range p.broker.Nodes {
		in.tap.nodes = append(in.tap.nodes, p.broker.Nodes[(i+len(p.instances))%len(p.broker.Nodes)].Addr)
	}
	in.tap.start(p.t)
	readLock := "readLock: none"
	if p.uploadsPause {
		readLock = fmt.Sprint("readLock: changed, readLockCheckInterval: 100ms, uploadGrace: ", uploadGrace)
	}
	addr := in.tap.addr
	if p.restricted {
		addr = "sftpipe:secret@" + addr
	}
	text := fmt.Sprintf(baseConfig, addr, len(p.broker.Nodes), p.lease, in.http,
		p.connection(in.sftp, "in"), p.options(), p.cleanUp.option(), readLock, p.distribute, p.abreast)
	if p.renamed {
		text = strings.Replace(text, eventSubject, rawSubject, 1)
	}
	if !p.noSink {
		text += fmt.Sprintf(sinkConfig, p.connection(in.sinkSFTP, "out"), p.suffix(), p.output.options, p.rotate)
	}
	in.config = rig.Config(p.t, text)
	p.instances = append(p.instances, in)
	in.start()
}

func (in *instance) start() {
	in.Process = rig.Start(in.pipe.t, in.pipe.program, "run", "-c", in.config)
}

func (in *instance) onMessage(subject, reply string, message []byte, flush func()) verdict {
	if subject == rawSubject {
		subject = eventSubject
	}
	s := brokerStep(subject, reply, message)
	if s == event && in.pipe.dawdle.Load() && bytes.Contains(message, []byte("File-Record: 100\r")) {
		time.Sleep(300 * time.Millisecond)
	}
	return in.pipe.trap.decide(in, s, flush)
}

func (in *instance) onRequest(r sftptest.Request) error {
	p, s := in.pipe, sftpStep(r)
	time.Sleep(time.Duration(in.lag.Load()))
	v := p.trap.decide(in, s, func() {})
	if v == freeze {
		<-r.Done
	}
	if v == freeze || v == cut {
		return sftptest.ErrDropBefore
	}
	if s == write && !strings.HasPrefix(path.Base(r.Path), ".") {
		p.wrong("not whole: %s is written under its final name", r.Path)
	}
	if s == deleteRead && p.format != nil {
		p.deletedAs(r.Path)
	} else if s == deleteRead {
		if content, err := os.ReadFile(p.disk.Path(r.Path)); err == nil {
			p.deleted(content)
		}
	}
	if v == loseAnswer {
		return sftptest.ErrDropAfter
	}
	return nil
}

// put makes a file of some records appear.
func (p *pipe) put(records int) *file { return p.putAs(p.fileName(p.lastFile+1), records) }

// fileName makes every third file JSON Lines, which is read again from its start after a break, unless there is one format.
func (p *pipe) fileName(id int) string {
	format := p.format
	if format == nil {
		format = []*inputFormat{ndjsonFormat, csvFormat, csvFormat}[id%3]
	}
	return fmt.Sprintf("%06d.%s%s", id, format.extension, p.compression)
}

func (p *pipe) putAs(name string, records int) *file {
	f := p.expect(name, records)
	p.disk.PutAt("in/"+name, f.content(0), time.Unix(1e9+int64(f.id), 0))
	return f
}

// expect tells the ledger of a file that is about to appear.
func (p *pipe) expect(name string, records int) *file {
	p.lastFile++
	f := &file{reading: p.reading, id: p.lastFile, name: name, records: records}
	if f.format == nil && strings.HasSuffix(name, ".csv") {
		f.format = csvFormat
	} else if f.format == nil {
		f.format = ndjsonFormat
	}
	if f.badRecord() != "" {
		f.badEvery = 250 + p.random.IntN(250)
	}
	p.files[f.id] = f
	return f
}

// catch arms the trap, calls cause, and returns the request that is held. Should the pipe run dry first, it is fed.
func (p *pipe) catch(s step, skip int, cause func()) *hit {
	p.t.Helper()
	p.trap.arm(s, skip)
	cause()
	fed, helpings := time.Now(), 0
	p.await("a request of the step "+string(s), func() bool {
		if len(p.trap.hits) == 0 && time.Since(fed) > 2*leaseTimeout && len(p.waiting()) == 0 {
			if helpings++; helpings > 60 {
				p.t.Fatalf("no file leads to the step %q", s)
			}
			if s == readOn {
				p.put(longFile)
			} else {
				p.put(shortFile)
			}
			fed = time.Now()
		}
		return len(p.trap.hits) > 0
	})
	select {
	case h := <-p.trap.hits:
		return h
	default:
		p.t.Fatalf("the promises were broken before their time: %q", p.brokenPromises())
		return nil
	}
}

// feed returns the putting of a file.
func (p *pipe) feed(records int) func() { return func() { p.put(records) } }

// await is rig.Await with a new timeout whenever a file is finished. It also ends the test on a broken promise, or on a
// process that has ended by itself.
func (p *pipe) await(what string, holds func() bool) {
	p.t.Helper()
	finished := func() int { return p.trap.count(done) + p.trap.count(renameRead) + p.trap.count(written) }
	for held := false; !held; {
		before := finished()
		rig.Await(p.t, what, func() bool {
			held = holds()
			broken := p.brokenPromises()
			if len(broken) > 0 && !p.expectBroken {
				p.t.Fatalf("the promises are broken:\n%s", strings.Join(broken, "\n"))
			}
			held = held || len(broken) > 0
			for _, in := range p.instances {
				if !held && in.Exited() {
					p.t.Fatalf("the process %d has ended: %s", in.PID(), in.Wait())
				}
			}
			return held || finished() != before
		})
	}
}
