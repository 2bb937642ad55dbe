package source

import (
	"cmp"
	"context"
	"slices"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/internal/deliver"
	"github.com/sftpipe/sftpipe/source/internal/discover"
	"github.com/sftpipe/sftpipe/source/internal/runs"
	"github.com/sftpipe/sftpipe/source/internal/schedule"
	"github.com/sftpipe/sftpipe/source/internal/state"
)

// Verdict says what a poll would do with a file or a folder.
type Verdict struct {
	Path   wire.Path
	Folder bool
	Take   bool
	// Why is the reason for leaving it, or what a file that will be taken has yet to wait for.
	Why string
}

// Explain lists the server, and returns the files that would be taken, in their order, and then all others.
// It changes nothing. The Store may be nil, for a source that has never run.
func (s *Source) Explain(ctx context.Context) ([]Verdict, error) {
	in := discover.Input{Entries: state.NewEntries(), Rules: state.Rules{Config: s.cfg}, BackoffUntil: s.backoff.Until}
	record, err := s.loadToExplain(ctx, &in)
	if err != nil {
		return nil, err
	}
	conn, err := s.Server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if in.Listing, err = s.lister.List(ctx, conn, nil); err != nil {
		return nil, err
	}
	now := in.Listing.Began
	batch := runs.New(s.cfg, s.selector, &record.Batch, true)
	batch.Tick(now)
	batch.LookAhead(ctx, conn, in.Listing, in.Entries)
	in.Batch = batch.Batch()

	var taken, left []Verdict
	in.Skipped = func(name wire.Path, why string) { left = append(left, Verdict{Path: name, Why: why}) }
	candidates := discover.NewSurveyor(s.selector).Survey(in).Candidates
	waits := map[wire.Path]string{}
	for _, c := range candidates {
		switch limit := int64(s.cfg.MaxFileSize); {
		case !record.Polled && s.cfg.StartFrom == config.StartFromNow:
			c.Why = "it is there before the first poll, and startFrom is now"
		case limit > 0 && c.Size > limit:
			c.Why = "it would fail: it is larger than maxFileSize"
		case !c.ReadyAt.IsZero():
			waits[c.Path] = c.Why
			c.Why = ""
		}
	}
	batch.Plan(now, candidates, nil)
	for _, c := range schedule.Order(s.cfg, candidates, now) {
		taken = append(taken, Verdict{Path: c.Path, Take: true, Why: waits[c.Path]})
	}
	for _, c := range candidates {
		if c.Why != "" {
			in.Skipped(c.Path, c.Why)
		}
	}
	for _, folders := range []map[string]string{in.Listing.Skipped, in.Listing.Failed} {
		for dir, why := range folders {
			left = append(left, Verdict{Path: wire.Path(dir), Folder: true, Why: why})
		}
	}
	slices.SortFunc(left, func(a, b Verdict) int { return cmp.Compare(a.Path, b.Path) })
	return append(taken, left...), nil
}

// loadToExplain returns the source's record, and puts its entries and rules into a survey's input.
func (s *Source) loadToExplain(ctx context.Context, in *discover.Input) (record checkpoint.Source, err error) {
	if s.Store == nil {
		return record, nil
	}
	// Without a stream the fingerprint is not known, and failed files look due for another try.
	if stream, err := s.Broker.FindStream(ctx, s.cfg.Subject.SubjectPattern(s.cfg.Name)); err == nil {
		format, err := deliver.NewFormat(s.cfg, stream.MaxPayload(), stream.MaxMessage())
		if err != nil {
			return record, err
		}
		in.Rules = format.Rules
	}
	if record, _, err = s.Store.Source(s.cfg.Name).Load(ctx); err != nil {
		return record, err
	}
	return record, s.Store.Files(s.cfg.Name).Each(ctx, func(e *checkpoint.File) { in.Entries.Set(e.Place(), e) })
}
