package embedded

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sftpipe/sftpipe/internal/backoff"
)

// reserve is the space that events leave free, or an eighth of a disk that is smaller than eight times this.
// Checkpoints, consumers and changes of streams use it, so sinks continue and a new maxAge can be applied.
const reserve = 64 << 20

// fullDiskError names the disk, and what makes room on it.
type fullDiskError struct{ dir string }

func (e fullDiskError) Error() string {
	return fmt.Sprintf("the disk that holds the embedded broker's data, %s, is full: free some space, or set nats.maxAge so that old events are removed", e.dir)
}

// CheckSpace implements broker.Host.
func (h *host) CheckSpace(bytes int64) error {
	free, total, err := diskSpace(h.dir)
	// Some network and FUSE file systems give no figures.
	if err == nil && total > 0 && free-bytes < min(reserve, total/8) {
		return fullDiskError{h.dir}
	}
	return nil
}

func (h *host) freeSpace() (int64, error) {
	free, _, err := diskSpace(h.dir)
	return free, err
}

// checkRoomToStart asks for far less than the reserve, so that a server which is full of events still lets them expire.
// With no room at all it would leave out the streams that it cannot open.
func (h *host) checkRoomToStart() error {
	const needed = 64 << 10
	free, total, err := diskSpace(h.dir)
	if err == nil && total > 0 && free < needed {
		return fullDiskError{h.dir}
	}
	return nil
}

// watch restarts the server after a write has failed, as when another program fills the disk. The server then refuses
// that stream's messages, or turns JetStream off, for the rest of its life.
func (h *host) watch(ctx context.Context) {
	delays := backoff.Policy{First: time.Second, Max: time.Minute}
	for restarts := 0; backoff.Sleep(ctx, delays.Delay(restarts+1)) == nil; {
		if h.healthy() {
			restarts = 0
			continue
		}
		if h.checkRoomToStart() != nil {
			continue
		}
		restarts++
		h.log.Warn("restarting the embedded broker after a failed write", "dataDir", h.dir)
		h.shutDown()
		if err := h.start(); err != nil {
			h.log.Error("the embedded broker did not start", "error", err)
		}
	}
}

func (h *host) healthy() bool {
	if h.server == nil || !h.server.Running() || !h.server.JetStreamEnabled() {
		return false
	}
	return !strings.Contains(h.server.Healthz(&server.HealthzOptions{}).Error, "write error")
}
