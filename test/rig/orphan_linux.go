package rig

import "syscall"

// diesWithParent leaves no process behind a test that panics or times out.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
