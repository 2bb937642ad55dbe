// Package web serves a running process's status page, status, health checks and metrics.
//
// Its invariants: no request changes anything; the page needs no network and puts a file's name nowhere but in a text
// node; a host name that another site could point at this machine is refused; and the health checks never wait for the
// broker.
package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/sftpipe/sftpipe"
)

const (
	listenEvery = time.Second
	// lastAnswers is how long Close waits for the requests under way.
	lastAnswers = 500 * time.Millisecond
)

// Options say what is served.
type Options struct {
	Connector *sftpipe.Connector
	Log       *slog.Logger
	// Listener, if not nil, is used in place of the configuration's address.
	Listener net.Listener
	Version  string
	// ConfigFile and FromURL shape the commands that are suggested, as in status.Options.
	ConfigFile string
	FromURL    bool
}

// Server answers until it is closed.
type Server struct {
	Options
	http       http.Server
	snapshots  *snapshots
	throughput *throughput
	stop       context.CancelFunc
	tasks      sync.WaitGroup
}

// Start begins to serve. An address that is in use is no error, since a second instance on one machine must still stand
// by: it is taken as soon as it is free.
func Start(o Options) (*Server, error) {
	listener, address := o.Listener, o.Connector.Config().HTTP.Listen
	if listener == nil {
		var err error
		if listener, err = net.Listen("tcp", address); isInUse(err) {
			o.Log.Warn("http.listen is in use, so there are no status page and no metrics until it is free", "address", address)
		} else if err != nil {
			return nil, fmt.Errorf("http.listen: %w", err)
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{Options: o, stop: stop, snapshots: newSnapshots(o), throughput: newThroughput(o.Connector.Status)}
	s.http = http.Server{
		Handler: s.routes(), ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(o.Log.Handler(), slog.LevelDebug),
	}
	s.tasks.Go(func() { s.snapshots.run(ctx) })
	s.tasks.Go(func() { s.throughput.run(ctx) })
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
	s.Log.Info("the status page is up", "url", "http://"+reachable(listener.Addr().String())+"/")
	if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		s.Log.Error("the status page is down", "error", err)
	}
}

// Close frees the address.
func (s *Server) Close() {
	s.stop()
	ctx, cancel := context.WithTimeout(context.Background(), lastAnswers)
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
