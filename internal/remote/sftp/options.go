package sftp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/sftpipe/sftpipe/internal/option"
)

// The values of [Options.StrictHostKeyChecking].
const (
	StrictYes       = "yes"
	StrictAcceptNew = "accept-new"
	StrictNo        = "no"
)

const (
	defaultConnectTimeout = 10 * time.Second
	defaultMaxRequests    = 256
)

// Pins remembers the host key that was first seen at an address. Keys are in the SSH wire format.
type Pins interface {
	// Pinned returns nil if there is no key for addr.
	Pinned(ctx context.Context, addr string) ([]byte, error)
	// Pin stores key, in place of any other.
	Pin(ctx context.Context, addr string, key []byte) error
}

// Options say how to reach a server and log in to it.
type Options struct {
	Addr                 string // host:port
	Username             string
	Password             string // also answers keyboard-interactive prompts
	PrivateKey           []byte // PEM or OpenSSH
	PrivateKeyPassphrase string

	KnownHostsFile           string
	HostKeys                 []string // public keys or SHA256: fingerprints
	StrictHostKeyChecking    string   // empty is StrictYes if either of the above is set, else StrictAcceptNew
	AutoCreateKnownHostsFile bool
	Pins                     Pins // nil keeps pins in memory
	RecordNothing            bool // a first key is accepted as it would be, and not kept

	// Algorithms, in order of preference. An empty list means the secure ones.
	Ciphers                     []string
	KeyExchangeProtocols        []string
	MACs                        []string
	ServerHostKeys              []string
	PublicKeyAcceptedAlgorithms []string

	ConnectTimeout           time.Duration // dial, handshake and login together; 0 is 10s
	SoTimeout                time.Duration // the wait for an answer; 0 is for ever
	ServerAliveInterval      time.Duration // 0 sends no keep-alives
	ServerAliveCountMax      int           // 0 sends no keep-alives
	MaximumReconnectAttempts int           // further dials after one that fails
	ReconnectDelay           time.Duration
	MaxRequests              int // 0 is 256; 1 also means one open file at a time

	BannerLevel slog.Level
	Logger      *slog.Logger // nil logs nothing
}

// findings collects what is wrong with a set of options, so that all of it is reported at once.
type findings struct {
	warnings []string
	errs     []error
}

func (f *findings) warn(option, format string, args ...any) {
	f.warnings = append(f.warnings, option+": "+fmt.Sprintf(format, args...))
}

func (f *findings) fail(name, format string, args ...any) {
	f.errs = append(f.errs, option.Errorf(name, format, args...))
}

// Validate checks the options without using the network. The error joins one [*option.Error] for each mistake, and
// each warning begins with the name of its option.
func (o Options) Validate() (warnings []string, err error) {
	_, f := o.server()
	return f.warnings, errors.Join(f.errs...)
}

func (o Options) server() (*Server, findings) {
	var f findings
	host, port, err := net.SplitHostPort(o.Addr)
	if n, portErr := strconv.ParseUint(port, 10, 16); err != nil || host == "" || portErr != nil || n == 0 {
		f.fail("url", "needs a host, and a port from 1 to 65535")
	}
	if o.Username == "" {
		f.fail("username", "is required, here or in the url")
	}
	for _, n := range []struct {
		option string
		value  int64
	}{
		{"connectTimeout", int64(o.ConnectTimeout)}, {"soTimeout", int64(o.SoTimeout)},
		{"serverAliveInterval", int64(o.ServerAliveInterval)}, {"serverAliveCountMax", int64(o.ServerAliveCountMax)},
		{"maximumReconnectAttempts", int64(o.MaximumReconnectAttempts)}, {"reconnectDelay", int64(o.ReconnectDelay)},
		{"maxRequests", int64(o.MaxRequests)},
	} {
		if n.value < 0 {
			f.fail(n.option, "cannot be negative")
		}
	}
	if o.ConnectTimeout == 0 {
		o.ConnectTimeout = defaultConnectTimeout
	}
	if o.MaxRequests == 0 {
		o.MaxRequests = defaultMaxRequests
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	s := &Server{options: o, dialling: make(chan struct{}, 1), now: time.Now}
	s.openLimit.Store(int64(o.mostHandles()))
	s.algorithms = o.algorithms(&f)
	s.signer = o.signer(s.algorithms.PublicKeyAuths, &f)
	s.trust = o.trust(&f)
	return s, f
}

// mostHandles is how many files and directories may be open at once, if the server allows it.
func (o Options) mostHandles() int {
	if o.MaxRequests == 1 {
		return 1
	}
	return maxHandles
}
