// Package history reads the stored notices and rejects of workflows: it searches them, and follows the latest.
//
// The streams are the only truth. An Index says where to look, and every result is then read from the broker. Nothing is
// consumed or changed, and memory does not grow with a stream. All reading of rejects is in rejects.go.
package history

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Query selects the notices of files.
type Query struct {
	Workflows Workflows
	// Name is matched unless it is the zero value.
	Name Glob
	// Path, if not empty, selects one file.
	Path wire.Path
	// Outcome, if not empty, is what Outcome must return.
	Outcome string
	// Since, if not zero, leaves older notices out.
	Since time.Time
	Range
}

// Range says which part of the results is wanted.
type Range struct {
	// Cursor is empty, or the Next of the page before.
	Cursor string
	// Deadline, if not zero, ends a long search early with a cursor.
	Deadline time.Time
}

// Page is a part of the results. It may be short, or even empty, although there is a Next.
type Page[T any] struct {
	Items []T `json:"items"`
	// Next is the cursor of the rest. It is empty on the last page.
	Next string `json:"next,omitempty"`
}

// FilePage returns up to limit notices, newest first.
func (x *Index) FilePage(ctx context.Context, b *broker.Broker, q Query, limit int) (Page[wire.Notice], error) {
	page := Page[wire.Notice]{Items: []wire.Notice{}}
	next, err := x.Files(ctx, b, q, func(n wire.Notice) bool {
		if len(page.Items) == limit {
			return false
		}
		page.Items = append(page.Items, n)
		return true
	})
	page.Next = next
	return page, err
}

// Files gives accept each notice, newest first, under its workflow's present name. If accept returns false or the
// deadline passes, Files returns the cursor of the notices that were not accepted.
func (x *Index) Files(ctx context.Context, b *broker.Broker, q Query, accept func(wire.Notice) bool) (next string, err error) {
	f := filter{subject: wire.NoticeSubjects, keyOf: pathOfNotice, match: q.matches, since: q.Since}
	return x.search(ctx, b, f, q.Range, func(m *broker.Stored) bool {
		n, ok := ParseNotice(m)
		if !ok || n.File == nil || n.Time.Before(q.Since) {
			return true
		}
		n.Workflow = q.Workflows[n.Workflow]
		return accept(n)
	})
}

func (q Query) matches(subject, encodedPath string) bool {
	workflow, kind := splitNoticeSubject(subject)
	if encodedPath == "" || q.Workflows[workflow] == "" {
		return false
	}
	if q.Outcome != "" && q.Outcome != Outcome(kind) {
		return false
	}
	path, err := wire.ParsePath(encodedPath)
	return err == nil && (q.Path == "" || path == q.Path) && q.Name.Match(path)
}

// Outcome says in a word what a kind of notice reports of a file, such as "completed".
func Outcome(kind wire.Kind) string {
	return strings.ReplaceAll(strings.TrimPrefix(string(kind), "file."), ".", " ")
}

// ParseNotice reports false for a message that is not the notice that its subject names. Anyone may publish there.
func ParseNotice(m *broker.Stored) (n wire.Notice, ok bool) {
	workflow, kind := splitNoticeSubject(m.Subject)
	err := json.Unmarshal(m.Data, &n)
	return n, err == nil && n.Workflow == workflow && n.Kind == kind
}

var noticePrefix = strings.TrimSuffix(wire.NoticeSubjects, ">")

func splitNoticeSubject(subject string) (workflow string, kind wire.Kind) {
	workflow, rest, _ := strings.Cut(strings.TrimPrefix(subject, noticePrefix), ".")
	return workflow, wire.Kind(rest)
}

// pathOfNotice runs on every notice, so it does not decode the rest.
func pathOfNotice(m *broker.Stored) string {
	path, err := wire.ParsePath(gjson.GetBytes(m.Data, "path").Str)
	if err != nil {
		return ""
	}
	return path.String()
}
