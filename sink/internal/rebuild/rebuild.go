// Package rebuild makes the content of a file that a sink has written once more, from its notice and the stream.
//
// Its invariant: the content has as many events as the notice says, from the range that it names, or there is an error.
package rebuild

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink/internal/format"
)

// File is a written file and the stream of its events.
type File struct {
	Stream *broker.Stream
	// Written is the file's notice, with the time at which the broker stored it.
	Written wire.Notice
}

// Options say how a text file is made.
type Options struct {
	Config *config.Sink
	Format *format.Format
	// Env describes the file.
	Env expr.Env
	// Ignore reports whether an event is left out whatever filterRecord says.
	Ignore func(*broker.Stored) bool
}

// Env adds to a sink's placeholders those that a written file had.
func Env(env expr.Env, written wire.Notice) expr.Env {
	env.Name = string(written.Path)
	env.Index = written.Index
	env.Window = written.Window
	env.Now = written.Opened
	if env.Now.IsZero() {
		env.Now = written.Time
	}
	return env
}

// each visits the events in the file's range. Later ones with those sequences belong to a stream that was created again.
func (f File) each(ctx context.Context, visit func(*broker.Stored) error) error {
	n := f.Written
	if n.FirstSequence == 0 {
		return nil
	}
	return f.Stream.Until(n.LastSequence).Each(ctx, f.Stream.SinkFilter(n.Subject), n.FirstSequence-1, func(m *broker.Stored) error {
		if m.Time.After(n.Time) {
			return nil
		}
		return visit(m)
	})
}

// Text writes the content of a file of records.
func (f File) Text(ctx context.Context, dst io.Writer, o Options) error {
	// The file may have begun with columns that its first event lacks, so a first pass finds them all.
	columns, err := f.encode(ctx, io.Discard, o, nil)
	if err != nil {
		return err
	}
	_, err = f.encode(ctx, dst, o, columns)
	return err
}

// encode returns the columns if an event has added any. What it has written is then of no use.
func (f File) encode(ctx context.Context, dst io.Writer, o Options, columns []string) ([]string, error) {
	var file *format.File
	defer func() {
		if file != nil {
			file.Release()
		}
	}()
	var events int64
	err := f.eachOfFile(ctx, o, func(event *expr.Env) error {
		if file == nil {
			file = o.newFile(event, columns)
		}
		_, unfit := file.Encode(event)
		if errors.Is(unfit, format.ErrNewColumn) {
			wider := o.newFile(event, file.Columns())
			_, unfit = wider.Encode(event)
			if unfit == nil {
				columns = wider.Columns()
				file.Release()
				file = wider
			}
		}
		if unfit != nil {
			return nil // it was rejected, or else the count shows it
		}
		events++
		return file.Append(dst)
	})
	if err != nil {
		return nil, err
	}
	if events != f.Written.Records {
		return nil, fmt.Errorf("it had %d events, and the stream and the present options now give %d", f.Written.Records, events)
	}
	if file == nil {
		file = o.Format.NewFile(o.Env, nil)
	}
	return columns, file.Finish(dst)
}

func (o Options) newFile(first *expr.Env, columns []string) *format.File {
	env := *first
	env.Payload = nil
	return o.Format.NewFile(env, columns)
}

// eachOfFile visits the events that pass the filter and give the same name as the file's first event.
func (f File) eachOfFile(ctx context.Context, o Options, visit func(*expr.Env) error) error {
	var name string
	begun := false
	return f.each(ctx, func(m *broker.Stored) error {
		event := o.Env
		event.Subject = m.Subject
		event.Payload = m.Data
		event.Header = m.Header.Get
		ownName := string(o.Config.FileName.AppendPath(nil, &event))
		if m.Sequence == f.Written.FirstSequence {
			name = ownName
			begun = true
		}
		filter := &o.Config.FilterRecord
		if !begun || ownName != name || o.Ignore(m) || !filter.IsZero() && !filter.Match(&event) {
			return nil
		}
		return visit(&event)
	})
}

// Binary writes the content of a relayed file, and reports whether it is the done marker of its batch.
func (f File) Binary(ctx context.Context, dst io.Writer) (isMarker bool, err error) {
	hash := sha256.New()
	var chunks int64
	var sum string
	err = f.each(ctx, func(m *broker.Stored) error {
		h := m.Header
		if h.Get(wire.FileDelivery) != f.Written.Delivery || h.Get(wire.FileRecord) != strconv.FormatInt(chunks+1, 10) {
			return nil
		}
		chunks++
		sum = h.Get(wire.FileSHA256)
		isMarker = h.Get(wire.FileMarker) == h.Get(wire.FilePath)
		_, err := io.MultiWriter(dst, hash).Write(m.Data)
		return err
	})
	if err == nil && sum != hex.EncodeToString(hash.Sum(nil)) {
		err = errors.New("the stream no longer has all of its chunks")
	}
	return isMarker, err
}
