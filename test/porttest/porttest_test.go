package porttest

import (
	"net"
	"os"
	"os/exec"
	"sync"
	"testing"
)

func TestAnAddressCanBeUsedAgainWhileProcessesStart(t *testing.T) {
	var starting sync.WaitGroup
	done := make(chan struct{})
	for range 4 {
		starting.Go(func() {
			for range 25 {
				_ = exec.Command(os.Args[0], "-test.list=^$").Run()
			}
		})
	}
	go func() { starting.Wait(); close(done) }()
	defer starting.Wait()
	for addr := Reserve(t); ; AwaitClosed(t, addr) {
		listener, err := net.Listen("tcp", addr)
		if err != nil {
			t.Fatal(err)
		}
		_ = listener.Close()
		select {
		case <-done:
			return
		default:
		}
	}
}
