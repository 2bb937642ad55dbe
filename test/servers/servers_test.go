//go:build unix

// Package servers runs the real program against SFTP servers that others have written, and on local folders.
package servers

import (
	"bytes"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/test/porttest"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

// server is a place for files, and the way in which sftpipe reaches it.
type server struct {
	storage
	url           string // of its root, with a final slash
	user, keyFile string
}

// storage is what lies behind a server. Tests use it directly, so that no SFTP client vouches for another.
type storage interface {
	put(name string, data []byte)
	read(name string) []byte
	// files returns the sorted names of all files below dir, relative to it.
	files(dir string) []string
}

var makes = map[string]func(*testing.T) server{
	"openssh":      func(t *testing.T) server { return startKind(t, sftptest.OpenSSH) },
	"proftpd":      func(t *testing.T) server { return startKind(t, sftptest.ProFTPD) },
	"asyncssh":     startAsyncSSH,
	"rclone on s3": startRcloneOnS3,
	"local folder": localFolder,
}

func onEveryServer(t *testing.T, test func(*world)) {
	t.Parallel()
	for name, start := range makes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t, start(t)))
		})
	}
}

func startKind(t *testing.T, kind sftptest.Kind) server {
	s := sftptest.Start(t, sftptest.Options{Kind: kind})
	return server{storage: folder{t, s.Root}, url: s.URL(""), user: s.User, keyFile: s.KeyFile}
}

func localFolder(t *testing.T) server {
	root := t.TempDir()
	return server{storage: folder{t, root}, url: "file://" + strings.ReplaceAll(root, "%", "%25") + "/"}
}

// daemon has the address and keys for a server that listens by itself.
type daemon struct {
	addr, hostKey, userKey, authorizedKeys string
}

func newDaemon(t *testing.T) daemon {
	dir := t.TempDir()
	d := daemon{
		addr:           porttest.Reserve(t),
		hostKey:        filepath.Join(dir, "host"),
		userKey:        filepath.Join(dir, "user"),
		authorizedKeys: filepath.Join(dir, "authorized"),
	}
	sftptest.WriteKey(t, d.hostKey, sftptest.Ed25519)
	user := sftptest.WriteKey(t, d.userKey, sftptest.Ed25519)
	check(t, os.WriteFile(d.authorizedKeys, ssh.MarshalAuthorizedKey(user.PublicKey()), 0o600))
	return d
}

func (d daemon) server(behind storage) server {
	return server{storage: behind, url: "sftp://" + d.addr + "/", user: "partner", keyFile: d.userKey}
}

func startAsyncSSH(t *testing.T) server {
	const python = "/usr/bin/python3" // the one that has the system's packages
	sftptest.Need(t, exec.Command(python, "-c", "import asyncssh").Run() == nil, "python3-asyncssh")
	d, root := newDaemon(t), t.TempDir()
	host, port, err := net.SplitHostPort(d.addr)
	check(t, err)
	sftptest.StartDaemon(t, d.addr, nil, python, "testdata/asyncssh_server.py", host, port, root, d.hostKey, d.authorizedKeys)
	return d.server(folder{t, root})
}

const bucketName = "files"

func startRcloneOnS3(t *testing.T) server {
	backend := s3mem.New()
	check(t, backend.CreateBucket(bucketName))
	s3 := httptest.NewServer(gofakes3.New(backend).Server())
	t.Cleanup(s3.Close)
	d := newDaemon(t)
	env := []string{
		"RCLONE_CONFIG=/dev/null", "RCLONE_CACHE_DIR=" + t.TempDir(), "AWS_CA_BUNDLE=",
		"RCLONE_S3_PROVIDER=Other", "RCLONE_S3_ENDPOINT=" + s3.URL, "RCLONE_S3_REGION=test",
		"RCLONE_S3_ACCESS_KEY_ID=test", "RCLONE_S3_SECRET_ACCESS_KEY=test",
	}
	sftptest.StartDaemon(t, d.addr, env, "rclone", "serve", "sftp", ":s3:"+bucketName,
		"--addr", d.addr, "--key", d.hostKey, "--authorized-keys", d.authorizedKeys,
		"--dir-cache-time", "100ms", // so that it soon sees what a test puts into the bucket
		"--use-server-modtime") // as with most servers on an object store, a rename then gives a new time
	return d.server(bucket{t, backend})
}

// folder is storage on the local disk.
type folder struct {
	t    *testing.T
	root string
}

func (f folder) put(name string, data []byte) {
	staged, path := filepath.Join(f.t.TempDir(), "staged"), filepath.Join(f.root, name)
	check(f.t, os.WriteFile(staged, data, 0o644))
	check(f.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(f.t, os.Rename(staged, path))
}

func (f folder) read(name string) []byte {
	data, err := os.ReadFile(filepath.Join(f.root, name))
	check(f.t, err)
	return data
}

func (f folder) files(dir string) []string {
	var names []string
	// Errors are ignored, as sftpipe may be moving things meanwhile.
	_ = fs.WalkDir(os.DirFS(filepath.Join(f.root, dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return nil
	})
	slices.Sort(names)
	return names
}

// bucket is storage in an S3 server.
type bucket struct {
	t       *testing.T
	backend *s3mem.Backend
}

func (b bucket) put(name string, data []byte) {
	headers := map[string]string{"Last-Modified": time.Now().UTC().Format(http.TimeFormat)}
	_, err := b.backend.PutObject(bucketName, name, headers, bytes.NewReader(data), int64(len(data)), nil)
	check(b.t, err)
}

func (b bucket) read(name string) []byte {
	object, err := b.backend.GetObject(bucketName, name, nil)
	check(b.t, err)
	defer object.Contents.Close()
	data, err := io.ReadAll(object.Contents)
	check(b.t, err)
	return data
}

func (b bucket) files(dir string) []string {
	objects, err := b.backend.ListBucket(bucketName, &gofakes3.Prefix{HasPrefix: true, Prefix: dir + "/"}, gofakes3.ListBucketPage{})
	check(b.t, err)
	var names []string
	for _, object := range objects.Contents {
		names = append(names, strings.TrimPrefix(object.Key, dir+"/"))
	}
	return names
}
