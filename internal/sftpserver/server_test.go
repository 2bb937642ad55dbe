package sftpserver

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/pkg/sftp"
	"go.uber.org/goleak"
	"golang.org/x/crypto/ssh"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func logIn(t *testing.T, root, password string) (*ssh.Client, error) {
	s, err := Start(Options{Root: root, User: "demo", Password: "right"})
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return ssh.Dial("tcp", s.Addr(), &ssh.ClientConfig{
		User: "demo", Auth: []ssh.AuthMethod{ssh.Password(password)}, HostKeyCallback: ssh.FixedHostKey(s.HostKey()),
	})
}

func TestServesItsRootAndNothingElse(t *testing.T) {
	outside := t.TempDir()
	root, private := filepath.Join(outside, "root"), filepath.Join(outside, "private")
	check(t, os.Mkdir(root, 0o700))
	check(t, os.WriteFile(private, nil, 0o600))
	check(t, os.Symlink("../private", filepath.Join(root, "link")))
	conn, err := logIn(t, root, "right")
	check(t, err)
	client, err := sftp.NewClient(conn)
	check(t, err)
	defer client.Close()

	f, err := client.Create("a")
	check(t, err)
	_, err = io.WriteString(f, "hello")
	check(t, err)
	check(t, f.Close())
	check(t, client.Rename("a", "../b"))
	if got, err := os.ReadFile(filepath.Join(root, "b")); string(got) != "hello" {
		t.Errorf("stored %q, %v", got, err)
	}
	for _, name := range []string{"../private", private, "link"} {
		if _, err := client.Open(name); err == nil {
			t.Errorf("opened %s", name)
		}
	}
	session, err := conn.NewSession()
	check(t, err)
	if session.Start("true") == nil {
		t.Error("a command was accepted")
	}
}

func TestDemandsACredential(t *testing.T) {
	if _, err := logIn(t, t.TempDir(), "wrong"); err == nil {
		t.Error("logged in with the wrong password")
	}
	if _, err := Start(Options{Root: t.TempDir()}); err == nil {
		t.Error("started with no credential")
	}
}
