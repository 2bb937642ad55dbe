package sftp

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func startJumpHost(t *testing.T) *sftptest.Server {
	return sftptest.Start(t, sftptest.Options{Kind: sftptest.OpenSSH, Config: "DisableForwarding no"})
}

func wantRoundTrip(t *testing.T, o Options) {
	t.Helper()
	c := connect(t, o)
	check(t, writeFile(t.Context(), c, "a", noise(longFile)))
	wantContent(t, open(t, c, "a"), noise(longFile))
}

func TestRealProxies(t *testing.T) {
	for scheme, start := range map[string]func(testing.TB) string{"socks5": sftptest.StartSOCKSProxy, "http": sftptest.StartHTTPProxy} {
		t.Run(scheme, func(t *testing.T) {
			addr := start(t)
			s := sftptest.Start(t, sftptest.Options{Kind: sftptest.OpenSSH})
			o := optionsFor(s)
			o.Proxy = fmt.Sprintf("%s://%s:hunter2@%s", scheme, sftptest.ProxyUser, addr)
			err := tryLogin(t, o)
			wantError(t, err, remote.ErrConnection, "proxy "+addr)
			wantEqual(t, "the error holds the password", strings.Contains(err.Error(), "hunter2"), false)
			wantEqual(t, "connections past the proxy", s.Accepted(), 0)

			o.Proxy = strings.Replace(o.Proxy, "hunter2", sftptest.ProxyPassword, 1)
			wantRoundTrip(t, o)

			jump := optionsFor(startJumpHost(t))
			jump.Proxy = o.Proxy
			o.JumpHost = &jump
			check(t, tryLogin(t, o))
		})
	}
}

func TestProxyGetsTheNameAndMayAnswerWithTheServersFirstBytes(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%s %s", request.Method, request.Host)
		}
	}()
	via, err := parseProxy("http://" + listener.Addr().String())
	check(t, err)
	conn, err := dialProxy(t.Context(), via, "partner.invalid:22")
	check(t, err)
	defer conn.Close()
	got, err := io.ReadAll(conn)
	check(t, err)
	wantEqual(t, "tunnelled", string(got), "CONNECT partner.invalid:22")
}

func TestSilentProxyTimesOut(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer silent.Close()
	for _, scheme := range []string{"socks5://", "http://"} {
		o := Options{Addr: "partner.invalid:22", Username: "u", Proxy: scheme + silent.Addr().String(), ConnectTimeout: 30 * time.Millisecond}
		wantError(t, tryLogin(t, o), remote.ErrConnection, "connectTimeout")
	}
}

func TestJumpHost(t *testing.T) {
	s, jumpHost := sftptest.Start(t, sftptest.Options{}), startJumpHost(t)
	o, jump := optionsFor(s), optionsFor(jumpHost)
	o.JumpHost = &jump
	wantRoundTrip(t, o)
	wantEqual(t, "connections to the jump host", jumpHost.Accepted(), 1)

	jump.PrivateKey = s.Key()
	wantError(t, tryLogin(t, o), remote.ErrLogin, "jump host "+jump.Addr)
	jump = optionsFor(sftptest.Start(t, sftptest.Options{Kind: sftptest.OpenSSH}))
	wantError(t, tryLogin(t, o), remote.ErrConnection, "did not forward")
	wantEqual(t, "connections to the server", s.Accepted(), 1)
}

func TestBothHostKeysAreCheckedAndTrustedInTurn(t *testing.T) {
	s, jumpHost := sftptest.Start(t, sftptest.Options{}), startJumpHost(t)
	o, jump := optionsFor(s), optionsFor(jumpHost)
	o.JumpHost = &jump
	for _, hop := range []*Options{&o, &jump} {
		hop.StrictHostKeyChecking = StrictYes
		hop.Pins = new(memoryPin)
	}
	for _, untrusted := range []*sftptest.Server{jumpHost, s} {
		refused, ok := errors.AsType[*remote.HostKeyError](tryLogin(t, o))
		wantEqual(t, "refused", ok, true)
		wantEqual(t, "address", refused.Addr, untrusted.Addr)
		server := newServer(t, o)
		key, err := server.HostKey(t.Context())
		check(t, err)
		wantEqual(t, "fingerprint", key.Fingerprint, fingerprint(untrusted))
		check(t, server.Trust(t.Context(), key))
	}
	check(t, tryLogin(t, o))
}

func TestDeadLinkToTheJumpHostIsFound(t *testing.T) {
	o, jump := optionsFor(sftptest.Start(t, sftptest.Options{})), optionsFor(startJumpHost(t))
	link := sftptest.StartLink(t, jump.Addr, 0)
	jump.Addr = link.Addr
	o.JumpHost = &jump
	o.SoTimeout = 100 * time.Millisecond
	c := connect(t, o)
	link.Freeze()
	_, err := c.Stat(t.Context(), ".")
	wantError(t, err, remote.ErrConnection, "soTimeout")
}
