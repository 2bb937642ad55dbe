package sftpipe

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/repair"
)

// Rename carries a workflow's progress and history over to a new name. Instances that still have the old name stop
// running it. A Rename that is cut short can be repeated.
func (c *Client) Rename(ctx context.Context, from, to string) error {
	old, done, err := c.checkRename(ctx, from, to)
	if err != nil {
		return err
	}
	if !done {
		if err := c.moveWorkflow(ctx, from, to, old); err != nil {
			return err
		}
	}
	if err := c.Store.RemoveProgress(ctx, from); err != nil {
		return err
	}
	return c.Broker.Sync()
}

// checkRename returns the old workflow's record, and whether an earlier Rename has moved it already.
func (c *Client) checkRename(ctx context.Context, from, to string) (old checkpoint.Workflow, done bool, err error) {
	if !config.IsWorkflowName(from) || !config.IsWorkflowName(to) || from == to {
		return old, false, errors.New("give two different names, each made of a-z, 0-9 and -")
	}
	old, err = c.Store.Workflow(ctx, from)
	if err != nil {
		return old, false, err
	}
	if old.RenamedTo == to {
		next, err := c.Store.Workflow(ctx, to)
		return old, slices.Contains(next.FormerNames, from), err
	}
	used, err := c.Store.Workflows(ctx)
	switch {
	case err != nil:
	case old.RenamedTo != "":
		err = fmt.Errorf("%s has been renamed to %s", from, old.RenamedTo)
	case !slices.Contains(used, from):
		err = fmt.Errorf("%s has no checkpoints in the bucket %s", from, c.Config.Checkpoint.Bucket)
	case slices.Contains(used, to):
		err = fmt.Errorf(`%s has checkpoints of its own; to replace them, first run "sftpipe forget %[1]s"`, to)
	}
	return old, false, err
}

// moveWorkflow stops the old workflow, and keeps the new one paused until it has all of the progress.
func (c *Client) moveWorkflow(ctx context.Context, from, to string, old checkpoint.Workflow) error {
	if err := c.updateWorkflow(ctx, from, func(w *checkpoint.Workflow) { w.RenamedTo = to }); err != nil {
		return err
	}
	if err := c.awaitIdle(ctx, from); err != nil {
		return err
	}
	reason, err := c.whyUnfinished(ctx, from)
	if err != nil {
		return err
	}
	if reason != "" { // a recovery looks for rejects and notices under the old name
		if err := c.updateWorkflow(ctx, from, func(w *checkpoint.Workflow) { w.RenamedTo = "" }); err != nil {
			return err
		}
		return fmt.Errorf("%s %s, and then rename it", from, reason)
	}
	if err := c.updateWorkflow(ctx, to, func(w *checkpoint.Workflow) { w.Paused = true }); err != nil {
		return err
	}
	if err := c.Store.CopyProgress(ctx, from, to); err != nil {
		return err
	}
	if err := c.moveConsumers(ctx, from, to); err != nil {
		return err
	}
	formerNames := slices.DeleteFunc(append(old.FormerNames, from), func(name string) bool { return name == to })
	return c.updateWorkflow(ctx, to, func(w *checkpoint.Workflow) {
		*w = checkpoint.Workflow{Feed: old.Feed, Paused: old.Paused, FormerNames: formerNames}
	})
}

// whyUnfinished says what a workflow that does not run must still do under its name, or returns "".
func (c *Client) whyUnfinished(ctx context.Context, workflow string) (reason string, err error) {
	sink, isSink, err := c.Store.Sink(workflow).Load(ctx)
	if err != nil {
		return "", err
	}
	interrupted := len(sink.Sealed.Files) > 0
	err = c.Store.Files(workflow).Each(ctx, func(f *checkpoint.File) { interrupted = interrupted || f.Owner != "" })
	if interrupted {
		return "was interrupted in the middle of a file: let it run under that name once more", err
	}
	if err != nil || !isSink {
		return "", err
	}
	rejects, err := repair.Find(ctx, c.Broker, []string{workflow})
	if err != nil {
		return "", err
	}
	err = rejects.Each(ctx, "", func(r repair.Reject) error {
		if r.IsAheadOf(sink) {
			reason = `has rejects in a file that is not finished: let it finish that file under that name, as "sftpipe run --once" does`
		}
		return nil
	})
	return reason, err
}
