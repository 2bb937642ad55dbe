package broker_test

import (
	"testing"

	"github.com/sftpipe/sftpipe/test/rig"
)

func TestMain(m *testing.M) {
	rig.SetParallel(12)
	m.Run()
}
