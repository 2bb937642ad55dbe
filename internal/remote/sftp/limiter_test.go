package sftp

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"testing"

	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestFewerThanAHundredHandlesAreOpen(t *testing.T) {
	// With no size to go by, every file that is opened ahead keeps its handle.
	s := sftptest.Start(t, sftptest.Options{ReportedSize: func(int64) int64 { return 0 }})
	data := noise(2 * minWindow)
	for i := range 130 {
		s.Put(fmt.Sprint(i), data)
	}
	readers := openAll(t, connect(t, optionsFor(s)))
	eventually(t, "files are opened ahead", func() bool { return s.OpenFiles() > 90 })
	for _, r := range readers {
		wantContent(t, r, data)
	}
	if s.MostOpen() >= 100 {
		t.Errorf("%d handles were open", s.MostOpen())
	}
}

func TestReadersWritersAndListingsShareAServersLimit(t *testing.T) {
	sizes := []int{100, 0, 100, 3 * blockSize, 100, 100, longFile}
	for _, limit := range []int{1, 2, 4} {
		for habit, o := range map[string]sftptest.Options{
			"plain":   {},
			"minutes": {ListsMinutes: true},
			"size 0":  {ReportedSize: func(int64) int64 { return 0 }},
		} {
			t.Run(fmt.Sprint(limit, " ", habit), func(t *testing.T) {
				o.OpenLimit = limit
				s := sftptest.Start(t, o)
				for i := range 28 {
					s.Put(fmt.Sprintf("%02d", i), noise(sizes[i%len(sizes)]))
				}
				c := connect(t, optionsFor(s))
				readers := openAll(t, c)
				var others sync.WaitGroup
				for i := range 6 {
					others.Go(func() { check(t, writeFile(t.Context(), c, fmt.Sprint("out", i), noise(blockSize+i))) })
					others.Go(func() {
						_, err := c.List(t.Context(), ".")
						check(t, err)
					})
				}
				for i, r := range readers {
					wantContent(t, r, noise(sizes[i%len(sizes)]))
				}
				others.Wait()
			})
		}
	}
}

func TestLimitIsLearned(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{OpenLimit: 4})
	const files = 300
	for i := range files {
		s.Put(fmt.Sprint(i), noise(10))
	}
	server := newServer(t, optionsFor(s))
	c, err := server.Connect(t.Context())
	check(t, err)
	for _, r := range openAll(t, c.(*Conn)) {
		wantContent(t, r, noise(10))
	}
	if opens := s.Requests(sftptest.Open); server.MaxOpenFiles() > 16 || opens > 3*files {
		t.Errorf("the limit is taken for %d after %d opens", server.MaxOpenFiles(), opens)
	}
}

func TestUnreadableFileIsNoLimit(t *testing.T) {
	for name, refusal := range map[string]error{"forbidden": fs.ErrPermission, "locked": errors.New("in use")} {
		t.Run(name, func(t *testing.T) {
			s := sftptest.Start(t, sftptest.Options{})
			for i := range 150 {
				s.Put(fmt.Sprintf("%03d", i), noise(10))
			}
			s.OnRequest(func(r sftptest.Request) error {
				if r.Op == sftptest.Open && r.Path == "075" {
					return refusal
				}
				return nil
			})
			c := connect(t, optionsFor(s))
			for i, r := range openAll(t, c) {
				if i != 75 {
					wantContent(t, r, noise(10))
					continue
				}
				_, err := r.Read(make([]byte, 1))
				wantError(t, err, nil, refusal.Error())
			}
			wantEqual(t, "limit", c.handles.habits.openLimit.Load(), maxHandles)
		})
	}
}

func TestLimitRisesAgain(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	c := connect(t, optionsFor(s))
	c.handles.habits.openLimit.Store(1)
	for range 2 * firstProbeInterval {
		check(t, writeFile(t.Context(), c, "a", nil))
	}
	wantEqual(t, "limit", c.handles.habits.openLimit.Load(), 4)
}

func TestTryCreateDoesNotWaitForAnotherWriter(t *testing.T) {
	for name, maxRequests := range map[string]int{"the server's limit": 0, "maxRequests": 1} {
		t.Run(name, func(t *testing.T) {
			o := optionsFor(sftptest.Start(t, sftptest.Options{OpenLimit: 1}))
			o.MaxRequests = maxRequests
			c := connect(t, o)
			first, err := c.TryCreate(t.Context(), "a")
			check(t, err)
			_, err = c.TryCreate(t.Context(), "b")
			wantError(t, err, remote.ErrOpenLimit)
			check(t, first.Close())
			second, err := c.TryCreate(t.Context(), "b")
			check(t, err)
			check(t, second.Close())
		})
	}
}
