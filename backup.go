package sftpipe

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/backoff"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// A backup is a zip archive with these entries. docs/architecture.md describes them.
const (
	backupFormat     = 1
	manifestEntry    = "manifest.json"
	checkpointsEntry = "checkpoints.json"
	streamsFolder    = "streams/"
)

// Manifest says what a backup holds.
type Manifest struct {
	Format int       `json:"format"`
	Taken  time.Time `json:"taken"`
	Bucket string    `json:"bucket"`
	// Workflows are those that have checkpoints.
	Workflows []string `json:"workflows"`
	// Streams are those that sftpipe created. Each has a snapshot in the backup.
	Streams []*jetstream.StreamInfo `json:"streams"`
	// OtherStreams are those that the workflows use and sftpipe did not create. Their messages are not in the backup.
	OtherStreams []*jetstream.StreamInfo `json:"otherStreams,omitempty"`
}

// Backup writes the checkpoints and the streams that sftpipe created. So that they agree with each other, it holds all
// workflows on all instances until it returns.
func (c *Client) Backup(ctx context.Context, w io.Writer) (*Manifest, error) {
	if c.Store == nil {
		return nil, errors.New("no workflow has run on this broker, so there is nothing to back up")
	}
	restoring, err := c.Store.Restoring(ctx)
	if err != nil {
		return nil, err
	}
	if restoring {
		return nil, checkpoint.ErrRestoreUnfinished
	}
	workflows, err := c.Store.Workflows(ctx)
	if err != nil {
		return nil, err
	}
	release, err := c.hold(ctx, workflows)
	defer release()
	if err != nil {
		return nil, err
	}
	records, mark, err := c.Store.Export(ctx)
	if err != nil {
		return nil, err
	}
	manifest := &Manifest{Format: backupFormat, Taken: time.Now().UTC(), Bucket: c.Config.Checkpoint.Bucket, Workflows: workflows}
	if err := c.listStreams(ctx, manifest); err != nil {
		return nil, err
	}
	archive := zip.NewWriter(w)
	if err := c.writeEntries(ctx, archive, manifest, records); err != nil {
		return nil, err
	}
	worked, err := c.Store.WorkedSince(ctx, mark)
	if err != nil {
		return nil, err
	}
	if worked {
		return nil, errors.New("a workflow has started during the backup, so its checkpoints may not agree with its stream: try again")
	}
	return manifest, archive.Close()
}

func (c *Client) listStreams(ctx context.Context, manifest *Manifest) error {
	own, err := c.Broker.OwnStreams(ctx)
	if err != nil {
		return err
	}
	for _, listed := range own {
		stream, err := listed.Refresh(ctx) // the list may come from a replica
		if err != nil {
			return err
		}
		manifest.Streams = append(manifest.Streams, stream.Info)
	}
	others := map[string]*broker.Stream{}
	for _, subject := range append([]string{wire.RejectSubjects, wire.NoticeSubjects}, c.eventSubjects()...) {
		streams, err := c.Broker.Overlapping(ctx, subject)
		if err != nil {
			return err
		}
		for _, stream := range streams {
			if !stream.Own() {
				others[stream.Name()] = stream
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		manifest.OtherStreams = append(manifest.OtherStreams, others[name].Info)
	}
	return nil
}

// eventSubjects are those that sources publish events on, and those that sinks read.
func (c *Client) eventSubjects() (subjects []string) {
	for _, source := range c.Config.Sources {
		subjects = append(subjects, source.Events().Subject)
	}
	for _, sink := range c.Config.Sinks {
		subjects = append(subjects, sink.Subject)
	}
	return subjects
}

func (c *Client) writeEntries(ctx context.Context, archive *zip.Writer, manifest *Manifest, records []checkpoint.Record) error {
	if err := errors.Join(writeJSON(archive, manifestEntry, manifest), writeJSON(archive, checkpointsEntry, records)); err != nil {
		return err
	}
	for _, info := range manifest.Streams {
		stream, err := c.Broker.Stream(ctx, info.Config.Name)
		if err != nil {
			return err
		}
		// A snapshot is compressed already.
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: streamsFolder + stream.Name(), Method: zip.Store, Modified: manifest.Taken})
		if err != nil {
			return err
		}
		if err := stream.Snapshot(ctx, entry); err != nil {
			return err
		}
	}
	return nil
}

func writeJSON[T any](archive *zip.Writer, name string, value T) error {
	entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()})
	if err != nil {
		return err
	}
	return json.NewEncoder(entry).Encode(value)
}

const (
	// holdFor is how long workflows stay held after the last renewal, should the backup be killed.
	holdFor = time.Minute
	// holdNoticedAfter is how long an instance may take to see a hold, in which it may still take a lease.
	holdNoticedAfter = 1500 * time.Millisecond
)

// hold stops workflows on all instances until release is called, which must be done after an error too.
func (c *Client) hold(ctx context.Context, workflows []string) (release func(), err error) {
	if c.guest && c.Broker.Hosted() {
		return func() {}, nil // this command could open the embedded broker's data, so nothing else is using it
	}
	renewing, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	release = func() {
		stop()
		renewer.Wait()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*broker.RequestTimeout)
		defer cancel()
		if err := c.holdUntil(ctx, workflows, time.Time{}); err != nil {
			c.log.Warn("the workflows resume only when their hold expires, within a minute", "error", err)
		}
	}
	if err := c.holdUntil(ctx, workflows, time.Now().Add(holdFor)); err != nil {
		return release, err
	}
	renewer.Go(func() {
		for backoff.Sleep(renewing, holdFor/4) == nil {
			_ = c.holdUntil(renewing, workflows, time.Now().Add(holdFor)) // the backup notices a workflow that resumes
		}
	})
	if err := backoff.Sleep(ctx, holdNoticedAfter); err != nil {
		return release, err
	}
	for _, workflow := range workflows {
		if err := c.awaitIdle(ctx, workflow); err != nil {
			return release, err
		}
	}
	return release, nil
}

func (c *Client) holdUntil(ctx context.Context, workflows []string, until time.Time) error {
	var group errgroup.Group
	group.SetLimit(16)
	for _, workflow := range workflows {
		group.Go(func() error {
			_, err := c.Store.UpdateWorkflow(ctx, workflow, func(w *checkpoint.Workflow) { w.HeldUntil = until })
			return err
		})
	}
	return group.Wait()
}
