package status

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/vbauerster/mpb/v8/decor"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/plural"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// printedRecent is how many finished files, skipped files and rejects are printed. More would push the failures off
	// the screen.
	printedRecent = 3
	// mostDetailed is how many workflows get details although they have no trouble.
	mostDetailed = 10
)

// Print writes the status for people: a table of the workflows, trouble first, their details, and a summary.
// With all, it leaves nothing out that it knows.
func (s Status) Print(out io.Writer, all bool) error {
	var text bytes.Buffer
	p := printer{table: tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0), now: s.Time, recent: printedRecent}
	if all {
		p.recent = Shown
	} else {
		s = s.Cut(Shown)
	}
	workflows := troubleFirst(s.Workflows)
	p.line("WORKFLOW\tKIND\tSTATE\tLEADER\tWAITING\tIN PROGRESS\tDONE\tFAILED\tREJECTS\tLAG")
	for _, w := range workflows {
		p.row(w)
	}
	var omitted int64
	for _, w := range workflows {
		if all || len(workflows) <= mostDetailed || len(w.Troubles) > 0 || w.SlowPath != "" {
			p.workflow(w)
		} else {
			omitted++
		}
	}
	if omitted > 0 {
		p.line("\nFor the details of the %s without trouble, give a name or --all.", plural.Count(omitted, "workflow"))
	}
	p.process(s)
	if err := p.table.Flush(); err != nil {
		return err
	}
	_, err := text.WriteTo(out)
	return err
}

// RetiredAdvice says what to do about a workflow that has stored state and is not configured.
func RetiredAdvice(name string) string {
	return fmt.Sprintf(`%s has state in the broker and is not in this configuration. If it is retired, run "sftpipe forget %[1]s". `+
		`If it has a new name, run "sftpipe rename %[1]s NEW".`, wire.Line(name))
}

type printer struct {
	table  *tabwriter.Writer
	now    time.Time
	recent int
}

func (p printer) line(format string, args ...any) { fmt.Fprintf(p.table, format+"\n", args...) }

func (p printer) when(t time.Time) string {
	t = t.Local()
	if t.Format(time.DateOnly) == p.now.Local().Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format(time.DateTime)
}

// timeInText finds a time in a sentence, where it is in RFC 3339 so that each reader can be shown its own zone.
var timeInText = regexp.MustCompile(` \d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)`)

// why returns the reason why a file waits, with its times written like all others.
func (p printer) why(f health.Waiting) string {
	return timeInText.ReplaceAllStringFunc(f.Why, func(text string) string {
		t, err := time.Parse(" "+time.RFC3339, text)
		if err != nil {
			return text
		}
		return " " + p.when(t)
	})
}

