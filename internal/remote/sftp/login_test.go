package sftp

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/internal/option"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestLoginByKey(t *testing.T) {
	stranger := sftptest.Start(t, sftptest.Options{}).Key()
	for _, kind := range everyKind {
		for _, key := range []sftptest.KeyType{sftptest.Ed25519, sftptest.ECDSA, sftptest.RSA} {
			t.Run(fmt.Sprint(kind, " ", key), func(t *testing.T) {
				o := optionsFor(sftptest.Start(t, sftptest.Options{Kind: kind, UserKey: key}))
				check(t, tryLogin(t, o))
				o.PrivateKey = stranger
				wantError(t, tryLogin(t, o), remote.ErrLogin, o.Username)
			})
		}
	}
}

func TestLoginByPassword(t *testing.T) {
	for name, server := range map[string]sftptest.Options{
		"in-process": {}, "prompt": {KeyboardInteractive: true}, "proftpd": {Kind: sftptest.ProFTPD},
		"proftpd hangs up": {Kind: sftptest.ProFTPD, Config: "MaxLoginAttempts 1"},
		"with key":         {KeyAndPassword: true}, "prompt with key": {KeyAndPassword: true, KeyboardInteractive: true},
		"proftpd with key": {Kind: sftptest.ProFTPD, KeyAndPassword: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := sftptest.Start(t, server)
			o := Options{Addr: s.Addr, Username: s.User, Password: s.Password}
			if server.KeyAndPassword {
				wantError(t, tryLogin(t, o), remote.ErrLogin, "publickey")
				wantError(t, tryLogin(t, optionsFor(s)), remote.ErrLogin)
				o.PrivateKey = s.Key()
			}
			check(t, tryLogin(t, o))
			o.Password = "hunter2"
			err := tryLogin(t, o)
			wantError(t, err, remote.ErrLogin)
			wantEqual(t, "the error holds the password", strings.Contains(err.Error(), o.Password), false)
		})
	}
}

func TestPrivateKeyAsPeopleSaveIt(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{UserKey: sftptest.ECDSA})
	raw, err := ssh.ParseRawPrivateKey(s.Key())
	check(t, err)
	modern, err := ssh.MarshalPrivateKeyWithPassphrase(raw, "", []byte("phrase"))
	check(t, err)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(raw)
	check(t, err)
	o := optionsFor(s)
	for _, key := range [][]byte{
		pem.EncodeToMemory(modern), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8}),
		append([]byte("\uFEFF"), bytes.ReplaceAll(s.Key(), []byte("\n"), []byte("\r\n"))...),
	} {
		o.PrivateKey, o.PrivateKeyPassphrase = key, "phrase"
		check(t, tryLogin(t, o))
	}
	o.PrivateKey = pem.EncodeToMemory(modern)
	for _, o.PrivateKeyPassphrase = range []string{"", "wrong"} {
		_, err := o.Validate()
		wantError(t, err, nil, "privateKeyPassphrase: ")
	}
}

func TestBannerIsLoggedAtItsLevel(t *testing.T) {
	for _, kind := range everyKind {
		t.Run(string(kind), func(t *testing.T) {
			var log bytes.Buffer
			o := optionsFor(sftptest.Start(t, sftptest.Options{Kind: kind, Banner: "Welcome\x1b[2J"}))
			o.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
			check(t, tryLogin(t, o))
			wantEqual(t, "log", log.String(), "")
			o.BannerLevel = slog.LevelWarn
			check(t, tryLogin(t, o))
			if !strings.Contains(log.String(), "Welcome") || strings.Contains(log.String(), "\x1b") {
				t.Errorf("logged %q", log.String())
			}
		})
	}
}

func TestWeakAlgorithmsWorkOnlyWhenNamed(t *testing.T) {
	for _, c := range []struct {
		option           string
		openssh, proftpd string
		set              func(*Options)
	}{
		{"ciphers", "Ciphers aes128-cbc", "SFTPCiphers aes128-cbc", func(o *Options) { o.Ciphers = []string{"aes256-cbc", "aes128-cbc"} }},
		{
			"keyExchangeProtocols", "KexAlgorithms diffie-hellman-group14-sha1", "SFTPKeyExchanges diffie-hellman-group14-sha1",
			func(o *Options) { o.KeyExchangeProtocols = []string{"diffie-hellman-group14-sha1"} },
		},
		{
			"macs", "Ciphers aes128-ctr\nMACs hmac-sha1-96", "SFTPCiphers aes128-ctr\nSFTPDigests hmac-sha1-96",
			func(o *Options) { o.MACs = []string{"hmac-sha1-96"} },
		},
		{"serverHostKeys", "HostKeyAlgorithms ssh-rsa", "SFTPHostKeys ssh-rsa", func(o *Options) { o.ServerHostKeys = []string{"ssh-rsa"} }},
	} {
		for kind, config := range map[sftptest.Kind]string{sftptest.OpenSSH: c.openssh, sftptest.ProFTPD: c.proftpd} {
			t.Run(fmt.Sprint(c.option, " ", kind), func(t *testing.T) {
				server := sftptest.Options{Kind: kind, Config: config}
				if c.option == "serverHostKeys" {
					server.HostKeys = []sftptest.KeyType{sftptest.RSA}
				}
				s := sftptest.Start(t, server)
				o := optionsFor(s)
				o.MaximumReconnectAttempts = 3
				wantError(t, tryLogin(t, o), remote.ErrConnection, "name one of them in "+c.option)
				wantEqual(t, "dials", s.Accepted(), 1)
				c.set(&o)
				check(t, tryLogin(t, o))
			})
		}
	}
}

