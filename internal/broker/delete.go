package broker

import (
	"context"
	"time"
)

// Delete removes the message at a sequence, if it is still there, has this subject and was stored no later than latest.
func (s *Stream) Delete(ctx context.Context, subject string, sequence uint64, latest time.Time) error {
	m, err := s.Next(ctx, subject, sequence-1)
	if err != nil || m == nil || m.Sequence != sequence || m.Time.After(latest) {
		return err
	}
	request := struct {
		Sequence uint64 `json:"seq"`
		NoErase  bool   `json:"no_erase"`
	}{sequence, true}
	return call(ctx, s, "MSG.DELETE", request, &struct{}{})
}
