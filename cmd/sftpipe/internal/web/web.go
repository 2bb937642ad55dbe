// Package web serves a running process's status page, its API, health checks and metrics.
//
// Its invariants: no request changes anything; the page needs no network and puts a file's name nowhere but in a text
// node; beyond loopback, no file's name or content is served without the password; the page and the API refuse a host
// name that another site could point at this machine; and the health checks never wait for the broker.
package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/history"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/status"
)

const (
	listenEvery = time.Second
	// shutdownTimeout is how long Close waits for the requests under way.
	shutdownTimeout = 500 * time.Millisecond
)

// Options say what is served.
type Options struct {
	Connector *sftpipe.Connector
	Log       *slog.Logger
	// Listener, if not nil, is used in place of the configuration's address.
	Listener net.Listener
	Version  string
	Shell    status.Shell
}

// Server answers until it is closed.
type Server struct {
	Options
	http     http.Server
	status   *sharedReading[status.Status]
	charts   *sharedReading[chartsOrError]
	index    history.Index
	searches *semaphore.Weighted
	// beyondLoopback is set before the first request.
	beyondLoopback    bool
	passwordFileFails atomic.Bool
	stop              context.CancelFunc
	tasks             sync.WaitGroup
}

type chartsOrError struct {
	charts []chart
	err    error
}

// Start begins to serve. An address that is in use is no error, since a second instance on one machine must still stand
// by: it is taken as soon as it is free.
func Start(o Options) (*Server, error) {
	settings := o.Connector.Config().HTTP
	if _, err := settings.CurrentPassword(); err != nil {
		return nil, err
	}
	listener := o.Listener
	if listener == nil {
		var err error
		listener, err = net.Listen("tcp", settings.Listen)
		if isInUse(err) {
			o.Log.Warn("http.listen is in use, so there are no status page and no metrics until it is free", "address", settings.Listen)
		} else if err != nil {
			return nil, fmt.Errorf("http.listen: %w", err)
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{Options: o, stop: stop, searches: semaphore.NewWeighted(concurrentSearches)}
	reader := status.NewReader(status.Options{Local: o.Connector, Shell: o.Shell})
	s.status = newSharedReading(func(ctx context.Context) status.Status {
		now, _ := reader.Read(ctx, o.Connector.Client()) // the status holds the error too
		return now
	})
	counts := newThroughput()
	s.charts = newSharedReading(func(ctx context.Context) chartsOrError {
		charts, err := counts.read(ctx, o.Connector.Client())
		return chartsOrError{charts, err}
	})
	s.http = http.Server{
		Handler: s.routes(), ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(o.Log.Handler(), slog.LevelDebug),
	}
	s.tasks.Go(func() { s.status.run(ctx) })
	s.tasks.Go(func() { s.charts.run(ctx) })
	s.tasks.Go(func() { s.serve(ctx, listener) })
	return s, nil
}

func isInUse(err error) bool {
	const onWindows = syscall.Errno(10048) // WSAEADDRINUSE
	return errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, onWindows)
}

func (s *Server) serve(ctx context.Context, listener net.Listener) {
	for listener == nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(listenEvery):
			listener, _ = net.Listen("tcp", s.Connector.Config().HTTP.Listen) // Start has said why not
		}
	}
	s.beyondLoopback = !isLoopback(listener.Addr())
	if s.beyondLoopback && !s.Connector.Config().HTTP.HasPassword() {
		s.Log.Warn("only metrics and health checks are served: beyond loopback, the status page needs http.password", "address", listener.Addr().String())
	} else {
		s.Log.Info("the status page is up", "url", "http://"+reachable(listener.Addr().String())+"/")
	}
	if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		s.Log.Error("the status page is down", "error", err)
	}
}

// Close frees the address.
func (s *Server) Close() {
	s.stop()
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
	s.tasks.Wait()
}

// reachable turns an address to listen on into one to connect to.
func reachable(address string) string {
	host, port, _ := net.SplitHostPort(address) // the configuration has checked it
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port)
}
