package config

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/sftpipe/sftpipe/internal/notify"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/internal/yamltree"
)

// Notify is one place where people are told of trouble.
type Notify struct {
	// An `http(s)` URL gets a POST of the notice with a readable `text`. `smtp(s)://[user:password@]host[:port]/?to=…&from=…`
	// gets mail.
	URL Secret `key:"url" shown:"required"`
	// The kinds of notice to send. Besides the default ones there are `file.completed`, `file.duplicate`, `file.written`
	// and `batch.completed`.
	On []wire.Kind `key:"on" default:"file.failed, file.rejects, source.silent, batch.overdue, batch.failed, sink.gap, workflow.unhealthy"`
}

var notifyKinds = []string{
	"file.failed", "file.rejects", "source.silent", "batch.overdue", "batch.failed", "sink.gap", "workflow.unhealthy",
	"file.completed", "file.duplicate", "file.written", "batch.completed",
}

// decodeNotify reads a list in which a bare URL stands for {url: URL}. Its items are numbered from 1 in messages.
func (s scope) decodeNotify(from *setting) []Notify {
	var hooks []Notify
	for i, item := range listItems(from, true) {
		if item.kind == yamltree.Scalar {
			url := &setting{kind: yamltree.Scalar, key: "url", text: item.text, place: item.place}
			item = &setting{kind: yamltree.Map, place: item.place, children: []*setting{url}}
		}
		in := s.in(strconv.Itoa(i + 1))
		s.places[in.path] = item.place
		var hook Notify
		in.decodeSection(reflect.ValueOf(&hook).Elem(), item)
		in.checkNotify(hook, hooks)
		hooks = append(hooks, hook)
	}
	return hooks
}

func (s scope) checkNotify(hook Notify, earlier []Notify) {
	if _, err := notify.Parse(hook.URL.Reveal()); err != nil {
		s.fail("url", "%v", err)
	}
	if slices.ContainsFunc(earlier, func(other Notify) bool { return other.URL.Reveal() == hook.URL.Reveal() }) {
		s.fail("url", "is in the list twice; give it once, with all its kinds")
	}
	for _, kind := range hook.On {
		if !slices.Contains(notifyKinds, string(kind)) {
			s.fail("on", "%q is not one of %s", kind, strings.Join(notifyKinds, ", "))
		}
	}
}
