package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestSFTPOptions(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	// None of the files exists: that concerns the workflow's logins, and not the configuration.
	c := parse(t, `
sources:
  a:
    url: sftp://u@localhost:2222/
    privateKeyFile: ~/key
    certificateFile: key-cert.pub
    passwordFile: pw
    knownHostsFile: hosts
    ciphers: aes128-ctr
    proxy: socks5://localhost
    jumpHost: {url: "ssh://j@127.0.0.1", connectTimeout: 3s}
`, "SFTPIPE_SOURCES_A_JUMP_HOST_PASSWORD=secret")
	o := c.Sources["a"].sftpOptions(ServerDeps{})
	equal(t, []string{o.Addr, o.Username, o.PasswordFile, o.PrivateKeyFile, o.CertificateFile, o.KnownHostsFile},
		[]string{"localhost:2222", "u", "pw", filepath.Join(home, "key"), "key-cert.pub", "hosts"})
	equal(t, fmt.Sprintln(o.Ciphers, o.ConnectTimeout, o.SoTimeout, o.ServerAliveInterval, o.ServerAliveCountMax, o.MaximumReconnectAttempts, o.ReconnectDelay, o.MaxRequests, o.BannerLevel),
		"[aes128-ctr] 10s 1m0s 30s 3 3 1s 256 DEBUG\n")
	jump := o.JumpHost
	equal(t, []string{jump.Addr, jump.Username, jump.Password, jump.PrivateKeyFile, jump.Proxy}, []string{"127.0.0.1:22", "j", "secret", "", "socks5://localhost"})
	equal(t, jump.ConnectTimeout, 3*time.Second)
}

func TestLocalURL(t *testing.T) {
	for text, want := range map[string]string{
		"file:///srv/in/": "file:///srv/in/", "FILE://localhost/a b/%3F": "file:///a b/?/", "file:///": "file:///", "file:///C:/in": "file:///C:/in/",
	} {
		c := parse(t, "sources: {a: {url: '"+text+"', username: u}}")
		equal(t, c.Sources["a"].URL.String(), want)
		equal(t, strings.Contains(fmt.Sprint(c.Warnings), "username: has no effect on a local folder"), true)
	}
}

func TestRefusedRoutes(t *testing.T) {
	for yaml, want := range map[string]string{
		"sources: {a: {url: 'file://srv/in'}}":                                     "three slashes",
		"sources: {a: {url: 'ssh://u@h'}}":                                         "is for jumpHost.url",
		source("proxy: ftp://u:hunter2@h"):                                         "proxy: write it like socks5://",
		source("proxy: http://u:hunter2/x@h"):                                      "proxy: write it like socks5://",
		source("certificateFile: c"):                                               "needs privateKeyFile",
		source("jumpHost: {url: 'sftp://u@h/dir'}"):                                "jumpHost.url: write it like ssh://",
		source("jumpHost: {url: 'ssh://h'}"):                                       "jumpHost.username: is required",
		source("jumpHost: {url: 'ssh://u@h', hostKey: hunter2}"):                   "jumpHost.hostKey: item 1",
		source("proxy: http://p\njumpHost: {url: 'ssh://u@h', proxy: 'http://q'}"): "cannot go with jumpHost.proxy",
	} {
		_, err := Parse([]byte(yaml), nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want only %q", err, want)
		}
	}
}

func TestUnreadablePGPKeyConcernsOnlyItsWorkflow(t *testing.T) {
	c := parse(t, source("pgpKeyFile: absent\npgpPassphrase: p"))
	equal(t, strings.Contains(fmt.Sprint(c.Warnings), "pgpKeyFile: open absent"), true)
	_, err := c.Sources["orders"].Splitter()
	equal(t, errors.Is(err, fs.ErrNotExist), true)

	c = parse(t, sink("pgpRecipientFile: absent"))
	_, err = c.Sinks["orders"].Sealer()
	equal(t, errors.Is(err, fs.ErrNotExist), true)
}
