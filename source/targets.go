package source

import (
	"sync"

	"github.com/cespare/xxhash/v2"
)

// targets makes the jobs that want the same name take turns. Names that share a mutex only wait needlessly.
type targets [256]sync.Mutex

func (t *targets) lock(name string) (unlock func()) {
	mu := &t[xxhash.Sum64String(name)%uint64(len(t))]
	mu.Lock()
	return mu.Unlock
}
