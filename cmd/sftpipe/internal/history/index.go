package history

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/sftpipe/sftpipe/internal/broker"
)

const (
	// blockLength is how many sequences are indexed together.
	blockLength = 4096
	// maxIndexBytes bounds the index of one stream. Older blocks that do not fit are read from the broker by each search.
	maxIndexBytes = 64 << 20
)

// Index remembers the subject and the file of each message that a search has passed, so that later searches read only
// their results from the broker. The zero value is ready. It is safe for concurrent use.
type Index struct {
	mu      sync.Mutex // guards streams and all that they hold
	streams map[indexID]*streamIndex
}

// indexID names the messages that a streamIndex covers.
type indexID struct {
	Stream, Subject string
	Created         int64
}

// streamIndex has exported fields because Save encodes it.
type streamIndex struct {
	// Blocks are by number. Block n has the sequences from n*blockLength+1.
	Blocks map[uint64]block
	Bytes  int
	// Newest is the last message indexed. It shows whether the stream has been restored to an earlier state.
	Newest     uint64
	NewestTime time.Time

	grown int // blocks added since it was made or loaded
}

// block is never changed once it is stored.
type block struct {
	// Through is the sequence up to which the block has been read.
	Through uint64
	// Lines has "sequence subject key\n" for each message, compressed with zstd.
	Lines []byte
}

// These options are valid, so there is no error.
var (
	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<17))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
)

func blockOf(sequence uint64) uint64 { return (sequence - 1) / blockLength }

// open returns a stream's index, without what the stream no longer holds.
func (x *Index) open(ctx context.Context, stream *broker.Stream, subject string) (*streamIndex, error) {
	id := indexID{stream.Name(), subject, stream.Info.Created.UnixNano()}
	x.mu.Lock()
	var known streamIndex
	if x.streams[id] != nil {
		known = *x.streams[id]
	}
	x.mu.Unlock()
	valid, err := stillHas(ctx, stream, subject, known.Newest, known.NewestTime)
	if err != nil {
		return nil, err
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	if x.streams == nil {
		x.streams = map[indexID]*streamIndex{}
	}
	if !valid || x.streams[id] == nil {
		maps.DeleteFunc(x.streams, func(old indexID, _ *streamIndex) bool { return old.Stream == id.Stream && old.Subject == subject })
		x.streams[id] = &streamIndex{Blocks: map[uint64]block{}}
	}
	index := x.streams[id]
	for number := range index.Blocks {
		if (number+1)*blockLength < stream.Info.State.FirstSeq {
			index.remove(number)
		}
	}
	return index, nil
}

// stillHas reports whether a sequence has not been given to another message since it was read.
func stillHas(ctx context.Context, stream *broker.Stream, subject string, sequence uint64, stored time.Time) (bool, error) {
	if sequence == 0 {
		return true, nil
	}
	m, err := stream.Next(ctx, subject, sequence-1)
	if err != nil {
		return false, err
	}
	if m != nil && m.Sequence == sequence {
		return m.Time.Equal(stored), nil
	}
	return sequence <= stream.Info.State.LastSeq, nil
}

// lookUp returns the sequences in a block that a filter matches, in order. It first indexes what is new in the block.
func (x *Index) lookUp(ctx context.Context, index *streamIndex, stream *broker.Stream, f filter, number uint64) ([]uint64, error) {
	x.mu.Lock()
	known := index.Blocks[number]
	x.mu.Unlock()
	lines, err := decompressor.DecodeAll(known.Lines, nil)
	if err != nil {
		return nil, fmt.Errorf("read the index of the stream %s: %w", stream.Name(), err)
	}
	end := min((number+1)*blockLength, stream.Info.State.LastSeq)
	if known.Through < end {
		var last *broker.Stored
		err := stream.Until(end).Scan(ctx, f.subject, max(known.Through, number*blockLength), func(m *broker.Stored) {
			lines = fmt.Appendf(lines, "%d %s %s\n", m.Sequence, m.Subject, f.keyOf(m))
			last = m
		})
		if err != nil {
			return nil, err
		}
		compressed := slices.Clone(compressor.EncodeAll(lines, nil)) // the clone has no spare capacity
		x.mu.Lock()
		index.store(number, block{Through: end, Lines: compressed}, last)
		x.mu.Unlock()
	}
	return matchLines(string(lines), f), nil
}

func matchLines(lines string, f filter) (sequences []uint64) {
	for line := range strings.Lines(lines) {
		number, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		subject, key, _ := strings.Cut(rest, " ")
		if f.match(subject, key) {
			sequence, _ := strconv.ParseUint(number, 10, 64) // lookUp wrote it
			sequences = append(sequences, sequence)
		}
	}
	return sequences
}

// store keeps a block, whose last message may be nil, and makes room by dropping the oldest blocks.
func (s *streamIndex) store(number uint64, b block, last *broker.Stored) {
	s.remove(number)
	s.Blocks[number] = b
	s.Bytes += len(b.Lines)
	s.grown++
	if last != nil && last.Sequence > s.Newest {
		s.Newest = last.Sequence
		s.NewestTime = last.Time
	}
	for s.Bytes > maxIndexBytes {
		s.remove(slices.Min(slices.Collect(maps.Keys(s.Blocks))))
	}
}

func (s *streamIndex) remove(number uint64) {
	s.Bytes -= len(s.Blocks[number].Lines)
	delete(s.Blocks, number)
}
