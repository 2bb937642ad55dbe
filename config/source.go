package config

import (
	"regexp"
	"time"

	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/schedule"
)

// Source is a workflow that turns files on an SFTP server into events.
type Source struct {
	Name string
	Connection
	Finding
	Readiness
	Splitting
	Transforming
	Publishing
	Afterwards
	// Handles files as a set, called a run.
	Batch *Batch `key:"batch"`
}

// Location returns the time zone of the source's dates: its batch's, else the process's.
func (s *Source) Location() *time.Location {
	if s.Batch != nil {
		return s.Batch.Timezone
	}
	return time.Local
}

// Finding says which files a source takes, and in which order.
type Finding struct {
	// The pause between polls.
	Delay time.Duration `key:"delay" default:"5s" scaled:"true"`
	// The pause before the first poll.
	InitialDelay time.Duration `key:"initialDelay" default:"1s" scaled:"true"`
	// The unit of a bare number in `delay` and `initialDelay`.
	TimeUnit string `key:"timeUnit" default:"MILLISECONDS" oneof:"NANOSECONDS MICROSECONDS MILLISECONDS SECONDS MINUTES HOURS DAYS"`
	// Also looks in the folders below the start directory.
	Recursive bool `key:"recursive" default:"false"`
	// Skips files less deep than this. Files in the start directory have depth 1.
	MinDepth int `key:"minDepth"`
	// Skips files deeper than this.
	MaxDepth int `key:"maxDepth" shown:"no limit" min:"1"`
	// Takes only files whose whole base name matches this regular expression, ignoring case.
	Include *regexp.Regexp `key:"include"`
	// Skips files whose whole base name matches this regular expression, ignoring case.
	Exclude *regexp.Regexp `key:"exclude"`
	// Takes only files with one of these suffixes after a dot, ignoring case: `a.csv.gz` has `gz` and `csv.gz`. Files
	// that end in .tmp, .part, .partial, .filepart or .inprogress are taken only if this names them.
	IncludeExt []string `key:"includeExt"` // in lower case, without the first dot
	// Skips files with one of these suffixes.
	ExcludeExt []string `key:"excludeExt"` // in lower case, without the first dot
	// Takes only files whose relative path matches one of these Ant patterns, such as `**/*.csv`.
	AntInclude []string `key:"antInclude"` // valid for doublestar
	// Skips files whose relative path matches one of these. An exclusion always wins.
	AntExclude []string `key:"antExclude"` // valid for doublestar
	// Whether letter case matters in Ant patterns.
	AntFilterCaseSensitive bool `key:"antFilterCaseSensitive" default:"true"`
	// Takes only files of which this predicate is true.
	FilterFile expr.Predicate `key:"filterFile"`
	// Enters only folders of which this predicate is true.
	FilterDirectory expr.Predicate `key:"filterDirectory"`
	// The order of the files that are ready: groups of `[reverse:][ignoreCase:]expression`, joined by `;`.
	SortBy expr.SortOrder `key:"sortBy" default:"file:modified;file:name"`
	// The number of files that a poll takes, after sorting; 0 is all.
	MaxMessagesPerPoll int `key:"maxMessagesPerPoll" shown:"all"`
	// A larger file fails.
	MaxFileSize Size `key:"maxFileSize" shown:"no limit"`
	// With `now`, the files found by the very first poll are remembered and not delivered.
	StartFrom StartFrom `key:"startFrom" default:"all" oneof:"all now"`
	// With no new file for this long, the notice `source.silent` is sent.
	ExpectEvery time.Duration `key:"expectEvery"`
	// A file with the same bytes as one delivered within this time, under any name, gives no events and the notice
	// `file.duplicate`. Each file is then fetched whole, into an encrypted temporary file, before its first event.
	SkipDuplicates time.Duration `key:"skipDuplicates"`
	// The number of files whose events may interleave. At 1, file follows file.
	Concurrency int `key:"concurrency" default:"1" min:"1" max:"256"`
	// Instances share this source's files, where by default one leads. Not with `batch`.
	Distribute bool `key:"distribute" default:"false"`
}

// Readiness says how a source knows that a file is whole.
type Readiness struct {
	// With `changed`, a file is ready once its size and time have not changed for `readLockCheckInterval`. `none` is for files
	// that appear whole.
	ReadLock ReadLock `key:"readLock" default:"changed" oneof:"changed none"`
	// How long a file must stay unchanged, by this machine's clock.
	ReadLockCheckInterval time.Duration `key:"readLockCheckInterval" default:"15s"`
	// A file's modification time must also be this old.
	ReadLockMinAge time.Duration `key:"readLockMinAge" default:"0"`
	// How long a file that has stopped changing may still be an upload that has paused. Until then it is not deleted,
	// and bytes that arrive are delivered as its rest. Only for files that are taken on `readLock: changed` alone.
	UploadGrace time.Duration `key:"uploadGrace" default:"10m"`
	// The marker that releases a file, such as `${file:name}.done` or `${file:name.noext}.ok`. A fixed name releases
	// its directory. A file that is newer than its marker must also settle.
	DoneFileName expr.Template `key:"doneFileName"`
}

