// Package embedded runs a nats-server inside this process.
//
// Its invariants: a file lock keeps a second server off the data; publishers stop before the disk is full; and a server
// whose write has failed all the same is restarted once there is room.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/internal/backoff"
	"github.com/sftpipe/sftpipe/internal/broker"
)

const (
	maxPayload = 32 << 20
	// maxStore takes the place of the server's own limit, which it derives from the free space at its start. With that, a
	// server that starts on a full disk refuses every change of a stream, and stays full after room is made.
	maxStore = 1 << 60
)

// Options say where the server keeps its data and listens. Its login is that of the broker.Options.
type Options struct {
	DataDir string
	Listen  string
	// Guest marks a short command. It joins the process that hosts the server, and where there is none it opens the data
	// without listening.
	Guest bool
}

// host is the server and its data. It implements broker.Host.
type host struct {
	dir      string
	lock     *flock.Flock
	settings *server.Options
	log      *slog.Logger
	syncer   syncer

	// server belongs to the goroutine of watch while that runs.
	server   *server.Server
	stop     context.CancelFunc
	watching sync.WaitGroup
}

// addressFile tells guests where the host listens.
func addressFile(dir string) string { return filepath.Join(dir, "address") }

// Connect starts the server, or joins its host, and returns a connection whose Close ends what was started.
func Connect(ctx context.Context, opts Options, client broker.Options) (*broker.Broker, error) {
	h := &host{dir: opts.DataDir, log: client.Logger, syncer: syncer{dir: opts.DataDir}}
	client.FreeSpace = h.freeSpace
	hostURL, err := h.lockData(ctx, opts.Guest)
	if err != nil {
		return nil, fmt.Errorf("embedded broker: %w", err)
	}
	if hostURL != "" {
		client.URL = hostURL
		return broker.Connect(ctx, client)
	}
	client.URL, err = h.open(opts, client)
	if err != nil {
		h.Close()
		return nil, fmt.Errorf("embedded broker: %w", err)
	}
	if opts.Guest {
		return broker.ConnectHosted(client, h, nats.InProcessServer(h.server))
	}
	watchCtx, stop := context.WithCancel(context.Background())
	h.stop = stop
	h.watching.Go(func() { h.watch(watchCtx) })
	return broker.ConnectHosted(client, h)
}

// lockData takes the lock on the data or, for a guest that finds a host, returns that host's URL.
func (h *host) lockData(ctx context.Context, guest bool) (hostURL string, err error) {
	if err := os.MkdirAll(h.dir, 0o700); err != nil {
		return "", err
	}
	h.lock = flock.New(filepath.Join(h.dir, "lock"))
	deadline := time.Now().Add(broker.RequestTimeout)
	for {
		locked, err := h.lock.TryLock()
		if locked || err != nil {
			return "", err
		}
		if url, err := os.ReadFile(addressFile(h.dir)); guest && err == nil && len(url) > 0 {
			return string(url), nil
		}
		if time.Now().After(deadline) {
			return "", fmt.Errorf("another sftpipe uses %s (nats.dataDir): stop it first. "+
				"Only other workflows may get a folder of their own, since a new one has no checkpoints", h.dir)
		}
		if err := backoff.Sleep(ctx, 50*time.Millisecond); err != nil {
			return "", err
		}
	}
}

// open starts the server for the first time, and returns its URL, which is empty for a guest.
func (h *host) open(opts Options, client broker.Options) (url string, err error) {
	_ = os.Remove(addressFile(h.dir)) // a killed host leaves its own behind
	if err := h.checkRoomToStart(); err != nil {
		return "", err
	}
	h.settings, err = serverSettings(opts, client)
	if err != nil {
		return "", err
	}
	if err := h.start(); err != nil || opts.Guest {
		return "", err
	}
	addr := *h.server.Addr().(*net.TCPAddr)
	h.settings.Port = addr.Port // clients find a restarted server where it was
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	url = "nats://" + addr.String()
	return url, os.WriteFile(addressFile(h.dir), []byte(url), 0o600)
}

func serverSettings(opts Options, client broker.Options) (*server.Options, error) {
	hostName, portText, err := net.SplitHostPort(opts.Listen)
	if err != nil {
		return nil, fmt.Errorf("nats.listen: %w", err)
	}
	port, err := strconv.Atoi(portText)
	if err != nil {
		return nil, fmt.Errorf("nats.listen: %w", err)
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	if client.Password != "" && client.User == "" {
		return nil, errors.New("nats.password needs nats.user")
	}
	return &server.Options{
		ServerName:        "sftpipe",
		Host:              hostName,
		Port:              port,
		DontListen:        opts.Guest,
		NoSigs:            true,
		JetStream:         true,
		StoreDir:          opts.DataDir,
		JetStreamMaxStore: maxStore,
		MaxPayload:        maxPayload,
		MaxPending:        4 * maxPayload,
		Username:          client.User,
		Password:          client.Password,
		Authorization:     client.Token,
	}, nil
}

func (h *host) start() (err error) {
	h.server, err = server.NewServer(h.settings.Clone())
	if err != nil {
		return err
	}
	log := &serverLog{Logger: h.log, fatal: make(chan error, 1)}
	h.server.SetLogger(log, false, false)
	h.server.Start()
	for !h.server.ReadyForConnections(50 * time.Millisecond) {
		select {
		case err := <-log.fatal:
			return fmt.Errorf("%w (set nats.url to use a broker that runs already, or nats.listen to another address)", err)
		default:
		}
	}
	return nil
}

func (h *host) shutDown() {
	if h.server != nil {
		h.server.Shutdown()
		h.server.WaitForShutdown()
	}
}

// Sync implements broker.Host.
func (h *host) Sync() error { return h.syncer.sync() }

// Close implements broker.Host. It may be called again.
func (h *host) Close() {
	if h.stop != nil {
		h.stop()
	}
	h.watching.Wait()
	if h.lock.Locked() {
		_ = os.Remove(addressFile(h.dir)) // a guest's server has none
	}
	h.shutDown()
	_ = h.lock.Unlock() // the lock also ends with the process
}

// serverLog passes the server's warnings and errors on, and keeps a fatal error from ending the process.
type serverLog struct {
	*slog.Logger
	fatal chan error
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}

// Warnf logs at debug level, since the server warns about what sftpipe has chosen, such as the size of messages.
func (l *serverLog) Warnf(format string, args ...any) {
	l.Debug("embedded broker", "says", fmt.Sprintf(format, args...))
}

func (l *serverLog) Errorf(format string, args ...any) {
	l.Error("embedded broker", "says", fmt.Sprintf(format, args...))
}

func (l *serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
		l.Errorf(format, args...)
	}
}
