package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/history"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// concurrentWorkflows is how many workflows are read at once.
const concurrentWorkflows = 16

// Options say what a Reader reads.
type Options struct {
	Config *config.Config
	// Local is the Connector of this process, if it runs the workflows. Its reports are fresher than its leases.
	Local *sftpipe.Connector
	Shell Shell
	// LeasesOnly reads no more than who runs each workflow, and what they report.
	LeasesOnly bool
}

// Reader reads the status again and again, each time only what has changed. It is not safe for concurrent use.
type Reader struct {
	Options
	notices   history.LatestNotices
	rejects   history.LatestRejects
	entries   entryCache
	slowPaths map[string]*slowPathCache
	storage   storageCache
}

// NewReader reaches no server.
func NewReader(o Options) *Reader { return &Reader{Options: o} }

// reading is one call of Read. It holds what is read for all workflows at once, by their names.
type reading struct {
	*Reader
	client       *sftpipe.Client
	localReports map[string]health.Report
	records      map[string]checkpoint.Workflow
	holders      map[string][]checkpoint.Holder
	sourceStates map[string]checkpoint.Source
	names        history.Workflows
}

// Read returns all that could be read, even with an error. The client is nil while there has been no connection.
// The lists are as long as is known, so callers Cut them.
func (r *Reader) Read(ctx context.Context, client *sftpipe.Client) (Status, error) {
	s := Status{Time: time.Now(), Retired: []string{}}
	current := &reading{Reader: r, client: client, localReports: map[string]health.Report{}}
	if r.Local != nil {
		r.Config = r.Local.Config()
		s.ReloadError = r.Local.ReloadError()
		for _, w := range r.Local.Status() {
			current.localReports[w.Name] = w.Report
		}
	}
	for _, workflow := range r.Config.Workflows() {
		s.Workflows = append(s.Workflows, current.describe(workflow))
	}

	err := current.readBroker(ctx, &s)
	if err != nil {
		s.Error = wire.Line(err.Error())
	}
	for i := range s.Workflows {
		w := &s.Workflows[i]
		if w.State == Unknown && len(w.Problems) > 0 {
			w.State = Unhealthy
		}
		w.Troubles = troublesOf(w, s.Time)
		r.Shell.addCommands(w)
		s.ReloadError = cmp.Or(s.ReloadError, w.reloadError)
	}
	s.Summary = summarize(s)
	return s, err
}

// describe returns what is known of a workflow without the broker.
func (r *reading) describe(workflow config.Workflow) Workflow {
	w := Workflow{
		Name:       workflow.Name,
		Kind:       workflow.Kind,
		State:      Unknown,
		Problems:   append([]string{}, r.localReports[workflow.Name].Problems...),
		Instances:  []Instance{},
		Waiting:    listOf[health.Waiting](nil),
		Skipped:    listOf[health.Waiting](nil),
		InProgress: listOf[health.Transfer](nil),
		Watched:    listOf[health.Waiting](nil),
		Done:       listOf[Done](nil),
		Failed:     listOf[Failure](nil),
		Rejects:    listOf[history.Reject](nil),
		Warnings:   []Warning{},
	}
	if source := r.Config.Sources[w.Name]; source != nil {
		w.URL = wire.Line(source.URL.String())
		w.Subject = source.Subject.SubjectPattern(w.Name)
	} else {
		sink := r.Config.Sinks[w.Name]
		w.URL = wire.Line(sink.URL.String())
		w.Subject = sink.Subject
	}
	return w
}

// readBroker sets s.Broker only if what all workflows share could be read, since their counts would otherwise be zeros.
func (r *reading) readBroker(ctx context.Context, s *Status) error {
	if r.client == nil || r.client.Broker.Connected().Err() != nil {
		return errors.New("there is no connection to the broker")
	}
	if err := r.readLeases(ctx); err != nil {
		return err
	}
	for i := range s.Workflows {
		r.addLeases(&s.Workflows[i])
	}
	if r.LeasesOnly {
		s.Broker = r.client.Address()
		return nil
	}
	if err := r.readShared(ctx, s); err != nil {
		return err
	}
	s.Broker = r.client.Address()
	return r.readWorkflows(ctx, s.Workflows)
}

func (r *reading) readLeases(ctx context.Context) (err error) {
	if r.client.Store == nil {
		return nil
	}
	r.records, err = r.client.Store.AllWorkflows(ctx)
	if err != nil {
		return err
	}
	r.holders, err = r.client.Store.AllHolders(ctx)
	return err
}

func (r *reading) readShared(ctx context.Context, s *Status) error {
	r.names = history.WorkflowsOf(r.Config, r.records)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.notices.Update(ctx, r.client.Broker, r.names) })
	group.Go(func() error { return r.rejects.Update(ctx, r.client.Broker, r.names) })
	group.Go(func() error { return r.readSources(ctx) })
	group.Go(func() error {
		retired, err := r.client.Retired(ctx)
		s.Retired = append(s.Retired, retired...)
		return err
	})
	group.Go(func() error {
		s.Storage = r.storage.get(ctx, r.client.Broker)
		return nil
	})
	return group.Wait()
}

// readWorkflows reads what each workflow has to itself. One's error does not hold up the others, unless it is a timeout.
func (r *reading) readWorkflows(ctx context.Context, workflows []Workflow) error {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	faults := make([]error, len(workflows))
	var group errgroup.Group
	group.SetLimit(concurrentWorkflows)
	for i := range workflows {
		group.Go(func() error {
			err := r.readWorkflow(ctx, &workflows[i])
			if err != nil && !errors.Is(err, context.Canceled) {
				faults[i] = fmt.Errorf("%s: %w", workflows[i].Name, err)
			}
			if errors.Is(err, context.DeadlineExceeded) { // each further workflow would wait as long
				giveUp()
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in faults
	return cmp.Or(errors.Join(faults...), ctx.Err())
}

func (r *reading) readWorkflow(ctx context.Context, w *Workflow) error {
	names := r.names.Only(w.Name)
	w.Rejects = partOf(r.rejects.Of(names))
	r.addDone(w, names)
	r.addWarnings(w, names)
	if err := r.addRefusal(ctx, w); err != nil {
		return err
	}
	if w.Kind == config.KindSource {
		return r.readSource(ctx, w)
	}
	r.addSinkFailures(w, names)
	if w.Lag != nil {
		return nil
	}
	lag, err := sinkLag(ctx, r.client, r.Config.Sinks[w.Name])
	if err == nil {
		w.Lag = &lag
	}
	return err
}

// addRefusal says why a workflow that has never started would be refused. It has no lease that could report it.
func (r *reading) addRefusal(ctx context.Context, w *Workflow) error {
	if w.State != Stopped || r.records[w.Name].Feed != "" {
		return nil
	}
	err := r.client.CheckProgress(ctx, config.Workflow{Name: w.Name, Kind: w.Kind})
	if _, refused := errors.AsType[*sftpipe.StreamConfigError](err); refused {
		w.Problems = append(w.Problems, wire.Line(err.Error()))
		return nil
	}
	return err
}
