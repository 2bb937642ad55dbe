//go:build unix

package web

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/status"
	"github.com/sftpipe/sftpipe/test/apptest"
	"github.com/sftpipe/sftpipe/test/porttest"
	"github.com/sftpipe/sftpipe/test/rig"
)

const oneSource = "sources: {orders: {url: SFTP/in/, QUICK}}"

// site is a Server and a client of it.
type site struct {
	*Server
	t        *testing.T
	addr     string
	password string
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func serve(t *testing.T, w *apptest.World, a *sftpipe.Connector) *site {
	t.Helper()
	return serveOn(t, w, a, listen(t))
}

func serveOn(t *testing.T, w *apptest.World, a *sftpipe.Connector, listener net.Listener) *site {
	t.Helper()
	s, err := Start(Options{Connector: a, Log: w.Log(), Listener: listener, Version: "v1.2.3"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return &site{Server: s, t: t, addr: listener.Addr().String()}
}

func (s *site) ask(method, host, path string) (code int, body string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.addr+path, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	request.Host = host
	if s.password != "" {
		request.SetBasicAuth("anyone", s.password)
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return answer.StatusCode, string(text)
}

func (s *site) get(path string) (code int, body string) { return s.ask(http.MethodGet, s.addr, path) }

// await waits for an answer with a code and all of some texts, and returns its body.
func (s *site) await(path string, code int, texts ...string) (body string) {
	s.t.Helper()
	defer func() {
		if s.t.Failed() {
			s.t.Logf("%s last answered:\n%s", path, body)
		}
	}()
	rig.Await(s.t, path+" to say "+strings.Join(texts, ", "), func() bool {
		var got int
		got, body = s.get(path)
		for _, text := range texts {
			if !strings.Contains(body, text) {
				return false
			}
		}
		return got == code
	})
	return body
}

func TestReadinessFollowsBothServers(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/bad.json", []byte("{"))
	a, _ := w.Run(w.Config(oneSource))
	s := serve(t, w, a)
	s.await("/api/status", 200, `"failed":{"count":1`)
	if code, body := s.get("/readyz"); code != 200 {
		t.Errorf("a failed file gave %d: %s", code, body)
	}

	w.SFTP.Stop()
	s.await("/readyz", 503, "orders: ", "refused")
	s.await("/healthz", 200)
	s.await("/metrics", 200, `sftpipe_healthy{workflow="orders"} 0`)
	w.SFTP.Restart()
	s.await("/readyz", 200)
	s.await("/metrics", 200, `sftpipe_reconnects_total{workflow="orders"} 1`)

	w.NATS.Stop()
	s.await("/readyz", 503, "orders: ", "broker")
	s.await("/api/status", 200, `"broker":""`, `"state":"unhealthy"`)
	if body := s.await("/metrics", 200, "sftpipe_broker_connected 0"); strings.Contains(body, "sftpipe_failed_files{") {
		t.Error("the failed files were counted without the broker")
	}
	w.NATS.Resume()
	s.await("/readyz", 200)
	s.await("/metrics", 200, "sftpipe_broker_connected 1", "sftpipe_broker_reconnects_total 1", `sftpipe_failed_files{workflow="orders"} 1`)
}

func TestServesBeforeTheBrokerIsReached(t *testing.T) {
	w := apptest.New(t)
	s := serve(t, w, sftpipe.New(w.Config(oneSource), sftpipe.Options{Logger: w.Log()}))
	s.await("/readyz", 503, "orders: not yet connected to the broker")
	var now status.Status
	if err := json.Unmarshal([]byte(s.await("/api/status", 200)), &now); err != nil || now.Error == "" || now.Workflows[0].State != status.Unhealthy {
		t.Errorf("got %+v, %v", now, err)
	}
}

func TestAnAddressInUseIsTakenOnceItIsFree(t *testing.T) {
	t.Parallel()
	w, addr := apptest.New(t), porttest.Reserve(t)
	first := sftpipe.New(w.Config(oneSource, "SFTPIPE_HTTP_LISTEN="+addr), sftpipe.Options{Logger: w.Log()})
	second := sftpipe.New(w.Config("sources: {other: {url: SFTP/in/}}", "SFTPIPE_HTTP_LISTEN="+addr), sftpipe.Options{Logger: w.Log()})
	var servers []*Server
	for _, a := range []*sftpipe.Connector{first, second} {
		s, err := Start(Options{Connector: a, Log: w.Log()})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		servers = append(servers, s)
	}
	if reasons, err := Probe(t.Context(), first.Config()); err != nil || len(reasons) != 1 || !strings.HasPrefix(reasons[0], "orders: ") {
		t.Errorf("the first gave %q, %v", reasons, err)
	}
	if _, err := Probe(t.Context(), second.Config()); !errors.Is(err, ErrNotServed) {
		t.Errorf("the first was taken for the second: %v", err)
	}
	servers[0].Close()
	rig.Await(t, "the second to answer", func() bool {
		reasons, _ := Probe(t.Context(), second.Config())
		return len(reasons) == 1 && strings.HasPrefix(reasons[0], "other: ")
	})
}

func TestAnAddressOfAnotherMachineIsAnError(t *testing.T) {
	w := apptest.New(t)
	s, err := Start(Options{Connector: sftpipe.New(w.Config(oneSource, "SFTPIPE_HTTP_LISTEN=192.0.2.1:9474"), sftpipe.Options{Logger: w.Log()}), Log: w.Log()})
	if err == nil {
		s.Close()
		t.Skip("this machine may bind any address")
	}
	if !strings.HasPrefix(err.Error(), "http.listen: ") {
		t.Error(err)
	}
}

func TestProbeBelievesNoOtherProgram(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer other.Close()
	cfg := apptest.New(t).Config(oneSource, "SFTPIPE_HTTP_LISTEN="+other.Listener.Addr().String())
	if _, err := Probe(t.Context(), cfg); !errors.Is(err, ErrNotServed) {
		t.Errorf("got %v", err)
	}
}
