//go:build unix

package recipes

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/porttest"
	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

const (
	moduleRoot = "../.."
	// intro stands for the heading of what comes before a page's first section.
	intro = ""
	// noWaiting are the options that a test adds to each source.
	noWaiting = "    initialDelay: 0s\n    delay: 50ms\n    readLockCheckInterval: 50ms\n"
)

var (
	exampleHost  = regexp.MustCompile(`sftp://(shop@)?\w+\.example`)
	exampleNATS  = regexp.MustCompile(`nats://\S+`)
	fingerprint  = regexp.MustCompile(`SHA256:\S+`)
	sourcesBegin = regexp.MustCompile(`(?m)^sources:\n  [\w-]+:\n`)
)

// pageBlock returns the first block of code in a language under a heading of a page.
func pageBlock(t *testing.T, page, heading, language string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(moduleRoot, page))
	check(t, err)
	section := string(text)
	if heading != intro {
		_, section, _ = strings.Cut(section, "\n## "+heading+"\n")
	}
	section, _, _ = strings.Cut(section, "\n## ")
	found := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(section)
	if found == nil {
		t.Fatalf("%s has no %s under %q", page, language, heading)
	}
	return found[1]
}

// guide is a page of the manual, and what its reader has: a folder with a key, a shell, a broker and an SFTP server.
type guide struct {
	t      *testing.T
	page   string
	dir    string
	nats   *natstest.Server
	server *sftptest.Server
	// env is the shell's further variables, each as NAME=value.
	env []string
}

func newGuide(t *testing.T, page string) *guide {
	t.Helper()
	t.Parallel()
	g := &guide{t: t, page: page, dir: t.TempDir(), nats: natstest.Start(t), server: sftptest.Start(t, sftptest.Options{})}
	g.env = []string{"SFTPIPE_NATS_URL=" + g.nats.URL()}
	g.write("id_ed25519", string(g.server.Key()))
	return g
}

// useEmbeddedBroker leaves the broker to sftpipe, at an address of the test's own.
func (g *guide) useEmbeddedBroker() {
	g.env = []string{"SFTPIPE_NATS_LISTEN=" + porttest.Reserve(g.t)}
}

func (g *guide) block(heading, language string) string {
	g.t.Helper()
	return pageBlock(g.t, g.page, heading, language)
}

func (g *guide) lines(heading, language string) []string {
	g.t.Helper()
	return strings.Split(strings.TrimSuffix(g.block(heading, language), "\n"), "\n")
}

// config returns a section's configuration, pointed at the test's servers.
func (g *guide) config(heading string) string {
	g.t.Helper()
	text := strings.ReplaceAll(g.block(heading, "yaml"), "username: shop", "username: "+g.server.User)
	text = exampleHost.ReplaceAllLiteralString(text, "sftp://"+g.server.User+"@"+g.server.Addr)
	text = exampleNATS.ReplaceAllLiteralString(text, g.nats.URL())
	text = fingerprint.ReplaceAllLiteralString(text, g.hostFingerprint())
	return sourcesBegin.ReplaceAllString(text, "${0}"+noWaiting)
}

func (g *guide) hostFingerprint() string {
	return ssh.FingerprintSHA256(g.server.HostKeys()[0])
}

// write stores a file in the reader's folder, in one step.
func (g *guide) write(name, text string) {
	g.t.Helper()
	path := filepath.Join(g.dir, name)
	draft := filepath.Join(g.dir, ".draft")
	check(g.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(g.t, os.WriteFile(draft, []byte(text), 0o600))
	check(g.t, os.Rename(draft, path))
}

// shell starts commands in the reader's folder. The first that fails ends them.
func (g *guide) shell(commands string) *rig.Process {
	g.t.Helper()
	path := filepath.Dir(rig.Binary(g.t)) + string(os.PathListSeparator) + os.Getenv("PATH")
	args := append([]string{"PATH=" + path, "SFTPIPE_HTTP_LISTEN=off"}, g.env...)
	args = append(args, "sh", "-ec", `cd "$0"`+"\n"+commands, g.dir)
	return rig.Start(g.t, "env", args...)
}

// start leaves one command running until the test ends.
func (g *guide) start(command string) {
	g.t.Helper()
	g.shell("exec " + command)
}

// run runs commands to their end, checks the exit status, and returns the output.
func (g *guide) run(commands string, status int) string {
	g.t.Helper()
	p := g.shell(commands)
	want(g.t, "exit status of "+commands, []int{p.Wait().ExitCode()}, status)
	return p.Output()
}

func (g *guide) awaitEvents(subject string, count int) {
	g.t.Helper()
	rig.Await(g.t, fmt.Sprintf("%d events on %s", count, subject), func() bool { return len(g.nats.Messages(subject)) >= count })
}

func (g *guide) awaitStatus(command, words string) {
	g.t.Helper()
	rig.Await(g.t, command+" to say "+words, func() bool { return strings.Contains(g.run(command, 0), words) })
}
