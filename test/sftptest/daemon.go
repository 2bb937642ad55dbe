package sftptest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/test/porttest"
)

// StartDaemon runs an installed program until the test ends, and waits until it listens at addr. Its output is shown if
// the test fails.
func StartDaemon(t testing.TB, addr string, env []string, name string, args ...string) {
	t.Helper()
	Need(t, program(name) != "", name)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	daemon := exec.CommandContext(t.Context(), program(name), args...)
	daemon.Env = append(os.Environ(), env...)
	daemon.Stdout = log
	daemon.Stderr = log
	check(t, daemon.Start())
	t.Cleanup(func() {
		_ = daemon.Wait() // it was killed
		if output, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("%s logged:\n%s", name, output[max(0, len(output)-4096):])
		}
	})
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", addr); err == nil {
			check(t, conn.Close())
			return
		}
	}
	t.Fatalf("%s does not listen at %s", name, addr)
}

// The login that the proxies demand.
const (
	ProxyUser     = "agent"
	ProxyPassword = "letmein"
)

// StartSOCKSProxy starts microsocks and returns its address.
func StartSOCKSProxy(t testing.TB) string {
	t.Helper()
	addr := porttest.Reserve(t)
	host, port, err := net.SplitHostPort(addr)
	check(t, err)
	StartDaemon(t, addr, nil, "microsocks", "-i", host, "-p", port, "-u", ProxyUser, "-P", ProxyPassword)
	return addr
}

// StartHTTPProxy starts tinyproxy and returns its address.
func StartHTTPProxy(t testing.TB) string {
	t.Helper()
	addr := porttest.Reserve(t)
	host, port, err := net.SplitHostPort(addr)
	check(t, err)
	config := filepath.Join(t.TempDir(), "tinyproxy.conf")
	text := fmt.Sprintf("Listen %s\nPort %s\nBasicAuth %s %s\n", host, port, ProxyUser, ProxyPassword)
	check(t, os.WriteFile(config, []byte(text), 0o600))
	StartDaemon(t, addr, nil, "tinyproxy", "-d", "-c", config)
	return addr
}

// ListenAsDaemon starts a second sshd with this server's configuration, which listens by itself. It returns its address.
func (s *Server) ListenAsDaemon() string {
	s.t.Helper()
	addr := porttest.Reserve(s.t)
	StartDaemon(s.t, addr, nil, "sshd", "-D", "-e", "-f", s.configFile(), "-o", "ListenAddress="+addr, "-o", "PidFile=none")
	return addr
}