func (p printer) row(w Workflow) {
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

// process prints what concerns no single workflow.
func (p printer) process(s Status) {
	p.line("")
	if s.ReloadError != "" {
		p.line("The running process has refused its new configuration, and keeps the old one: %s", s.ReloadError)
	}
	for _, name := range s.Retired {
		p.line("%s", RetiredAdvice(name))
	}
	switch storage := s.Storage; {
	case storage == nil:
	case storage.Limit == 0:
		p.line("Broker storage: % .1f used.", decor.SizeB1024(storage.Used))
	default:
		p.line("Broker storage: % .1f of % .1f used.", decor.SizeB1024(storage.Used), decor.SizeB1024(storage.Limit))
	}
	p.line("Times are in %s.", p.now.Local().Format("MST"))
	p.line("Summary: %s.", s.Summary.Text)
}

// heading begins a list, and returns its items. more says how to see those that are left out.
func heading[T any](p printer, title string, list List[T], more string) []T {
	switch {
	case len(list.Items) < list.Count:
		p.line("  %s (%d of %d; %s):", title, len(list.Items), list.Count, more)
	case list.Count > 0:
		p.line("  %s:", title)
	}
	return list.Items
}

const (
	moreByAll     = "--all lists the rest"
	moreByCheck   = `"sftpipe check" lists all`
	moreByHistory = `"sftpipe history" lists all`
)

func (p printer) workflow(w Workflow) {
	if w.Kind == config.KindSink {
		p.line("\n%s: %s -> %s", w.Name, w.Subject, w.URL)
	} else {
		p.line("\n%s: %s -> %s", w.Name, w.URL, w.Subject)
	}
	p.troubles(w)
	if w.Batch != nil {
		p.batch(w.Batch)
	}
	p.files(w)
}

func (p printer) troubles(w Workflow) {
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
	if w.Silence != nil {
		p.line("  Silent: no file has come since %s.", p.when(w.Silence.Since))
	}
	if w.SlowPath != "" {
		p.line("  Slow: %s", w.SlowPath)
	}
	moreFailures := moreByAll
	if w.Kind == config.KindSink {
		moreFailures = moreByHistory
	}
	for _, f := range heading(p, "Failed", w.Failed, moreFailures) {
		p.failure(f)
	}
	for _, r := range heading(p, "Rejects", w.Rejects.cut(p.recent), "the latest") {
		p.line("    %s\t%s\t%s", p.when(r.Time), r.Origin, r.Reason)
	}
	if w.RejectsCommand != "" {
		p.line("    See them with: %s", w.RejectsCommand)
	}
	for _, warning := range w.Warnings {
		p.line("  At %s %s", p.when(warning.Time), warning.Text)
	}
}

func (p printer) files(w Workflow) {
	for _, t := range heading(p, "In progress", w.InProgress, moreByAll) {
		p.line("    %s\t%s", readable(t.Path), progressOf(t))
	}
	for _, f := range heading(p, "Waiting", w.Waiting, moreByCheck) {
		if f.Since.IsZero() {
			p.line("    %s\t%s", readable(f.Path), p.why(f))
		} else {
			p.line("    %s\t%s (for %s)", readable(f.Path), p.why(f), roughly(p.now.Sub(f.Since)))
		}
	}
	for _, f := range heading(p, "Watched in case the upload resumes", w.Watched.cut(p.recent), "the latest") {
		p.line("    %s\t%s", readable(f.Path), p.why(f))
	}
	for _, f := range heading(p, "Skipped", w.Skipped.cut(p.recent), moreByCheck) {
		p.line("    %s\t%s", readable(f.Path), p.why(f))
	}
	for _, f := range heading(p, "Done", w.Done.cut(p.recent), moreByHistory) {
		p.line("    %s\t%s\t%s", p.when(f.Time), f.Path.Readable(), outcomeOf(f))
	}
}

// readable turns a report's percent-encoded path into the form for people.
func readable(encoded string) string {
	path, err := wire.ParsePath(encoded)
	if err != nil {
		return wire.Line(encoded)
	}
	return path.Readable()
}

func progressOf(t health.Transfer) string {
	records := plural.Count(t.Records, "record")
	if t.Size > 0 && t.Bytes > 0 {
		return fmt.Sprintf("%s, %d%%", records, min(100, 100*t.Bytes/t.Size))
	}
	return records
}

func outcomeOf(f Done) string {
	switch {
	case f.Duplicate:
		return "a duplicate"
	case f.Rejected > 0:
		return fmt.Sprintf("%s, %d rejected", plural.Count(f.Records, "event"), f.Rejected)
	}
	return plural.Count(f.Records, "event")
}

func (p printer) failure(f Failure) {
	facts := "at " + p.when(f.Time)
	if f.Records > 0 {
		facts += ", with " + plural.Count(f.Records, "event") + " stored"
	}
	if f.Location != "" {
		facts += ", now in " + f.Location.Readable()
	}
	p.line("    %s (%s)\n      %s\n      %s", f.Path.Readable(), facts, f.Error, f.Advice)
	if f.Command != "" {
		p.line("        %s", f.Command)
	}
}

func (p printer) batch(b *Batch) {
	if b.Open != nil {
		p.openRun(*b.Open)
	}
	for _, run := range heading(p, "Runs that ended without all their files", b.Late, moreByAll) {
		if run.Missing.Count > 0 {
			p.line("    %s\tlacks %s", run.ID, joinPaths(run.Missing))
		} else {
			p.line("    %s\tthe rest has arrived", run.ID)
		}
	}
	if !b.Next.IsZero() {
		p.line("  The next run starts at %s.", p.when(b.Next))
	}
}

func (p printer) openRun(run Run) {
	facts := "open since " + p.when(run.Opened)
	if run.Overdue {
		facts += ", overdue"
	} else if !run.Deadline.IsZero() {
		facts += ", due at " + p.when(run.Deadline)
	}
	if run.Missing.Count > 0 {
		facts += ", lacks " + joinPaths(run.Missing)
	}
	p.line("  Run %s: %s", run.ID, facts)
	for _, n := range run.Nodes.Items {
		state := string(n.State)
		if n.WaitsFor != "" {
			state += ", waits for " + n.WaitsFor.Readable()
		}
		p.line("    step %d\t%s\t%s", n.Step, n.Name.Readable(), state)
	}
	if more := run.Nodes.Count - len(run.Nodes.Items); more > 0 {
		p.line("    and %d more; %s", more, moreByAll)
	}
}
