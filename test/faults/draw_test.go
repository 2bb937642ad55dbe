//go:build unix

package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/test/sftptest"
)

// deck deals its values in random order, and all of them before any comes again. So a few draws cover every value.
type deck[T any] struct {
	random       *rand.Rand
	values, rest []T
}

func newDeck[T any](random *rand.Rand, values ...T) *deck[T] {
	return &deck[T]{random: random, values: values}
}

func (d *deck[T]) deal() T {
	if len(d.rest) == 0 {
		d.rest = slices.Clone(d.values)
		d.random.Shuffle(len(d.rest), func(i, j int) { d.rest[i], d.rest[j] = d.rest[j], d.rest[i] })
	}
	value := d.rest[0]
	d.rest = d.rest[1:]
	return value
}

// brokerKind is a broker and a stream, with the number of records that it takes in a moment.
type brokerKind struct {
	name string
	layout
	records int
}

var brokerKinds = []brokerKind{
	{"cluster", layout{cluster: true}, 1_000},
	{"cluster, no fast ingest", layout{cluster: true, chained: true}, 60},
	{"cluster, atomic batches", layout{cluster: true, chained: true, atomic: true}, 1_000},
	{"cluster, old server", layout{cluster: true, old: true}, 60},
	{"fast ingest", layout{}, 2_000},
	{"no fast ingest", layout{chained: true}, 2_000},
	{"old server", layout{old: true}, 2_000},
	{"crowded", layout{crowded: true}, 2_000},
	{"crowded, old server", layout{crowded: true, old: true}, 1_000},
	{"distributed", layout{distribute: true}, 2_000},
	{"work queue", layout{retention: jetstream.WorkQueuePolicy}, 2_000},
	{"interest", layout{retention: jetstream.InterestPolicy}, 2_000},
}

// habit is a way in which other people's servers differ, and which needs no option.
type habit struct {
	name string
	give func(*sftptest.Options)
}

// A mailbox is not among these, since it keeps no copy from which to resume.
var habits = []habit{
	{"short reads", func(o *sftptest.Options) { o.MaxRead = 5_000 }},
	{"no stat of an open file", func(o *sftptest.Options) { o.NoStatWhileOpen = true }},
	{"renames overwrite", func(o *sftptest.Options) { o.RenameOverwrites = true }},
	{"no posix-rename", func(o *sftptest.Options) { o.NoPosixRename = true }},
	{"renames copy", func(o *sftptest.Options) { o.RenameCopies = true }},
	{"lists minutes", func(o *sftptest.Options) { o.ListsMinutes = true }},
	{"lists paths", func(o *sftptest.Options) { o.ListsPaths = true }},
	{"sizes of 0", func(o *sftptest.Options) { o.ReportedSize = func(int64) int64 { return 0 } }},
	{"few open files", func(o *sftptest.Options) { o.OpenLimit = 3 }},
}

// dealer draws the configurations of storms.
type dealer struct {
	random       *rand.Rand
	formats      *deck[*inputFormat]
	compressions *deck[string]
	groupSizes   *deck[int]
	cleanUps     *deck[cleanUp]
	transports   *deck[transport]
	habits       *deck[habit]
	outputs      *deck[outputFormat]
}

func newDealer(random *rand.Rand) *dealer {
	return &dealer{
		random:       random,
		formats:      newDeck(random, csvFormat, tsvFormat, ndjsonFormat, jsonFormat, xmlFormat, fixedFormat, ediFormat, xlsxFormat),
		compressions: newDeck(random, "", "", "", ".gz", ".zst", ".zip"),
		groupSizes:   newDeck(random, 0, 0, 0, 0, 2, 7),
		cleanUps:     newDeck(random, deleteFiles, deleteFiles, moveFiles, leaveFiles),
		transports:   newDeck(random, inProcess, inProcess, inProcess, inProcess, openSSH, localFolder),
		habits:       newDeck(random, habits...),
		outputs:      newDeck(random, textOutput, ndjsonOutput, jsonOutput, csvOutput, fixedOutput),
	}
}

func (d *dealer) oneIn(n int) bool { return d.random.IntN(n) == 0 }

// draw completes a broker's layout, and describes what the configuration file will not show.
func (d *dealer) draw(l layout, withGroups bool) (_ layout, description string) {
	l.reading = d.drawReading(withGroups)
	l.writing = d.drawWriting(l.reading)
	l.cleanUp = d.cleanUps.deal()
	l.abreast = []int{1, 1, 3}[d.random.IntN(3)]
	l.renamed = d.oneIn(3)
	// On a stream with other publishers, docs/guarantees.md relies on the duplicate window.
	l.window = shortestWindow
	if l.crowded || l.distribute || d.oneIn(3) {
		l.window = time.Minute * 2
	}
	l.transport = d.transports.deal()
	var names []string
	for l.transport == inProcess && len(names) < 3 && !d.oneIn(4) {
		h := d.habits.deal()
		h.give(&l.habits)
		names = append(names, h.name)
	}
	// A size that never changes tells nothing of an upload.
	l.uploadsPause = d.oneIn(2) && l.habits.ReportedSize == nil
	description = fmt.Sprintf("files *.%s%s on %s %q; %s retention, duplicate window %s, subject transform %t",
		l.format.extension, l.compression, l.transport, names, l.retention, l.window, l.renamed)
	return l, description
}

func (d *dealer) drawReading(withGroups bool) reading {
	r := reading{format: d.formats.deal(), typed: !d.oneIn(3)}
	if r.format != xlsxFormat {
		r.compression = d.compressions.deal()
	}
	r.filtered = r.typed && d.oneIn(2)
	if withGroups && (r.typed || r.format.event == plainEvent) {
		r.groupSize = d.groupSizes.deal()
		r.groupBy = r.groupSize > 0 && d.oneIn(2)
	}
	return r
}

// drawWriting takes only a format that can hold the source's events.
func (d *dealer) drawWriting(r reading) writing {
	w := writing{outputCompression: []string{"", "", ".gz", ".zst"}[d.random.IntN(4)]}
	switch event := r.eventTemplate(); event {
	case xmlEvent:
		w.output = xmlOutput
	case fixedEvent:
		w.output = textOutput
	default:
		fitsARow := r.groupSize == 0 && event != ediFormat.event
		w.output = d.outputs.deal()
		for w.output.row != "" && !fitsARow {
			w.output = d.outputs.deal()
		}
	}
	return w
}
