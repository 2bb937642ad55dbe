package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// workflowsHeader lets Probe tell the process that it asks about from another that got the address first.
const workflowsHeader = "Sftpipe-Workflows"

// ErrNotServed means that a configuration's process cannot be asked over HTTP, whether or not it runs.
var ErrNotServed = errors.New("this configuration is not served at http.listen")

func workflowNames(cfg *config.Config) string { return strings.Join(cfg.Names(), ",") }

// Probe asks the process that runs a configuration why it is not ready. A ready one gives no reasons.
// For a configuration without workflows, any sftpipe will do.
func Probe(ctx context.Context, cfg *config.Config) (reasons []string, err error) {
	if cfg.HTTP.Off() || strings.HasSuffix(cfg.HTTP.Listen, ":0") {
		return nil, fmt.Errorf("%w, which is %s", ErrNotServed, cfg.HTTP.Listen)
	}
	target := url.URL{Scheme: "http", Host: reachable(cfg.HTTP.Listen), Path: "/readyz"}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	// A bare transport uses no proxy and follows no redirect.
	answer, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("no sftpipe answers at %s: %w", target.Host, err)
	}
	defer answer.Body.Close()
	if runs, want := answer.Header.Get(workflowsHeader), workflowNames(cfg); runs == "" || want != "" && runs != want {
		return nil, fmt.Errorf("%w: another program or configuration has %s", ErrNotServed, target.Host)
	}
	if answer.StatusCode == http.StatusOK {
		return nil, nil
	}
	body, err := io.ReadAll(io.LimitReader(answer.Body, 1<<20))
	for line := range strings.SplitSeq(strings.TrimSpace(string(body)), "\n") {
		reasons = append(reasons, wire.Line(line))
	}
	return reasons, err
}