func TestRSALoginUsesSHA1OnlyWhenNamed(t *testing.T) {
	o := optionsFor(sftptest.Start(t, sftptest.Options{Kind: sftptest.OpenSSH, UserKey: sftptest.RSA, Config: "PubkeyAcceptedAlgorithms ssh-rsa"}))
	wantError(t, tryLogin(t, o), remote.ErrLogin)
	o.PublicKeyAcceptedAlgorithms = []string{"ssh-rsa"}
	check(t, tryLogin(t, o))
}

func TestAKeyOnOneLine(t *testing.T) {
	o := optionsFor(sftptest.Start(t, sftptest.Options{}))
	o.PrivateKey = bytes.ReplaceAll(o.PrivateKey, []byte("\n"), []byte(`\n`))
	check(t, tryLogin(t, o))
}

func TestAESGCMIsPreferred(t *testing.T) {
	sftptest.Each(t, func(t *testing.T, s *sftptest.Server) {
		agreed := connect(t, optionsFor(s)).client.Conn.(ssh.AlgorithmsConnMetadata).Algorithms()
		wantEqual(t, "cipher", agreed.Read.Cipher, ssh.CipherAES128GCM)
	})
}

func TestValidate(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	for _, c := range []struct {
		option, mention string
		set             func(*Options)
	}{
		{"url", "port", func(o *Options) { o.Addr = "host:99999" }},
		{"username", "required", func(o *Options) { o.Username = "" }},
		{"proxy", "socks5://", func(o *Options) { o.Proxy = "ftp://u:hunter2@h" }},
		{"ciphers", "none of hmac-sha1", func(o *Options) { o.Ciphers = []string{"hmac-sha1"} }},
		{"macs", "none of hmac-md5", func(o *Options) { o.MACs = []string{"hmac-md5"} }},
		{"publicKeyAcceptedAlgorithms", "ssh-ed25519", func(o *Options) { o.PublicKeyAcceptedAlgorithms = []string{"rsa-sha2-256"} }},
		{"privateKey", "public key", func(o *Options) { o.PrivateKey = ssh.MarshalAuthorizedKey(s.HostKeys()[0]) }},
		{"privateKey", "puttygen", func(o *Options) { o.PrivateKey = []byte("PuTTY-User-Key-File-3: ssh-rsa") }},
		{"privateKey", "line breaks", func(o *Options) { o.PrivateKey = bytes.ReplaceAll(o.PrivateKey, []byte("\n"), []byte(" ")) }},
		{"hostKey", "item 1", func(o *Options) { o.HostKeys = []string{"SHA256:short"} }},
		{"strictHostKeyChecking", "accept-new", func(o *Options) { o.StrictHostKeyChecking = "ask" }},
		{"autoCreateKnownHostsFile", "needs", func(o *Options) { o.AutoCreateKnownHostsFile = true }},
	} {
		o := optionsFor(s)
		c.set(&o)
		_, err := o.Validate()
		wantError(t, err, nil, c.mention)
		mistake, _ := errors.AsType[*option.Error](err)
		wantEqual(t, "option", mistake.Option, c.option)
		_, err = New(o)
		wantError(t, err, nil, c.mention)
	}

	o := optionsFor(s)
	o.MACs = []string{"umac-64@openssh.com", "hmac-sha2-256", "hmac-sha3"}
	warnings, err := o.Validate()
	check(t, err)
	wantEqual(t, "warnings", fmt.Sprint(warnings), "[macs: umac-64@openssh.com is not supported and is skipped macs: hmac-sha3 is not supported and is skipped]")

	_, err = Options{Ciphers: []string{"x"}}.Validate()
	wantError(t, err, nil, "url: ", "username: ", "ciphers: ")
}

func TestLoginWithoutCredentialsSaysSo(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	wantError(t, tryLogin(t, Options{Addr: s.Addr, Username: s.User}), remote.ErrLogin, "no password and no key is set")
}
