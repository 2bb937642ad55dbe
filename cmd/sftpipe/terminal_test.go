//go:build unix

package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/sftpipe/sftpipe/test/apptest"
	"github.com/sftpipe/sftpipe/test/rig"
)

// screen is a run of sftpipe on a pseudo-terminal.
type screen struct {
	t       *testing.T
	cmd     *exec.Cmd
	reading sync.WaitGroup

	mu    sync.Mutex // guards shown
	shown strings.Builder
}

// onTerminal starts a command on the one source orders. Its standard output is the terminal too, unless stdout is given.
func onTerminal(t *testing.T, w *apptest.World, stdout *os.File, args ...string) *screen {
	t.Helper()
	term := &screen{t: t, cmd: exec.CommandContext(t.Context(), "sftpipe", args...)}
	term.cmd.Dir = filepath.Dir(rig.Config(t, w.Expand("sources: {orders: {url: SFTP/in/, QUICK}}")))
	term.cmd.Env = []string{"NATS_URL=" + w.NATS.URL(), "SFTPIPE_HTTP_LISTEN=off", "TERM=xterm", "GOCOVERDIR=" + os.Getenv("GOCOVERDIR")}
	if stdout != nil {
		term.cmd.Stdout = stdout
	}
	screen, err := pty.StartWithSize(term.cmd, &pty.Winsize{Rows: 24, Cols: 100})
	if err != nil {
		t.Fatal(err)
	}
	term.reading.Go(func() { _, _ = io.Copy(term, screen) }) // it ends with an error when the process does
	t.Cleanup(func() {
		_ = term.cmd.Wait() // t.Context has killed it, if it still ran
		term.reading.Wait()
		if _ = screen.Close(); t.Failed() {
			t.Logf("the terminal got %q", term.text())
		}
	})
	return term
}

func (term *screen) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.shown.Write(p)
}

func (term *screen) text() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.shown.String()
}

func (term *screen) await(text string) {
	term.t.Helper()
	rig.Await(term.t, text, func() bool { return strings.Contains(term.text(), text) })
}

// end waits for an exit status, and returns all that was shown.
func (term *screen) end(status int) string {
	term.t.Helper()
	if err := term.cmd.Wait(); term.cmd.ProcessState.ExitCode() != status {
		term.t.Errorf("%v ended with %v, want status %d", term.cmd.Args, err, status)
	}
	term.reading.Wait()
	return term.text()
}

func longCSV() []byte { return []byte("id\n" + strings.Repeat(strings.Repeat("x", 1023)+"\n", 8<<10)) }

func TestASingleRunShowsABarAndLosesNoLogLine(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/long.csv", longCSV())
	release := apptest.Hold(t, w.SFTP, "in/long.csv", 4<<20)
	term := onTerminal(t, w, nil, "run", "--once")
	term.await("long.csv [=====")
	term.await("% of 8.0 MiB")
	release()
	if shown := term.end(0); strings.Count(shown, "msg=started") != 1 || strings.Count(shown, "msg=delivered") != 1 {
		t.Error("a line of the log is missing or repeated")
	}
}

func TestSplitShowsABarWhileItsReaderIsSlow(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("long.csv", append(longCSV(), "a,surplus\n"...))
	events, stdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer events.Close()
	term := onTerminal(t, w, stdout, "split", w.SFTP.Path("long.csv"), "ignoreHeaderLine=true")
	_ = stdout.Close()
	term.await("long.csv [")
	term.await("% of 8.0 MiB")
	if all, err := io.ReadAll(events); err != nil || strings.Count(string(all), "\n") != 8<<10 {
		t.Errorf("got %d lines, %v", strings.Count(string(all), "\n"), err)
	}
	if !strings.Contains(term.end(1), "record 8193 is rejected") {
		t.Error("the reject is not shown")
	}
}

func TestNoNameOrRecordSteersTheTerminal(t *testing.T) {
	t.Parallel()
	const steer = "\x1b]title\x07\u009b2J"
	w := apptest.New(t)
	w.SFTP.Put("in/"+steer+".json", []byte("{"))
	w.SFTP.Put("in/"+steer+".csv", []byte("id\n"+steer+"\n1,"+steer+"\n"))
	for _, step := range []struct {
		command string
		status  int
	}{
		{"check", 0}, {"run --once", 1}, {"status", 0}, {"status --json", 0}, {"tail orders", 0}, {"tail orders --json", 0},
		{"tail orders --rejects --notices", 0}, {"tail orders --rejects --notices --json", 0},
		{"retry orders", 0}, {"replay orders " + steer + ".csv", 0}, {"replay orders " + steer, 1},
		{"split --json " + w.SFTP.Path("in/"+steer+".csv") + " payloadFormat=text", 0},
	} {
		shown := onTerminal(t, w, nil, strings.Split(step.command, " ")...).end(step.status)
		if !strings.Contains(shown, "title") || strings.Contains(shown, "\x1b]") || strings.ContainsAny(shown, "\x07\u009b") {
			t.Errorf("%q showed %q", step.command, shown)
		}
	}
}

func TestTailGivesATerminalTheLatest(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n"+strings.Repeat("1\n", 50)))
	onTerminal(t, w, nil, "run", "--once").end(0)
	shown := onTerminal(t, w, nil, "tail", "orders").end(0)
	if strings.Count(shown, "a.csv") != screenful || !strings.Contains(shown, "a.csv #50 ") || !strings.Contains(shown, "--since") {
		t.Errorf("got %s", shown)
	}
}