// Publishing says where a source's events go.
type Publishing struct {
	// The subject of the events: an expression.
	Subject expr.Template `key:"subject" default:"files.${workflow}"`
	// The stream to create if none covers the subject.
	Stream string `key:"stream" shown:"SFTPIPE_<WORKFLOW>"` // never empty
	// How long the stream keeps events, if sftpipe created it.
	MaxAge time.Duration `key:"maxAge" shown:"nats.maxAge"`
	// More headers for each event, each an expression.
	Headers map[string]expr.Template `key:"headers"`

	// StreamExplicit is true if the configuration itself names the stream.
	StreamExplicit bool
}

// Afterwards says what becomes of a file that has been read.
type Afterwards struct {
	// Leaves a finished file where it is and remembers it, which is also what happens without `delete` and `move`.
	Noop bool `key:"noop"`
	// Deletes a file once all of it is stored.
	Delete bool `key:"delete" default:"false"`
	// Moves a finished file. Fixed text, such as `.done`, is a folder beside the file. With a placeholder it is the
	// whole new name, from the start directory. A name that is taken gets a number.
	Move expr.Template `key:"move"`
	// The same for a failed file. Without it the file stays, and is tried again when it or its options change.
	MoveFailed expr.Template `key:"moveFailed"`
	// What to deliver of a finished file whose size or time changed: all of it again, only what was appended, or nothing.
	OnChange OnChange `key:"onChange" default:"restart" oneof:"restart append ignore"`
	// Lets a file with content be deleted although the path selects nothing from it.
	AllowEmpty bool `key:"allowEmpty" default:"false"`

	// OnChangeExplicit is true if the configuration itself sets onChange.
	OnChangeExplicit bool
}

// Batch makes a source handle files as a set.
type Batch struct {
	// A cron expression that opens a run. Between runs there is no polling and no connection. Without it, the next run
	// opens at once.
	Schedule schedule.Schedule `key:"schedule"` // already in Timezone
	// The time zone of the schedule and of the source's dates, such as `Europe/Zurich`.
	Timezone *time.Location `key:"timezone" shown:"the process's"` // never nil
	// The names that make up a run, with placeholders fixed at its scheduled time. Only these are taken. A glob needs
	// `doneFileName` or `deadline` to end it.
	Expect []expr.Template `key:"expect"`
	// Which files each file waits for: with `{b.csv: [a.csv]}`, b's first event is stored after a's last. Its names are
	// expected too.
	DependsOn []Dependency `key:"dependsOn"` // sorted by File, without cycles
	// An XML file in the directory that lists the run: each `<parallel>` is a stage of `<file>` names.
	Manifest expr.Template `key:"manifest"`
	// What to do when a listed file is absent although the done marker is there.
	OnMissing OnMissing `key:"onMissing" default:"wait" oneof:"wait skip"`
	// `hold` keeps a failed file's dependents back until it is replaced.
	OnFailure OnFailure `key:"onFailure" default:"hold" oneof:"hold continue"`
	// A run that is still open after this long sends `batch.overdue` and is unhealthy. It keeps waiting.
	Deadline time.Duration `key:"deadline"`
}

// Dependency says that File starts only when all of Needs are stored.
type Dependency struct {
	File  expr.Template
	Needs []expr.Template
}

type (
	// StartFrom says whether the files that are there at the very first poll are delivered.
	StartFrom string
	// ReadLock says whether a file must settle.
	ReadLock string
	// OnChange says what a change to a finished file means.
	OnChange string
	// OnMissing says what a run does about an absent file.
	OnMissing string
	// OnFailure says what a run does about a failed file.
	OnFailure string
)

// The values of the options of the same names.
const (
	StartFromAll StartFrom = "all"
	StartFromNow StartFrom = "now"

	ReadLockChanged ReadLock = "changed"
	ReadLockNone    ReadLock = "none"

	OnChangeRestart OnChange = "restart"
	OnChangeAppend  OnChange = "append"
	OnChangeIgnore  OnChange = "ignore"

	OnMissingWait OnMissing = "wait"
	OnMissingSkip OnMissing = "skip"

	OnFailureHold     OnFailure = "hold"
	OnFailureContinue OnFailure = "continue"
)
