package journal

import (
	"context"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
)

// Delivered returns the latest delivery of the bytes with this SHA-256, or the zero value.
func (j *Journal) Delivered(ctx context.Context, sum string) (checkpoint.Delivered, error) {
	delivered, err := j.files.Delivered(ctx, sum)
	return delivered, j.broken(err)
}

// SaveDelivered notes the delivery of the bytes with this SHA-256.
func (j *Journal) SaveDelivered(ctx context.Context, sum string, delivered checkpoint.Delivered) error {
	return j.broken(j.files.SaveDelivered(ctx, sum, delivered))
}

// ForgetDelivered removes the notes of what was delivered before a time.
func (j *Journal) ForgetDelivered(ctx context.Context, before time.Time) error {
	return j.broken(j.files.ForgetDelivered(ctx, before))
}
