package splitter_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sftpipe/sftpipe/splitter"
)

func TestCellsComeBeforeJSON(t *testing.T) {
	const raw = `"a""b",c,"""d"""`
	for rawRows, payload := range map[bool]string{false: `{"x":"a\"b","y":"c","z":"\"d\""}`, true: raw} {
		o := header
		o.RawRows = rawRows
		r := newSplitter(t, o).Split("a.csv", strings.NewReader("x, y ,z\n"+raw+"\n"))
		record, err := r.Next()
		check(t, err)
		row, ok := r.Row()
		if !ok || row.Len() != 3 || r.FileType() != splitter.Delimited {
			t.Fatalf("no row of three cells: %v", record)
		}
		got := fmt.Sprintf("%s %s %s %s %s %s", row.Columns(), row.Cell(0), row.Cell(1), row.Cell(2), row.Raw(), record.Payload)
		if want := `[x y z] a"b c "d" ` + raw + " " + payload; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		check(t, r.Close())
	}
}

// countChecker wants the last line to be the number of records.
type countChecker struct{ records int64 }

func (c *countChecker) Record(r splitter.Record) error {
	c.records = r.Number
	return nil
}

func (c *countChecker) End(lastLine []byte) error {
	if string(lastLine) != fmt.Sprint(c.records) {
		return errors.New("the trailer is " + string(lastLine))
	}
	return nil
}

func TestPrecheckSeesTheWholeFileFirst(t *testing.T) {
	o := header
	o.Trailer = true
	s := newSplitter(t, o)
	for _, c := range []struct {
		trailer string
		at      splitter.Position
		want    []string
	}{
		{trailer: "2\r\n\r\n", want: two},
		{trailer: "2", at: splitter.Position{Record: 1}, want: two[1:]},
		{trailer: "3\n", want: lines("fault cutOff=false: a.csv: the trailer is 3")},
	} {
		r := s.Resume("a.csv", strings.NewReader(cities+c.trailer), c.at)
		r.Precheck(&countChecker{})
		if diff := cmp.Diff(c.want, transcript(drain(r))); diff != "" {
			t.Errorf("%q: (-want +got)\n%s", c.trailer, diff)
		}
	}
}
