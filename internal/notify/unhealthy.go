package notify

import (
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/internal/wire"
)

// unhealthyFor is how long a workflow must be unhealthy before people are told.
const unhealthyFor = 5 * time.Minute

// Outages follows how long each workflow has been unhealthy, by its name.
type Outages map[string]Outage

// Outage is one unbroken time in which a workflow is unhealthy.
type Outage struct {
	since    time.Time
	reported bool
}

// Observe takes a workflow's present problems. It returns a notice once for each outage that has lasted long enough.
func (o Outages) Observe(workflow string, problems []string, now time.Time) (n wire.Notice, due bool) {
	if len(problems) == 0 {
		delete(o, workflow)
		return n, false
	}
	outage, known := o[workflow]
	if !known {
		outage.since = now
	}
	due = !outage.reported && now.Sub(outage.since) >= unhealthyFor
	outage.reported = outage.reported || due
	o[workflow] = outage
	return wire.Notice{
		Kind: wire.WorkflowUnhealthy, Workflow: workflow, Time: now.UTC(), Since: outage.since.UTC(), Error: strings.Join(problems, "; "),
	}, due
}
