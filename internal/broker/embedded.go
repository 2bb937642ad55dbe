package broker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

const embeddedMaxPayload = 32 << 20

// embedded is a nats-server inside this process. A file lock keeps a second one off its data.
type embedded struct {
	server *server.Server
	dir    string
	lock   *flock.Flock

	mu     sync.Mutex // guards synced, and makes syncs take turns
	synced time.Time
}

// addressFile tells guests where the host listens.
func addressFile(dir string) string { return filepath.Join(dir, "address") }

// embed starts the broker and returns its URL, which is empty if it does not listen.
// For a guest that finds a host, it returns only that host's URL.
func embed(ctx context.Context, opts Options) (*embedded, string, error) {
	if err := os.MkdirAll(opts.DataDir, 0o700); err != nil {
		return nil, "", err
	}
	e := &embedded{dir: opts.DataDir, lock: flock.New(filepath.Join(opts.DataDir, "lock"))}
	for deadline := time.Now().Add(RequestTimeout); ; {
		locked, err := e.lock.TryLock()
		if err != nil {
			return nil, "", err
		}
		if locked {
			break
		}
		if url, err := os.ReadFile(addressFile(e.dir)); opts.Guest && err == nil && len(url) > 0 {
			return nil, string(url), nil
		}
		if time.Now().After(deadline) {
			return nil, "", fmt.Errorf("another sftpipe uses %s; set nats.dataDir to another folder, or nats.url to share a broker", e.dir)
		}
		select {
		case <-ctx.Done():
			return nil, "", ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
	url, err := e.start(opts)
	if err != nil {
		e.close()
		return nil, "", err
	}
	return e, url, nil
}

func (e *embedded) start(opts Options) (url string, err error) {
	_ = os.Remove(addressFile(e.dir)) // a killed host leaves its own behind
	host, portText, err := net.SplitHostPort(opts.Listen)
	if err != nil {
		return "", fmt.Errorf("nats.listen: %w", err)
	}
	port, err := strconv.Atoi(portText)
	if err != nil {
		return "", fmt.Errorf("nats.listen: %w", err)
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	settings := &server.Options{
		ServerName: "sftpipe", Host: host, Port: port, DontListen: opts.Guest, NoSigs: true,
		JetStream: true, StoreDir: e.dir, JetStreamDomain: opts.Domain,
		MaxPayload: embeddedMaxPayload, MaxPending: 4 * embeddedMaxPayload,
		Username: opts.User, Password: opts.Password, Authorization: opts.Token,
	}
	if opts.Password != "" && opts.User == "" {
		return "", errors.New("nats.password needs nats.user")
	}
	if e.server, err = server.NewServer(settings); err != nil {
		return "", err
	}
	log := &serverLog{Logger: opts.Logger, fatal: make(chan error, 1)}
	e.server.SetLogger(log, false, false)
	e.server.Start()
	for !e.server.ReadyForConnections(50 * time.Millisecond) {
		select {
		case err := <-log.fatal:
			return "", fmt.Errorf("%w (set nats.url to use a broker that runs already, or nats.listen to another address)", err)
		default:
		}
	}
	if opts.Guest {
		return "", nil
	}
	addr := *e.server.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	url = "nats://" + addr.String()
	return url, os.WriteFile(addressFile(e.dir), []byte(url), 0o600)
}

func (e *embedded) close() {
	_ = os.Remove(addressFile(e.dir))
	if e.server != nil {
		e.server.Shutdown()
		e.server.WaitForShutdown()
	}
	_ = e.lock.Unlock()
}

// sync flushes each file of the store that changed since the last call. The server writes a message before it
// acknowledges it, so this gives the safety of its sync_always at the cost of a few flushes a second.
func (e *embedded) sync() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	began := time.Now()
	since := e.synced.Add(-2 * time.Second) // modification times may be that coarse
	err := filepath.WalkDir(e.dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil {
			err = syncIfChanged(name, entry, since)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	if err == nil {
		e.synced = began
	}
	return err
}

func syncIfChanged(name string, entry fs.DirEntry, since time.Time) error {
	info, err := entry.Info()
	if err != nil || info.ModTime().Before(since) || entry.IsDir() && runtime.GOOS == "windows" {
		return err
	}
	mode := os.O_RDWR // Windows flushes only what is open for writing
	if entry.IsDir() {
		mode = os.O_RDONLY
	}
	f, err := os.OpenFile(name, mode, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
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
