// Package sftptest starts SFTP servers on loopback for tests: one inside the process, whose every request a test can
// steer, and the real OpenSSH and ProFTPD. Everything it starts ends with the test.
package sftptest

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/internal/sftpserver"
	"github.com/sftpipe/sftpipe/test/porttest"
)

// Kind is a make of server.
type Kind string

// The kinds of server.
const (
	InProcess Kind = "in-process"
	OpenSSH   Kind = "openssh"
	ProFTPD   Kind = "proftpd"
)

// Options describe a server. The zero value is a well-behaved one inside the process.
type Options struct {
	Kind     Kind
	HostKeys []KeyType // default Ed25519
	UserKey  KeyType   // default Ed25519
	Banner   string

	// For OpenSSH and ProFTPD.
	SFTPFlags  string // for internal-sftp, such as "-P posix-rename,fsync"
	RequestLog string // a file in which OpenSSH logs every SFTP request
	Config     string // further lines of the configuration file

	// For the server inside the process.
	KeyboardInteractive bool                                         // the password is taken only at a prompt
	AfterPassword       func(ssh.KeyboardInteractiveChallenge) error // further prompts, with KeyboardInteractive
	KeyAndPassword      bool                                         // both are demanded; ProFTPD too
	MaxRead             int                                          // no read is answered with more bytes
	ReadOnce            bool                                         // a second open of a file for reading is denied
	NoStatWhileOpen     bool                                         // stat and fstat fail on a file that is open
	RenameOverwrites    bool
	NoPosixRename       bool
	IgnoresCase         bool // every name is stored in lower case

	// Habits of gateways, mainframes and object stores, for the server inside the process.
	ReportedSize func(actual int64) int64 // the size that listings and stats give for a file
	ListsMinutes bool                     // a listing gives times in whole minutes, and a stat in seconds
	ListsPaths   bool                     // a listed name carries its directory
	RenameCopies bool                     // a renamed file gets the present time
	OpenLimit    int                      // no more files and directories may be open at once
	Mailbox      bool                     // a file is removed when its last byte is read, and no byte can be read twice
	TakesOnClose bool                     // an uploaded file is removed when it is closed; see [Server.Taken]
	UploadOnly   bool                     // all but creating, writing and closing a file is denied
}

// Server is a running server. Sessions start in Root.
type Server struct {
	Kind     Kind
	Addr     string
	User     string
	KeyFile  string // the user's private key
	Password string // empty for OpenSSH, which would need a real account's
	Root     string

	t        testing.TB
	options  Options
	dir      string // keys, configuration, and files on their way into Root
	userKey  ssh.PublicKey
	faults   faults
	habits   *habits
	accepted atomic.Int64

	mu       sync.Mutex // guards the rest
	hostKeys []ssh.Signer
	stop     func()
}

// Start starts a server. If its program is not installed, the test is skipped, or fails where CI=true.
func Start(t testing.TB, o Options) *Server {
	t.Helper()
	if o.Kind == "" {
		o.Kind = InProcess
	}
	if len(o.HostKeys) == 0 {
		o.HostKeys = []KeyType{Ed25519}
	}
	s := &Server{
		Kind: o.Kind, Addr: porttest.Reserve(t), User: "partner", Password: password, Root: t.TempDir(),
		t: t, options: o, dir: t.TempDir(), habits: newHabits(),
	}
	s.KeyFile = filepath.Join(s.dir, "user")
	s.userKey = WriteKey(t, s.KeyFile, o.UserKey).PublicKey()
	s.NewHostKey()
	switch o.Kind {
	case OpenSSH:
		s.configureOpenSSH()
	case ProFTPD:
		s.configureProFTPD()
	}
	t.Cleanup(s.Stop)
	s.Restart()
	return s
}

// Each runs test once against each kind of server, as subtests.
func Each(t *testing.T, test func(t *testing.T, s *Server)) {
	t.Helper()
	for _, kind := range []Kind{InProcess, OpenSSH, ProFTPD} {
		t.Run(string(kind), func(t *testing.T) { test(t, Start(t, Options{Kind: kind})) })
	}
}

// URL returns the sftp URL of a directory below Root.
func (s *Server) URL(dir string) string { return "sftp://" + s.Addr + "/" + dir }

// Key returns the content of KeyFile.
func (s *Server) Key() []byte {
	key, err := os.ReadFile(s.KeyFile)
	check(s.t, err)
	return key
}

// Accepted counts the connections made to the server so far.
func (s *Server) Accepted() int { return int(s.accepted.Load()) }

// HostKeys returns the server's public keys, in the order of [Options.HostKeys].
func (s *Server) HostKeys() (keys []ssh.PublicKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, signer := range s.hostKeys {
		keys = append(keys, signer.PublicKey())
	}
	return keys
}

// NewHostKey gives the server another identity, for the connections that follow.
func (s *Server) NewHostKey() {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hostKeys = nil
	for _, kind := range s.options.HostKeys {
		s.hostKeys = append(s.hostKeys, WriteKey(s.t, s.hostKeyFile(kind), kind))
	}
}

// Mirror makes a server inside the process another address of a server: it has the same files and host keys.
func (s *Server) Mirror(of *Server) {
	s.t.Helper()
	s.Stop()
	of.mu.Lock()
	hostKeys := of.hostKeys
	of.mu.Unlock()
	s.mu.Lock()
	s.hostKeys = hostKeys
	s.mu.Unlock()
	s.Root = of.Root
	s.Restart()
}

func (s *Server) hostKeyFile(kind KeyType) string { return filepath.Join(s.dir, "host-"+string(kind)) }

// Stop drops every connection and refuses new ones, until Restart.
func (s *Server) Stop() {
	s.mu.Lock()
	stop := s.stop
	s.stop = nil
	s.mu.Unlock()
	if stop != nil {
		stop()
	}
}

// Restart drops every connection and listens again at the same address.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	porttest.AwaitClosed(s.t, s.Addr)
	listener, err := net.Listen("tcp", s.Addr)
	check(s.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.accepted.Add(1)
			running.Go(func() { s.serve(ctx, conn.(*net.TCPConn)) })
		}
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop = func() {
		_ = listener.Close()
		cancel()
		running.Wait()
	}
}

func (s *Server) serve(ctx context.Context, conn *net.TCPConn) {
	switch s.Kind {
	case OpenSSH:
		s.handOver(ctx, conn, exec.Command(program("sshd"), "-i", "-E", s.logFile(), "-f", s.configFile()))
	case ProFTPD:
		s.handOver(ctx, conn, exec.Command(program("proftpd"), "-c", s.configFile()))
	default:
		s.mu.Lock()
		hostKeys := s.hostKeys
		s.mu.Unlock()
		sftpserver.Serve(ctx, conn, sftpserver.Options{
			Root: s.Root, User: s.User, Password: s.Password, AuthorizedKeys: []ssh.PublicKey{s.userKey}, HostKeys: hostKeys,
			KeyboardInteractive: s.options.KeyboardInteractive, KeyAndPassword: s.options.KeyAndPassword,
			AfterPassword: s.options.AfterPassword, Banner: s.options.Banner, Intercept: s.intercept, Describe: s.describe,
			IgnoreCase: s.options.IgnoresCase,
		})
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
