package history

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/sftpipe/sftpipe/internal/plural"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// alignedRows is how many rows share their columns' widths. Aligning all would hold all in memory.
const alignedRows = 1000

// Table prints notices of files for people.
type Table struct {
	out  *tabwriter.Writer
	rows int
}

// NewTable returns a Table that prints nothing before its first row.
func NewTable(out io.Writer) *Table { return &Table{out: tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)} }

// Add adds the row of a notice that has a File.
func (t *Table) Add(n wire.Notice) error {
	if t.rows == 0 {
		fmt.Fprintln(t.out, "TIME\tWORKFLOW\tOUTCOME\tRECORDS\tREJECTS\tFILE\tDETAILS")
	}
	t.rows++
	fmt.Fprintf(t.out, "%s\t%s\t%s\t%d\t%d\t%s\t%s\n", n.Time.Local().Format(time.DateTime+" MST"), n.Workflow,
		wire.Line(Outcome(n.Kind)), n.Records, n.Rejected, n.Path.Readable(), detailsOf(n))
	if t.rows%alignedRows == 0 {
		return t.Flush()
	}
	return nil
}

// Flush writes the rows that are held back for alignment.
func (t *Table) Flush() error { return t.out.Flush() }

// detailsOf says where the events and the file went, and why it failed.
func detailsOf(n wire.Notice) string {
	var details []string
	if n.Subject != "" && n.Records > 0 {
		direction := "to "
		if n.Kind == wire.FileWritten || n.Kind == wire.FileRewritten {
			direction = "from "
		}
		details = append(details, direction+wire.Line(n.Subject))
	}
	if n.Closed > 0 {
		details = append(details, "closed "+plural.Count(n.Closed, "reject"))
	}
	if n.Filtered > 0 {
		details = append(details, fmt.Sprintf("%d filtered", n.Filtered))
	}
	if n.DuplicateOf != "" {
		details = append(details, "the same as "+n.DuplicateOf.Readable())
	}
	if n.MovedTo != "" {
		details = append(details, "moved to "+n.MovedTo.Readable())
	}
	if n.Error != "" {
		details = append(details, wire.Line(strings.TrimPrefix(n.Error, string(n.Path)+": ")))
	}
	return cmp.Or(strings.Join(details, "; "), "-")
}
