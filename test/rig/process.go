//go:build unix

package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Timeout is how long anything is waited for. It is far beyond need, so that a busy machine fails no test.
const Timeout = 2 * time.Minute

// crash matches what Go prints for a panic, a fatal error or a data race.
var crash = regexp.MustCompile(`(?m)^(panic: |fatal error: |WARNING: DATA RACE)`)

// Process is a running program. Its methods are safe for concurrent use.
type Process struct {
	t    testing.TB
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// Start starts a program in a folder of its own, without the variables that would configure sftpipe. When the test
// ends the process is killed, and fails the test if it has crashed. A failed test shows the end of its output.
func Start(t testing.TB, program string, args ...string) *Process {
	t.Helper()
	return startWith(t, nil, program, args...)
}

func startWith(t testing.TB, env []string, program string, args ...string) *Process {
	t.Helper()
	dir := t.TempDir()
	p := &Process{t: t, cmd: exec.Command(program, args...), log: filepath.Join(dir, "output"), done: make(chan struct{})}
	log, err := os.Create(p.log)
	check(t, err)
	defer log.Close()
	p.cmd.Dir = dir
	p.cmd.Stdout = log
	p.cmd.Stderr = log
	p.cmd.SysProcAttr = diesWithParent()
	p.cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SFTPIPE_") || strings.HasPrefix(v, "NATS_") })
	p.cmd.Env = append(p.cmd.Env, env...)
	check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // the outcome is in ProcessState
		close(p.done)
	}()
	t.Cleanup(func() {
		p.Kill()
		out := p.Output()
		name := filepath.Base(program)
		if at := crash.FindStringIndex(out); at != nil {
			t.Errorf("%s (%d) has crashed:\n%.8000s", name, p.PID(), out[at[0]:])
		} else if t.Failed() {
			t.Logf("%s (%d) wrote:\n%s", name, p.PID(), out[max(0, len(out)-3000):])
		}
	})
	return p
}

// Config stores a configuration and returns its path.
func Config(t testing.TB, yaml string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "sftpipe.yaml")
	check(t, os.WriteFile(path, []byte(yaml), 0o600))
	return path
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output returns all that the process has written so far, to either stream.
func (p *Process) Output() string {
	out, err := os.ReadFile(p.log)
	if err != nil {
		p.t.Error(err)
	}
	return string(out)
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

// Kill is kill -9, and returns once the process is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Pause stops the process where it is, until Resume.
func (p *Process) Pause() { p.Signal(syscall.SIGSTOP) }

// Resume lets a paused process continue.
func (p *Process) Resume() { p.Signal(syscall.SIGCONT) }

// Stop sends SIGTERM and returns the exit status.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait().ExitCode()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns how the process ended, and what it used. It fails the test after Timeout; wait on Done first for longer.
func (p *Process) Wait() *os.ProcessState {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Timeout):
		p.t.Fatalf("process %d has not ended after %s", p.PID(), Timeout)
	}
	return p.cmd.ProcessState
}

// Await returns once a condition holds, and fails the test if it does not within Timeout.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	began := time.Now()
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 40*time.Millisecond) {
		if time.Since(began) > Timeout {
			t.Fatalf("waited %s for %s", Timeout, what)
		}
		time.Sleep(pause)
	}
}
