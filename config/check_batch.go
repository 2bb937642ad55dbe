package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/schedule"
)

func (s scope) checkBatch(source *Source) {
	if source.Distribute {
		s.fail("distribute", "cannot go with batch: one instance must plan a run")
	}
	b, marked, inBatch := source.Batch, s.given("doneFileName"), s.in("batch")
	b.Timezone = cmp.Or(b.Timezone, time.Local)
	b.Schedule = inBatch.checkSchedule("schedule", b.Schedule, b.Timezone)
	if !marked && !slices.ContainsFunc([]string{"schedule", "expect", "dependsOn", "manifest"}, inBatch.given) {
		s.fail("batch", "nothing says what a run is; give it schedule, expect, dependsOn or manifest")
	}
	if b.OnMissing == OnMissingSkip && !marked {
		inBatch.idle("without doneFileName, which says when a file is missing and not late", "onMissing")
	}
	if b.OnMissing == OnMissingSkip && source.DoneFileName.Uses(expr.FileName) {
		inBatch.idle("with a marker for each file, since only one for the whole run says that a file is missing", "onMissing")
	}
	ends := marked || b.Deadline > 0 || !inBatch.sound("deadline")
	checkName := func(key string, name expr.Template) {
		inBatch.checkPlaceholders(key, name, expr.Workflow|expr.Now)
		inBatch.checkInside(key, name)
		text := name.Literal("x")
		switch glob := strings.ContainsAny(text, "*?[{"); {
		case glob && !doublestar.ValidatePattern(text):
			inBatch.fail(key, `%q is no pattern: close each [ and {, or put \ before it`, name)
		case glob && !ends && key != "manifest":
			inBatch.fail(key, "nothing says when the last file of the glob %q has come; set doneFileName or batch.deadline", name)
		case !source.Recursive && strings.Contains(strings.ReplaceAll(text, "**/", ""), "/"):
			inBatch.fail(key, "%q is in a folder, which is entered only with recursive: true", name)
		}
	}
	for _, name := range b.Expect {
		checkName("expect", name)
	}
	for _, d := range b.DependsOn {
		for _, name := range append([]expr.Template{d.File}, d.Needs...) {
			checkName("dependsOn."+d.File.String(), name)
		}
	}
	if !b.Manifest.IsZero() {
		checkName("manifest", b.Manifest)
	}
	if cycle := findCycle(b.DependsOn); cycle != nil {
		inBatch.fail("dependsOn", "has a cycle, so none of these could start: %s", strings.Join(cycle, " -> "))
	}
}

// checkSchedule returns the schedule in its time zone.
func (s scope) checkSchedule(key string, cron schedule.Schedule, zone *time.Location) schedule.Schedule {
	cron = cron.In(zone)
	if !cron.IsZero() && cron.Next(time.Now()).IsZero() {
		s.warn(key, "will not fire again")
	}
	return cron
}

// findCycle returns a path that ends where it starts, or nil.
func findCycle(dependencies []Dependency) []string {
	needs, cleared := map[string][]expr.Template{}, map[string]bool{}
	for _, d := range dependencies {
		needs[d.File.String()] = d.Needs
	}
	var visit func(path []string, file string) []string
	visit = func(path []string, file string) []string {
		if cleared[file] {
			return nil
		}
		if i := slices.Index(path, file); i >= 0 {
			return append(path[i:], file)
		}
		path = append(path, file)
		for _, needed := range needs[file] {
			if cycle := visit(path, needed.String()); cycle != nil {
				return cycle
			}
		}
		cleared[file] = true
		return nil
	}
	for _, d := range dependencies {
		if cycle := visit(nil, d.File.String()); cycle != nil {
			return cycle
		}
	}
	return nil
}
