// Package redeliver turns a source's rejects into events by its present options, as they are or after a correction.
//
// Each repair is a delivery of its own under the name of the original file. Package repair publishes it once.
package redeliver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/repair"
	"github.com/sftpipe/sftpipe/source/internal/deliver"
	"github.com/sftpipe/sftpipe/source/internal/journal"
	"github.com/sftpipe/sftpipe/source/internal/state"
	"github.com/sftpipe/sftpipe/splitter"
	"github.com/sftpipe/sftpipe/transform"
)

// maxHeldBytes bounds the rejects or events that are in memory at once.
const maxHeldBytes = 16 << 20

// Deps are what a Redeliverer works with.
type Deps struct {
	Config  *config.Source
	Broker  *broker.Broker
	Files   checkpoint.Files
	Session *repair.Session
	Now     func() time.Time
}

// Redeliverer serves one command, and is not safe for concurrent use.
type Redeliverer struct {
	deps     Deps
	stream   *broker.Stream
	repairer *transform.Repairer
}

// Result says what a command has done.
type Result struct {
	// Closed counts rejects, Published events, and Filtered the records that the options leave out.
	Closed, Published, Filtered int64
	// Open are the rejects that stay open, with the reasons that they have now.
	Open repair.Summary
	// Earlier is when the same corrected file was published, if it was. Nothing has then been done.
	Earlier time.Time
}

func (r *Result) add(done *checkpoint.Repair) {
	r.Closed += done.Notice.Closed
	r.Published += done.Notice.Records
	r.Filtered += done.Notice.Filtered
}

// New finds or creates the source's stream.
func New(ctx context.Context, deps Deps) (*Redeliverer, error) {
	if deps.Config.FileType == config.FileTypeBinary {
		return nil, errors.New(`a binary file has no records to repair; deliver it again with "sftpipe replay"`)
	}
	stream, err := deps.Broker.SourceStream(ctx, deps.Config.Events())
	if err != nil {
		return nil, err
	}
	format, err := deliver.NewFormat(deps.Config, stream.MaxPayload(), stream.MaxMessage())
	if err != nil {
		return nil, err
	}
	return &Redeliverer{deps: deps, stream: stream, repairer: format.Repairer()}, nil
}

// reject is an open reject with what is known of its file.
type reject struct {
	repair.Reject
	origin journal.Origin
}

func (d *Redeliverer) describe(r repair.Reject) reject {
	origin, ok := journal.ParseOrigin(r.Header)
	if ok {
		return reject{r, origin}
	}
	name := r.Path
	if r.Entry != "" {
		name = r.Entry
	}
	// The first release stored no origin. It cut records that were too large, and replaced bytes that it could not convert.
	assumed, complete := d.repairer.AssumeOrigin(string(name), r.Data)
	altered := strings.Contains(r.Reason, "larger than") || strings.Contains(r.Reason, "not valid") && !strings.Contains(r.Reason, "not valid UTF-8")
	return reject{r, journal.Origin{Origin: assumed, Partial: !complete || altered}}
}

func recordsOf(rejects []reject) []transform.Reject {
	records := make([]transform.Reject, len(rejects))
	for i, r := range rejects {
		records[i] = transform.Reject{Number: r.Record, Data: r.Data, Origin: r.origin.Origin}
	}
	return records
}

func newRepair(r reject) *checkpoint.Repair {
	id := wire.NewID()
	return &checkpoint.Repair{ID: id, Notice: wire.Notice{
		Kind: wire.FileRepaired, Batch: r.Header.Get(wire.FileBatch), File: &wire.File{Path: r.Path, Delivery: id, Repairs: r.Delivery},
	}}
}

// counts are what reading a file has found.
type counts struct {
	records  int
	filtered int64
}

// read visits the events and rejects of a file that stands for rejects, as messages of a repair's delivery.
func (d *Redeliverer) read(delivery string, rejects []reject, file io.Reader, visit func(*journal.Message) error) (counts, error) {
	cfg, first := d.deps.Config, rejects[0]
	entry := &checkpoint.File{
		Seen: checkpoint.Seen{Path: first.Path, Version: first.origin.Version}, Delivery: delivery, Batch: first.Header.Get(wire.FileBatch),
	}
	reader, err := d.repairer.Split(state.Env(cfg, entry.Seen, time.Time{}), recordsOf(rejects), file)
	if err != nil {
		return counts{}, err
	}
	defer reader.Close()
	composer := journal.RepairComposer(cfg, d.deps.Now, d.stream.MaxMessage(), entry, first.Delivery, reader.Context)
	for {
		record, err := reader.Next()
		if err == io.EOF {
			records, err := reader.Repaired()
			return counts{records: records, filtered: reader.Summary().Filtered}, err
		}
		if err != nil {
			return counts{}, withoutFileName(err)
		}
		record.Entry = string(first.Entry)
		if err := visit(composer.Compose(&record, reader.ContentType())); err != nil {
			return counts{}, err
		}
	}
}

// withoutFileName drops the name from a fault, since the file that was read is not the original.
func withoutFileName(err error) error {
	fault, ok := errors.AsType[*splitter.Error](err)
	switch {
	case !ok:
		return err
	case fault.Line > 0:
		return fmt.Errorf("line %d: %s", fault.Line, fault.Reason)
	}
	return errors.New(fault.Reason)
}

func (d *Redeliverer) publish(r *checkpoint.Repair, events repair.Events) error {
	cfg := d.deps.Config
	return d.deps.Session.Publish(r, d.stream, cfg.Subject.SubjectPattern(cfg.Name), events)
}
