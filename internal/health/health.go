// Package health holds what a workflow reports about itself: counts, work in progress, and why it cannot continue.
//
// A workflow writes to its Board from any goroutine, and never waits for a reader. Readers take a Report, which is a copy.
package health

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Counts only grow, from the start of the process.
type Counts struct {
	Events    int64 `json:"events"`
	Bytes     int64 `json:"bytes"`
	Rejects   int64 `json:"rejects"`
	Completed int64 `json:"filesCompleted"`
	Failed    int64 `json:"filesFailed"`
}

// Backlog is what a source's last poll found waiting.
type Backlog struct {
	// Polled is when the last good poll ended.
	Polled time.Time `json:"polled,omitzero"`
	// Waiting counts the files that are selected and not yet taken.
	Waiting int `json:"waiting"`
	// Oldest is when the longest waiting file was first seen.
	Oldest time.Time `json:"oldest,omitzero"`
	// Files are the first few of them.
	Files []Waiting `json:"files,omitempty"`
	// Skipped counts the files that a filter leaves out, and SkippedFiles are the newest few of them.
	Skipped      int       `json:"skipped,omitempty"`
	SkippedFiles []Waiting `json:"skippedFiles,omitempty"`
	// Arrived are the names and globs of a batch's open run that have a file on the server which is not yet delivered.
	Arrived []string `json:"arrived,omitempty"`
}

// Waiting is a file that is not yet taken.
type Waiting struct {
	// Path is printable.
	Path string `json:"path"`
	Why  string `json:"why"`
	// Since is when it was first seen or, for a skipped file, modified.
	Since time.Time `json:"since,omitzero"`
}

// Transfer is a file in progress.
type Transfer struct {
	// Path is printable.
	Path string `json:"path"`
	// Size is 0 where it is not known.
	Size    int64 `json:"size"`
	Bytes   int64 `json:"bytes"`
	Records int64 `json:"records"`
}

// Report is a workflow's state at one moment.
type Report struct {
	Counts
	// Reconnects counts the connections to the SFTP server that replaced a lost one.
	Reconnects int64 `json:"reconnects"`
	// Leading is false on a standby.
	Leading bool `json:"leading"`
	// Paused is set while the workflow is paused, or waits for its new name in the configuration.
	Paused bool `json:"paused,omitempty"`
	// ReloadError says why the process has refused its latest configuration.
	ReloadError string `json:"reloadError,omitempty"`
	// Problems say why the workflow is unhealthy, in printable lines. A healthy one has none.
	Problems  []string   `json:"problems,omitempty"`
	Backlog   Backlog    `json:"backlog"`
	Transfers []Transfer `json:"transfers,omitempty"`
	// Lag counts the events that a sink has yet to put into a finished file.
	Lag uint64 `json:"lag"`
	// Overdue counts the runs of a batch that are past their deadline.
	Overdue int `json:"overdue"`
}

// maxTransfers bounds a Report, which travels with every renewal of a lease.
const maxTransfers = 20

// Board is where one workflow writes its state. The zero value is ready.
type Board struct {
	mu         sync.Mutex // guards all below
	report     Report
	problems   map[string]string
	meters     map[*Meter]struct{}
	reconnects func() int64
}

// CountReconnects names the counter of reconnects.
func (b *Board) CountReconnects(counter func() int64) {
	b.update(func(*Report) { b.reconnects = counter })
}

// Add adds to the counts.
func (b *Board) Add(c Counts) {
	b.update(func(r *Report) {
		r.Events += c.Events
		r.Bytes += c.Bytes
		r.Rejects += c.Rejects
		r.Completed += c.Completed
		r.Failed += c.Failed
	})
}

// SetLeading says whether this instance holds the workflow's lease.
func (b *Board) SetLeading(leading bool) { b.update(func(r *Report) { r.Leading = leading }) }

// SetPaused says whether the workflow is paused.
func (b *Board) SetPaused(paused bool) { b.update(func(r *Report) { r.Paused = paused }) }

// SetReloadError records why the latest configuration was refused, or "" once one is accepted.
func (b *Board) SetReloadError(reason string) { b.update(func(r *Report) { r.ReloadError = reason }) }

// SetBacklog records a good poll.
func (b *Board) SetBacklog(backlog Backlog) { b.update(func(r *Report) { r.Backlog = backlog }) }

// SetLag records a sink's lag.
func (b *Board) SetLag(events uint64) { b.update(func(r *Report) { r.Lag = events }) }

// SetOverdue records how many runs are overdue.
func (b *Board) SetOverdue(runs int) { b.update(func(r *Report) { r.Overdue = runs }) }

func (b *Board) update(change func(*Report)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.report)
}

// Stuck makes the workflow unhealthy until Clear is called for the same topic.
// It reports whether the reason is new, so that a lasting problem is logged once.
func (b *Board) Stuck(topic, reason string) (isNew bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.problems == nil {
		b.problems = map[string]string{}
	}
	isNew = b.problems[topic] != reason
	b.problems[topic] = reason
	return isNew
}

// Clear withdraws a problem, and reports whether there was one.
func (b *Board) Clear(topic string) (was bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, was = b.problems[topic]
	delete(b.problems, topic)
	return was
}

// Reset withdraws all that the workflow has reported but its counts, since it no longer runs here.
func (b *Board) Reset() {
	b.update(func(r *Report) {
		clear(b.problems)
		*r = Report{Counts: r.Counts, ReloadError: r.ReloadError}
	})
}

// Ended is the topic under which the supervisor posts the error that ended a workflow's run.
// The workflow clears it once it has made progress again, or has found nothing to do.
const Ended = "ended"

// Report returns a copy of the state.
func (b *Board) Report() Report {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.report
	if b.reconnects != nil {
		r.Reconnects = b.reconnects()
	}
	r.Problems = slices.Compact(slices.Sorted(maps.Values(b.problems)))
	for m := range b.meters {
		r.Transfers = append(r.Transfers, Transfer{m.path, m.size, m.Bytes.Load(), m.Records.Load()})
	}
	slices.SortFunc(r.Transfers, func(a, b Transfer) int { return strings.Compare(a.Path, b.Path) })
	r.Transfers = r.Transfers[:min(len(r.Transfers), maxTransfers)]
	return r
}

// Meter shows the progress of one file until it is closed.
type Meter struct {
	Bytes, Records atomic.Int64

	board *Board
	path  string
	size  int64
}

// Begin lists a file as in progress.
func (b *Board) Begin(printablePath string, size int64) *Meter {
	m := &Meter{board: b, path: printablePath, size: size}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.meters == nil {
		b.meters = map[*Meter]struct{}{}
	}
	b.meters[m] = struct{}{}
	return m
}

// Close takes the file off the list.
func (m *Meter) Close() {
	m.board.mu.Lock()
	defer m.board.mu.Unlock()
	delete(m.board.meters, m)
}
