package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Shown is how long a list is by default.
const Shown = 10

// Options say what a Reader reads.
type Options struct {
	Config *config.Config
	// Local is the Connector of this process, if it runs the workflows. Its reports are fresher than its leases.
	Local *sftpipe.Connector
	// ConfigFile, if not empty, is given to -c in the commands that are suggested.
	ConfigFile string
	// FromURL means that the configuration came from the command line, which may hold secrets and is never repeated.
	FromURL bool
	// AllFailures lifts the limit on the failed files of sources.
	AllFailures bool
	// LeasesOnly reads no more than who runs each workflow, and what they report.
	LeasesOnly bool
}

// Reader reads the status again and again, each time only what has changed. It is not safe for concurrent use.
type Reader struct {
	Options
	ledgers map[string]*ledger
	feeds   map[string]*feed // by subject
}

// NewReader reaches no server.
func NewReader(o Options) *Reader {
	return &Reader{Options: o, ledgers: map[string]*ledger{}, feeds: map[string]*feed{}}
}

// Read returns all that could be read, even with an error. The client is nil while there has been no connection.
func (r *Reader) Read(ctx context.Context, client *sftpipe.Client) (Status, error) {
	s := Status{Time: time.Now(), Retired: []string{}}
	reports := map[string]health.Report{}
	if r.Local != nil {
		r.Config, s.ReloadError = r.Local.Config(), r.Local.ReloadError()
		for _, w := range r.Local.Status() {
			reports[w.Name] = w.Report
		}
	}
	var faults error
	if client == nil || client.Broker.Connected().Err() != nil {
		client, faults = nil, errors.New("there is no connection to the broker")
	} else {
		s.Broker = client.Address()
	}
	for _, workflow := range r.Config.Workflows() {
		w, local := r.describe(workflow), reports[workflow.Name]
		w.Problems = append(w.Problems, local.Problems...)
		if client != nil {
			if err := r.read(ctx, client, local, &w); err != nil {
				faults = errors.Join(faults, fmt.Errorf("%s: %w", w.Name, err))
				if errors.Is(err, context.DeadlineExceeded) { // each further workflow would wait as long
					client, s.Broker = nil, ""
				}
			}
		}
		if w.State == Unknown && len(w.Problems) > 0 {
			w.State = Unhealthy
		}
		s.Workflows = append(s.Workflows, w)
		s.ReloadError = cmp.Or(s.ReloadError, w.reloadError)
	}
	if client != nil && !r.LeasesOnly {
		retired, err := client.Retired(ctx)
		s.Retired = append(s.Retired, retired...)
		faults = errors.Join(faults, err)
	}
	if faults != nil {
		s.Error = wire.Line(faults.Error())
	}
	return s, faults
}

// describe returns what the configuration alone says of a workflow.
func (r *Reader) describe(local config.Workflow) Workflow {
	w := Workflow{
		Name: local.Name, Kind: local.Kind, State: Unknown, Problems: []string{}, Instances: []Instance{}, Warnings: []Warning{},
		Waiting: listOf[health.Waiting](nil, 0), InProgress: listOf[health.Transfer](nil, 0),
		Done: listOf[Done](nil, 0), Failed: listOf[Failure](nil, 0), Rejects: listOf[Reject](nil, 0),
	}
	if source := r.Config.Sources[w.Name]; source != nil {
		w.URL, w.Subject = wire.Line(source.URL.String()), source.Subject.SubjectPattern(w.Name)
	} else {
		sink := r.Config.Sinks[w.Name]
		w.URL, w.Subject = wire.Line(sink.URL.String()), sink.Subject
	}
	return w
}

func (r *Reader) read(ctx context.Context, client *sftpipe.Client, local health.Report, w *Workflow) error {
	if err := r.readLeases(ctx, client, local, w); err != nil || r.LeasesOnly {
		return err
	}
	if err := errors.Join(r.readNotices(ctx, client.Broker, w), r.readRejects(ctx, client.Broker, w)); err != nil {
		return err
	}
	switch {
	case w.Kind == config.KindSink && w.Lag == nil:
		lag, err := sinkLag(ctx, client, r.Config.Sinks[w.Name])
		if err == nil {
			w.Lag = &lag
		}
		return err
	case w.Kind == config.KindSink || client.Store == nil:
		return nil
	}
	if err := r.readFiles(ctx, client.Store.Files(w.Name), w); err != nil {
		return err
	}
	if source := r.Config.Sources[w.Name]; source.Batch != nil {
		record, _, err := client.Store.Source(w.Name).Load(ctx)
		w.Batch = batchOf(source, &record.Batch, w)
		if open := w.Batch.Open; open != nil { // the run itself says that it is overdue, and what it lacks now
			w.Warnings = slices.DeleteFunc(w.Warnings, func(n Warning) bool { return n.Kind == wire.BatchOverdue && n.run == open.ID })
		}
		return err
	}
	return nil
}
