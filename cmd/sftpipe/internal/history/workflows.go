package history

import (
	"context"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
)

// Workflows maps each name under which notices and rejects are stored to the workflow's present name.
type Workflows map[string]string

// ReadWorkflows returns the client's configured workflows with their former names.
func ReadWorkflows(ctx context.Context, client *sftpipe.Client) (Workflows, error) {
	if client.Store == nil {
		return WorkflowsOf(client.Config, nil), nil
	}
	records, err := client.Store.AllWorkflows(ctx)
	return WorkflowsOf(client.Config, records), err
}

// WorkflowsOf is ReadWorkflows for records that have been read. A former name that is in use again belongs to its new user.
func WorkflowsOf(cfg *config.Config, records map[string]checkpoint.Workflow) Workflows {
	workflows := Workflows{}
	for _, name := range cfg.Names() {
		workflows[name] = name
		for _, former := range records[name].FormerNames {
			if !cfg.Declares(former) {
				workflows[former] = name
			}
		}
	}
	return workflows
}

// Only returns the names of one workflow.
func (w Workflows) Only(workflow string) Workflows {
	only := Workflows{}
	for stored, present := range w {
		if present == workflow {
			only[stored] = present
		}
	}
	return only
}
