package checkpoint

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/broker"
)

// AllWorkflows returns every workflow's record, by name. Like the other All methods, it takes a few requests however
// many workflows there are.
func (s *Store) AllWorkflows(ctx context.Context) (map[string]Workflow, error) {
	all := map[string]Workflow{}
	err := readAll(ctx, s, workflowPrefix+"*", func(name string, record Workflow) { all[name] = record })
	return all, err
}

// AllSources returns every source's record, by name.
func (s *Store) AllSources(ctx context.Context) (map[string]Source, error) {
	all := map[string]Source{}
	err := readAll(ctx, s, "source.*", func(name string, record Source) { all[name] = record })
	return all, err
}

// AllHolders returns what Holders does for every workflow, by name.
func (s *Store) AllHolders(ctx context.Context) (map[string][]Holder, error) {
	all := map[string][]Holder{}
	err := readAll(ctx, s, leaseKey("*", "*"), func(name string, holder Holder) {
		if holder.ID != "" || len(holder.Report.Problems) > 0 {
			all[name] = append(all[name], holder)
		}
	})
	return all, err
}

// workflowOf returns the workflow of a key's subject.
func (s *Store) workflowOf(subject string) string {
	return strings.Split(strings.TrimPrefix(subject, s.subject("")), ".")[1]
}

// readAll visits the records whose keys match a pattern, in the order of their keys.
func readAll[T any](ctx context.Context, s *Store, pattern string, visit func(workflow string, record T)) error {
	subjects, err := s.stream.Subjects(ctx, s.subject(pattern))
	if err != nil {
		return &Error{"list", pattern, err}
	}
	if len(subjects) == 0 {
		return nil
	}
	stream, err := s.stream.Refresh(ctx)
	if err != nil {
		return &Error{"read", pattern, err}
	}
	scanned := map[string]*broker.Stored{}
	if err := stream.Scan(ctx, s.subject(pattern), 0, func(m *broker.Stored) { scanned[m.Subject] = m }); err != nil {
		return &Error{"read", pattern, err}
	}
	for _, subject := range slices.Sorted(maps.Keys(subjects)) {
		key := strings.TrimPrefix(subject, s.subject(""))
		m := scanned[subject]
		if m == nil { // it was rewritten during the scan, which moved it past the scan's end
			m, err = stream.Last(ctx, subject)
			if err != nil {
				return &Error{"read", key, err}
			}
		}
		if m == nil || isMarker(m) {
			continue
		}
		record, err := decode[T](key, m.Data)
		if err != nil {
			return err
		}
		visit(s.workflowOf(subject), record)
	}
	return nil
}
