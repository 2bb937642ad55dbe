package source

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/batch"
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
	var left []Verdict
	v := &surveyor{Source: s, entries: map[string]*checkpoint.File{}}
	record, err := v.loadToExplain(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := s.Server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	l, err := s.lister.list(ctx, conn)
	if err != nil {
		return nil, err
	}
	if s.cfg.Batch != nil {
		v.planner = batch.New(s.cfg, &record.Batch, true)
		v.planner.Tick(l.began)
		if settled := v.triggers(ctx, conn, l); !settled.IsZero() {
			later := *l
			later.began = settled
			v.triggers(ctx, conn, &later)
		}
	}
	v.passed = func(name wire.Path, why string) { left = append(left, Verdict{Path: name, Why: why}) }
	candidates, waits := v.survey(l, nil).candidates, map[wire.Path]string{}
	for _, c := range candidates {
		switch limit := int64(s.cfg.MaxFileSize); {
		case !record.Polled && s.cfg.StartFrom == config.StartFromNow:
			c.why = "it is there before the first poll, and startFrom is now"
		case limit > 0 && c.Size > limit:
			c.why = "it would fail: it is larger than maxFileSize"
		case !c.readyAt.IsZero():
			waits[c.Path], c.why = c.why, ""
		}
	}
	if v.planner != nil {
		v.plan(l.began, candidates, nil)
	}
	var verdicts []Verdict
	for _, c := range v.order(candidates, time.Now()) {
		verdicts = append(verdicts, Verdict{Path: c.Path, Take: true, Why: waits[c.Path]})
	}
	for _, c := range candidates {
		if c.why != "" {
			v.passed(c.Path, c.why)
		}
	}
	for dir, why := range l.unseen {
		left = append(left, Verdict{Path: wire.Path(dir), Folder: true, Why: why})
	}
	slices.SortFunc(left, func(a, b Verdict) int { return cmp.Compare(a.Path, b.Path) })
	return append(verdicts, left...), nil
}

func (s *surveyor) loadToExplain(ctx context.Context) (record checkpoint.Source, err error) {
	if s.Store == nil {
		return record, nil
	}
	// Without a stream the fingerprint is not known, and failed files look due for another try.
	if stream, err := s.Broker.FindStream(ctx, s.subject); err == nil {
		if _, s.options, err = s.newSplitter(stream.MaxMessage()); err != nil {
			return record, err
		}
	}
	if record, _, err = s.Store.Source(s.cfg.Name).Load(ctx); err != nil {
		return record, err
	}
	return record, s.Store.Files(s.cfg.Name).Each(ctx, func(f *checkpoint.File) { s.entries[f.Place()] = f })
}
