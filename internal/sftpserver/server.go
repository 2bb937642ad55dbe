// Package sftpserver is a small SSH server that offers one local directory over SFTP, for the demo and for tests.
//
// It listens on loopback only, demands a credential, and runs nothing but SFTP. No path or link leads out of its
// root, which clients see as "/" and as their login directory.
package sftpserver

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"sync"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

// Options describe a server. At least one of Password and AuthorizedKeys is required.
type Options struct {
	Root           string // the directory to offer
	Port           int    // on 127.0.0.1; 0 picks a free one
	User           string
	Password       string
	AuthorizedKeys []ssh.PublicKey
	// KeyboardInteractive takes the password at a prompt, and in no other way.
	KeyboardInteractive bool
	// AfterPassword, if set, continues the keyboard-interactive dialogue once the password is right.
	AfterPassword func(ask ssh.KeyboardInteractiveChallenge) error
	// KeyAndPassword demands both, in that order.
	KeyAndPassword bool
	HostKeys       []ssh.Signer // none makes a new Ed25519 key
	Banner         string
	// IgnoreCase puts every path into lower case.
	IgnoreCase bool
	// Intercept, if set, is called in place of each request, from several goroutines. It calls perform to have the
	// request carried out, and returns the error that the client is to get.
	Intercept func(r *Request, perform func() error) error
	// Describe, if set, may change what the server says of a file. listed is false for a stat.
	Describe func(path string, info fs.FileInfo, listed bool) fs.FileInfo
}

// Server is a running server.
type Server struct {
	listener net.Listener
	hostKey  ssh.PublicKey
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// Start listens and serves until Close.
func Start(o Options) (*Server, error) {
	if len(o.HostKeys) == 0 {
		_, key, err := ed25519.GenerateKey(nil)
		if err != nil {
			return nil, err
		}
		signer, err := ssh.NewSignerFromKey(key)
		if err != nil {
			return nil, err
		}
		o.HostKeys = []ssh.Signer{signer}
	}
	if o.Password == "" && len(o.AuthorizedKeys) == 0 {
		return nil, errors.New("an SFTP server needs a password or an authorized key")
	}
	if _, err := os.ReadDir(o.Root); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", o.Port))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{listener: listener, hostKey: o.HostKeys[0].PublicKey(), stop: stop}
	s.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.running.Go(func() { Serve(ctx, conn, o) })
		}
	})
	return s, nil
}

// Addr returns the server's host:port.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// HostKey returns the server's first host key.
func (s *Server) HostKey() ssh.PublicKey { return s.hostKey }

// Close drops every connection and waits until they have ended.
func (s *Server) Close() error {
	err := s.listener.Close()
	s.stop()
	s.running.Wait()
	return err
}

// Serve speaks SSH on one connection until it or ctx ends, and closes it. o must have a host key.
func Serve(ctx context.Context, conn net.Conn, o Options) {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	ctx, cancel := context.WithCancel(ctx)
	drop := func() {
		_ = conn.Close()
		cancel()
	}
	defer drop()
	context.AfterFunc(ctx, drop)
	_, channels, requests, err := ssh.NewServerConn(conn, o.config())
	if err != nil {
		return
	}
	sessions.Go(func() { ssh.DiscardRequests(requests) })
	for offer := range channels {
		if offer.ChannelType() != "session" {
			_ = offer.Reject(ssh.Prohibited, "only SFTP is offered")
			continue
		}
		if channel, requests, err := offer.Accept(); err == nil {
			files := tree{intercept: o.Intercept, describe: o.Describe, ignoreCase: o.IgnoreCase, done: ctx.Done(), drop: drop}
			sessions.Go(func() { session(channel, requests, o.Root, files) })
		}
	}
}

func session(channel ssh.Channel, requests <-chan *ssh.Request, root string, files tree) {
	var serving sync.WaitGroup
	defer serving.Wait()
	started := false
	for r := range requests {
		var subsystem struct{ Name string }
		ok := !started && r.Type == "subsystem" && ssh.Unmarshal(r.Payload, &subsystem) == nil && subsystem.Name == "sftp"
		_ = r.Reply(ok, nil)
		if !ok {
			continue
		}
		started = true
		serving.Go(func() {
			defer channel.Close()
			var err error
			if files.root, err = os.OpenRoot(root); err != nil {
				return
			}
			defer files.root.Close()
			_ = sftp.NewRequestServer(channel, sftp.Handlers{FileGet: files, FilePut: files, FileCmd: files, FileList: files}).Serve()
			// The sftp command takes a session without an exit status for a failure.
			_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
		})
	}
}

var errRefused = errors.New("wrong user or credential")

func (o Options) config() *ssh.ServerConfig {
	byPassword := o.byPassword()
	config := &ssh.ServerConfig{BannerCallback: func(ssh.ConnMetadata) string { return o.Banner }}
	if !o.KeyAndPassword {
		config.PasswordCallback = byPassword.PasswordCallback
		config.KeyboardInteractiveCallback = byPassword.KeyboardInteractiveCallback
	}
	if len(o.AuthorizedKeys) > 0 {
		config.PublicKeyCallback = func(c ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
			same := func(key ssh.PublicKey) bool { return bytes.Equal(key.Marshal(), offered.Marshal()) }
			switch {
			case c.User() != o.User || !slices.ContainsFunc(o.AuthorizedKeys, same):
				return nil, errRefused
			case o.KeyAndPassword:
				return nil, &ssh.PartialSuccessError{Next: byPassword}
			}
			return nil, nil
		}
	}
	for _, key := range o.HostKeys {
		config.AddHostKey(key)
	}
	return config
}

func (o Options) byPassword() (callbacks ssh.ServerAuthCallbacks) {
	check := func(c ssh.ConnMetadata, password []byte) error {
		if c.User() != o.User || subtle.ConstantTimeCompare(password, []byte(o.Password)) != 1 {
			return errRefused
		}
		return nil
	}
	switch {
	case o.Password == "":
	case o.KeyboardInteractive:
		callbacks.KeyboardInteractiveCallback = func(c ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
			answers, err := ask("", "", []string{"Password: "}, []bool{false})
			if err != nil {
				return nil, err
			}
			err = check(c, []byte(answers[0])) // the library has checked their number
			if err == nil && o.AfterPassword != nil {
				err = o.AfterPassword(ask)
			}
			return nil, err
		}
	default:
		callbacks.PasswordCallback = func(c ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
			return nil, check(c, password)
		}
	}
	return callbacks
}
