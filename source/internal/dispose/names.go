package dispose

import (
	"context"
	"fmt"
	"sync"

	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// maxRenumber bounds the search for a free name.
const maxRenumber = 1 << 20

// names keeps two files that are given one name from both finding it free. Each place reserves at most one name.
type names struct {
	mu      sync.Mutex
	holders map[string]string // the place that has each name
	held    map[string]string // the name that each place has
}

// reserve returns the wanted name or, if that is taken, a numbered one that is free.
func (n *names) reserve(ctx context.Context, conn remote.Conn, wanted, place string) (string, error) {
	n.release(place)
	for {
		free, err := firstFree(wanted, func(name string) (bool, error) {
			if n.holder(name) != "" {
				return true, nil
			}
			found, err := stat(ctx, conn, name)
			return found != nil, err
		})
		if err != nil || n.take(free, place) {
			return free, err
		}
	}
}

func (n *names) holder(name string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.holders[name]
}

func (n *names) isReserved(name, place string) bool { return n.holder(name) == place }

func (n *names) take(name, place string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.holders == nil {
		n.holders = map[string]string{}
		n.held = map[string]string{}
	}
	if n.holders[name] != "" {
		return false
	}
	n.holders[name] = place
	n.held[place] = name
	return true
}

func (n *names) release(place string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.holders, n.held[place])
	delete(n.held, place)
}

// firstFree numbers a name that is taken. It doubles the number and then bisects, since a daily file may have been
// moved under the same name thousands of times.
func firstFree(wanted string, isTaken func(name string) (bool, error)) (string, error) {
	numbered := func(n int) string {
		if n == 0 {
			return wanted
		}
		return expr.Renumber(wanted, n)
	}
	lastTaken, free := -1, -1
	for free < 0 || free-lastTaken > 1 {
		try := (lastTaken + free) / 2
		if free < 0 {
			try = max(2*lastTaken, lastTaken+1)
		}
		taken, err := isTaken(numbered(try))
		switch {
		case err != nil:
			return "", err
		case try > maxRenumber:
			return "", fmt.Errorf("no name like %s is free", wire.Path(wanted))
		case taken:
			lastTaken = try
		default:
			free = try
		}
	}
	return numbered(free), nil
}
