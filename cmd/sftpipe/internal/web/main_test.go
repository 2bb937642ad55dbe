package web

import (
	"testing"

	"github.com/sftpipe/sftpipe/test/rig"
)

func TestMain(m *testing.M) {
	rig.SetParallel(3)
	m.Run()
}
