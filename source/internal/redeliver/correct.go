package redeliver

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/plural"
	"github.com/sftpipe/sftpipe/internal/spool"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/repair"
	"github.com/sftpipe/sftpipe/source/internal/journal"
)

// Export is some of a file's rejects as a small file.
type Export struct {
	Content []byte
	// Rejects counts those in it, of which Partial lack a part of their record or their header line.
	Rejects, Partial int64
	// Later counts the file's other open rejects.
	Later int64
}

// part is the oldest open rejects of a path that fit one file. They have one delivery, archive entry and format.
type part struct {
	rejects []reject
	later   repair.Summary
}

// firstPart returns the part of a path, up to a sequence.
func (d *Redeliverer) firstPart(ctx context.Context, path wire.Path, through uint64) (p part, err error) {
	size := 0
	err = d.deps.Session.EachOpen(ctx, path, func(open repair.Reject, isSettled bool) error {
		r := d.describe(open)
		fits := len(p.rejects) < repair.MaxRejects && size < maxHeldBytes && r.Sequence <= through
		if fits && len(p.rejects) > 0 {
			last := p.rejects[len(p.rejects)-1]
			fits = r.Follows(last.Reject) && r.Entry == last.Entry && r.origin.Format == last.origin.Format
		}
		switch {
		case !isSettled:
			p.later.Add(open, repair.StillReading)
		case !fits:
			p.later.Add(open, open.Reason)
		default:
			p.rejects = append(p.rejects, r)
			size += len(r.Data) + len(r.Header.Get(wire.RejectOrigin))
		}
		return nil
	})
	return p, err
}

func (d *Redeliverer) errNoRejects(path wire.Path, p part) error {
	if p.later.Count > 0 {
		return fmt.Errorf("%s is still being delivered; try again once that has ended", path.Readable())
	}
	return fmt.Errorf(`%s has no open rejects; "sftpipe rejects list %s" shows the files that have`, path.Readable(), d.deps.Config.Name)
}

// Export returns the oldest open rejects of a path that fit one file, and notes which they are for Resubmit.
func (d *Redeliverer) Export(ctx context.Context, path wire.Path) (Export, error) {
	if unfinished, err := d.deps.Session.Unfinished(); unfinished != nil && unfinished.Notice.Path == path {
		return Export{}, err
	}
	p, err := d.firstPart(ctx, path, math.MaxUint64)
	if err != nil {
		return Export{}, err
	}
	if len(p.rejects) == 0 {
		return Export{}, d.errNoRejects(path, p)
	}
	export := Export{Rejects: int64(len(p.rejects)), Later: p.later.Count}
	for _, r := range p.rejects {
		if r.origin.Partial {
			export.Partial++
		}
	}
	export.Content, err = d.repairer.Join(recordsOf(p.rejects))
	if err != nil {
		return Export{}, err
	}
	cell := d.deps.Files.Export(path)
	if _, _, err := cell.Load(ctx); err != nil {
		return Export{}, err
	}
	return export, cell.Save(ctx, checkpoint.Export{Through: p.rejects[len(p.rejects)-1].Sequence, Count: len(p.rejects)})
}

// Resubmit publishes a corrected file in place of the rejects that Export gives or gave. If any record of the file
// does not pass, nothing is published. With moreRecords, the file may have more records than it closes rejects.
func (d *Redeliverer) Resubmit(ctx context.Context, path wire.Path, corrected io.Reader, moreRecords bool) (result Result, err error) {
	// It is read twice, and must be the same both times.
	file := spool.New(1 << 20)
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(file, hash), corrected); err != nil {
		return result, err
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	unfinished, advice := d.deps.Session.Unfinished()
	if unfinished != nil && (unfinished.Owner != "" || unfinished.Correction != sum || unfinished.Notice.Path != path) {
		return result, advice
	}
	earlier, found, err := d.deps.Files.Correction(path, sum).Load(ctx)
	if err != nil || found {
		return Result{Earlier: earlier}, err
	}
	p, err := d.correctedPart(ctx, path, unfinished)
	if err != nil {
		return result, err
	}
	r := unfinished
	if r == nil {
		r = newRepair(p.rejects[0])
		r.Correction = sum
		r.Notice.Size = file.Size()
		for _, closed := range p.rejects {
			closed.AddTo(&r.Rejects, false)
		}
	}
	// A file that is partly published was accepted when it began.
	if err := d.check(r, p.rejects, file.Reader(), moreRecords || unfinished != nil); err != nil {
		return result, fmt.Errorf("the corrected file was not published: %w", err)
	}
	err = d.publish(r, func(send func(int64, *nats.Msg) error) error {
		_, err := d.read(r.ID, p.rejects, file.Reader(), func(m *journal.Message) error {
			if m.IsReject() { // a header may depend on the time
				return errors.New(m.Reason)
			}
			return send(m.Number, m.Msg())
		})
		return err
	})
	if err != nil {
		return result, err
	}
	result.add(r)
	result.Open = p.later
	return result, nil
}

// correctedPart returns the rejects that a corrected file stands for. Those that came after the export are not among them.
func (d *Redeliverer) correctedPart(ctx context.Context, path wire.Path, unfinished *checkpoint.Repair) (part, error) {
	export, wasExported, err := d.deps.Files.Export(path).Load(ctx)
	if err != nil {
		return part{}, err
	}
	if unfinished != nil {
		items := unfinished.Rejects.Items
		export = checkpoint.Export{Through: items[len(items)-1].Sequence, Count: len(items)}
	} else if !wasExported {
		export.Through = math.MaxUint64
	}
	p, err := d.firstPart(ctx, path, export.Through)
	switch {
	case err != nil:
		return p, err
	case export.Count > 0 && len(p.rejects) != export.Count && len(p.rejects)+len(p.later.Files) > 0:
		return p, fmt.Errorf("rejects of %s have been closed since they were exported, and would be published twice; export them again", path.Readable())
	case len(p.rejects) == 0:
		return p, d.errNoRejects(path, p)
	}
	return p, nil
}

// check reads a corrected file without publishing, and notes in the repair what it gives.
func (d *Redeliverer) check(r *checkpoint.Repair, rejects []reject, file io.Reader, moreRecords bool) error {
	const maxShown = 10
	var events, bad int64
	var reasons []error
	found, err := d.read(r.ID, rejects, file, func(m *journal.Message) error {
		if !m.IsReject() {
			events++
			r.Last = m.Number
			return nil
		}
		bad++
		if bad <= maxShown {
			reasons = append(reasons, errors.New(wire.Line(m.Reason)))
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case found.records > len(rejects) && !moreRecords:
		return fmt.Errorf(`it has %s for %s, so it may repeat records that were delivered. Correct only what "rejects export" prints. `+
			`If a reject holds several records, add --more-records`,
			plural.Count(int64(found.records), "record"), plural.Count(int64(len(rejects)), "reject"))
	case bad > 0:
		return fmt.Errorf("it has %s:\n%w", plural.Count(bad, "bad record"), errors.Join(reasons...))
	case found.records == 0:
		return errors.New(`it has no records; keep the header line that "rejects export" prints, or close the rejects with "rejects dismiss"`)
	}
	r.Notice.Records = events
	r.Notice.Filtered = found.filtered
	return nil
}
