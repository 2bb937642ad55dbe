package broker_test

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/test/natstest"
)

// takeOver fences the straggler, and returns its successor's publisher.
func (s *straggler) takeOver() *broker.Publisher {
	s.lease.lost.Store(true)
	b := s.fixture.Connect()
	must(s.fixture.t, s.fixture.stream(b).Fence(s.fixture.t.Context(), "ours", s.lease.id))
	return s.fixture.publisher(b, &lease{id: "NEW"}, func(m *broker.Stored) bool { return m.Subject == "ours" })
}

func TestLateEventsAreRefused(t *testing.T) {
	for name, begin := range map[string]func(*straggler) error{
		"in the midst of a batch": func(s *straggler) error {
			defer s.arrive()
			return publish(s.fixture.t.Context(), s.Publisher, "A1", "A2")
		},
		"at the start of a batch": func(s *straggler) error { return store(s.fixture.t.Context(), s.Publisher, "A1", "A2") },
	} {
		t.Run(name, func(t *testing.T) {
			eachMethod(t, jetstream.StreamConfig{Duplicates: forgetful}, func(t *testing.T, l *fixture) {
				old := l.straggler()
				must(t, begin(old))
				old.stall("A3", "A4")
				must(t, store(t.Context(), old.takeOver(), "A3", "A4", "A5"))
				l.forget()
				old.arrive()
				l.want(records(1, 5)...)
			})
		})
	}
}

func TestAnEventThatLandsAfterTheRecoveryIsNoticed(t *testing.T) {
	eachMethod(t, jetstream.StreamConfig{Duplicates: forgetful}, func(t *testing.T, l *fixture) {
		old := l.straggler()
		must(t, store(t.Context(), old.Publisher, "A1"))
		old.stall("A2")
		successor := old.takeOver()
		old.arrive()
		l.forget()
		wantError(t, store(t.Context(), successor, "A2"), "arrived late")
		l.want("A1", "A2")
	})
}

func TestALateBatchIsRefusedOnACrowdedStream(t *testing.T) {
	l := newFixture(t, natstest.Start(t), jetstream.StreamConfig{AllowBatchPublish: true})
	old := l.straggler()
	old.lease.onCheck = l.intrude
	must(t, store(t.Context(), old.Publisher, "A1"))
	must(t, store(t.Context(), old.Publisher, "A2"))
	old.stall("A3")
	// The successor's A3 is not the first of its batch, so it has no id for the late one to be a duplicate of.
	must(t, store(t.Context(), old.takeOver(), "B1", "A3", "A4"))
	old.arrive()
	l.want("A1", "A2", "B1", "A3", "A4")
}

func TestACrowdedStreamMayForgetIDs(t *testing.T) {
	l := newFixture(t, natstest.Start(t), jetstream.StreamConfig{AllowBatchPublish: true, Duplicates: forgetful})
	p := l.publisher(l.Connect(), &lease{id: "L"}, nil)
	for _, event := range records(1, 3) {
		l.forget()
		must(t, store(t.Context(), p, event))
	}
	l.want(records(1, 3)...)
}

func TestALateChainCannotJoinItsSuccessorsEvents(t *testing.T) {
	for name, c := range map[string]struct{ late, successor []string }{
		"leaving a gap":    {[]string{"A2", "B1", "A3"}, []string{"C1", "B1"}},
		"repeating a file": {[]string{"A2", "B1"}, []string{"B1", "A2"}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newFixture(t, natstest.Start(t), jetstream.StreamConfig{Duplicates: forgetful})
			old := l.straggler()
			must(t, store(t.Context(), old.Publisher, "A1"))
			old.stall(c.late...)
			successor := old.takeOver()
			must(t, store(t.Context(), successor, c.successor[0]))
			if name == "repeating a file" {
				l.forget()
				successor = l.publisher(l.Connect(), &lease{id: "NEW"}, nil)
			}
			must(t, store(t.Context(), successor, c.successor[1]))
			old.arrive()
			l.want("A1", c.successor[0], c.successor[1])
		})
	}
}

func TestFencingNoBatchIsHarmless(t *testing.T) {
	s := natstest.Start(t)
	s.Create(jetstream.StreamConfig{Name: "W", Subjects: []string{"a.*.>"}, AllowBatchPublish: true})
	stream, err := s.Connect().Stream(t.Context(), "W")
	must(t, err)
	must(t, stream.Fence(t.Context(), "a.*.>", "NONE"))
	if stored := s.Messages("a.*.>"); len(stored) > 0 {
		t.Errorf("a fence has stored %+v", stored[0])
	}
}

func TestALateAtomicBatchIsRefused(t *testing.T) {
	t.Parallel()
	l := newFixture(t, natstest.StartCluster(t), jetstream.StreamConfig{Replicas: 3, AllowAtomicPublish: true, Duplicates: forgetful})
	old := l.straggler()
	must(t, store(t.Context(), old.Publisher, "A1", "A2"))
	must(t, publish(t.Context(), old.Publisher, "A3", "A4", "A5"))
	old.link.Hold(true)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	wantError(t, store(stopped, old.Publisher), "canceled")
	must(t, store(t.Context(), old.takeOver(), "A3", "A4"))
	l.forget()
	old.arrive()
	l.want(records(1, 4)...)
}
