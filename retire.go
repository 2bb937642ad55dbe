package sftpipe

import (
	"context"
	"fmt"
	"slices"

	"github.com/sftpipe/sftpipe/checkpoint"
)

// Retired lists the workflows that have checkpoints in the bucket and are not in the configuration.
func (c *Client) Retired(ctx context.Context) ([]string, error) {
	if c.Store == nil {
		return nil, nil
	}
	names, err := c.Store.Workflows(ctx)
	return slices.DeleteFunc(names, c.Config.Declares), err
}

// Abandoned is Retired with the sinks of which only a consumer is left. It takes several requests for each workflow.
func (c *Client) Abandoned(ctx context.Context) ([]string, error) {
	names, err := c.Retired(ctx)
	if err != nil || c.Store == nil {
		return nil, err
	}
	consumers, err := c.sinkConsumers(ctx)
	for _, consumer := range consumers {
		if !c.Config.Declares(consumer.workflow) && !slices.Contains(names, consumer.workflow) {
			names = append(names, consumer.workflow)
		}
	}
	return names, err
}

// Forget removes a workflow's checkpoints and consumers. Its events, rejects and notices stay. A workflow of that name
// then starts from nothing, but one that is configured and paused waits for Resume. Forget fails while an instance
// runs the workflow.
func (c *Client) Forget(ctx context.Context, workflow string) error {
	holder, err := c.liveHolder(ctx, workflow)
	if err != nil {
		return err
	}
	if holder != nil {
		return fmt.Errorf(`process %d on %s runs %s: remove it from the configuration, or run "sftpipe pause %[3]s"`, holder.PID, holder.Host, workflow)
	}
	if err := c.moveConsumers(ctx, workflow, ""); err != nil {
		return err
	}
	if err := c.Store.RemoveProgress(ctx, workflow); err != nil {
		return err
	}
	return c.updateWorkflow(ctx, workflow, func(w *checkpoint.Workflow) {
		*w = checkpoint.Workflow{Forgotten: true, Paused: w.Paused && c.Config.Declares(workflow)}
	})
}
