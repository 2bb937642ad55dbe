package deliver

import (
	"errors"
	"io"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/internal/journal"
	"github.com/sftpipe/sftpipe/source/internal/state"
	"github.com/sftpipe/sftpipe/splitter"
	"github.com/sftpipe/sftpipe/transform"
)

// maxKeptUnasked bounds the copy of a file that shows no sign of being in a mailbox.
const maxKeptUnasked = 64 << 20

// errDiffers means that a file does not begin with what its delivery has stored.
var errDiffers = errors.New("superseded")

// read publishes what is not stored of the file.
func (d *delivery) read() error {
	if d.openErr != nil {
		return d.openErr
	}
	d.input.meter = d.shared.Board.Begin(d.claimed.Path.String(), d.claimed.Size)
	defer d.input.meter.Close()
	if err := d.continueEarlier(); err != nil {
		return err
	}
	if err := d.checkDuplicate(); err != nil {
		return err
	}
	if d.shouldKeep() {
		if err := d.input.keep(); err != nil {
			return err
		}
	}
	err := d.publish()
	if !errors.Is(err, errDiffers) {
		return err
	}
	if err := d.startOver(); err != nil {
		return err
	}
	if err := d.findDuplicate(); err != nil {
		return err
	}
	if err := d.input.rewind(); err != nil {
		return err
	}
	return d.publish()
}

// shouldKeep reports whether to keep a copy of a file that will be read twice if it turns out not to continue its
// delivery. A mailbox would not give it out again.
func (d *delivery) shouldKeep() bool {
	prior := d.job.File.Prior
	if !d.claimed.Unverified || prior == nil || prior.Location != "" || prior.Announced == "" {
		return false
	}
	wasGone := prior.Content == nil && state.IsAnnouncedComplete(prior) || prior.Absent != 0
	return wasGone || d.claimed.Size <= maxKeptUnasked && d.shared.Config.OnChange != config.OnChangeAppend
}

// continueEarlier takes over the delivery of a moved file of the same name, if this file begins with its records.
func (d *delivery) continueEarlier() error {
	earlier := d.job.File.Earlier
	if earlier == nil {
		return nil
	}
	if earlier.Delivery != d.claimed.Delivery {
		if continues, err := d.beginsWith(earlier); err != nil || !continues {
			return err
		}
		state.Continue(d.entry, earlier)
		d.undoable = false
		if err := d.store(d.entry); err != nil {
			return err
		}
		d.shared.Logger.Info("a file continues the delivery of an earlier one", "file", earlier.Path, "earlier", earlier.Location)
	}
	earlier = earlier.Clone()
	if state.Detach(earlier, wire.NewID()) {
		return d.job.Entries.Remove(d.ctx, earlier)
	}
	return d.job.Entries.Save(d.ctx, earlier)
}

func (d *delivery) beginsWith(earlier *checkpoint.File) (bool, error) {
	if err := d.input.keep(); err != nil {
		return false, err
	}
	if earlier.Stored.Last() == 0 {
		// Every file begins with no records. Only the bytes tell a cut-off file sent again from the next day's file.
		return d.input.beginsWith(earlier.Content)
	}
	trial := d.claimed
	state.Continue(&trial, earlier)
	records := d.openRecords(&trial)
	_, err := records.skipStored(&trial)
	records.close()
	_, inContent := errors.AsType[*splitter.Error](err)
	if err != nil && !inContent && !errors.Is(err, errDiffers) {
		return false, err
	}
	return err == nil, d.input.rewind()
}

// publish skips the records that are stored, and sends the rest.
func (d *delivery) publish() error {
	records := d.openRecords(&d.claimed)
	defer records.close()
	skipped, err := records.skipStored(&d.claimed)
	if err != nil {
		return err
	}
	if err := d.track.Start(d.ctx, skipped.progress, skipped.truncated, skipped.missing, d.input.meter); err != nil {
		return err
	}
	for {
		m, err := records.next()
		if err != nil {
			d.summary = records.reader.Summary()
			return d.endOfRecords(&records.last, err)
		}
		if held := d.hold(&records.last); held != nil {
			return held
		}
		position, seekable := records.reader.Position()
		if err := d.track.Send(d.ctx, m, position, seekable); err != nil {
			return err
		}
	}
}

