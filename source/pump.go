package source

import (
	"errors"
	"io"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/splitter"
)

// open starts fetching the file. Its error is left for the first read to meet.
func (d *delivery) open() {
	if limit := int64(d.cfg.MaxFileSize); limit == 0 || d.entry.Size <= limit {
		d.file, d.openErr = d.conn.Open(d.reading, d.where(d.entry), d.entry.Size, time.Unix(d.entry.Modified, 0))
	}
}

// pump reads the file, passes over the records that are stored, and publishes the rest.
func (d *delivery) pump() error {
	if d.openErr != nil {
		return d.openErr
	}
	meter := d.Board.Begin(d.snapshot.Path.String(), d.snapshot.Size)
	defer meter.Close()
	d.track.meter = meter
	input := &metered{file: d.file, meter: meter}
	var reader *splitter.Reader
	var seen checkpoint.Progress
	if mark := d.snapshot.Bookmark; mark != nil {
		reader, seen = d.splitter.Resume(string(d.snapshot.Path), input, mark.Position), mark.Progress
	} else {
		reader = d.splitter.Split(string(d.snapshot.Path), input)
	}
	defer reader.Close()
	reader.StopWith(d.reading)
	composer := d.newComposer(reader.Context)
	next := func() (*record, error) {
		if d.reading.Err() != nil {
			return nil, errStopped
		}
		r, err := reader.Next()
		if err != nil && d.reading.Err() != nil {
			return nil, errStopped
		}
		if err != nil {
			return nil, input.sort(err)
		}
		composed := composer.compose(&r)
		if composed.reject && d.splitting.StopOnException {
			return nil, &splitter.Error{File: string(d.snapshot.Path), Reason: composed.reason}
		}
		return composed, nil
	}
	if err := d.catchUp(seen, next); err != nil {
		return err
	}
	for {
		r, err := next()
		if err != nil {
			d.summary = reader.Summary()
			if err == io.EOF {
				return nil
			}
			return err
		}
		if err := d.outbox.send(d.ctx, d.track, r, reader); err != nil {
			return d.fail(err)
		}
	}
}

// catchUp reads up to the last stored record, and sends the rejects before it that a break kept from being stored.
// If the file or the options have changed, it first checks that the records are the stored ones.
func (d *delivery) catchUp(seen checkpoint.Progress, next func() (*record, error)) error {
	stored, truncated := d.snapshot.Stored, d.snapshot.Truncated && d.snapshot.Bookmark != nil
	var owed []record
	for number, owedBytes := seen.Last(), 0; number < stored.Last(); {
		r, err := next()
		if err == io.EOF {
			return errDiffers
		}
		if err != nil {
			return err
		}
		number, truncated = r.number, truncated || r.truncated
		switch {
		case !r.reject:
			seen.Events.Add(number, r.message.Data)
		case number <= stored.Rejects.Last:
			seen.Rejects.Add(number, r.message.Data)
		default:
			// No more than a commit's worth of rejects, and the next one's, can have been waiting.
			owed, owedBytes = append(owed, *r), owedBytes+broker.Size(r.message)
			if d.snapshot.Unverified && owedBytes > 2*(rejectBytes+d.maxMessage) {
				return errDiffers
			}
		}
	}
	if d.snapshot.Unverified && seen != stored {
		return errDiffers
	}
	// Events that had left the stream before the recovery are missing from the stored tally, and not from this one.
	d.track.sent, d.track.truncated = seen, truncated
	return d.fail(d.outbox.sendOwed(d.ctx, d.track, owed))
}

// localError is a failure of this machine, such as of its folder for temporary files.
type localError struct{ cause error }

func (e *localError) Error() string { return e.cause.Error() }

// metered counts the bytes read from a remote file, and remembers whether reading it failed.
type metered struct {
	file   io.ReadSeeker
	meter  *health.Meter
	failed bool
}

func (m *metered) Read(p []byte) (int, error) {
	n, err := m.file.Read(p)
	m.meter.Bytes.Add(int64(n))
	m.failed = m.failed || err != nil && err != io.EOF
	return n, err
}

func (m *metered) Seek(offset int64, whence int) (int64, error) {
	at, err := m.file.Seek(offset, whence)
	m.meter.Bytes.Store(at)
	m.failed = m.failed || err != nil
	return at, err
}

// sort keeps a missing local folder from being taken for a missing remote file.
func (m *metered) sort(err error) error {
	if _, inContent := errors.AsType[*splitter.Error](err); err == io.EOF || inContent || m.failed {
		return err
	}
	return &localError{err}
}
