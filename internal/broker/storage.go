package broker

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Storage is the disk space that the account's streams take.
type Storage struct {
	Used int64
	// Limit is the account's, or what fits on the embedded broker's disk. It is 0 if there is none or it is not known.
	Limit int64
}

// Storage returns the account's use of the broker's disks.
func (b *Broker) Storage(ctx context.Context) (Storage, error) {
	account, err := b.account(ctx)
	if err != nil {
		return Storage{}, err
	}
	storage := Storage{Used: int64(account.Store), Limit: max(account.Limits.MaxStore, 0)}
	// An account has either limits of its own, or limits for each number of replicas.
	for _, tier := range account.Tiers {
		if tier.Limits.MaxStore < 0 {
			return Storage{Used: storage.Used}, nil
		}
		storage.Limit += tier.Limits.MaxStore
	}
	if b.opts.FreeSpace != nil {
		free, err := b.opts.FreeSpace()
		if err != nil {
			return storage, err
		}
		storage.Limit = storage.Used + free
	}
	return storage, nil
}

func (b *Broker) account(ctx context.Context) (*jetstream.AccountInfo, error) {
	ctx, done := b.Request(ctx)
	defer done()
	account, err := b.js.AccountInfo(ctx)
	if err != nil {
		return nil, fmt.Errorf("ask for the broker's account: %w", b.Explain(err))
	}
	return account, nil
}

// requiresMaxBytes reports whether the account is known to refuse a new stream that has no size limit.
func (b *Broker) requiresMaxBytes(ctx context.Context) bool {
	if b.checkPermission(ctx, b.APIPrefix()+"INFO") != nil {
		return false
	}
	account, err := b.account(ctx)
	if err != nil {
		return false
	}
	tier := fmt.Sprint("R", max(b.opts.Replicas, 1))
	return account.Limits.MaxBytesRequired || account.Tiers[tier].Limits.MaxBytesRequired
}
