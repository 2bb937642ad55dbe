//go:build unix

package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/history"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/apptest"
)

func decode[T any](s *site, path string) (value T) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.await(path, http.StatusOK)), &value); err != nil {
		s.t.Fatal(err)
	}
	return value
}

func TestHistoryRejectsAndChartsOutlastARestartAndARename(t *testing.T) {
	w := apptest.New(t)
	var want []string
	for i := range 7 {
		want = slices.Insert(want, 0, fmt.Sprintf("%d%%.csv", i))
		w.SFTP.Put("in/"+want[0], []byte("id\n1\n2,surplus\n"))
	}
	// It reports the rejects as an error.
	_ = sftpipe.New(w.Config("sources: {old: {url: SFTP/in/, QUICK, sortBy: 'file:name'}}"), sftpipe.Options{Logger: w.Log()}).Once(t.Context())
	cfg := w.Config("sources: {orders: {url: SFTP/, QUICK, subject: elsewhere}}")
	client, err := sftpipe.Provision(t.Context(), cfg, sftpipe.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if _, err := client.Store.UpdateWorkflow(t.Context(), "orders", func(w *checkpoint.Workflow) { w.FormerNames = []string{"old"} }); err != nil {
		t.Fatal(err)
	}
	connector, _ := w.Run(cfg)
	s := serve(t, w, connector)

	var got []string
	for query := "/api/history?workflow=orders&since=1d&limit=3"; query != ""; {
		page := decode[history.Page[wire.Notice]](s, query)
		for _, n := range page.Items {
			got = append(got, string(n.Path))
		}
		query = ""
		if page.Next != "" {
			query = "/api/history?limit=3&cursor=" + page.Next
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	file := "?workflow=orders&path=" + url.QueryEscape("3%25.csv")
	if rejects := decode[history.Page[history.Reject]](s, "/api/rejects"+file).Items; len(rejects) != 1 || !strings.HasPrefix(rejects[0].Text, "2,surplus") {
		t.Errorf("the rejects are %+v", rejects)
	}
	s.await("/api/file"+file, http.StatusOK, "sftpipe rejects export orders 3%.csv")
	s.await("/api/status?workflow=orders&items=0", http.StatusOK, `"done":{"count":7,"items":[]}`, `"rejects":{"count":7,"items":[]}`)
	for _, c := range decode[[]chart](s, "/api/throughput") {
		var events int64
		for _, count := range c.Events["orders"] {
			events += count
		}
		if events != 7 {
			t.Errorf("the chart with steps of %d s has %d events", c.Step, events)
		}
	}

	for path, want := range map[string]int{
		"/api/history?name=[":         400,
		"/api/history?name=10%":       400,
		"/api/history?since=soon":     400,
		"/api/history?limit=0":        400,
		"/api/history?limit=1001":     400,
		"/api/history?cursor=x":       400,
		"/api/rejects?path=%25":       400,
		"/api/status?items=-1":        400,
		"/api/file?workflow=orders":   400,
		"/api/history?workflow=old":   404,
		"/api/status?workflow=absent": 404,
	} {
		if code, body := s.get(path); code != want {
			t.Errorf("%s gave %d, %s", path, code, body)
		}
	}
}
