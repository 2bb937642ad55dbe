package sftp

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/sftpserver"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func wantRefused(t *testing.T, o Options, mentions ...string) {
	t.Helper()
	err := tryLogin(t, o)
	if _, ok := errors.AsType[*remote.HostKeyError](err); !ok || errors.Is(err, remote.ErrConnection) {
		t.Fatalf("got %v, want a refused host key", err)
	}
	wantError(t, err, nil, append(mentions, "host key")...)
}

func trustOffered(t *testing.T, o Options) error {
	t.Helper()
	o.PrivateKey = nil // no login is needed
	server := newServer(t, o)
	key, err := server.HostKey(t.Context())
	check(t, err)
	wantEqual(t, "trusted already", key.Trusted, false)
	return server.Trust(t.Context(), key)
}

func knownHosts(t *testing.T, lines ...string) string {
	path := filepath.Join(t.TempDir(), "known_hosts")
	check(t, os.WriteFile(path, []byte(strings.Join(lines, "\r\n")), 0o600))
	return path
}

func fingerprint(s *sftptest.Server) string { return ssh.FingerprintSHA256(s.HostKeys()[0]) }

func TestFirstKeyIsPinnedAndAnotherRefused(t *testing.T) {
	sftptest.Each(t, func(t *testing.T, s *sftptest.Server) {
		o, first := optionsFor(s), fingerprint(s)
		o.Pins, o.MaximumReconnectAttempts = new(memoryPin), 3
		check(t, tryLogin(t, o))
		s.NewHostKey()
		wantRefused(t, o, first, fingerprint(s), "sftpipe trust")
		wantEqual(t, "dials", s.Accepted(), 2)

		careless := o
		careless.StrictHostKeyChecking = StrictNo
		check(t, tryLogin(t, careless))
		check(t, trustOffered(t, o))
		check(t, tryLogin(t, o))
	})
}

func TestStrictCheckingPinsNothingByItself(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	o := optionsFor(s)
	o.Pins, o.StrictHostKeyChecking = new(memoryPin), StrictYes
	wantRefused(t, o, fingerprint(s))
	check(t, trustOffered(t, o))
	check(t, tryLogin(t, o))
}

func TestAnyOneOfAServersKeysIsEnough(t *testing.T) {
	for _, kind := range everyKind {
		t.Run(string(kind), func(t *testing.T) {
			s := sftptest.Start(t, sftptest.Options{Kind: kind, HostKeys: []sftptest.KeyType{sftptest.Ed25519, sftptest.ECDSA, sftptest.RSA}})
			for _, key := range s.HostKeys() {
				text := string(ssh.MarshalAuthorizedKey(key))
				hashed, byKey, byFingerprint := optionsFor(s), optionsFor(s), optionsFor(s)
				hashed.KnownHostsFile = knownHosts(t, "# partners", knownhosts.HashHostname(knownhosts.Normalize(s.Addr))+" "+text)
				byKey.HostKeys, byFingerprint.HostKeys = []string{text}, []string{ssh.FingerprintSHA256(key)}
				for _, o := range []Options{hashed, byKey, byFingerprint} {
					check(t, tryLogin(t, o))
				}
			}
			o, other := optionsFor(s), fingerprint(sftptest.Start(t, sftptest.Options{}))
			o.HostKeys, o.StrictHostKeyChecking = []string{other}, StrictAcceptNew
			wantRefused(t, o, other, fingerprint(s), "put it in hostKey")
			wantError(t, trustOffered(t, o), nil, "hostKey", fingerprint(s))
		})
	}
}

func TestTrustEditsOnlyThisHostInKnownHosts(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	old := sftptest.WriteKey(t, s.Path("old"), sftptest.ECDSA).PublicKey()
	name, key := knownhosts.Normalize(s.Addr), " "+strings.TrimSpace(string(ssh.MarshalAuthorizedKey(old)))
	_, port, _ := strings.Cut(s.Addr, ":")
	o := optionsFor(s)
	o.KnownHostsFile = knownHosts(t, knownhosts.HashHostname(name)+key, name+key, "other,"+name+key, "[127.0.0.*]:"+port+key)
	wantRefused(t, o, ssh.FingerprintSHA256(old), fingerprint(s))
	check(t, trustOffered(t, o))
	check(t, tryLogin(t, o))
	for addr, want := range map[string]bool{s.Addr: false, "other:22": true, "127.0.0.9:" + port: true} {
		known, err := knownHostsFile(o.KnownHostsFile).lookUp(addr)
		check(t, err)
		wantEqual(t, "old key good for "+addr, known.accepts(old), want)
	}
}

func TestUnknownHostAndKnownHostsFile(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	strict, pinning, creating := optionsFor(s), optionsFor(s), optionsFor(s)
	strict.KnownHostsFile = knownHosts(t)
	pinning.KnownHostsFile, pinning.StrictHostKeyChecking, pinning.Pins = strict.KnownHostsFile, StrictAcceptNew, new(memoryPin)
	creating.KnownHostsFile, creating.AutoCreateKnownHostsFile = s.Path("ssh/known_hosts"), true
	check(t, tryLogin(t, pinning))
	wantRefused(t, strict, "not trusted")
	check(t, tryLogin(t, creating))
	wantEqual(t, "file", string(s.Read("ssh/known_hosts")), knownhosts.Line([]string{s.Addr}, s.HostKeys()[0])+"\n")
	s.NewHostKey()
	wantRefused(t, pinning, "changed")
	wantRefused(t, creating, "changed")
}

func TestRevokedKeyIsNeverTrusted(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	o := optionsFor(s)
	o.KnownHostsFile = knownHosts(t, "@revoked * "+string(ssh.MarshalAuthorizedKey(s.HostKeys()[0])))
	o.AutoCreateKnownHostsFile = true
	wantRefused(t, o, "revoked")
	wantError(t, trustOffered(t, o), nil, "revoked")
}

func TestHostCertificate(t *testing.T) {
	dir := t.TempDir()
	authority, host := sftptest.WriteKey(t, dir+"/ca", sftptest.Ed25519), sftptest.WriteKey(t, dir+"/host", sftptest.Ed25519)
	cert := &ssh.Certificate{Key: host.PublicKey(), CertType: ssh.HostCert, ValidPrincipals: []string{"127.0.0.1"}, ValidBefore: ssh.CertTimeInfinity}
	check(t, cert.SignCert(rand.Reader, authority))
	certified, err := ssh.NewCertSigner(cert, host)
	check(t, err)
	s, err := sftpserver.Start(sftpserver.Options{Root: dir, User: "u", Password: "p", HostKeys: []ssh.Signer{host, certified}})
	check(t, err)
	defer s.Close()
	o := Options{Addr: s.Addr(), Username: "u", Password: "p"}
	o.KnownHostsFile = knownHosts(t, "@cert-authority "+knownhosts.Line([]string{o.Addr}, authority.PublicKey()))
	check(t, tryLogin(t, o))
	o.KnownHostsFile = knownHosts(t, knownhosts.Line([]string{o.Addr}, host.PublicKey()))
	check(t, tryLogin(t, o))
	o.KnownHostsFile = knownHosts(t, "@cert-authority "+knownhosts.Line([]string{o.Addr}, sftptest.WriteKey(t, dir+"/other", sftptest.Ed25519).PublicKey()))
	o.AutoCreateKnownHostsFile = true
	wantRefused(t, o)
}
