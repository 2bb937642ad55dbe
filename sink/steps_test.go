package sink

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sftpipe/sftpipe/internal/remote"
)

// step is a request of the sink's protocol. Tests stop or pause a sink just before one.
type step string

const (
	stepList   step = "list"
	stepCreate step = "create"
	stepClose  step = "close"
	stepReject step = "reject"
	stepSeal   step = "seal"
	stepRename step = "rename"
	stepMark   step = "mark"
	stepNotice step = "notice"
	stepFinish step = "finish"
	stepAck    step = "ack"
	stepRemove step = "remove"
	stepGaps   step = "store gaps"
)

var errKilled = errors.New("killed")

// steps asks a test about each step of one sink. A step that is refused is not taken, and ends the sink's lease.
type steps struct {
	mu      sync.Mutex // guards all below
	decide  func(step) error
	abandon func(error)
}

func (s *steps) before(decide func(step) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.decide = decide
}

func (s *steps) onRefusal(abandon func(error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.abandon = abandon
}

func (s *steps) take(at step) error {
	s.mu.Lock()
	decide, abandon := s.decide, s.abandon
	s.mu.Unlock()
	if decide == nil || at == "" {
		return nil
	}
	err := decide(at)
	if err != nil {
		abandon(err)
	}
	return err
}

// killAt makes a sink die before its nth step, of one kind if that is given, and clean nothing up.
func killAt(s *testSink, n int, kind ...step) {
	var mu sync.Mutex
	s.steps.before(func(at step) error {
		mu.Lock()
		defer mu.Unlock()
		if kind == nil || kind[0] == at {
			n--
		}
		if n <= 0 {
			return errKilled
		}
		return nil
	})
}

type steppedServer struct {
	remote.Server
	steps *steps
}

func (s steppedServer) Connect(ctx context.Context) (remote.Conn, error) {
	conn, err := s.Server.Connect(ctx)
	return steppedConn{conn, s.steps}, err
}

type steppedConn struct {
	remote.Conn
	steps *steps
}

func (c steppedConn) create(open func() (remote.Writer, error)) (remote.Writer, error) {
	if err := c.steps.take(stepCreate); err != nil {
		return nil, err
	}
	w, err := open()
	return steppedWriter{w, c.steps}, err
}

func (c steppedConn) Create(ctx context.Context, name string) (remote.Writer, error) {
	return c.create(func() (remote.Writer, error) { return c.Conn.Create(ctx, name) })
}

func (c steppedConn) TryCreate(ctx context.Context, name string) (remote.Writer, error) {
	return c.create(func() (remote.Writer, error) { return c.Conn.TryCreate(ctx, name) })
}

func (c steppedConn) move(ctx context.Context, from, to string, move func(context.Context, string, string) error) error {
	at := stepRename
	if strings.HasSuffix(to, "~") {
		at = "" // only asks whether renames are allowed
	} else if strings.HasSuffix(from, "m.tmp") {
		at = stepMark
	}
	if err := c.steps.take(at); err != nil {
		return err
	}
	return move(ctx, from, to)
}

func (c steppedConn) Rename(ctx context.Context, from, to string) error {
	return c.move(ctx, from, to, c.Conn.Rename)
}

func (c steppedConn) RenameUnchecked(ctx context.Context, from, to string) error {
	return c.move(ctx, from, to, c.Conn.RenameUnchecked)
}

func (c steppedConn) Replace(ctx context.Context, from, to string) error {
	return c.move(ctx, from, to, c.Conn.Replace)
}

func (c steppedConn) Remove(ctx context.Context, name string) error {
	if err := c.steps.take(stepRemove); err != nil {
		return err
	}
	return c.Conn.Remove(ctx, name)
}

type steppedWriter struct {
	remote.Writer
	steps *steps
}

func (w steppedWriter) Close() error {
	if err := w.steps.take(stepClose); err != nil {
		return err
	}
	return w.Writer.Close()
}

// brokerStep names a message to the broker. Those that are no step have no name.
func brokerStep(subject string, message []byte) step {
	checkpointWith := func(text string) bool {
		return strings.HasPrefix(subject, "$KV.sftpipe.sink.") && bytes.Contains(message, []byte(text))
	}
	switch {
	case strings.HasPrefix(subject, "sftpipe.rejects."):
		return stepReject
	case strings.HasPrefix(subject, "sftpipe.notices."):
		return stepNotice
	case strings.HasPrefix(subject, "$JS.ACK."):
		return stepAck
	case checkpointWith(`"sealed"`):
		return stepSeal
	case checkpointWith(`"gaps"`):
		return stepGaps
	case checkpointWith(`"open"`):
		return stepList
	case checkpointWith(`"index"`):
		return stepFinish
	}
	return ""
}

// startSteppedBroker returns the address of a proxy to a broker that drops the messages whose steps are refused.
func startSteppedBroker(t testing.TB, target string, s *steps) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			running.Go(func() {
				defer client.Close()
				_, _ = io.Copy(client, server)
			})
			running.Go(func() {
				defer server.Close()
				forwardSteps(server, bufio.NewReader(client), s)
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

func forwardSteps(server io.Writer, client *bufio.Reader, s *steps) {
	for {
		line, err := client.ReadString('\n')
		if err != nil {
			return
		}
		var message []byte
		if fields := strings.Fields(line); fields[0] == "PUB" || fields[0] == "HPUB" {
			size, _ := strconv.Atoi(fields[len(fields)-1])
			message = make([]byte, size+len("\r\n"))
			if _, err := io.ReadFull(client, message); err != nil {
				return
			}
			if s.take(brokerStep(fields[1], message)) != nil {
				continue
			}
		}
		if _, err := server.Write(slices.Concat([]byte(line), message)); err != nil {
			return
		}
	}
}
