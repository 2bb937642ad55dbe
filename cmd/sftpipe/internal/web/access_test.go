//go:build unix

package web

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/test/apptest"
)

var (
	privatePaths = strings.Fields("/ /page.js /api/status /api/file /api/history /api/rejects /api/throughput /api/absent")
	publicPaths  = strings.Fields("/metrics /healthz /readyz")
)

// wantRefusal checks that every private path is refused with a code, or that none is if that is 0.
// The public paths must answer in any case.
func (s *site) wantRefusal(host string, want int, hint string) {
	s.t.Helper()
	isRefusal := func(code int) bool { return code == http.StatusForbidden || code == http.StatusUnauthorized }
	for _, path := range privatePaths {
		code, body := s.ask(http.MethodGet, host, path)
		if want == 0 && isRefusal(code) || want != 0 && (code != want || !strings.Contains(body, hint) || strings.Contains(body, "orders")) {
			s.t.Errorf("%s%s gave %d: %.100s", host, path, code, body)
		}
	}
	for _, path := range publicPaths {
		if code, _ := s.ask(http.MethodGet, host, path); isRefusal(code) {
			s.t.Errorf("%s%s gave %d", host, path, code)
		}
	}
}

func unstarted(w *apptest.World, settings ...string) *sftpipe.Connector {
	return sftpipe.New(w.Config(oneSource, settings...), sftpipe.Options{Logger: w.Log()})
}

func TestHostNames(t *testing.T) {
	w := apptest.New(t)
	s := serve(t, w, unstarted(w, "SFTPIPE_HTTP_ALLOWED_HOSTS=Pipe.example"))
	for _, host := range strings.Fields("127.0.0.1:9474 [::1]:9474 [::1] 192.0.2.7 localhost:1 LOCALHOST. pipe.example pipe.example:8443") {
		s.wantRefusal(host, 0, "")
	}
	for _, host := range strings.Fields("sftpipe:9474 rebound.example:9474 localhost.rebound.example 127.0.0.1.rebound.example a.pipe.example example.") {
		s.wantRefusal(host, http.StatusForbidden, "http.allowedHosts")
		if code, body := s.ask(http.MethodGet, host, "/readyz"); code != http.StatusServiceUnavailable || strings.Contains(body, "broker") {
			t.Errorf("%s was told %d, %s", host, code, body)
		}
	}
	for _, path := range append(privatePaths, publicPaths...) {
		if code, _ := s.ask(http.MethodPost, s.addr, path); code != http.StatusMethodNotAllowed {
			t.Errorf("POST %s gave %d", path, code)
		}
	}
}

// everywhere listens on loopback, and claims to listen on every address.
type everywhere struct{ net.Listener }

func (everywhere) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 9474} }

func serveEverywhere(t *testing.T, w *apptest.World, settings ...string) *site {
	listener := listen(t)
	s := serveOn(t, w, unstarted(w, settings...), everywhere{listener})
	s.addr = listener.Addr().String()
	return s
}

func TestBeyondLoopbackThePageNeedsAPassword(t *testing.T) {
	w := apptest.New(t)
	s := serveEverywhere(t, w)
	s.wantRefusal(s.addr, http.StatusForbidden, "http.password")
	s.password = "a guess"
	s.wantRefusal(s.addr, http.StatusForbidden, "http.password")
	s.await("/readyz", http.StatusServiceUnavailable, "not yet connected to the broker") // as "sftpipe health" asks

	stranger := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1/readyz", nil)
	answer := httptest.NewRecorder()
	s.http.Handler.ServeHTTP(answer, stranger)
	if body := answer.Body.String(); answer.Code != http.StatusServiceUnavailable || !strings.HasPrefix(body, "orders: not ready") {
		t.Errorf("another machine was told %d, %s", answer.Code, body)
	}
}

func TestThePassword(t *testing.T) {
	w := apptest.New(t)
	const setting = "SFTPIPE_HTTP_PASSWORD=pä:ss"
	for _, s := range []*site{serve(t, w, unstarted(w, setting)), serveEverywhere(t, w, setting)} {
		for _, wrong := range []string{"", "pä", "pä:ss "} {
			s.password = wrong
			s.wantRefusal(s.addr, http.StatusUnauthorized, "http.password")
		}
		s.password = "pä:ss"
		s.wantRefusal(s.addr, 0, "")
	}
}

func TestThePasswordFileIsReadAtEachRequest(t *testing.T) {
	w, file := apptest.New(t), filepath.Join(t.TempDir(), "password")
	connector := unstarted(w, "SFTPIPE_HTTP_PASSWORD_FILE="+file)
	if _, err := Start(Options{Connector: connector, Log: w.Log()}); err == nil || !strings.Contains(err.Error(), "http.passwordFile") {
		t.Fatalf("a missing file gave %v", err)
	}
	write := func(content string) {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("first\n")
	s := serve(t, w, connector)
	s.password = "first"
	s.wantRefusal(s.addr, 0, "")
	write("second\n")
	s.wantRefusal(s.addr, http.StatusUnauthorized, "http.password")
	write("\n")
	s.password = ""
	s.wantRefusal(s.addr, http.StatusServiceUnavailable, "http.passwordFile")
}
