package journal

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// LastMove returns where the notices say that the last file of a name was moved, or "" if they do not.
func LastMove(ctx context.Context, b *broker.Broker, workflow string, name wire.Path) (movedTo wire.Path, err error) {
	stream, err := b.FindStream(ctx, wire.NoticeSubject(workflow, wire.FileCompleted))
	if errors.Is(err, broker.ErrNoStream) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	err = stream.Scan(ctx, stream.StoredAs(wire.NoticeSubject(workflow, "file.*")), 0, func(m *broker.Stored) {
		var n wire.Notice
		if json.Unmarshal(m.Data, &n) != nil || n.File == nil || n.Path != name {
			return
		}
		if n.Kind == wire.FileCompleted || n.Kind == wire.FileFailed || n.Kind == wire.FileDuplicate {
			movedTo = n.MovedTo
		}
	})
	return movedTo, err
}
