//go:build unix

package faults

import (
	"bufio"
	"context"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// tap stands between one instance and the broker, and asks about each message that the instance publishes.
type tap struct {
	addr  string
	nodes []string
	// decide calls flush before it blocks, so that just the messages from this one on are held.
	decide func(subject, reply string, message []byte, flush func()) verdict
	// lag delays each piece of the broker's answers.
	lag  *atomic.Int64
	open atomic.Int64
}

func (p *tap) start(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	p.addr = listener.Addr().String()
	var running sync.WaitGroup
	running.Go(func() {
		for n := 0; ; n++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.carry(t.Context(), client, p.nodes[n%len(p.nodes)]) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
}

func (p *tap) carry(ctx context.Context, client net.Conn, node string) {
	p.open.Add(1)
	defer p.open.Add(-1)
	defer client.Close()
	server, err := net.Dial("tcp", node)
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })()

	var deaf atomic.Bool
	var answers sync.WaitGroup
	defer answers.Wait()
	answers.Go(func() {
		for buffer := make([]byte, 64<<10); ; {
			n, err := server.Read(buffer)
			if err != nil {
				_ = client.Close()
				return
			}
			if time.Sleep(time.Duration(p.lag.Load())); !deaf.Load() {
				_, _ = client.Write(buffer[:n]) // what a dead client has sent is still to be delivered
			}
		}
	})
	// The broker reads all that was passed on, and then hangs up.
	defer server.(*net.TCPConn).CloseWrite() //nolint:errcheck // it may have hung up already

	to := bufio.NewWriterSize(server, 64<<10)
	flush := func() { _ = to.Flush() } // the next read meets the same error
	defer flush()
	from := bufio.NewReaderSize(flushFirst{client, to}, 256<<10)
	for message := []byte(nil); ; {
		line, err := from.ReadString('\n')
		if err != nil {
			return
		}
		v, fields := pass, strings.Fields(line)
		message = message[:0]
		if sizes := slices.Index([]string{"PUB", "HPUB"}, fields[0]) + 1; sizes > 0 {
			size, _ := strconv.Atoi(fields[len(fields)-1])
			message = slices.Grow(message, size+2)[:size+2]
			if _, err := io.ReadFull(from, message); err != nil {
				return
			}
			v = p.decide(fields[1], strings.Join(fields[2:len(fields)-sizes], ""), message, flush)
		}
		deaf.Store(v != pass)
		if v == pass || v == loseAnswer {
			_, _ = to.WriteString(line)
			_, _ = to.Write(message)
		}
		if v == freeze {
			_, _ = io.Copy(io.Discard, from)
		}
		if v != pass {
			return
		}
	}
}

// flushFirst passes on what has been read before it waits for more.
type flushFirst struct {
	from io.Reader
	to   *bufio.Writer
}

func (f flushFirst) Read(p []byte) (int, error) {
	if err := f.to.Flush(); err != nil {
		return 0, err
	}
	return f.from.Read(p)
}
