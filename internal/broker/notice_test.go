package broker_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/test/natstest"
)

func noticeStream(t *testing.T) *fixture {
	s := natstest.Start(t)
	s.Create(jetstream.StreamConfig{Name: "S", Subjects: []string{wire.NoticeSubjects, "theirs"}, Duplicates: forgetful})
	return &fixture{Server: s, t: t}
}

func (l *fixture) wantNotices(want string) {
	l.t.Helper()
	var ids []string
	for _, m := range l.Messages(wire.NoticeSubjects) {
		ids = append(ids, m.ID())
	}
	if got := strings.Join(ids, " "); got != want {
		l.t.Errorf("the notices are %q, want %q", got, want)
	}
}

func TestAnInterruptedListOfNoticesIsCompleted(t *testing.T) {
	l := noticeStream(t)
	list := []broker.Notice{
		{ID: "a", Body: wire.Notice{Kind: wire.FileWritten}},
		{ID: "b", Body: wire.Notice{Kind: wire.FileFailed}},
		{ID: "c", Body: wire.Notice{Kind: wire.FileWritten}},
		{ID: "d", Body: wire.Notice{Kind: wire.FileFailed}},
		{ID: "e", Body: wire.Notice{Kind: wire.FileWritten}},
	}
	for _, step := range []struct {
		length int
		want   []int
	}{{3, []int{0, 1, 2}}, {5, []int{3, 4}}, {5, nil}} {
		sent, err := l.Connect().NoticeWriter("w", &lease{}).Send(t.Context(), list[:step.length]...)
		if err != nil || !slices.Equal(sent, step.want) {
			t.Errorf("sent %v, %v; want %v", sent, err, step.want)
		}
		l.forget()
	}
	l.wantNotices("a b c d e")
}

func TestALateNoticeIsRefused(t *testing.T) {
	l := noticeStream(t)
	notice := broker.Notice{ID: "a", Body: wire.Notice{Kind: wire.SourceSilent}}
	paused := &lease{onCheck: func() {
		_, err := l.Connect().NoticeWriter("w", &lease{}).Send(t.Context(), notice)
		must(t, err)
		l.forget()
	}}
	_, err := l.Connect().NoticeWriter("w", paused).Send(t.Context(), notice)
	wantError(t, err, "wrong last sequence")
	l.wantNotices("a")
}

func TestOneOfSeveralInstancesStoresTheNoticeOfAnOutage(t *testing.T) {
	l := noticeStream(t)
	send := func(id string, since time.Time, held broker.Lease) {
		notice := broker.Notice{ID: id, Body: wire.Notice{Kind: wire.WorkflowUnhealthy}}
		must(t, l.Connect().NoticeWriter("w", held).SendFirstSince(t.Context(), since, notice))
	}
	began := time.Now()
	send("overtaken", began, &lease{onCheck: func() { send("first", began, nil) }})
	send("late", began, nil)
	send("next", time.Now(), nil)
	l.wantNotices("first next")
}
