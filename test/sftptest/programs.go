package sftptest

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	password = "open sesame"
	// passwordHash is the output of: openssl passwd -5 -salt sftptest 'open sesame'
	passwordHash = "$5$sftptest$399UWJvPQY3t3HMwVNXZ.nsn.5X7ddyw2Ue2.1HBNZ5"
)

// program returns the path of a server's program, or "". It is often outside an ordinary user's PATH.
func program(name string) string {
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

// Need skips the test, or in CI fails it, unless the machine has what it needs.
func Need(t testing.TB, has bool, what string) {
	t.Helper()
	if !has && os.Getenv("CI") == "true" {
		t.Fatalf("needs %s", what)
	} else if !has {
		t.Skipf("needs %s", what)
	}
}

// require needs the server to be installed, and returns the account to run it as.
func (s *Server) require(installed bool, packages string) *user.User {
	s.t.Helper()
	Need(s.t, installed, packages)
	s.t.Cleanup(func() {
		if log, _ := os.ReadFile(s.logFile()); s.t.Failed() {
			s.t.Logf("%s logged:\n%s", s.Kind, log[max(0, len(log)-4096):])
		}
	})
	me, err := user.Current()
	check(s.t, err)
	return me
}

func (s *Server) configFile() string { return filepath.Join(s.dir, "config") }
func (s *Server) logFile() string    { return filepath.Join(s.dir, "log") }

// write stores a file of the server's own and returns its path.
func (s *Server) write(name string, lines ...string) string {
	path := filepath.Join(s.dir, name)
	check(s.t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	return path
}

// handOver runs a server for one connection, as inetd does. There is no race for a port and no daemon to outlive a test.
func (s *Server) handOver(ctx context.Context, conn *net.TCPConn, server *exec.Cmd) {
	defer conn.Close()
	socket, err := conn.File()
	if err == nil {
		defer socket.Close()
		server.Stdin = socket
		server.Stdout = socket
		err = server.Start()
	}
	if err != nil {
		s.t.Errorf("start %s: %v", s.Kind, err)
		return
	}
	// Shutting the socket down reaches the server's children too, and lets it reap them.
	ended, end := context.WithCancel(context.Background())
	defer end()
	defer context.AfterFunc(ctx, func() {
		_ = conn.CloseWrite()
		_ = conn.CloseRead()
		select {
		case <-ended.Done():
		case <-time.After(2 * time.Second):
			_ = server.Process.Kill()
		}
	})()
	_ = server.Wait() // it exits with an error whenever the client just hangs up
}

func (s *Server) configureOpenSSH() {
	s.t.Helper()
	s.User = s.require(program("sshd") != "", "openssh-server").Username
	s.Password = ""
	_ = os.MkdirAll("/run/sshd", 0o755) // sshd wants it only when run as root, and then this works
	// internal-sftp takes no quotes, and if it cannot enter Root it stays in the account's real home directory.
	if strings.ContainsAny(s.Root, " \t%") {
		s.t.Fatalf("OpenSSH cannot start in %q: set TMPDIR to a plain path", s.Root)
	}
	command := "internal-sftp -d " + s.Root + " " + s.options.SFTPFlags
	if s.options.RequestLog != "" {
		command = fmt.Sprintf("/usr/lib/openssh/sftp-server -e -l DEBUG3 -d %s 2>>%s", s.Root, s.options.RequestLog)
	}
	// Of two values for a keyword sshd takes the first.
	lines := []string{
		s.options.Config,
		fmt.Sprintf("AuthorizedKeysFile %q", s.write("authorized", string(ssh.MarshalAuthorizedKey(s.userKey)))),
		"AuthenticationMethods publickey", "StrictModes no", "DisableForwarding yes",
		"Subsystem sftp internal-sftp",
		"ForceCommand " + command,
	}
	for _, kind := range s.options.HostKeys {
		lines = append(lines, fmt.Sprintf("HostKey %q", s.hostKeyFile(kind)))
	}
	if s.options.Banner != "" {
		lines = append(lines, fmt.Sprintf("Banner %q", s.write("banner", s.options.Banner)))
	}
	s.write("config", lines...)
	lockProbe.Do(func() { accountLocked = s.refusesAccount() })
	Need(s.t, !accountLocked, "an account whose password is not locked: sshd refuses "+s.User+" even a login by key")
}

// Whether sshd takes the account that runs the tests is asked once.
var (
	lockProbe     sync.Once
	accountLocked bool
)

// refusesAccount begins a login, to learn from sshd whether it holds the account locked. That is common for root and nobody.
func (s *Server) refusesAccount() bool {
	logFile := filepath.Join(s.dir, "probe")
	client, server := net.Pipe()
	sshd := exec.CommandContext(s.t.Context(), program("sshd"), "-i", "-E", logFile, "-f", s.configFile())
	sshd.Stdin = server
	sshd.Stdout = server
	if sshd.Start() != nil {
		return false // the test's own connection reports it
	}
	_ = client.SetDeadline(time.Now().Add(20 * time.Second))
	// With no way to authenticate this always fails, and closes the pipe.
	_, _, _, _ = ssh.NewClientConn(client, "", &ssh.ClientConfig{User: s.User, HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	_ = sshd.Wait()
	log, _ := os.ReadFile(logFile)
	return strings.Contains(string(log), "account is locked")
}

func (s *Server) configureProFTPD() {
	s.t.Helper()
	const modules = "/usr/lib/proftpd"
	_, err := os.Stat(modules + "/mod_sftp.so")
	me := s.require(program("proftpd") != "" && err == nil, "proftpd-core and proftpd-mod-crypto")
	group, err := user.LookupGroupId(me.Gid)
	check(s.t, err)

	authorized := []string{"---- BEGIN SSH2 PUBLIC KEY ----"}
	for line := range slices.Chunk([]byte(base64.StdEncoding.EncodeToString(s.userKey.Marshal())), 64) {
		authorized = append(authorized, string(line))
	}
	authorized = append(authorized, "---- END SSH2 PUBLIC KEY ----")
	account := strings.Join([]string{s.User, passwordHash, me.Uid, me.Gid, "", s.Root, "/bin/sh"}, ":")
	methods := "publickey password"
	if s.options.KeyAndPassword {
		methods = "publickey+password"
	}
	lines := []string{
		"ModulePath " + modules, "LoadModule mod_sftp.c",
		"ServerType inetd", "DefaultServer on", "DefaultAddress 127.0.0.1", "UseIPv6 off", "UseReverseDNS off",
		"User " + me.Username, "Group " + group.Name, "RootLogin on", "RequireValidShell off", "UseFtpUsers off",
		"AuthOrder mod_auth_file.c", fmt.Sprintf("AuthUserFile %q", s.write("passwd", account)),
		"ScoreboardFile off", "DelayEngine off", "DelayTable none", "WtmpLog off", "TransferLog none",
		fmt.Sprintf("SystemLog %q", s.logFile()), fmt.Sprintf("SFTPLog %q", s.logFile()),
		"AllowOverwrite on", "SFTPEngine on", "SFTPAuthMethods " + methods,
		fmt.Sprintf("SFTPAuthorizedUserKeys %q", "file:"+s.write("authorized", authorized...)),
		s.options.Config,
	}
	for _, kind := range s.options.HostKeys {
		lines = append(lines, fmt.Sprintf("SFTPHostKey %q", s.hostKeyFile(kind)))
	}
	if s.options.Banner != "" {
		lines = append(lines, fmt.Sprintf("SFTPDisplayBanner %q", s.write("banner", s.options.Banner)))
	}
	s.write("config", lines...)
}
