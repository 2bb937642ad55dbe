package splitter_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/sftpipe/sftpipe/splitter"
)

type options = splitter.Options

var errLost = fmt.Errorf("connection lost: %w", io.EOF)

// fataler is a *testing.T or a *rapid.T.
type fataler interface {
	Helper()
	Fatal(...any)
}

func check(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSplitter(t fataler, o options) *splitter.Splitter {
	t.Helper()
	s, err := splitter.New(o)
	check(t, err)
	return s
}

// drain returns copies of all records, and the error that ended them unless that is io.EOF.
func drain(r *splitter.Reader) (records []splitter.Record, err error) {
	defer r.Close()
	for {
		record, err := r.Next()
		if err == io.EOF {
			return records, nil
		} else if err != nil {
			return records, err
		}
		record.Payload = []byte(string(record.Payload))
		records = append(records, record)
	}
}

// transcript gives a line for each event, reject and fault.
func transcript(records []splitter.Record, err error) []string {
	var lines []string
	for _, r := range records {
		if r.Reject == "" {
			lines = append(lines, string(r.Payload))
		} else {
			lines = append(lines, fmt.Sprintf("reject %d %.40q truncated=%t: %s", r.Line, r.Payload, r.Truncated, r.Reject))
		}
	}
	if fault, ok := errors.AsType[*splitter.Error](err); ok {
		return append(lines, fmt.Sprintf("fault cutOff=%t: %v", fault.CutOff, fault))
	} else if err != nil {
		return append(lines, "error: "+err.Error())
	}
	return lines
}

// fileCase is a file and its transcript. In a wanted line, … stands for any text.
type fileCase struct {
	name, content string
	options       options
	want          []string
}

func lines(l ...string) []string { return l }

func matches(got, want string) bool {
	first, rest, open := strings.Cut(want, "…")
	if !open || !strings.HasPrefix(got, first) {
		return got == want
	}
	for part := range strings.SplitSeq(rest, "…") {
		var found bool
		if _, got, found = strings.Cut(got, part); !found {
			return false
		}
	}
	return true
}

// run splits each file as it comes in large reads and byte by byte.
func run(t *testing.T, cases []fileCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := newSplitter(t, c.options)
			for _, r := range []io.Reader{iotest.DataErrReader(strings.NewReader(c.content)), iotest.OneByteReader(strings.NewReader(c.content))} {
				got := transcript(drain(s.Split(c.name, r)))
				for i := range min(len(got), len(c.want)) {
					if matches(got[i], c.want[i]) {
						got[i] = c.want[i]
					}
				}
				if diff := cmp.Diff(c.want, got); diff != "" {
					t.Fatalf("(-want +got)\n%.2000s", diff)
				}
			}
		})
	}
}
