package sftp

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/sftpipe/sftpipe/test/sftptest"
)

func writeFile(ctx context.Context, c *Conn, name string, data []byte) error {
	w, err := c.Create(ctx, name)
	if err != nil {
		return err
	}
	for part := range slices.Chunk(data, 10_007) {
		if _, err := w.Write(part); err != nil {
			break // Close reports it again
		}
	}
	return w.Close()
}

func TestWriteWholeFiles(t *testing.T) {
	for name, o := range map[string]sftptest.Options{
		"in-process": {}, "openssh": {Kind: sftptest.OpenSSH}, "proftpd": {Kind: sftptest.ProFTPD},
		"openssh bare": {Kind: sftptest.OpenSSH, SFTPFlags: "-P posix-rename,setstat,fsetstat,fsync"},
	} {
		t.Run(name, func(t *testing.T) {
			s := sftptest.Start(t, o)
			c := connect(t, optionsFor(s))
			for _, size := range []int{longFile, blockSize, 1, 0} { // each shorter than the one that it replaces
				check(t, writeFile(t.Context(), c, "a", noise(size)))
				wantContent(t, bytes.NewReader(s.Read("a")), noise(size))
			}
			wantError(t, writeFile(t.Context(), c, "nowhere/a", nil), fs.ErrNotExist, "create nowhere/a")
		})
	}
}

func TestWritesDoNotWaitForAnswers(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	c := connect(t, optionsFor(s))
	resume := stall(s, sftptest.Write)
	w, err := c.Create(t.Context(), "a")
	check(t, err)
	defer w.Abort()
	_, err = w.Write(noise(20*blockSize + 1))
	check(t, err)
	wantEqual(t, "in flight", inFlight(c), 20)
	resume()
	check(t, w.Flush())
	wantEqual(t, "size", len(s.Read("a")), 20*blockSize+1)
}

func TestFailedWriteOrCloseIsReported(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	c := connect(t, optionsFor(s))
	s.FullDisk(true)
	wantError(t, writeFile(t.Context(), c, "a", []byte("x")), nil, "write a", "no space")
	s.FullDisk(false)
	s.OnRequest(func(r sftptest.Request) error {
		if r.Op == sftptest.Write && r.Offset == 3*blockSize || r.Op == sftptest.Close && r.Path == "b" {
			return errors.New("over quota")
		}
		return nil
	})
	wantError(t, writeFile(t.Context(), c, "a", noise(longFile)), nil, "write a", "over quota")
	wantError(t, writeFile(t.Context(), c, "b", nil), nil, "close b", "over quota")
	eventually(t, "all closed", func() bool { return s.OpenFiles() == 0 })
}

func TestAbortFreesTheOpenFile(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	o := optionsFor(s)
	o.MaxRequests = 1
	c := connect(t, o)
	w, err := c.Create(t.Context(), "a")
	check(t, err)
	_, err = w.Write(noise(blockSize + 1))
	check(t, err)
	w.Abort()
	wantError(t, w.Close(), fs.ErrClosed)
	check(t, writeFile(t.Context(), c, "a", []byte("again")))
	wantEqual(t, "content", string(s.Read("a")), "again")
}

func TestCloseSyncsWhereOffered(t *testing.T) {
	log := t.TempDir() + "/requests"
	c := connect(t, optionsFor(sftptest.Start(t, sftptest.Options{Kind: sftptest.OpenSSH, RequestLog: log})))
	check(t, writeFile(t.Context(), c, "a", []byte("x")))
	wantEqual(t, "open, write, fsync and close", c.started, 4)
	text, err := os.ReadFile(log)
	check(t, err)
	wantEqual(t, "synced", bytes.Contains(text, []byte(`fsync "a"`)), true)
}
