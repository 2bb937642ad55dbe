package sink

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/spool"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/repair"
	"github.com/sftpipe/sftpipe/sink/internal/commit"
	"github.com/sftpipe/sftpipe/sink/internal/naming"
	"github.com/sftpipe/sftpipe/sink/internal/rebuild"
)

// Replay writes the last file of a name again by the present options, if the stream still has all of its events.
// It leaves the checkpoint alone, so the sink may run meanwhile.
func (s *Sink) Replay(ctx context.Context, session *repair.Session, name wire.Path) (wire.Notice, error) {
	workflows := session.Names()
	if !filepath.IsLocal(string(name)) {
		return wire.Notice{}, fmt.Errorf("%s is not a path below the sink's directory", name.Readable())
	}
	written, err := s.findWritten(ctx, workflows, name)
	if err != nil {
		return written, err
	}
	stream, err := s.deps.Broker.StreamIfAny(ctx, written.Stream)
	if err != nil {
		return written, err
	}
	if stream == nil {
		return written, fmt.Errorf("%s cannot be written again: the stream %s is gone", name.Readable(), wire.Line(written.Stream))
	}
	// The same temporary name each time, so that a replay overwrites what an interrupted one has left.
	tag := sha256.Sum256([]byte(name))
	names, err := naming.New(s.cfg, hex.EncodeToString(tag[:]))
	if err != nil {
		return written, err
	}
	env := rebuild.Env(names.Env(), written)
	info, err := names.Paths(env)
	if err != nil {
		return written, err
	}

	content := spool.New(1 << 20)
	defer content.Close()
	file := rebuild.File{Stream: stream, Written: written}
	isMarker := false
	if s.cfg.FileType == config.FileTypeBinary {
		isMarker, err = file.Binary(ctx, content)
	} else {
		err = file.Text(ctx, content, rebuild.Options{Config: s.cfg, Format: s.format, Env: env, Ignore: s.ignores(workflows)})
	}
	if err != nil {
		return written, fmt.Errorf("%s cannot be written again: %w", name.Readable(), err)
	}
	if isMarker {
		info.Marker = checkpoint.Staged{}
	}
	options := commit.Options{Config: s.cfg, Sealer: s.sealer, Server: s.deps.Server, Lease: session.Lease()}
	written.Size, err = commit.Rewrite(ctx, options, info, content, isMarker)
	if err != nil {
		return written, err
	}
	written.Kind = wire.FileRewritten
	written.Rejected = 0
	written.Filtered = 0
	return written, session.Notify(ctx, wire.NewID(), written)
}

func (s *Sink) ignores(workflows []string) func(*broker.Stored) bool {
	return func(m *broker.Stored) bool {
		return slices.ContainsFunc(workflows, func(workflow string) bool { return isFeedback(workflow, m.Subject, m.Data) })
	}
}

// findWritten returns the last notice that a file of this name was written.
func (s *Sink) findWritten(ctx context.Context, workflows []string, name wire.Path) (last wire.Notice, err error) {
	for _, workflow := range workflows {
		subject := wire.NoticeSubject(workflow, wire.FileWritten)
		stream, err := s.deps.Broker.FindStream(ctx, subject)
		if errors.Is(err, broker.ErrNoStream) {
			continue
		}
		if err != nil {
			return last, err
		}
		err = stream.Scan(ctx, stream.StoredAs(subject), 0, func(m *broker.Stored) {
			var n wire.Notice
			if json.Unmarshal(m.Data, &n) == nil && n.File != nil && n.Path == name && !m.Time.Before(last.Time) {
				last = n
				last.Time = m.Time // by the same clock as the events
			}
		})
		if err != nil {
			return last, err
		}
	}
	if last.File == nil {
		return last, fmt.Errorf(`%s has no file %s in its history; "sftpipe history %[1]s" lists them`, s.cfg.Name, name.Readable())
	}
	return last, nil
}
