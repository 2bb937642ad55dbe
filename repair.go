package sftpipe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/repair"
	"github.com/sftpipe/sftpipe/sink"
	"github.com/sftpipe/sftpipe/source"
)

// RepairOptions change how rejects are published.
type RepairOptions struct {
	// Force publishes the rest of an interrupted repair even if the stream no longer shows how far that came.
	Force bool
	// MoreRecords accepts a corrected file that has more records than the rejects it closes.
	MoreRecords bool
}

// Rejects counts a workflow's open rejects by file and reason. A sink's are counted by subject.
func (c *Client) Rejects(ctx context.Context, workflow string) (summary repair.Summary, err error) {
	names, err := c.namesOf(ctx, workflow)
	if err != nil {
		return summary, err
	}
	rejects, err := repair.Find(ctx, c.Broker, names)
	if err != nil {
		return summary, err
	}
	err = rejects.Each(ctx, "", func(r repair.Reject) error {
		summary.Add(r, r.Reason)
		return nil
	})
	return summary, err
}

// RetryRejects runs a source's rejects through its present options, and publishes those that now pass, once.
// An empty path means all files.
func (c *Client) RetryRejects(ctx context.Context, workflow string, path wire.Path, o RepairOptions) (result source.Repaired, err error) {
	err = c.redeliver(ctx, workflow, o, func(d *source.Redeliverer) error {
		result, err = d.Retry(ctx, path)
		return err
	})
	return result, err
}

// ExportRejects returns a file's open rejects as a small file in its format, to be corrected.
func (c *Client) ExportRejects(ctx context.Context, workflow string, path wire.Path) (export source.Export, err error) {
	err = c.redeliver(ctx, workflow, RepairOptions{}, func(d *source.Redeliverer) error {
		export, err = d.Export(ctx, path)
		return err
	})
	return export, err
}

// ResubmitRejects publishes a corrected export, once, and closes its rejects.
func (c *Client) ResubmitRejects(ctx context.Context, workflow string, path wire.Path, corrected io.Reader, o RepairOptions) (result source.Repaired, err error) {
	err = c.redeliver(ctx, workflow, o, func(d *source.Redeliverer) error {
		result, err = d.Resubmit(ctx, path, corrected, o.MoreRecords)
		return err
	})
	return result, err
}

// DismissRejects closes the rejects of a source's file or a sink's subject, and keeps them in the history.
// An empty path means all.
func (c *Client) DismissRejects(ctx context.Context, workflow string, path wire.Path) (result source.Repaired, err error) {
	err = c.repair(ctx, workflow, RepairOptions{}, func(session *repair.Session) error {
		result.Closed, result.Open, err = session.Dismiss(ctx, path)
		return err
	})
	return result, err
}

// DismissFile gives up a source's failed file, and keeps it in the history.
func (c *Client) DismissFile(ctx context.Context, workflow string, path wire.Path) error {
	if c.Config.Sinks[workflow] != nil {
		return fmt.Errorf("%s is a sink, which never tries a failed file again; its failure leaves the summary of the status after a day", workflow)
	}
	src, err := c.Source(workflow, &health.Board{}, true)
	if err != nil {
		return err
	}
	return c.repair(ctx, workflow, RepairOptions{}, func(session *repair.Session) error { return src.Dismiss(ctx, session, path) })
}

// ReplaySink writes a sink's files again, if the stream still has their events, and returns the notices of those that
// it wrote. It stops at the first that it cannot write.
func (c *Client) ReplaySink(ctx context.Context, workflow string, paths ...wire.Path) (written []wire.Notice, err error) {
	cfg := c.Config.Sinks[workflow]
	if cfg == nil {
		return nil, fmt.Errorf("%s is not a sink", workflow)
	}
	server, err := c.Server(workflow, false)
	if err != nil {
		return nil, err
	}
	defer server.Disconnect()
	s, err := sink.New(cfg, sink.Deps{Broker: c.Broker, Store: c.Store, Server: server, Logger: c.log.With("workflow", workflow)})
	if err != nil {
		return nil, err
	}
	err = c.repair(ctx, workflow, RepairOptions{}, func(session *repair.Session) error {
		for _, path := range paths {
			notice, err := s.Replay(ctx, session, path)
			if err != nil {
				return err
			}
			written = append(written, notice)
		}
		return nil
	})
	return written, err
}

func (c *Client) redeliver(ctx context.Context, workflow string, o RepairOptions, work func(*source.Redeliverer) error) error {
	if c.Config.Sinks[workflow] != nil {
		return fmt.Errorf(`%s is a sink, whose rejects are events that other consumers have had too. Read them with `+
			`"sftpipe tail %[1]s --rejects --json", have their publisher send them corrected, and then dismiss them`, workflow)
	}
	src, err := c.Source(workflow, &health.Board{}, true)
	if err != nil {
		return err
	}
	return c.repair(ctx, workflow, o, func(session *repair.Session) error {
		d, err := src.Redeliverer(ctx, session)
		if err != nil {
			return err
		}
		return work(d)
	})
}

// repair runs work with the right to repair a workflow.
func (c *Client) repair(ctx context.Context, workflow string, o RepairOptions, work func(*repair.Session) error) error {
	names, err := c.namesOf(ctx, workflow)
	if err != nil {
		return err
	}
	if c.Store == nil {
		return errors.New("nothing has run on this broker yet")
	}
	session, err := repair.Open(ctx, repair.Options{
		Broker: c.Broker, Store: c.Store, Workflow: workflow, Names: names,
		LeaseTimeout: c.Config.Checkpoint.LeaseTimeout, Force: o.Force, Logger: c.log.With("workflow", workflow),
	})
	if err != nil {
		return err
	}
	defer session.Close()
	return errors.Join(work(session), c.Broker.Sync())
}

// namesOf returns the names under which a workflow's rejects and notices are stored, oldest first. A former name that
// is in use again belongs to its new user.
func (c *Client) namesOf(ctx context.Context, workflow string) ([]string, error) {
	if _, err := c.Config.Connection(workflow); err != nil || c.Store == nil {
		return []string{workflow}, err
	}
	record, err := c.Store.Workflow(ctx, workflow)
	if err != nil {
		return nil, err
	}
	if record.RenamedTo != "" {
		return nil, fmt.Errorf("%s was %s", workflow, record.WhyHalted(workflow))
	}
	return append(slices.DeleteFunc(record.FormerNames, c.Config.Declares), workflow), nil
}
