package broker_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func saved(t *testing.T, content []byte) string {
	name := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(name, content, 0o600))
	return name
}

// guarded starts a server with lines of configuration, and returns its URL.
func guarded(t *testing.T, config string) string {
	options, err := server.ProcessConfigFile(saved(t, []byte(config)))
	must(t, err)
	options.Host, options.Port, options.NoLog, options.NoSigs, options.AuthTimeout, options.TLSTimeout = "127.0.0.1", server.RANDOM_PORT, true, true, 60, 60
	s, err := server.NewServer(options)
	must(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("nats-server did not start")
	}
	return "nats://" + s.Addr().String()
}

// identity is a key pair of NATS.
type identity struct {
	nkeys.KeyPair
	public string
	seed   []byte
}

func newIdentity(t *testing.T, kind nkeys.PrefixByte) identity {
	pair, err := nkeys.CreatePair(kind)
	must(t, err)
	public, err := pair.PublicKey()
	must(t, err)
	seed, err := pair.Seed()
	must(t, err)
	return identity{pair, public, seed}
}

func (i identity) sign(t *testing.T, claims jwt.Claims) string {
	token, err := claims.Encode(i)
	must(t, err)
	return token
}

// credentials returns the file of a new user of an account.
func (i identity) credentials(t *testing.T) string {
	user := newIdentity(t, nkeys.PrefixByteUser)
	text, err := jwt.FormatUserConfig(i.sign(t, jwt.NewUserClaims(user.public)), user.seed)
	must(t, err)
	return saved(t, text)
}

// certificate returns the files of a certificate for loopback that is its own authority.
func certificate(t *testing.T) (cert, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return saved(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), saved(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

func TestEachLoginWorksAndItsWrongFormDoesNot(t *testing.T) {
	t.Parallel()
	user, operator, account := newIdentity(t, nkeys.PrefixByteUser), newIdentity(t, nkeys.PrefixByteOperator), newIdentity(t, nkeys.PrefixByteAccount)
	serverCert, serverKey := certificate(t)
	clientCert, clientKey := certificate(t)
	for name, c := range map[string]struct {
		config       string
		right, wrong broker.Options
	}{
		"password": {
			`authorization {user: u, password: right}`,
			broker.Options{User: "u", Password: "right"}, broker.Options{User: "u", Password: "hunter2"},
		},
		"token": {`authorization {token: right}`, broker.Options{Token: "right"}, broker.Options{Token: "hunter2"}},
		"nkey": {
			fmt.Sprintf(`authorization {users: [{nkey: %s}]}`, user.public),
			broker.Options{NKeyFile: saved(t, user.seed)}, broker.Options{NKeyFile: saved(t, newIdentity(t, nkeys.PrefixByteUser).seed)},
		},
		"credentials": {
			fmt.Sprintf("operator: %q\nresolver: MEMORY\nresolver_preload {%s: %q}",
				operator.sign(t, jwt.NewOperatorClaims(operator.public)), account.public, operator.sign(t, jwt.NewAccountClaims(account.public))),
			broker.Options{CredsFile: account.credentials(t)}, broker.Options{CredsFile: newIdentity(t, nkeys.PrefixByteAccount).credentials(t)},
		},
		"authority": {
			fmt.Sprintf(`tls {cert_file: %q, key_file: %q}`, serverCert, serverKey),
			broker.Options{TLSCA: serverCert}, broker.Options{TLSCA: clientCert},
		},
		"TLS first": {
			fmt.Sprintf(`tls {cert_file: %q, key_file: %q, handshake_first: true}`, serverCert, serverKey),
			broker.Options{TLSCA: serverCert, TLSFirst: true}, broker.Options{TLSCA: serverCert},
		},
		"client certificate": {
			fmt.Sprintf(`tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true}`, serverCert, serverKey, clientCert),
			broker.Options{TLSCA: serverCert, TLSCert: clientCert, TLSKey: clientKey}, broker.Options{TLSCA: serverCert, TLSCert: serverCert, TLSKey: serverKey},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := guarded(t, c.config)
			c.right.URL, c.wrong.URL = url, url
			must(t, connect(t, c.right).Conn().Flush())
			for _, o := range []broker.Options{c.wrong, {URL: url}} {
				if _, err := dial(t, o); err == nil || strings.Contains(err.Error(), "hunter2") {
					t.Errorf("with %+v: %v", o, err)
				}
			}
		})
	}
}

func TestAnAuthorityDemandsTLS(t *testing.T) {
	cert, _ := certificate(t)
	_, err := dial(t, broker.Options{URL: guarded(t, ""), TLSCA: cert})
	wantError(t, err, "secure connection not available")
}

func TestNothingIsKeptForAfterAnOutage(t *testing.T) {
	s := natstest.Start(t)
	b := s.Connect()
	connected := b.Connected()
	s.Stop()
	if <-connected.Done(); !errors.Is(context.Cause(connected), broker.ErrDisconnected) || b.Conn().Publish("a", nil) == nil {
		t.Errorf("the cause is %v, or a message was buffered", context.Cause(connected))
	}
	s.Resume()
	s.Await("a new connection", func(context.Context) error { return b.Connected().Err() })
}

func TestAProbeReplacesASilentConnection(t *testing.T) {
	t.Parallel()
	s := natstest.Start(t)
	link := sftptest.StartLink(t, s.Addr, 0)
	b := natstest.Connect(t, "nats://"+link.Addr)
	connected := b.Connected()
	link.Freeze()
	b.ProbeConnection(t.Context())
	s.Await("a new connection", func(ctx context.Context) error { return b.Conn().FlushWithContext(ctx) })
	<-connected.Done()
}
