package checkpoint

import (
	"context"
	"errors"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/internal/broker"
)

// CopyProgress stores a workflow's progress under another name too. Neither workflow may be running.
func (s *Store) CopyProgress(ctx context.Context, from, to string) error {
	stream, err := s.stream.Refresh(ctx)
	if err != nil {
		return err
	}
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(64)
	for _, pattern := range []string{"file." + from + ".*", "delivered." + from + ".*", "repair." + from + ".*", "source." + from, "sink." + from} {
		err = errors.Join(err, stream.Scan(ctx, s.subject(pattern), 0, func(m *broker.Stored) {
			tokens := strings.Split(strings.TrimPrefix(m.Subject, s.subject("")), ".")
			tokens[1] = to
			key, data := strings.Join(tokens, "."), m.Data
			copies.Go(func() error {
				if _, err := s.kv.Put(ctx, key, data); err != nil {
					return &Error{"store", key, err}
				}
				return nil
			})
		}))
	}
	return errors.Join(copies.Wait(), err)
}
