package deliver

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/source/internal/state"
	"github.com/sftpipe/sftpipe/splitter"
	"github.com/sftpipe/sftpipe/transform"
)

// Format turns files into records by a source's options.
type Format struct {
	// Rules holds the fingerprints of all options that decide what becomes of a file.
	Rules state.Rules
	// previous finishes the files that the previous release began. It is nil if that split them in the same way.
	present, previous *transform.Transformer
	grouped           bool
}

// NewFormat returns the format for a stream with these limits, which journal.Journal describes.
func NewFormat(cfg *config.Source, maxPayload, maxMessage int) (*Format, error) {
	o, err := cfg.Splitter()
	if err != nil {
		return nil, err
	}
	if o.MaxEventSize == 0 || o.MaxEventSize > maxPayload {
		o.MaxEventSize = maxPayload
	}
	o.ChunkSize = min(splitter.DefaultChunkSize, maxPayload/2) // the other half is room for any headers
	shape, err := cfg.Transform()
	if err != nil {
		return nil, err
	}
	grouped := shape.GroupBy != "" || shape.GroupSize > 0
	if grouped {
		shape.MaxGroupBytes = maxMessage - min(maxMessage/2, broker.MaxHeaders)
	}
	present, err := transform.New(o, shape)
	if err != nil {
		return nil, err
	}
	// Entries hold the result, so the formula is part of the stored format.
	fingerprint := func(t *transform.Transformer) string {
		return shortHash(fmt.Sprint(t.Fingerprint(), o.Validate, o.StopOnException, cfg.MaxFileSize, cfg.AllowEmpty))
	}
	f := &Format{Rules: state.Rules{Config: cfg, Options: fingerprint(present)}, present: present, previous: present.Previous(), grouped: grouped}
	if f.previous != nil {
		f.Rules.PreviousOptions = fingerprint(f.previous)
	}
	return f, nil
}

// Repairer reads rejects again by the present options.
func (f *Format) Repairer() *transform.Repairer { return f.present.Repairer() }

// isPrevious reports whether an entry's records were split by the rules of the previous release.
func (f *Format) isPrevious(e *checkpoint.File) bool {
	return f.previous != nil && e.Options == f.Rules.PreviousOptions && e.Stored.Last() > 0
}

// open reads an entry's file from its bookmark, or else from its first byte.
func (f *Format) open(e *checkpoint.File, file io.ReadSeeker) *transform.Reader {
	t := f.present
	if f.isPrevious(e) {
		t = f.previous
	}
	env := state.Env(f.Rules.Config, e.Seen, time.Time{})
	var reader *transform.Reader
	if mark := e.Bookmark; mark != nil {
		reader = t.Resume(env, file, transform.Position{Position: splitter.Position(mark.Position), Filtered: mark.Filtered})
	} else {
		reader = t.Split(env, file)
	}
	reader.EndGroupsAt(f.groupEnds(e)...)
	return reader
}

// groupEnds returns the records at which groups must end for a file that has grown to give its stored events again.
func (f *Format) groupEnds(e *checkpoint.File) []int64 {
	last := e.Stored.Events.Last
	if !f.grouped || !e.Unverified || last == 0 || slices.Contains(e.GroupEnds, last) {
		return e.GroupEnds
	}
	return append(slices.Clone(e.GroupEnds), last)
}

func shortHash(text string) string { return fmt.Sprintf("%016x", xxhash.Sum64String(text)) }
