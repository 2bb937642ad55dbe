package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Workflow is what is stored about a source or sink apart from its progress. The zero value is one that never ran.
type Workflow struct {
	// Feed says what the workflow reads and where it delivers. It is set at each start.
	Feed   string `json:"feed,omitempty"`
	Paused bool   `json:"paused,omitempty"`
	// HeldUntil is set, and renewed, while a backup is taken.
	HeldUntil time.Time `json:"heldUntil,omitzero"`
	// Forgotten means that the operator has removed its progress, so that it may start from nothing.
	Forgotten bool `json:"forgotten,omitempty"`
	// RenamedTo is the workflow that has taken over its progress.
	RenamedTo string `json:"renamedTo,omitempty"`
	// FormerNames are those under which its earlier notices and rejects are stored, oldest first.
	FormerNames []string `json:"formerNames,omitempty"`
}

// Halted reports whether no instance may run the workflow.
func (w Workflow) Halted() bool { return w.Paused || w.RenamedTo != "" || w.Held() }

// Held reports whether a backup is being taken. It compares two machines' clocks, so the backup checks that nothing ran.
func (w Workflow) Held() bool { return time.Now().Before(w.HeldUntil) }

// WhyHalted says why a halted workflow does not run, and what changes that.
func (w Workflow) WhyHalted(name string) string {
	if w.RenamedTo != "" {
		return fmt.Sprintf("renamed to %s; give it that name in the configuration", w.RenamedTo)
	}
	if !w.Paused {
		return "held until a backup has been taken"
	}
	return fmt.Sprintf(`paused until "sftpipe resume %s"`, name)
}

// Alive reports whether the lease was renewed lately. It compares two machines' clocks with a margin, so it serves
// commands and the status, and never decides who leads.
func (h Holder) Alive(now time.Time) bool {
	return h.ID != "" && now.Sub(h.Renewed) < 2*h.Timeout+time.Second
}

const workflowPrefix = "workflow."

// Workflow returns a workflow's record.
func (s *Store) Workflow(ctx context.Context, name string) (Workflow, error) {
	record, _, err := read[Workflow](ctx, s, workflowPrefix+name)
	return record, err
}

// UpdateWorkflow changes a workflow's record, and returns the result.
func (s *Store) UpdateWorkflow(ctx context.Context, name string, change func(*Workflow)) (Workflow, error) {
	for {
		record, revision, err := read[Workflow](ctx, s, workflowPrefix+name)
		if err != nil {
			return record, err
		}
		change(&record)
		if _, err = write(ctx, s, workflowPrefix+name, record, revision); !errors.Is(err, ErrConflict) {
			return record, err
		}
	}
}

// WatchWorkflows sends the name of each workflow whose record is written, until ctx ends. It begins with all that
// exist. It asks once a second, which needs no consumer and outlasts any outage.
func (s *Store) WatchWorkflows(ctx context.Context, changed chan<- string) {
	var after uint64
	ticks := time.Tick(time.Second)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		for {
			m, err := s.stream.Next(ctx, s.subject(workflowPrefix+"*"), after)
			if err != nil || m == nil {
				break // after an error, the next tick asks again
			}
			after = m.Sequence
			select {
			case <-ctx.Done():
				return
			case changed <- strings.TrimPrefix(m.Subject, s.subject(workflowPrefix)):
			}
		}
	}
}

// runKeys are the patterns of the keys that a workflow has once it has run. A file's entry never exists without them.
func runKeys(workflow string) []string {
	return []string{"source." + workflow, "sink." + workflow, leaseKey(workflow, "*")}
}

// HasRun reports whether a workflow has stored anything. The name "*" stands for any workflow.
func (s *Store) HasRun(ctx context.Context, workflow string) (bool, error) {
	names, err := s.workflowsThatRan(ctx, workflow)
	return len(names) > 0, err
}

// Workflows lists the workflows that have stored anything, by name.
func (s *Store) Workflows(ctx context.Context) ([]string, error) { return s.workflowsThatRan(ctx, "*") }

func (s *Store) workflowsThatRan(ctx context.Context, pattern string) ([]string, error) {
	var names []string
	for _, key := range runKeys(pattern) {
		subjects, err := s.stream.Subjects(ctx, s.subject(key))
		if err != nil {
			return nil, &Error{"list", key, err}
		}
		for subject := range subjects {
			tokens := strings.Split(strings.TrimPrefix(subject, s.subject("")), ".")
			if isWorkflow(tokens[1]) {
				names = append(names, tokens[1])
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// RemoveProgress removes all of a workflow's keys but its Workflow record.
func (s *Store) RemoveProgress(ctx context.Context, workflow string) error {
	stream, err := s.stream.Refresh(ctx)
	if err != nil {
		return err
	}
	// The runKeys go last, so that a removal which is cut short is still reported.
	for _, key := range append([]string{"file." + workflow + ".*", "delivered." + workflow + ".*", "repair." + workflow + ".*", "wake." + workflow}, runKeys(workflow)...) {
		if _, err := stream.Purge(ctx, s.subject(key), stream.Info.State.LastSeq); err != nil {
			return &Error{"remove", key, err}
		}
	}
	return nil
}
