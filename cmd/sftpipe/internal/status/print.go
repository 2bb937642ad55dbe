package status

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/plural"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// printedRecent is how many finished files and rejects are printed. More would push the failures off the screen.
const printedRecent = 3

// Print writes the status for people: a table of the workflows, and then the details of each that has any.
func (s Status) Print(out io.Writer) error {
	var text bytes.Buffer
	p := printer{tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0), s.Time}
	p.line("WORKFLOW\tKIND\tSTATE\tLEADER\tWAITING\tIN PROGRESS\tDONE\tFAILED\tREJECTS\tLAG")
	for _, w := range s.Workflows {
		waiting, lag := "-", "-"
		if !w.Polled.IsZero() || w.Waiting.Count > 0 {
			waiting = strconv.Itoa(w.Waiting.Count)
		}
		if w.Lag != nil {
			lag = strconv.FormatUint(*w.Lag, 10)
		}
		p.line("%s\t%s\t%s\t%s\t%s\t%d\t%d\t%d\t%d\t%s", w.Name, w.Kind, w.State, leaders(w.Instances),
			waiting, w.InProgress.Count, max(w.Done.Count, w.Remembered), w.Failed.Count, w.Rejects.Count, lag)
	}
	if s.ReloadError != "" {
		p.line("\nThe running process has refused its new configuration, and keeps the old one: %s", s.ReloadError)
	}
	for _, w := range s.Workflows {
		p.workflow(w)
	}
	for _, name := range s.Retired {
		p.line("\n%s", RetiredAdvice(name))
	}
	if err := p.table.Flush(); err != nil {
		return err
	}
	_, err := text.WriteTo(out)
	return err
}

// RetiredAdvice says what to do about a workflow that has stored state and is not configured.
func RetiredAdvice(name string) string {
	return fmt.Sprintf(`%s has state in the broker and is not in this configuration. If it is retired, run "sftpipe forget %[1]s".`, wire.Line(name))
}

func leaders(instances []Instance) string {
	var names []string
	for _, i := range instances {
		name := fmt.Sprintf("%s pid %d", i.Host, i.PID)
		if i.State != Leading {
			name += " (" + string(i.State) + ")"
		}
		names = append(names, name)
	}
	if names == nil {
		return "-"
	}
	return strings.Join(names, ", ")
}

type printer struct {
	table *tabwriter.Writer
	now   time.Time
}

func (p printer) line(format string, args ...any) { fmt.Fprintf(p.table, format+"\n", args...) }

func (p printer) when(t time.Time) string {
	if t = t.Local(); t.Format(time.DateOnly) == p.now.Local().Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format(time.DateTime)
}

// heading begins a list, of which it returns the part to print.
func heading[T any](p printer, title string, list List[T], limit int, more string) []T {
	items := list.Items[:min(len(list.Items), limit)]
	if len(items) < list.Count {
		p.line("  %s (%d of %d%s):", title, len(items), list.Count, more)
	} else if len(items) > 0 {
		p.line("  %s:", title)
	}
	return items
}

func (p printer) workflow(w Workflow) {
	from, to, all := w.URL, w.Subject, "; --all lists the rest"
	if w.Kind == config.KindSink {
		from, to, all = to, from, ""
	}
	p.line("\n%s: %s -> %s", w.Name, from, to)
	for _, i := range w.Instances {
		if i.State == Dead {
			p.line("  Process %d on %s was last heard of at %s.", i.PID, i.Host, p.when(i.Heard))
		}
	}
	if w.Paused != "" {
		p.line("  It is %s.", w.Paused)
	}
	for _, problem := range w.Problems {
		p.line("  Problem: %s", problem)
	}
	for _, f := range heading(p, "Failed", w.Failed, len(w.Failed.Items), all) {
		p.failure(f)
	}
	for _, r := range heading(p, "Rejects", w.Rejects, printedRecent, "") {
		p.line("    %s\t%s\t%s", p.when(r.Time), r.Origin, r.Reason)
	}
	if w.RejectsCommand != "" {
		p.line("    See them with: %s", w.RejectsCommand)
	}
	for _, warning := range w.Warnings {
		p.line("  At %s %s", p.when(warning.Time), warning.Text)
	}
	if w.Batch != nil {
		p.batch(w.Batch)
	}
	for _, t := range heading(p, "In progress", w.InProgress, Shown, "") {
		if t.Size > 0 && t.Bytes > 0 {
			p.line("    %s\t%s, %d%%", t.Path, plural.Count(t.Records, "record"), min(100, 100*t.Bytes/t.Size))
		} else {
			p.line("    %s\t%s", t.Path, plural.Count(t.Records, "record"))
		}
	}
	for _, f := range heading(p, "Waiting", w.Waiting, Shown, "") {
		p.line("    %s\t%s", f.Path, f.Why)
	}
	for _, f := range heading(p, "Done", w.Done, printedRecent, "") {
		rejected := ""
		if f.Rejected > 0 {
			rejected = fmt.Sprintf(", %d rejected", f.Rejected)
		}
		p.line("    %s\t%s\t%s%s", p.when(f.Time), f.Path, plural.Count(f.Records, "event"), rejected)
	}
}

func (p printer) failure(f Failure) {
	facts := "at " + p.when(f.Time)
	if f.Records > 0 {
		facts += ", with " + plural.Count(f.Records, "event") + " stored"
	}
	if f.Location != "" {
		facts += ", now in " + f.Location.String()
	}
	p.line("    %s (%s)\n      %s\n      %s", f.Path, facts, f.Error, f.Advice)
	if f.Command != "" {
		p.line("        %s", f.Command)
	}
}

func (p printer) batch(b *Batch) {
	if run := b.Open; run != nil {
		facts := "open since " + p.when(run.Opened)
		if run.Overdue {
			facts += ", overdue"
		} else if !run.Deadline.IsZero() {
			facts += ", due at " + p.when(run.Deadline)
		}
		if run.Missing.Count > 0 {
			facts += ", lacks " + Names(run.Missing)
		}
		p.line("  Run %s: %s", run.ID, facts)
		for _, n := range run.Nodes.Items {
			state := string(n.State)
			if n.WaitsFor != "" {
				state += ", waits for " + n.WaitsFor.String()
			}
			p.line("    step %d\t%s\t%s", n.Step, n.Name, state)
		}
		if more := run.Nodes.Count - len(run.Nodes.Items); more > 0 {
			p.line("    and %d more", more)
		}
	}
	for _, run := range heading(p, "Runs that ended without all their files", b.Late, shownLate, "") {
		p.line("    %s\tlacks %s", run.ID, Names(run.Missing))
	}
	if !b.Next.IsZero() {
		p.line("  The next run starts at %s.", p.when(b.Next))
	}
}
