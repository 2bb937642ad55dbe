package checkpoint

import (
	"context"
	"errors"
	"time"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Delivered is the latest delivery of a file with certain bytes. It is kept only for skipDuplicates.
type Delivered struct {
	Path     wire.Path `json:"path"`
	Delivery string    `json:"delivery"`
	Time     time.Time `json:"time"`
}

func (fs Files) deliveredKey(token string) string { return "delivered." + fs.workflow + "." + token }

// Delivered returns the delivery of the bytes with this SHA-256, or the zero value.
func (fs Files) Delivered(ctx context.Context, sum string) (Delivered, error) {
	delivered, _, err := read[Delivered](ctx, fs.store, fs.deliveredKey(sum))
	return delivered, err
}

// SaveDelivered notes the delivery of the bytes with this SHA-256.
func (fs Files) SaveDelivered(ctx context.Context, sum string, delivered Delivered) error {
	key := fs.deliveredKey(sum)
	for {
		_, revision, err := read[Delivered](ctx, fs.store, key)
		if err == nil {
			_, err = write(ctx, fs.store, key, delivered, revision)
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// ForgetDelivered removes what was delivered before a time.
func (fs Files) ForgetDelivered(ctx context.Context, before time.Time) error {
	stream, err := fs.store.stream.Refresh(ctx)
	if err != nil {
		return err
	}
	expired := map[string]uint64{} // revisions by subject
	err = stream.Scan(ctx, fs.store.subject(fs.deliveredKey("*")), 0, func(m *broker.Stored) {
		if delivered, err := decode[Delivered](m.Subject, m.Data); err == nil && delivered.Time.Before(before) {
			expired[m.Subject] = m.Sequence
		}
	})
	for subject, revision := range expired {
		if err == nil {
			_, err = stream.Purge(ctx, subject, revision)
		}
	}
	return err
}