// endOfRecords returns nil if the records have ended with the file.
func (d *delivery) endOfRecords(last *splitter.Record, err error) error {
	if held := d.hold(nil); held != nil {
		return held
	}
	if err != io.EOF {
		return err
	}
	// A format may end before the file does, and only the file's end shows that it has not changed.
	if _, err := io.Copy(io.Discard, d.input); err != nil {
		return d.input.classify(err)
	}
	if last.Unended || d.summary.LineEnded {
		d.shared.lineEnded.Store(d.summary.LineEnded)
	}
	return nil
}

// records gives a file's records as messages.
type records struct {
	delivery *delivery
	reader   *transform.Reader
	composer *journal.Composer
	// last is the latest record. Its payload is valid only until the next.
	last splitter.Record
}

func (d *delivery) openRecords(e *checkpoint.File) *records {
	r := &records{delivery: d, reader: d.shared.Format.open(e, d.input)}
	r.reader.StopWith(d.reading)
	r.composer = d.newComposer(e, r.reader.Context)
	r.composer.Origin = r.reader.Origin
	return r
}

func (d *delivery) newComposer(e *checkpoint.File, context func(string) string) *journal.Composer {
	var marker wire.Path
	if file := d.job.File; file.MarkerTravels {
		marker = file.Marker.Path
	}
	return d.shared.Journal.Composer(e, context, marker)
}

func (r *records) close() { _ = r.reader.Close() } // it only frees memory and a temporary file

func (r *records) next() (*journal.Message, error) {
	d := r.delivery
	if d.reading.Err() != nil {
		return nil, ErrStopped
	}
	record, err := r.reader.Next()
	if err != nil && d.reading.Err() != nil {
		return nil, ErrStopped
	}
	if err != nil {
		return nil, d.input.classify(err)
	}
	r.last = record
	m := r.composer.Compose(&r.last, r.reader.ContentType())
	if m.IsReject() && d.shared.Config.StopOnException {
		return nil, &splitter.Error{File: string(d.claimed.Path), Reason: m.Reason}
	}
	return m, nil
}

// skipped is what reading up to the last stored record has found.
type skipped struct {
	// progress also counts the events that had left the stream before a recovery, which the entry lacks.
	progress  checkpoint.Progress
	truncated bool
	// missing are the rejects among those records that a break kept from being stored.
	missing []journal.Message
}

// skipStored reads up to an entry's last stored record. If the entry is unverified, it fails with errDiffers unless
// the records are the stored ones.
func (r *records) skipStored(e *checkpoint.File) (skipped, error) {
	var s skipped
	if e.Bookmark != nil {
		s.progress = e.Bookmark.Progress
		s.truncated = e.Truncated
	}
	// counted is what the entry holds if the file is the one that was delivered.
	counted := s.progress.Events
	// No more than the rejects of two commits can have been waiting.
	room := 2 * (journal.MaxRejectBytes + r.delivery.shared.Journal.MaxMessage())
	for number := s.progress.Last(); number < e.Stored.Last(); {
		m, err := r.next()
		if err == io.EOF {
			return s, errDiffers
		}
		if err != nil {
			return s, err
		}
		number = m.Number
		s.truncated = s.truncated || m.Truncated
		switch {
		case !m.IsReject():
			s.progress.Events.Add(number, m.Data())
			if e.Unverified && e.Counts(number) {
				counted.Add(number, m.Data())
			}
		case number <= e.Stored.Rejects.Last:
			s.progress.Rejects.Add(number, m.Data())
		default:
			s.missing = append(s.missing, *m)
			room -= m.Size()
			if e.Unverified && room < 0 {
				return s, errDiffers
			}
		}
	}
	if e.Unverified && (counted != e.Stored.Events || s.progress.Rejects != e.Stored.Rejects) {
		return s, errDiffers
	}
	return s, nil
}
