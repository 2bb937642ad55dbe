package sftp

import (
	"cmp"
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

// Options say how to reach a server and log in to it. The files that they name are read at each login. No number may
// be negative.
type Options struct {
	Addr     string // host:port
	Proxy    string // a socks5:// or http:// URL; with JumpHost it is not used
	JumpHost *Options

	Username             string
	Password             string // also answers keyboard-interactive prompts
	PasswordFile         string
	PrivateKey           []byte // PEM or OpenSSH
	PrivateKeyFile       string
	PrivateKeyPassphrase string
	CertificateFile      string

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
	MaxRequests              int // 0 is 256; 1 also means one open file or directory at a time

	BannerLevel slog.Level
	Logger      *slog.Logger // nil logs nothing
}

// findings collects what is wrong with a set of options, so that all of it is reported at once.
type findings struct {
	warnings []string
	errs     []error
}

func (f *findings) warn(name, format string, args ...any) {
	f.warnings = append(f.warnings, name+": "+fmt.Sprintf(format, args...))
}

func (f *findings) fail(name, format string, args ...any) {
	f.errs = append(f.errs, option.Errorf(name, format, args...))
}

// Validate checks the options without using the network or reading a file. The error joins one [*option.Error] for
// each mistake, and each warning begins with the name of its option.
func (o Options) Validate() (warnings []string, err error) {
	var f findings
	o.server(&f)
	return f.warnings, errors.Join(f.errs...)
}

func (o Options) server(f *findings) *Server {
	o.ConnectTimeout = cmp.Or(o.ConnectTimeout, defaultConnectTimeout)
	o.MaxRequests = cmp.Or(o.MaxRequests, defaultMaxRequests)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if !isAddress(o.Addr) {
		f.fail("url", "needs a host, and a port from 1 to 65535")
	}
	if o.Username == "" {
		f.fail("username", "is required, here or in the url")
	}
	s := &Server{options: o, algorithms: o.algorithms(f), trust: o.trust(f), dialling: make(chan struct{}, 1)}
	s.habits.openLimit.Store(int64(o.mostHandles()))
	_, err := o.signers(credentials{privateKey: string(o.PrivateKey)}, s.algorithms.PublicKeyAuths)
	if err != nil {
		f.errs = append(f.errs, err)
	}
	if o.Proxy != "" {
		s.proxy, err = parseProxy(o.Proxy)
		if err != nil {
			f.fail("proxy", "%w", err)
		}
	}
	if o.JumpHost != nil {
		s.jump = o.JumpHost.server(f)
	}
	return s
}

func isAddress(addr string) bool {
	host, port, err := net.SplitHostPort(addr)
	number, portErr := strconv.ParseUint(port, 10, 16)
	return err == nil && host != "" && portErr == nil && number != 0
}

// route names the server among all others. Behind two jump hosts, one address may be two servers.
func (o Options) route() string {
	if o.JumpHost == nil {
		return o.Addr
	}
	return o.Addr + " via " + o.JumpHost.Addr
}

// mostHandles is how many files and directories may be open at once, if the server allows it.
func (o Options) mostHandles() int {
	if o.MaxRequests == 1 {
		return 1
	}
	return maxHandles
}
