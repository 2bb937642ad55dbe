package web

import (
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
)

//go:embed page
var embedded embed.FS

// policy lets the page load nothing but its own files, and makes the browser refuse text as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

func (s *Server) routes() http.Handler {
	page, _ := fs.Sub(embedded, "page") // the name is valid
	private := http.NewServeMux()
	private.Handle("GET /", http.FileServerFS(page))
	private.Handle("GET /api/status", api(s.getStatus))
	private.Handle("GET /api/file", api(s.getFile))
	private.Handle("GET /api/history", api(s.getHistory))
	private.Handle("GET /api/rejects", api(s.getRejects))
	private.Handle("GET /api/throughput", api(s.getThroughput))

	mux := http.NewServeMux()
	mux.Handle("GET /", s.guard(private))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "alive") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.Handle("GET /metrics", s.metrics())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// ready answers anyone. The reasons may name files and servers, so strangers get only the workflows' names.
func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(workflowsHeader, workflowNames(s.Connector.Config()))
	lines := s.Connector.Problems()
	if len(lines) == 0 {
		fmt.Fprintln(w, "ready")
		return
	}
	if !s.mayReadReasons(r) {
		lines = nil
		for _, workflow := range s.Connector.Status() {
			if len(workflow.Problems) > 0 {
				lines = append(lines, workflow.Name+`: not ready; "sftpipe status" says why`)
			}
		}
	}
	http.Error(w, strings.Join(lines, "\n"), http.StatusServiceUnavailable)
}
