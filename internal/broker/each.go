package broker

import "context"

// Each is Scan for a visitor that can fail, which ends the scan with its error.
func (s *Stream) Each(ctx context.Context, subject string, after uint64, visit func(*Stored) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var failure error
	err := s.Scan(ctx, subject, after, func(m *Stored) {
		if failure != nil {
			return
		}
		failure = visit(m)
		if failure != nil {
			cancel()
		}
	})
	if failure != nil {
		return failure
	}
	return err
}
