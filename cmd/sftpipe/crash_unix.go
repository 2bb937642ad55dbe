//go:build unix

package main

import (
	"os"
	"runtime/debug"
	"syscall"
)

// abortOnPanic makes a panic end the process with SIGABRT. Go's own exit status for it is 2, which here means a mistake
// in the configuration, after which systemd does not restart the service.
func abortOnPanic() {
	if os.Getenv("GOTRACEBACK") != "crash" { // whoever sets that wants the core dump
		_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}) // it would hold keys and records
	}
	debug.SetTraceback("crash")
}
