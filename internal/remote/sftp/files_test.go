package sftp

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestListResolvesLinksAndKeepsNames(t *testing.T) {
	sftptest.Each(t, func(t *testing.T, s *sftptest.Server) {
		then := time.Unix(1_700_000_000, 0)
		s.PutAt("in/a.csv", []byte("abc"), then)
		s.PutAt("in/caf\xe9", nil, then)
		s.Put("in/sub/b", nil)
		check(t, os.Chtimes(s.Path("in/sub"), then, then))
		for link, target := range map[string]string{"link": "a.csv", "linkdir": "sub", "dangling": "nothing", "loop": "loop"} {
			check(t, os.Symlink(target, s.Path("in/"+link)))
		}
		c := connect(t, optionsFor(s))
		got, err := c.List(t.Context(), "in")
		check(t, err)
		for i := range got {
			if got[i].IsDir {
				got[i].Size = 0
			}
		}
		want := []remote.Entry{
			{Name: "a.csv", Size: 3, ModTime: then}, {Name: "caf\xe9", ModTime: then},
			{Name: "link", Size: 3, ModTime: then, IsLink: true}, {Name: "linkdir", ModTime: then, IsDir: true, IsLink: true},
			{Name: "sub", ModTime: then, IsDir: true},
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		_, err = c.List(t.Context(), "no\x1b[2Jwhere")
		wantError(t, err, fs.ErrNotExist, `list no\x1b[2Jwhere`)
	})
}

func TestListOfNoDirectoryNamesTheMistake(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{Kind: sftptest.OpenSSH})
	s.Put("in/a.csv", nil)
	c := connect(t, optionsFor(s))
	login, err := c.Absolute(t.Context(), ".")
	check(t, err)
	for dir, want := range map[string]string{
		"srv/in":   "the login directory, " + login + ", unless url has two slashes",
		"in/a.csv": "that is a file",
		"in/*.csv": "a pattern does not work here",
	} {
		_, err := c.List(t.Context(), dir)
		wantError(t, err, fs.ErrNotExist, want)
	}
}

func TestListOfManyNames(t *testing.T) {
	sftptest.Each(t, func(t *testing.T, s *sftptest.Server) {
		for i := range 1234 {
			check(t, os.WriteFile(s.Path(fmt.Sprint(i)), nil, 0o600))
		}
		got, err := connect(t, optionsFor(s)).List(t.Context(), "")
		check(t, err)
		wantEqual(t, "names", len(got), 1234)
	})
}

func TestFileOperations(t *testing.T) {
	sftptest.Each(t, func(t *testing.T, s *sftptest.Server) {
		c, ctx := connect(t, optionsFor(s)), t.Context()
		check(t, c.MkdirAll(ctx, "a/b/c/"))
		check(t, c.MkdirAll(ctx, "a/b"))
		s.Put("a/b/c/f", []byte("12345"))
		wantError(t, c.MkdirAll(ctx, "a/b/c/f/g"), fs.ErrExist, "a/b/c/f", "not a directory")

		check(t, c.Chmod(ctx, "a/b/c/f", 0o640))
		info, err := os.Stat(s.Path("a/b/c/f"))
		check(t, err)
		wantEqual(t, "mode", info.Mode(), 0o640)
		e, err := c.Stat(ctx, "a/b/c/f")
		check(t, err)
		wantEqual(t, "entry", e, remote.Entry{Name: "f", Size: 5, ModTime: time.Unix(info.ModTime().Unix(), 0)})

		wantError(t, c.Remove(ctx, "a/b/c/f\x00"), fs.ErrInvalid)
		check(t, c.Remove(ctx, "a/b/c/f"))
		wantError(t, c.Remove(ctx, "a/b/c"), nil, "directory")
		wantEqual(t, "the empty directory stays", s.Has("a/b/c"), true)
		wantError(t, c.Remove(ctx, "a/b/c/f"), fs.ErrNotExist, "remove a/b/c/f")
	})
}

var renamers = map[string]sftptest.Options{
	"in-process":   {},
	"overwriting":  {RenameOverwrites: true, NoPosixRename: true},
	"plain only":   {NoPosixRename: true},
	"openssh":      {Kind: sftptest.OpenSSH},
	"openssh bare": {Kind: sftptest.OpenSSH, SFTPFlags: "-P posix-rename,lstat"},
	"proftpd":      {Kind: sftptest.ProFTPD},
}

