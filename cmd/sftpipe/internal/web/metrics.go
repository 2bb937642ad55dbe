package web

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/status"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
)

// scrapeTimeout is how long a scrape waits for the metrics that come from the broker.
const scrapeTimeout = 2 * time.Second

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("sftpipe_"+name, help, labels, nil)
}

// Every label's values come from the configuration or from this file, and none from a server.
var (
	buildInfo        = describe("build_info", "Always 1.", "version")
	brokerConnected  = describe("broker_connected", "1 while there is a connection to the broker.")
	brokerReconnects = describe("broker_reconnects_total", "Connections to the broker that replaced a lost one.")
	storageUsed      = describe("broker_storage_used_bytes", "Disk space that the account's streams take on the broker.")
	storageLimit     = describe("broker_storage_limit_bytes", "The most disk space that they may take.")
	configValid      = describe("config_valid", "0 while the latest configuration is refused and the one before keeps running.")

	workflowInfo = describe("workflow_info", "Always 1.", "workflow", "kind")
	healthy      = describe("healthy", "0 while the workflow cannot make progress.", "workflow")
	leader       = describe("leader", "1 while this process holds the workflow's lease.", "workflow")
	paused       = describe("paused", "1 while the workflow is paused.", "workflow")
	events       = describe("events_total", "Events that a source has stored, or a sink has put into finished files.", "workflow")
	byteCount    = describe("bytes_total", "Bytes of a source's events, or of a sink's finished files.", "workflow")
	rejects      = describe("rejects_total", "Records and events that were rejected.", "workflow")
	files        = describe("files_total", "Files that were read or written, by outcome.", "workflow", "outcome")
	reconnects   = describe("reconnects_total", "Connections to the SFTP server that replaced a lost one.", "workflow")
	openRejects  = describe("open_rejects", "Rejects that are neither repaired nor dismissed.", "workflow")

	silent        = describe("silent", "1 while no file has come to a source for expectEvery.", "workflow")
	failedFiles   = describe("failed_files", "A source's files that have failed and are not yet fixed.", "workflow")
	waitingFiles  = describe("waiting_files", "Files that a source's last poll selected and has not taken.", "workflow")
	oldestWaiting = describe("oldest_waiting_file_age_seconds", "Time since the longest waiting file was first seen, or 0.", "workflow")
	lastPoll      = describe("last_poll_timestamp_seconds", "When a source last listed its directory without fault.", "workflow")
	overdue       = describe("overdue_batches", "Runs of a batch that are open past their deadline.", "workflow")
	sinkLag       = describe("sink_lag_events", "Events that a sink has yet to put into a finished file.", "workflow")
)

func (s *Server) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector struct{ *Server }

// Describe names no metric, as those that exist change with the lead.
func (collector) Describe(chan<- *prometheus.Desc) {}

// scrape takes the metrics of one request.
type scrape chan<- prometheus.Metric

func (out scrape) gauge(d *prometheus.Desc, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
}

func (out scrape) counter(d *prometheus.Desc, value int64, labels ...string) {
	out <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(value), labels...)
}

func (out scrape) flag(d *prometheus.Desc, set bool, labels ...string) {
	if set {
		out.gauge(d, 1, labels...)
	} else {
		out.gauge(d, 0, labels...)
	}
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	out, client := scrape(metrics), c.Connector.Client()
	out.gauge(buildInfo, 1, c.Version)
	out.flag(configValid, c.Connector.ReloadError() == "")
	out.flag(brokerConnected, client != nil && client.Broker.Connected().Err() == nil)
	if client != nil {
		out.counter(brokerReconnects, client.Broker.Reconnects())
	} else {
		out.counter(brokerReconnects, 0)
	}
	for _, w := range c.Connector.Status() {
		out.workflow(w.Workflow, w.Report)
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	if now, ok := c.status.get(ctx); ok && now.Error == "" {
		out.stored(now)
	}
}

// stored gives the metrics that come from the broker. They cover all instances, and outlast a restart.
func (out scrape) stored(now status.Status) {
	if storage := now.Storage; storage != nil {
		out.gauge(storageUsed, float64(storage.Used))
		if storage.Limit > 0 {
			out.gauge(storageLimit, float64(storage.Limit))
		}
	}
	for _, w := range now.Workflows {
		out.gauge(openRejects, float64(w.Rejects.Count), w.Name)
		if w.Kind == config.KindSource {
			out.gauge(failedFiles, float64(w.Failed.Count), w.Name)
			out.flag(silent, w.Silence != nil && w.State != status.Paused, w.Name)
		}
	}
}

func (out scrape) workflow(w config.Workflow, r health.Report) {
	out.gauge(workflowInfo, 1, w.Name, string(w.Kind))
	out.flag(healthy, len(r.Problems) == 0, w.Name)
	out.flag(leader, r.Leading, w.Name)
	out.flag(paused, r.Paused, w.Name)
	out.counter(events, r.Events, w.Name)
	out.counter(byteCount, r.Bytes, w.Name)
	out.counter(rejects, r.Rejects, w.Name)
	out.counter(files, r.Completed, w.Name, "completed")
	out.counter(files, r.Failed, w.Name, "failed")
	out.counter(reconnects, r.Reconnects, w.Name)
	if w.Kind == config.KindSink {
		out.gauge(sinkLag, float64(r.Lag), w.Name)
		return
	}
	var age time.Duration
	if !r.Backlog.Oldest.IsZero() {
		age = time.Since(r.Backlog.Oldest)
	}
	out.gauge(oldestWaiting, age.Seconds(), w.Name)
	out.gauge(waitingFiles, float64(r.Backlog.Waiting), w.Name)
	out.gauge(overdue, float64(r.Overdue), w.Name)
	if !r.Backlog.Polled.IsZero() { // a standby does not poll, and a zero would read as 1970
		out.gauge(lastPoll, float64(r.Backlog.Polled.UnixMilli())/1000, w.Name)
	}
}
