//go:build unix

package sftpipe_test

import (
	"testing"

	"github.com/sftpipe/sftpipe/test/rig"
)

func TestMain(m *testing.M) {
	rig.SetParallel(10)
	m.Run()
}
