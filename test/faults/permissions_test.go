//go:build unix

package faults

import (
	"os"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe/test/rig"
)

// leastPermissions returns the server's settings for a user with just what the manual lists, in this suite's names.
func leastPermissions(t *testing.T) string {
	manual, err := os.ReadFile("../../docs/broker.md")
	check(t, err)
	_, block, found := strings.Cut(string(manual), "```\npermissions {")
	if !found {
		t.Fatal("the manual has no permissions")
	}
	block, _, _ = strings.Cut(block, "```")
	var lines []string
	for line := range strings.Lines(block) {
		// STREAM stands for each stream where it is not the second word of the API's own subject.
		at := strings.LastIndex(line, ".STREAM")
		if at < 0 || strings.HasSuffix(line[:at], "$JS.API") {
			lines = append(lines, line)
			continue
		}
		for _, stream := range []string{streamName, "SFTPIPE_REJECTS", "SFTPIPE_NOTICES", "KV_sftpipe"} {
			lines = append(lines, line[:at]+"."+stream+line[at+len(".STREAM"):])
		}
	}
	names := strings.NewReplacer("files.orders", eventSubject, "SFTPIPE_ORDERS", streamName, ".orders", ".in", ".export", ".out")
	return `
no_auth_user: test
authorization {users: [
	{user: test, password: test}
	{user: sftpipe, password: secret, permissions {` + names.Replace(strings.Join(lines, "")) + `}
]}`
}

func TestTheLeastPermissionsAreEnough(t *testing.T) {
	t.Parallel()
	p := newPipe(t, layout{restricted: true})
	p.inTurn = true
	for _, s := range []step{event, reject, deleteRead, write, renameWritten} {
		p.doing = "killed at " + string(s)
		p.kill(p.reach(s))
		p.settle()
	}
	if check := rig.Start(t, p.program, "check", "-c", p.instances[0].config); !check.Wait().Success() {
		t.Errorf("check: %s", check.Output())
	}
	p.finish()
	if log := p.broker.Nodes[0].Output(); strings.Contains(log, "Violation") {
		t.Errorf("the broker's log: %s", log)
	}
}
