package sftpipe

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/broker/embedded"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Backup is what Client.Backup has written, found to be whole.
type Backup struct {
	Manifest
	archive *zip.Reader
	records []checkpoint.Record
}

// ReadBackup opens a backup, and reads all of it once to check it. It keeps r.
func ReadBackup(r io.ReaderAt, size int64) (*Backup, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return nil, fmt.Errorf("it is no backup of sftpipe's, or is cut short: %w", err)
	}
	b := &Backup{archive: archive}
	if err := readJSON(archive, manifestEntry, &b.Manifest); err != nil {
		return nil, fmt.Errorf("it is no backup of sftpipe's, or is damaged: %w", err)
	}
	if b.Format > backupFormat {
		return nil, fmt.Errorf("it has format %d, and this sftpipe reads up to %d: upgrade it", b.Format, backupFormat)
	}
	err = readJSON(archive, checkpointsEntry, &b.records)
	for _, info := range b.Streams {
		err = errors.Join(err, b.readSnapshot(info, func(snapshot io.Reader) error {
			_, err := io.Copy(io.Discard, snapshot)
			return err
		}))
	}
	if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	return b, checkpoint.CheckRecords(b.records)
}

// IsBackup reports whether a file is a backup, without checking all of it.
func IsBackup(r io.ReaderAt, size int64) bool {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return false
	}
	var manifest Manifest
	return readJSON(archive, manifestEntry, &manifest) == nil && manifest.Format > 0 && manifest.Bucket != ""
}

func readJSON[T any](archive *zip.Reader, name string, value *T) error {
	content, err := fs.ReadFile(archive, name) // reading to the end verifies the checksum
	if err != nil {
		return err
	}
	return json.Unmarshal(content, value)
}

func (b *Backup) readSnapshot(info *jetstream.StreamInfo, read func(io.Reader) error) error {
	snapshot, err := b.archive.Open(streamsFolder + info.Config.Name)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return read(snapshot)
}

// SafeSkip is more file numbers than a sink is likely to have used since the backup: 10,000, and one for each second.
func (b *Backup) SafeSkip() int64 {
	return 10_000 + int64(max(0, time.Since(b.Taken).Seconds()))
}

// Restore puts a backup into the broker, and has each sink skip so many file numbers. It refuses a broker that holds
// newer state. If it is interrupted, no workflow starts until it has been run again. The Client must come from Provision.
func (c *Client) Restore(ctx context.Context, b *Backup, skipNumbers int64) error {
	if bucket := c.Config.Checkpoint.Bucket; bucket != b.Bucket {
		return fmt.Errorf("the backup is of the bucket %s, and checkpoint.bucket is %s: set it to %[1]s", b.Bucket, bucket)
	}
	unfinished, err := c.Store.Restoring(ctx)
	if err != nil {
		return err
	}
	if !unfinished {
		if err := c.checkNothingIsNewer(ctx, b); err != nil {
			return err
		}
	}
	if err := c.Store.BeginRestore(ctx); err != nil {
		return err
	}
	restoration := checkpoint.Restoration{Created: map[string]checkpoint.Recreation{}, SkipNumbers: skipNumbers}
	for _, info := range b.Streams {
		stream, err := c.restoreStream(ctx, b, info)
		if err != nil {
			return err
		}
		restoration.Created[stream.Name()] = checkpoint.Recreation{Before: info.Created, After: stream.Info.Created}
	}
	// The streams must be on disk before the checkpoints that describe them.
	if err := c.Broker.Sync(); err != nil {
		return err
	}
	if err := c.Store.Import(ctx, b.records, restoration); err != nil {
		return err
	}
	return c.Broker.Sync()
}

// checkNothingIsNewer returns an error if a restore would destroy anything, or have a source repeat events.
func (c *Client) checkNothingIsNewer(ctx context.Context, b *Backup) error {
	advice := "so the backup is not restored; restore it into an empty broker"
	if c.Config.NATS.Embedded && !c.Broker.Borrowed() {
		advice += fmt.Sprintf(": stop sftpipe, move the folder %s (nats.dataDir) aside, and restore again", c.Config.NATS.DataDir)
	}
	workflows, err := c.Store.Workflows(ctx)
	if err != nil {
		return err
	}
	if len(workflows) > 0 {
		return fmt.Errorf("the broker has checkpoints of %s, which may be newer, %s", workflows[0], advice)
	}
	for _, info := range b.Streams {
		stream, err := c.Broker.StreamIfAny(ctx, info.Config.Name)
		if err != nil {
			return err
		}
		if stream != nil && stream.Info.State.LastSeq > 0 && !isUnchanged(stream, info) {
			return fmt.Errorf("the broker's stream %s has messages that the backup lacks, %s", stream.Name(), advice)
		}
	}
	for _, info := range b.OtherStreams {
		name, err := c.sourceThatPublishedSince(ctx, info)
		if err != nil {
			return err
		}
		if name != "" {
			return fmt.Errorf("the stream %s has newer events of %s, which would be delivered again, %s", info.Config.Name, name, advice)
		}
	}
	return nil
}

// isUnchanged reports whether a stream is the one that was backed up, and has had no message since.
func isUnchanged(stream *broker.Stream, then *jetstream.StreamInfo) bool {
	return stream.Info.Created.Equal(then.Created) && stream.Info.State.LastSeq == then.State.LastSeq
}

// sourceThatPublishedSince names a source whose subject has had an event since a stream was as described, or returns "".
func (c *Client) sourceThatPublishedSince(ctx context.Context, then *jetstream.StreamInfo) (string, error) {
	stream, err := c.Broker.StreamIfAny(ctx, then.Config.Name)
	if stream == nil {
		return "", err
	}
	for name, source := range c.Config.Sources {
		subject := stream.StoredAs(source.Events().Subject)
		after := then.State.LastSeq
		if !stream.Info.Created.Equal(then.Created) { // it was copied or recreated, so only times can be compared
			after, err = stream.Before(ctx, subject, then.State.LastTime.Add(time.Nanosecond))
			if err != nil {
				return "", err
			}
		}
		m, err := stream.Next(ctx, subject, after)
		if err != nil {
			return "", err
		}
		if m != nil && m.Header.Get(wire.FileDelivery) != "" {
			return name, nil
		}
	}
	return "", nil
}

// restoreStream keeps a stream that is unchanged, and replaces one that is empty or that an interrupted restore has left.
func (c *Client) restoreStream(ctx context.Context, b *Backup, info *jetstream.StreamInfo) (stream *broker.Stream, err error) {
	stream, err = c.Broker.StreamIfAny(ctx, info.Config.Name)
	if err != nil || stream != nil && isUnchanged(stream, info) {
		return stream, err
	}
	if err := c.Broker.DeleteStream(ctx, info.Config.Name); err != nil {
		return nil, err
	}
	err = b.readSnapshot(info, func(snapshot io.Reader) error {
		if broker.HeldByAtLeast(info, 2, 15) && !c.Broker.AtLeast(2, 15) {
			converted, err := embedded.ConvertSnapshot(ctx, info, snapshot)
			if err != nil {
				return fmt.Errorf("convert the stream %s for an older server: %w", info.Config.Name, err)
			}
			defer converted.Close()
			snapshot = converted
		}
		stream, err = c.Broker.RestoreStream(ctx, info, snapshot)
		return err
	})
	return stream, err
}
