package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/history"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/status"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	defaultPageLength = 50
	maxPageLength     = 1000
	// searchFor is how long a request searches before it answers with what it has, and a cursor.
	searchFor = 5 * time.Second
	// concurrentSearches bounds the memory and the broker's consumers that searches take.
	concurrentSearches = 4
)

// httpError is an answer that is not 200.
type httpError struct {
	code int
	text string
}

func (e *httpError) Error() string { return e.text }

func badRequest(format string, args ...any) error {
	return &httpError{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

var errStopping = errors.New("the process is stopping")

// api serves what get returns as JSON, and its error as a line of text.
func api[T any](get func(context.Context, url.Values) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// URL.Query would drop a parameter that it cannot read, and so widen a search.
		query, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil {
			writeError(w, badRequest("%v", err))
			return
		}
		body, err := get(r.Context(), query)
		if err != nil {
			writeError(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body) // the client has gone
	})
}

func writeError(w http.ResponseWriter, err error) {
	code := http.StatusServiceUnavailable
	if answer, ok := errors.AsType[*httpError](err); ok {
		code = answer.code
	} else if errors.Is(err, history.ErrCursor) {
		code = http.StatusBadRequest
	}
	http.Error(w, wire.Line(err.Error()), code)
}

// number returns a parameter that is a whole number, or fallback if it is absent.
func number(query url.Values, name string, fallback int) (int, error) {
	if query.Get(name) == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(query.Get(name))
	if err != nil || n < 0 {
		return 0, badRequest("%s must be a whole number", name)
	}
	return n, nil
}

// pathParameter takes a path as the API's answers have it, percent-encoded.
func pathParameter(query url.Values) (wire.Path, error) {
	path, err := wire.ParsePath(query.Get("path"))
	if err != nil {
		return "", badRequest(`path must be written as the API gives it, with %%25 for "%%"`)
	}
	return path, nil
}

func unknownWorkflow(name string) error {
	return &httpError{http.StatusNotFound, fmt.Sprintf("there is no workflow %q in this configuration", name)}
}

// statusOf returns the status with only the named workflow, or with all for "". The summary always covers all.
func (s *Server) statusOf(ctx context.Context, workflow string) (status.Status, error) {
	now, ok := s.status.get(ctx)
	if !ok {
		return now, errStopping
	}
	if workflow == "" {
		return now, nil
	}
	i := slices.IndexFunc(now.Workflows, func(w status.Workflow) bool { return w.Name == workflow })
	if i < 0 {
		return now, unknownWorkflow(workflow)
	}
	now.Workflows = now.Workflows[i : i+1]
	return now, nil
}

func (s *Server) getStatus(ctx context.Context, query url.Values) (status.Status, error) {
	items, err := number(query, "items", status.Shown)
	if err != nil {
		return status.Status{}, err
	}
	now, err := s.statusOf(ctx, query.Get("workflow"))
	return now.Cut(items), err
}

func (s *Server) getFile(ctx context.Context, query url.Values) (status.File, error) {
	path, err := pathParameter(query)
	if err != nil {
		return status.File{}, err
	}
	if path == "" || query.Get("workflow") == "" {
		return status.File{}, badRequest("give workflow and path")
	}
	now, err := s.statusOf(ctx, query.Get("workflow"))
	if err != nil {
		return status.File{}, err
	}
	if now.Broker == "" {
		return status.File{}, errors.New(now.Error)
	}
	return now.Workflows[0].File(path, s.Shell), nil
}

func (s *Server) getThroughput(ctx context.Context, query url.Values) ([]chart, error) {
	result, ok := s.charts.get(ctx)
	if !ok {
		return nil, errStopping
	}
	workflow := query.Get("workflow")
	if result.err != nil || workflow == "" {
		return result.charts, result.err
	}
	charts := slices.Clone(result.charts)
	for i, c := range charts {
		if c.Events[workflow] == nil {
			return nil, unknownWorkflow(workflow)
		}
		charts[i].Events = map[string][]int64{workflow: c.Events[workflow]}
	}
	return charts, nil
}

// search is what a request for history and one for rejects have in common.
type search struct {
	broker    *broker.Broker
	workflows history.Workflows
	path      wire.Path
	limit     int
	part      history.Range
}

func (s *Server) parseSearch(ctx context.Context, query url.Values) (q search, err error) {
	q.limit, err = number(query, "limit", defaultPageLength)
	if err != nil || q.limit < 1 || q.limit > maxPageLength {
		return q, badRequest("limit must be from 1 to %d", maxPageLength)
	}
	q.path, err = pathParameter(query)
	if err != nil {
		return q, err
	}
	client := s.Connector.Client()
	if client == nil || client.Broker.Connected().Err() != nil {
		return q, errNoBroker
	}
	q.broker = client.Broker
	q.workflows, err = history.ReadWorkflows(ctx, client)
	if err != nil {
		return q, err
	}
	if workflow := query.Get("workflow"); workflow != "" {
		q.workflows = q.workflows.Only(workflow)
		if len(q.workflows) == 0 {
			return q, unknownWorkflow(workflow)
		}
	}
	q.part = history.Range{Cursor: query.Get("cursor"), Deadline: time.Now().Add(searchFor)}
	return q, nil
}

func (s *Server) getHistory(ctx context.Context, query url.Values) (page history.Page[wire.Notice], err error) {
	name, err := history.ParseGlob(query.Get("name"))
	if err != nil {
		return page, badRequest("name: %v", err)
	}
	var since time.Time
	if text := query.Get("since"); text != "" {
		since, err = history.ParseSince(text)
		if err != nil {
			return page, badRequest("since %v", err)
		}
	}
	q, err := s.parseSearch(ctx, query)
	if err != nil {
		return page, err
	}
	if err := s.searches.Acquire(ctx, 1); err != nil {
		return page, err
	}
	defer s.searches.Release(1)
	return s.index.FilePage(ctx, q.broker, history.Query{
		Workflows: q.workflows, Name: name, Path: q.path, Outcome: query.Get("outcome"), Since: since, Range: q.part,
	}, q.limit)
}

func (s *Server) getRejects(ctx context.Context, query url.Values) (page history.Page[history.Reject], err error) {
	first, firstErr := number(query, "firstSequence", 0)
	last, lastErr := number(query, "lastSequence", 0)
	if err := errors.Join(firstErr, lastErr); err != nil {
		return page, err
	}
	q, err := s.parseSearch(ctx, query)
	if err != nil {
		return page, err
	}
	if err := s.searches.Acquire(ctx, 1); err != nil {
		return page, err
	}
	defer s.searches.Release(1)
	return s.index.RejectPage(ctx, q.broker, history.RejectQuery{
		Workflows: q.workflows, Path: q.path, FirstEvent: uint64(first), LastEvent: uint64(last), Range: q.part,
	}, q.limit)
}
