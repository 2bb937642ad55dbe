//go:build unix

package main

import (
	"os/exec"
	"syscall"
	"testing"

	"github.com/sftpipe/sftpipe/test/apptest"
	"github.com/sftpipe/sftpipe/test/rig"
)

// SIGQUIT takes the runtime's path of a panic, which ends with status 2 by default.
func TestACrashIsNotMistakenForBadUsage(t *testing.T) {
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	program, err := exec.LookPath("sftpipe")
	if err != nil {
		t.Fatal(err)
	}
	yaml := "nats: {url: '" + w.NATS.URL() + "'}\nhttp: {listen: off}\nsources: {orders: {url: SFTP/in/, QUICK}}"
	p := rig.Start(t, program, "run", "-c", rig.Config(t, w.Expand(yaml)))
	rig.Await(t, "the event", func() bool { return len(w.NATS.Payloads("files.orders")) == 1 })
	p.Signal(syscall.SIGQUIT)
	if ended := p.Wait().Sys().(syscall.WaitStatus); ended.Signal() != syscall.SIGABRT {
		t.Errorf("it ended with the status %d and the signal %v", ended.ExitStatus(), ended.Signal())
	}
}
