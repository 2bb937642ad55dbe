// Package solace converts the application.yml of Solace's connector for SFTP into a configuration for sftpipe.
//
// Every key of the input is either carried over or named in a Note. A key that is left out never makes the result
// delete a file that the connector would have skipped. No Note holds a secret.
package solace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Result is a converted configuration.
type Result struct {
	YAML  []byte
	Notes []Note // in the order of the input
}

// Note tells of a key that was not carried over, or that needs a look.
type Note struct {
	Line int
	Key  string
	Text string
}

func (n Note) String() string {
	return fmt.Sprintf("line %d: %s: %s", n.Line, wire.Line(n.Key), wire.Line(n.Text))
}

// Import converts the YAML in r. environ gives the values of Spring's ${NAME:default} placeholders.
func Import(r io.Reader, environ []string) (Result, error) {
	input, err := readProperties(r, environ)
	if err != nil {
		return Result{}, err
	}
	var out output
	for _, id := range input.workflowIDs() {
		if w := input.workflow(id); w != nil {
			out.workflows = append(out.workflows, w)
		}
	}
	if len(out.workflows) == 0 {
		return Result{}, errors.New("found no enabled workflow with an sftp:// destination in spring.cloud.stream.bindings.input-N or output-N")
	}
	out.dropRefused()
	out.noteMissingFiles()

	result := Result{YAML: out.render()}
	for _, p := range input.all {
		if !p.used && len(p.notes) == 0 {
			p.leave(whyNot(p.path))
		}
		for _, text := range p.notes {
			result.Notes = append(result.Notes, Note{p.line, p.key, text})
		}
	}
	slices.SortStableFunc(result.Notes, func(a, b Note) int { return cmp.Compare(a.Line, b.Line) })
	return result, nil
}

// dropRefused removes the options that sftpipe refuses, until only those faults remain that the user must fix.
func (o *output) dropRefused() {
	for {
		cfg, err := config.Parse(o.render(), nil)
		refusal, ok := errors.AsType[*config.Error](err)
		if !ok {
			o.noteWarnings(cfg.Warnings)
			return
		}
		removed := false
		for _, problem := range refusal.Problems {
			if w, option := o.find(problem.Option); option != nil && !mustStay(option.name) {
				option.from.leave(problem.Reason)
				w.remove(option.name)
				removed = true
			}
		}
		if removed {
			continue
		}
		for _, problem := range refusal.Problems {
			if w, option := o.find(problem.Option); option != nil {
				option.from.note("carried over, but must be fixed: " + problem.Reason)
			} else if w != nil {
				w.from.note("before it runs, fix " + problem.Option + ": " + problem.Reason)
			}
		}
		return
	}
}

// noteWarnings passes on those that name an option. A warning is "place: option: reason".
func (o *output) noteWarnings(warnings []string) {
	for _, warning := range warnings {
		_, rest, _ := strings.Cut(warning, ": ")
		path, reason, _ := strings.Cut(rest, ": ")
		if _, option := o.find(path); option != nil {
			option.from.note("carried over, with a warning: " + reason)
		}
	}
}

// noteMissingFiles names the key files that are not here. They are read at each login, so the validator does not.
func (o *output) noteMissingFiles() {
	for _, w := range o.workflows {
		for _, name := range []string{"privateKeyFile", "knownHostsFile"} {
			if _, err := os.Stat(w.text(name)); err != nil && w.get(name) != nil {
				w.get(name).from.note("carried over, but must be fixed: " + err.Error())
			}
		}
	}
}

// mustStay reports whether a workflow without this option would do something quite different, such as take other
// files or trust another server. It is better that it does not start. A local file may only be missing here.
func mustStay(option string) bool {
	return strings.HasSuffix(option, "File") || slices.Contains([]string{
		"url", "subject", "username", "password", "privateKey", "privateKeyPassphrase", "hostKey", "strictHostKeyChecking",
		"include", "exclude", "includeExt", "excludeExt", "antInclude", "antExclude", "filterDirectory", "minDepth", "maxDepth",
		"doneFileName", "charset", "jsonPath", "xPath", "eventDelimiter", "paramDelimiter", "ignoreHeaderLine",
	}, option)
}

// whyNot explains a key that belongs to no workflow's options.
func whyNot(path string) string {
	for _, known := range [][2]string{
		{"solace.java.", "the broker is NATS; set nats.url and its login"},
		{"spring.cloud.stream.binders.", "the broker is NATS; set nats.url and its login"},
		{"camelbinder.checkpoint.", "progress is kept in the bucket checkpoint.bucket, which is created for you"},
		{"solace.connector.management.", "instances with the same configuration elect a leader by themselves"},
		{"solace.connector.security.", "the status page is read-only and on loopback; see http.listen"},
		{"management.", "health and metrics are always served; see http.listen"},
		{"server.", "see http.listen"},
		{"logging.", "see log.level and log.format"},
	} {
		if strings.HasPrefix(path, known[0]) {
			return known[1]
		}
	}
	if strings.Contains(path, ".transform") {
		return "only simple mappings are converted; see fields, headers and subject"
	}
	return "sftpipe has nothing like it"
}
