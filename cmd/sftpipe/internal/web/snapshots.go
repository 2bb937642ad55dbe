package web

import (
	"context"
	"time"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/cmd/sftpipe/internal/status"
)

// freshFor is how long one reading serves all who ask, so that the broker's load does not grow with their number.
const freshFor = 250 * time.Millisecond

// snapshots reads the status when it is asked for, and never otherwise. A reading outlasts a request that gives up.
type snapshots struct {
	app     *sftpipe.Connector
	reader  *status.Reader // belongs to run
	asks    chan chan status.Status
	stopped chan struct{}
}

func newSnapshots(o Options) *snapshots {
	return &snapshots{
		app: o.Connector, asks: make(chan chan status.Status), stopped: make(chan struct{}),
		reader: status.NewReader(status.Options{Config: o.Connector.Config(), Local: o.Connector, ConfigFile: o.ConfigFile, FromURL: o.FromURL}),
	}
}

func (s *snapshots) run(ctx context.Context) {
	defer close(s.stopped)
	var latest status.Status
	var read time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case answer := <-s.asks:
			if time.Since(read) > freshFor {
				latest, _ = s.reader.Read(ctx, s.app.Client()) // the status holds the error too
				read = time.Now()
			}
			answer <- latest
		}
	}
}

// get reports false if ctx or the server ends first.
func (s *snapshots) get(ctx context.Context) (status.Status, bool) {
	answer := make(chan status.Status, 1)
	for asks := s.asks; ; asks = nil {
		select {
		case asks <- answer:
		case now := <-answer:
			return now, true
		case <-ctx.Done():
			return status.Status{}, false
		case <-s.stopped:
			return status.Status{}, false
		}
	}
}
