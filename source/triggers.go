package source

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/source/batch"
)

// triggers tells a batch's planner of the done marker and the manifest in a listing.
// If the manifest has yet to settle, it returns until when.
func (s *surveyor) triggers(ctx context.Context, conn *remote.Conn, l *listing) (settled time.Time) {
	if s.planner == nil {
		return settled
	}
	markerName, manifestName := s.planner.Triggers(l.began)
	marker, manifest := l.find(markerName), l.find(manifestName)
	if manifestName == "" {
		s.planner.Mark(marker)
	}
	if !s.planner.Wants(marker, manifest) {
		return settled
	}
	s.manifest = arrivals{manifestName: s.manifest.see(*manifest, l.ended)}
	if at, _ := readyAt(s.cfg.Readiness, s.manifest[manifestName], marker); l.began.Before(at) {
		return at
	}
	var stages [][]wire.Path
	text, err := s.fetchManifest(ctx, conn, *manifest)
	if err == nil {
		stages, err = batch.ParseManifest(bytes.NewReader(text))
	}
	switch {
	case err == nil:
		s.planner.List(l.began, marker, manifest, stages)
	case ctx.Err() != nil, endingOf(err, nil).kind == "": // the next poll tries again
	default:
		s.planner.Broken(l.began, marker, manifest, wire.Line(fmt.Sprintf("the manifest %s: %v", manifestName, err)))
	}
	return settled
}

func (s *Source) fetchManifest(ctx context.Context, conn *remote.Conn, file checkpoint.Seen) ([]byte, error) {
	if file.Size > batch.MaxManifestSize {
		return nil, fmt.Errorf("it is larger than the limit of %d bytes", batch.MaxManifestSize)
	}
	r, err := conn.Open(ctx, path.Join(s.cfg.Dir(), string(file.Path)), file.Size, time.Unix(file.Modified, 0))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}
