//go:build unix && !linux

package rig

import "syscall"

func diesWithParent() *syscall.SysProcAttr { return nil }
