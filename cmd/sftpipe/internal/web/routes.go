package web

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

//go:embed page
var embedded embed.FS

// policy lets the page load nothing but its own files, and makes the browser refuse text as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

func (s *Server) routes() http.Handler {
	page, _ := fs.Sub(embedded, "page") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.HandleFunc("GET /api/status", s.status)
	mux.HandleFunc("GET /api/throughput", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, s.throughput.charts()) })
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "alive") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.Handle("GET /metrics", s.metrics())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		if !s.allows(r.Host, r.URL.Path) {
			http.Error(w, "This host name is not known here. Use an IP address, or add the name to http.allowedHosts.", http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// allows refuses a name that another site may have pointed at this machine, so that its scripts could read the answers.
func (s *Server) allows(hostPort, path string) bool {
	name, settings := hostName(hostPort), s.Connector.Config().HTTP
	if _, err := netip.ParseAddr(name); err == nil || name == "localhost" || name == hostName(settings.Listen) {
		return true
	}
	// A monitor knows a container by a name without a dot, which no site on the internet has.
	if !strings.Contains(hostPort, ".") && slices.Contains([]string{"/metrics", "/healthz", "/readyz"}, path) {
		return true
	}
	return slices.ContainsFunc(settings.AllowedHosts, func(allowed string) bool { return hostName(allowed) == name })
}

func hostName(hostPort string) string {
	if host, _, err := net.SplitHostPort(hostPort); err == nil {
		hostPort = host
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(hostPort, "[]"), "."))
}

func (s *Server) status(w http.ResponseWriter, r *http.Request) {
	if now, ok := s.snapshots.get(r.Context()); ok {
		writeJSON(w, now)
	} else {
		http.Error(w, "The process is stopping.", http.StatusServiceUnavailable)
	}
}

func writeJSON[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set(workflowsHeader, workflowNames(s.Connector.Config()))
	if problems := s.Connector.Problems(); len(problems) > 0 {
		http.Error(w, strings.Join(problems, "\n"), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}
