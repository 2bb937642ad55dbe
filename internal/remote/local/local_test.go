package local

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sftpipe/sftpipe/internal/remote"
)

var (
	content = bytes.Repeat([]byte("0123456789"), 10_000)
	then    = time.Unix(1_700_000_000, 0)
)

// connect returns a connection, and makes an empty folder the working directory.
func connect(t *testing.T) remote.Conn {
	t.Chdir(t.TempDir())
	c, err := new(Server).Connect(t.Context())
	wantError(t, err, nil)
	return c
}

func put(t *testing.T, name string, data []byte) {
	t.Helper()
	wantError(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, data, 0o644), os.Chtimes(name, then, then)), nil)
}

func open(t *testing.T, c remote.Conn, name string, size int) remote.Reader {
	t.Helper()
	r, err := c.Open(t.Context(), name, int64(size), then)
	wantError(t, err, nil)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func wantContent(t *testing.T, r io.Reader, want []byte) {
	t.Helper()
	got, err := io.ReadAll(r)
	wantError(t, err, nil)
	if !bytes.Equal(got, want) {
		t.Fatalf("read %d bytes that are not the %d wanted", len(got), len(want))
	}
}

func wantFile(t *testing.T, name string, want []byte) {
	t.Helper()
	got, err := os.ReadFile(name)
	wantError(t, err, nil)
	wantContent(t, bytes.NewReader(got), want)
}

func TestList(t *testing.T) {
	c := connect(t)
	put(t, "in/b", content)
	put(t, "in/a", nil)
	wantError(t, errors.Join(os.Symlink("b", "in/link"), os.Symlink("nothing", "in/dangling")), nil)
	got, err := c.List(t.Context(), "in")
	wantError(t, err, nil)
	size := int64(len(content))
	want := []remote.Entry{{Name: "a", ModTime: then}, {Name: "b", Size: size, ModTime: then}, {Name: "link", Size: size, ModTime: then, IsLink: true}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	_, err = c.List(t.Context(), "no\x1bwhere")
	wantError(t, err, fs.ErrNotExist)
	if strings.Contains(err.Error(), "\x1b") {
		t.Errorf("not escaped: %q", err)
	}
}

func TestReadAndSeek(t *testing.T) {
	c := connect(t)
	for _, data := range [][]byte{nil, content[:1], content} {
		put(t, "a", data)
		r := open(t, c, "a", len(data))
		wantContent(t, r, data)
		if end := r.End(); end.Size != int64(len(data)) || end.Stat.ModTime != then {
			t.Errorf("the end is %+v", end)
		}
		middle, err := r.Seek(int64(len(data)/2), io.SeekStart)
		wantError(t, err, nil)
		wantContent(t, r, data[middle:])
	}
	_, err := open(t, c, "missing", 0).Read(make([]byte, 1))
	wantError(t, err, fs.ErrNotExist)
	_, err = open(t, c, "a", 5).Read(make([]byte, 1))
	wantError(t, err, remote.ErrChanged)
}

func TestChangeDuringTheRead(t *testing.T) {
	for name, test := range map[string]struct {
		change func() error
		want   error
	}{
		"grown":     {func() error { return os.Truncate("a", int64(len(content))+1) }, remote.ErrChanged},
		"shrunk":    {func() error { return os.Truncate("a", 50_000) }, remote.ErrChanged},
		"rewritten": {func() error { return os.WriteFile("a", content, 0o644) }, remote.ErrChanged},
		"replaced":  {func() error { return os.Rename("b", "a") }, nil},
		"removed":   {func() error { return os.Remove("a") }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			c := connect(t)
			put(t, "a", content)
			put(t, "b", nil)
			r := open(t, c, "a", len(content))
			_, err := r.Read(make([]byte, 1))
			wantError(t, errors.Join(err, test.change()), nil)
			_, err = io.ReadAll(r)
			wantError(t, err, test.want)
		})
	}
}

func TestWrite(t *testing.T) {
	c, ctx := connect(t), t.Context()
	_, err := c.Create(ctx, "out/sub/a")
	wantError(t, err, fs.ErrNotExist)
	wantError(t, c.MkdirAll(ctx, "out/sub"), nil)
	for _, data := range [][]byte{content, content[:3]} {
		w, err := c.Create(ctx, "out/sub/a")
		wantError(t, err, nil)
		_, err = w.Write(data)
		wantError(t, errors.Join(err, w.Close()), nil)
		wantError(t, w.Close(), fs.ErrClosed)
		wantFile(t, "out/sub/a", data)
	}
	wantError(t, c.MkdirAll(ctx, "out/sub/a/b"), fs.ErrExist)
	wantError(t, c.Remove(ctx, "out/sub/a"), nil)
	wantError(t, c.Remove(ctx, "out/sub/a"), fs.ErrNotExist)
	if c.Remove(ctx, "out/sub") == nil {
		t.Error("an empty folder was removed")
	}
}

func TestRenameNeverOverwrites(t *testing.T) {
	c, ctx := connect(t), t.Context()
	for _, rename := range []func(from, to string) error{
		func(from, to string) error { return c.Rename(ctx, from, to) },
		func(from, to string) error { return c.RenameUnchecked(ctx, from, to) },
		checkAndRename,
	} {
		put(t, "new", []byte("new"))
		put(t, "sub/old", []byte("old"))
		wantError(t, rename("new", "sub/old"), fs.ErrExist)
		wantError(t, rename("gone", "sub/old"), fs.ErrNotExist)
		wantError(t, rename("new", "nowhere/free"), fs.ErrNotExist)
		wantError(t, c.Replace(ctx, "gone", "sub/old"), fs.ErrNotExist)
		wantFile(t, "sub/old", []byte("old"))
		wantError(t, rename("new", "sub/free"), nil)
		wantError(t, c.Replace(ctx, "sub/free", "sub/old"), nil)
		wantFile(t, "sub/old", []byte("new"))
	}
}

func TestDisconnectEndsCalls(t *testing.T) {
	var server Server
	c, err := server.Connect(t.Context())
	wantError(t, err, nil)
	server.Disconnect()
	<-c.Done()
	_, err = c.Stat(t.Context(), ".")
	wantError(t, err, remote.ErrConnection)
}