func TestRenameKeepsAndReplaceOverwrites(t *testing.T) {
	for name, o := range renamers {
		t.Run(name, func(t *testing.T) {
			s := sftptest.Start(t, o)
			c, ctx := connect(t, optionsFor(s)), t.Context()
			s.Put("new", []byte("new"))
			s.Put("old", []byte("old"))
			wantError(t, c.Rename(ctx, "new", "old"), fs.ErrExist, "rename new to old")
			wantError(t, c.Rename(ctx, "gone", "old"), fs.ErrNotExist)
			wantError(t, c.Rename(ctx, "gone", "free"), fs.ErrNotExist)
			wantError(t, c.Rename(ctx, "new", "nowhere/free"), fs.ErrNotExist)
			wantError(t, c.Replace(ctx, "gone", "old"), fs.ErrNotExist)
			wantEqual(t, "old", string(s.Read("old")), "old")

			check(t, c.Rename(ctx, "new", "free"))
			check(t, c.Replace(ctx, "free", "other"))
			check(t, c.Replace(ctx, "other", "old"))
			wantEqual(t, "old", string(s.Read("old")), "new")
			wantEqual(t, "files", strings.Join(s.Files(""), " "), "old")
		})
	}
}

func TestReplaceKeepsTheOldFileWhereRenamingIsForbidden(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{Kind: sftptest.OpenSSH, SFTPFlags: "-P posix-rename,rename"})
	s.Put("new", nil)
	s.Put("old", nil)
	wantError(t, connect(t, optionsFor(s)).Replace(t.Context(), "new", "old"), fs.ErrPermission)
	wantEqual(t, "files", strings.Join(s.Files(""), " "), "new old")
}

func TestOneOfSeveralRenamesGetsTheName(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{RenameOverwrites: true, IgnoresCase: true})
	c := connect(t, optionsFor(s))
	targets := []string{"target", "TARGET", "Target"}
	var renames sync.WaitGroup
	var refused atomic.Int32
	for i := range 8 {
		s.Put(fmt.Sprint(i), nil)
	}
	for i := range 8 {
		renames.Go(func() {
			if errors.Is(c.Rename(t.Context(), fmt.Sprint(i), targets[i%len(targets)]), fs.ErrExist) {
				refused.Add(1)
			}
		})
	}
	renames.Wait()
	wantEqual(t, "refused", refused.Load(), 7)
	wantEqual(t, "files", len(s.Files("")), 8)
}

func TestRenameWhoseAnswerIsLost(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	s.Put("a", nil)
	s.OnRequest(func(r sftptest.Request) error {
		if r.Op == sftptest.Rename {
			return sftptest.ErrDropAfter
		}
		return nil
	})
	wantError(t, connect(t, optionsFor(s)).Rename(t.Context(), "a", "b"), remote.ErrConnection)
	wantError(t, connect(t, optionsFor(s)).Rename(t.Context(), "a", "b"), fs.ErrNotExist)
	wantEqual(t, "files", strings.Join(s.Files(""), " "), "b")
}

func TestServersTextIsEscaped(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	s.OnRequest(func(sftptest.Request) error { return errors.New("no\x1b[2J\nway") })
	_, err := connect(t, optionsFor(s)).Stat(t.Context(), "a")
	wantError(t, err, nil, "stat a", `no\x1b[2J\nway`)
}

func TestListingStopsAtTheLimitAndOutlastsSoTimeout(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	for i := range 3000 {
		check(t, os.WriteFile(s.Path(fmt.Sprint(i)), nil, 0o600))
	}
	o := optionsFor(s)
	o.Addr = sftptest.StartLink(t, s.Addr, 40*time.Millisecond).Addr
	o.SoTimeout = 800 * time.Millisecond // the listing takes over 30 round trips
	c := connect(t, o)
	_, err := c.readDir(t.Context(), ".", 10_000)
	wantError(t, err, remote.ErrTooManyNames)
	entries, err := c.List(t.Context(), ".")
	check(t, err)
	wantEqual(t, "names", len(entries), 3000)
}

func TestUploadOnlyAccountIsToldByItsErrors(t *testing.T) {
	for name, o := range map[string]sftptest.Options{
		"in-process": {UploadOnly: true},
		"openssh":    {Kind: sftptest.OpenSSH, SFTPFlags: "-p open,write,close"},
	} {
		t.Run(name, func(t *testing.T) {
			s := sftptest.Start(t, o)
			c, ctx := connect(t, optionsFor(s)), t.Context()
			check(t, writeFile(ctx, c, "a", []byte("x")))
			_, err := c.Stat(ctx, "a")
			wantError(t, err, remote.ErrStatRefused)
			wantError(t, c.Rename(ctx, "a", "b"), remote.ErrStatRefused)
			wantError(t, c.RenameUnchecked(ctx, "a", "b"), fs.ErrPermission)
			wantError(t, c.Remove(ctx, "a"), fs.ErrPermission)
			_, err = c.List(ctx, ".")
			wantError(t, err, fs.ErrPermission)
		})
	}
}
