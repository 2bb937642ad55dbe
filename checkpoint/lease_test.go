package checkpoint_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func candidate(timeout time.Duration) checkpoint.Candidate {
	return checkpoint.Candidate{Workflow: "w", Timeout: timeout, Board: &health.Board{}}
}

func (p process) acquire(t *testing.T, c checkpoint.Candidate) *checkpoint.Lease {
	t.Helper()
	lease, err := p.Acquire(t.Context(), c)
	must(t, err)
	t.Cleanup(lease.Release)
	return lease
}

// A lease of this length is renewed every two seconds, and outlasts any stall of a busy machine.
const sturdy = 10 * time.Second

func TestAReleasedLeaseIsTakenAtOnce(t *testing.T) {
	s := natstest.Start(t)
	first := join(t, s).acquire(t, candidate(time.Hour))
	c := candidate(time.Hour)
	c.Standby = func(leader checkpoint.Holder) {
		if leader.ID != first.ID() || first.Check() != nil {
			t.Errorf("standing by for %+v", leader)
		}
		first.Release()
	}
	if second := join(t, s).acquire(t, c); first.Check() == nil || second.ID() == first.ID() {
		t.Error("both leases hold")
	}
}

func TestALeaseThatIsRenewedIsNotTaken(t *testing.T) {
	t.Parallel()
	s, c := natstest.Start(t), candidate(sturdy)
	leader := join(t, s).acquire(t, c)
	c.Yield = true
	_, err := join(t, s).Acquire(t.Context(), c)
	wantIs(t, err, checkpoint.ErrLed)
	must(t, leader.Check())
}

func TestALeaderThatIsCutOffStopsBeforeAnotherStarts(t *testing.T) {
	t.Parallel()
	s := natstest.Start(t)
	old := join(t, s)
	first := old.acquire(t, candidate(time.Second))
	old.link.Hold(true)
	second := join(t, s).acquire(t, candidate(time.Hour))
	wantIs(t, first.Check(), checkpoint.ErrLeaseLost)

	// Its renewals arrive late, and then it releases what is no longer its own.
	old.link.Hold(false)
	old.drain(t)
	first.Release()
	if holders, err := old.Holders(t.Context(), "w"); err != nil || len(holders) != 1 || holders[0].ID != second.ID() {
		t.Errorf("the holders are %+v, %v", holders, err)
	}
}

func TestALeaseSurvivesARenewalWhoseAnswerWasLost(t *testing.T) {
	t.Parallel()
	s := natstest.Start(t)
	lease, kv := join(t, s).acquire(t, candidate(sturdy)), bucketOf(t, s)
	// This is what such a renewal leaves: the holder's own record, under a revision that it does not know.
	stored, err := kv.Get(t.Context(), "lease.w.leader")
	must(t, err)
	unknown, err := kv.Put(t.Context(), stored.Key(), stored.Value())
	must(t, err)
	s.Await("a renewal", func(ctx context.Context) error {
		must(t, lease.Check())
		if now, err := kv.Get(ctx, stored.Key()); err != nil || now.Revision() == unknown {
			return errors.Join(err, errors.New("there is none"))
		}
		return nil
	})
}

func TestALeaseEndsWhenAnotherHasItsKey(t *testing.T) {
	t.Parallel()
	s := natstest.Start(t)
	lease := join(t, s).acquire(t, candidate(time.Second))
	_, err := bucketOf(t, s).PutString(t.Context(), "lease.w.leader", `{"format":1,"record":{"id":"OTHER"}}`)
	must(t, err)
	<-lease.Context().Done()
	wantIs(t, lease.Check(), checkpoint.ErrLeaseLost)
}

func TestALeaseEndsWithItsConnectionAndItsProcessNeedNotWait(t *testing.T) {
	s := natstest.Start(t)
	p := join(t, s)
	lease := p.acquire(t, candidate(time.Hour))
	p.link.Cut()
	<-lease.Context().Done()
	s.Await("a new connection", func(context.Context) error { return p.broker.Connected().Err() })
	must(t, p.acquire(t, candidate(time.Hour)).Check())
}

func TestPeersAreKnownUntilTheyAreDead(t *testing.T) {
	t.Parallel()
	s := natstest.Start(t)
	shared := func(p process, timeout time.Duration) *checkpoint.Lease {
		c := candidate(timeout)
		c.Shared = true
		return p.acquire(t, c)
	}
	dying := join(t, s)
	self, living, leaving, dead := shared(join(t, s), time.Hour), shared(join(t, s), time.Hour), shared(join(t, s), time.Hour), shared(dying, time.Second)
	if peers, err := self.Peers(t.Context()); err != nil || len(peers) != 3 || peers[self.ID()] {
		t.Fatalf("the peers are %v, %v", peers, err)
	}
	leaving.Release()
	dying.link.Freeze()
	s.Await("a peer to be found dead", func(ctx context.Context) error {
		peers, err := self.Peers(ctx)
		if err != nil || peers[dead.ID()] {
			return errors.Join(err, errors.New("it lives"))
		}
		if dead.Check() == nil || len(peers) != 1 || !peers[living.ID()] {
			t.Errorf("the peers are %v, and the dead one's lease says %v", peers, dead.Check())
		}
		return nil
	})
	if keys := s.Messages("$KV.kv.lease.>"); len(keys) != 2 {
		t.Errorf("%d leases are stored", len(keys))
	}
}

func TestALeaseIsRenewedWhileALargeMessageFillsTheLink(t *testing.T) {
	t.Parallel()
	s := natstest.Start(t)
	link := sftptest.StartLink(t, s.Addr, 0)
	b := natstest.Connect(t, "nats://"+link.Addr)
	store, err := checkpoint.Open(t.Context(), b, "kv")
	must(t, err)
	lease, err := store.Acquire(t.Context(), candidate(sturdy))
	must(t, err)
	defer lease.Release()
	link.Throttle(80_000) // at which a megabyte takes longer than the lease lasts
	arrivals, err := b.Conn().SubscribeSync("large")
	must(t, errors.Join(err, b.Conn().Flush()))
	must(t, s.JS.Conn().Publish("large", make([]byte, 1<<20)))
	_, err = arrivals.NextMsg(time.Minute)
	must(t, errors.Join(err, lease.Check()))
}
