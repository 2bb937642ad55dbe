// Package notify tells people of notices, by webhook or mail.
//
// Its invariants: a hook's URL is in no error; and text from a file or a server can mention nobody, link nowhere and
// add no mail header.
package notify

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/internal/plural"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// FileRejects selects the notices of files that have rejects. No notice has this kind itself.
const FileRejects wire.Kind = "file.rejects"

// test is the kind of the message that tries a hook.
const test wire.Kind = "test"

// maxListed is how many notices a message spells out. The rest are counted.
const maxListed = 20

// Selects reports whether a hook with these kinds is told of a notice.
func Selects(kinds []wire.Kind, n wire.Notice) bool {
	hasRejects := n.File != nil && n.Rejected > 0
	return slices.Contains(kinds, n.Kind) || hasRejects && slices.Contains(kinds, FileRejects)
}

// Message is one or more notices that are sent together. Its size is bounded. The zero value is empty.
type Message struct {
	listed []wire.Notice
	count  int
}

// Test returns a message that only shows that a hook works.
func Test() Message {
	var m Message
	m.Add(wire.Notice{Kind: test, Time: time.Now().UTC()})
	return m
}

// Add adds a notice.
func (m *Message) Add(n wire.Notice) {
	m.count++
	if len(m.listed) < maxListed {
		m.listed = append(m.listed, n)
	}
}

// Len is the number of notices.
func (m Message) Len() int { return m.count }

// quoter sets users' text apart from ours.
type quoter func(text string) string

func plain(text string) string { return wire.Line(text) }

// Slack reads these three characters even in a code span, and a backtick would end the span.
var chatEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")

func codeSpan(text string) string { return "`" + chatEscapes.Replace(wire.Line(text)) + "`" }

// subject is one line for the whole message.
func (m Message) subject() string {
	subject := "sftpipe: " + describe(m.listed[0], plain)
	if m.count > 1 {
		return fmt.Sprintf("%s, and %d more", subject, m.count-1)
	}
	return subject
}

// text has a line for each notice.
func (m Message) text(quote quoter) string {
	var lines []string
	for _, n := range m.listed {
		line := describe(n, quote)
		if n.Error != "" {
			line += ": " + quote(n.Error)
		}
		lines = append(lines, line)
	}
	if more := m.count - len(m.listed); more > 0 {
		lines = append(lines, fmt.Sprintf(`%d more are not listed; see "sftpipe status" and "sftpipe history"`, more))
	}
	return strings.Join(lines, "\n")
}

// body is a webhook's JSON: the first notice with a text that covers all, and the list if there are several.
func (m Message) body() ([]byte, error) {
	body := struct {
		Text string `json:"text"`
		wire.Notice
		Count   int           `json:"count"`
		Notices []wire.Notice `json:"notices,omitempty"`
	}{Text: m.text(codeSpan), Notice: m.listed[0], Count: m.count}
	if m.count > 1 {
		body.Notices = m.listed
	}
	return json.Marshal(body)
}

func describe(n wire.Notice, quote quoter) string {
	const minute = "2006-01-02 15:04 MST"
	var what string
	switch {
	case n.Kind == test:
		return "this is a test message from sftpipe"
	case n.File != nil:
		what = describeFile(n, quote)
	case n.Kind == wire.SourceSilent:
		what = "no file has come since " + n.Since.UTC().Format(minute)
	case n.Kind == wire.WorkflowUnhealthy:
		what = "unhealthy since " + n.Since.UTC().Format(minute)
	case n.Gap != nil:
		what = fmt.Sprintf("the sequences %d to %d left the stream before they were written", n.Gap.FirstSequence, n.Gap.LastSequence)
	default:
		what = describeBatch(n, quote)
	}
	return wire.Line(n.Workflow) + ": " + what
}

func describeFile(n wire.Notice, quote quoter) string {
	name := quote(string(n.Path))
	counts := plural.Count(n.Records, "event")
	if n.Rejected > 0 {
		counts += " and " + plural.Count(n.Rejected, "reject")
	}
	switch n.Kind {
	case wire.FileFailed:
		return name + " failed"
	case wire.FileCompleted:
		return name + " was delivered with " + counts
	case wire.FileWritten:
		return name + " was written with " + counts
	}
	return name + " is a duplicate, and gave no events"
}

func describeBatch(n wire.Notice, quote quoter) string {
	outcome := map[wire.Kind]string{wire.BatchCompleted: "is complete", wire.BatchFailed: "has failed", wire.BatchOverdue: "is overdue"}
	what := "the batch " + quote(n.Batch) + " " + outcome[n.Kind]
	if len(n.Missing) == 0 {
		return what
	}
	missing := make([]string, len(n.Missing))
	for i, path := range n.Missing {
		missing[i] = string(path)
	}
	return what + ", and lacks " + quote(strings.Join(missing, ", "))
}
