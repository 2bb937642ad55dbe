//go:build unix

package web

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sftpipe/sftpipe/test/apptest"
	"github.com/sftpipe/sftpipe/test/natstest"
)

// program returns the first of some programs that is installed. Without one the test is skipped, or in CI fails.
func program(t *testing.T, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("install %s", names[0])
	}
	t.Skipf("needs %s", names[0])
	return ""
}

// markup is a file's name that would do harm if it were taken for anything but text.
const markup = `<img src=x onerror=alert(1)>'$(x).json`

// troubledNight runs workflows that between them have every kind of thing to show, and returns once they have.
func troubledNight(t *testing.T) (*apptest.World, *site) {
	w := apptest.New(t)
	w.NATS = natstest.Start(t, func(o *server.Options) {
		if err := o.ProcessConfigString("accounts: {A: {jetstream: {max_file: 1GB}, users: [{user: u}]}}, no_auth_user: u"); err != nil {
			t.Fatal(err)
		}
	})
	w.SFTP.Put("in/monday.csv", []byte("id,city\n1,Leeds\n2,York,<b>surplus</b>\n3,Bath\n"))
	w.SFTP.Put("in/readme.pdf", nil)
	w.SFTP.Put("in/"+markup, []byte("{"))
	w.SFTP.Put("bank/.keep", nil)
	w.SFTP.Put("night/customers.csv", []byte("id\n1\n"))
	w.SFTP.Put("night/invoices.csv", []byte("id\n1\n"))
	w.SFTP.Put("big/history.csv", []byte("id,note\n"+strings.Repeat("1,"+strings.Repeat("x", 1021)+"\n", 8<<10)))
	apptest.Hold(t, w.SFTP, "big/history.csv", 5<<20)
	a, _ := w.Run(w.Config(`
sources:
  orders: {url: SFTP/in/, QUICK, moveFailed: .failed, excludeExt: pdf}
  bank: {url: SFTP/bank/, QUICK, expectEvery: 1ms}
  archive: {url: SFTP/big/, QUICK, soTimeout: 10m, serverAliveInterval: 0}
  nightly:
    {url: SFTP/night/, QUICK, batch: {deadline: 1ms, dependsOn: {invoices.csv: [customers.csv, prices.csv], payments.csv: [invoices.csv]}}}
sinks:
  export: {url: SFTP/out/, subject: files.orders, fileName: orders.csv, rotateEvents: 2}
  slow: {url: SFTP/out/, subject: files.orders, rotateInterval: 1h}
`))
	s := serve(t, w, a)
	s.await("/metrics", 200,
		`sftpipe_events_total{workflow="orders"} 2`, `sftpipe_bytes_total{workflow="orders"} 49`, `sftpipe_rejects_total{workflow="orders"} 1`,
		`sftpipe_files_total{outcome="completed",workflow="orders"} 1`, `sftpipe_files_total{outcome="failed",workflow="orders"} 1`,
		`sftpipe_failed_files{workflow="orders"} 1`, `sftpipe_healthy{workflow="orders"} 1`, `sftpipe_leader{workflow="orders"} 1`,
		`sftpipe_events_total{workflow="export"} 2`, `sftpipe_sink_lag_events{workflow="export"} 0`, `sftpipe_sink_lag_events{workflow="slow"} 2`,
		`sftpipe_events_total{workflow="nightly"} 1`, `sftpipe_waiting_files{workflow="nightly"} 1`, `sftpipe_overdue_batches{workflow="nightly"} 1`,
		`sftpipe_silent{workflow="bank"} 1`, `sftpipe_silent{workflow="orders"} 0`, `sftpipe_open_rejects{workflow="orders"} 1`,
		`sftpipe_broker_storage_limit_bytes 1.073741824e+09`, `sftpipe_healthy{workflow="nightly"} 0`, `sftpipe_build_info{version="v1.2.3"} 1`)
	return w, s
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	w, s := troubledNight(t)
	_, metrics := s.get("/metrics")
	for _, pattern := range []string{
		`sftpipe_oldest_waiting_file_age_seconds\{workflow="nightly"\} [0-9.]*[1-9]`, `sftpipe_last_poll_timestamp_seconds\{workflow="orders"\} [0-9.]+e\+09`,
	} {
		if !regexp.MustCompile(pattern).MatchString(metrics) {
			t.Errorf("nothing matches %s", pattern)
		}
	}
	if name := regexp.MustCompile(`.*(\.csv|\.json).*`).FindString(metrics); name != "" {
		t.Errorf("a file is named: %s", name)
	}
	for _, path := range []string{"/metrics", "/api/status", "/readyz"} {
		if _, body := s.get(path); strings.Contains(body, "sesame") || !strings.Contains(w.SFTP.Password, "sesame") {
			t.Errorf("%s may hold the password", path)
		}
	}

	names := regexp.MustCompile(`\bsftpipe_[a-z_]+`)
	for _, file := range []string{"../../../../deploy/alerts.yml", "../../../../docs/monitoring.md"} {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range names.FindAllString(string(text), -1) {
			if !strings.Contains(metrics, "# TYPE "+name+" ") {
				t.Errorf("%s names %s, which is not served", file, name)
			}
		}
		for _, name := range names.FindAllString(metrics, -1) {
			if strings.HasSuffix(file, ".md") && !strings.Contains(string(text), "`"+name) {
				t.Fatalf("%s lacks %s", file, name)
			}
		}
	}

	t.Run("promtool", func(t *testing.T) {
		for _, args := range []string{"check metrics", "check rules ../../../../deploy/alerts.yml", "test rules testdata/alerts_test.yml"} {
			cmd := exec.CommandContext(t.Context(), program(t, "promtool"), strings.Fields(args)...)
			cmd.Stdin = strings.NewReader(strings.Join(regexp.MustCompile(`(?m)^(# \w+ )?sftpipe_.*\n`).FindAllString(metrics, -1), ""))
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("promtool %s: %v\n%s", args, err, out)
			}
		}
	})
}

func TestAStandbyIsReadyAndShowsTheLeadersWork(t *testing.T) {
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	leading, _ := w.Run(w.Config(oneSource))
	serve(t, w, leading).await("/metrics", 200, `sftpipe_events_total{workflow="orders"} 1`)
	standing, _ := w.Run(w.Config(oneSource))
	s := serve(t, w, standing)
	s.await("/readyz", 200)
	s.await("/api/status", 200, `"state":"healthy"`, `"state":"leading"`, `"path":"a.csv"`)
	if body := s.await("/metrics", 200, `sftpipe_leader{workflow="orders"} 0`); strings.Contains(body, "sftpipe_last_poll_timestamp_seconds{") {
		t.Error("a standby claims to have polled")
	}
}
