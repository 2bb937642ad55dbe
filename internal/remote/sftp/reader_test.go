package sftp

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/sftptest"
)

const longFile = readWindow + 5*blockSize + 17

func wantContent(t testing.TB, r io.Reader, want []byte) {
	t.Helper()
	got, err := io.ReadAll(r)
	check(t, err)
	if !bytes.Equal(got, want) {
		t.Fatalf("read %d bytes that are not the %d wanted", len(got), len(want))
	}
}

func TestReadWholeFiles(t *testing.T) {
	for name, o := range map[string]sftptest.Options{
		"in-process": {}, "openssh": {Kind: sftptest.OpenSSH}, "proftpd": {Kind: sftptest.ProFTPD},
		"short reads":           {MaxRead: 10_000},
		"mailbox":               {ReadOnce: true, NoStatWhileOpen: true, MaxRead: 20_000},
		"openssh without fstat": {Kind: sftptest.OpenSSH, SFTPFlags: "-P fstat"},
	} {
		for _, maxRequests := range []int{1, 64} {
			t.Run(fmt.Sprint(name, " ", maxRequests), func(t *testing.T) {
				s := sftptest.Start(t, o)
				options := optionsFor(s)
				options.MaxRequests = maxRequests
				c := connect(t, options)
				for _, size := range []int{longFile, 0, 1, 500, blockSize, blockSize + 1, readWindow} {
					s.Put(fmt.Sprint(size), noise(size))
					wantContent(t, open(t, c, fmt.Sprint(size)), noise(size))
				}
			})
		}
	}
}

func TestReaderIsAGoodReadSeeker(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{MaxRead: 700})
	s.Put("a", noise(3000))
	check(t, iotest.TestReader(open(t, connect(t, optionsFor(s)), "a"), noise(3000)))
}

func TestAnySeeksAndReadsGiveTheFilesBytes(t *testing.T) {
	servers := []*sftptest.Server{sftptest.Start(t, sftptest.Options{}), sftptest.Start(t, sftptest.Options{MaxRead: 5000})}
	conns := map[[2]int]*Conn{}
	for i, s := range servers {
		for _, maxRequests := range []int{1, 3, 64} {
			o := optionsFor(s)
			o.MaxRequests = maxRequests
			conns[[2]int{i, maxRequests}] = connect(t, o)
		}
	}
	all := noise(10 * blockSize)
	rapid.Check(t, func(rt *rapid.T) {
		i := rapid.IntRange(0, 1).Draw(rt, "server")
		c := conns[[2]int{i, rapid.SampledFrom([]int{1, 3, 64}).Draw(rt, "maxRequests")}]
		c.readSize.Store(blockSize)
		place := func(label string) int {
			return rapid.IntRange(0, 9).Draw(rt, label)*blockSize + rapid.IntRange(0, blockSize).Draw(rt, label)
		}
		data := all[:place("size")]
		servers[i].Put("a", data)
		r := open(t, c, "a")
		defer r.Close()
		for range rapid.IntRange(1, 6).Draw(rt, "steps") {
			from, length := place("from"), place("length")/3
			_, err := r.Seek(int64(from), io.SeekStart)
			check(t, err)
			got, err := io.ReadAll(io.LimitReader(r, int64(length)))
			if want := data[min(from, len(data)):min(from+length, len(data))]; err != nil || !bytes.Equal(got, want) {
				rt.Fatalf("read %d bytes, want %d; error %v", len(got), len(want), err)
			}
		}
	})
}

func TestSeekIntoTheGapOfAShortAnswer(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{MaxRead: 2000})
	o := optionsFor(s)
	o.MaxRequests = 2
	// A long file, of which the last piece has been asked for and is not yet known to be short.
	data := noise(3 * blockSize)
	s.Put("a", data)
	r := open(t, connect(t, o), "a")
	<-r.started
	r.fetch.request(r.fetch.size)
	from, err := r.Seek(-10, io.SeekEnd)
	check(t, err)
	wantContent(t, r, data[from:])
}

func TestStatOverrulesAWrongFstat(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	then := time.Unix(1_700_000_000, 0)
	s.PutAt("a", noise(500), time.Unix(0, 0))
	s.OnRequest(func(r sftptest.Request) error {
		if r.Op == sftptest.Stat && s.Requests(sftptest.Stat) == 2 {
			return os.Chtimes(s.Path("a"), then, then)
		}
		return nil
	})
	r, err := connect(t, optionsFor(s)).Open(t.Context(), "a", 500, then)
	check(t, err)
	defer r.Close()
	wantContent(t, r, noise(500))
}

func TestResumingFetchesLittleOfTheStart(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{ReadOnce: true})
	link, data := sftptest.StartLink(t, s.Addr, 0), noise(2*readWindow)
	s.Put("a", data)
	o := optionsFor(s)
	o.Addr = link.Addr
	r := open(t, connect(t, o), "a")
	from, err := r.Seek(-1000, io.SeekEnd)
	check(t, err)
	wantContent(t, r, data[from:])
	if link.Received() > 2*headStart {
		t.Errorf("received %d bytes", link.Received())
	}
}

func TestAnotherVersionGivesNoBytes(t *testing.T) {
	then := time.Unix(1_700_000_000, 0)
	for name, o := range map[string]sftptest.Options{
		"openssh": {Kind: sftptest.OpenSSH}, "proftpd": {Kind: sftptest.ProFTPD}, "in-process": {}, "no fstat": {NoStatWhileOpen: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := sftptest.Start(t, o)
			c := connect(t, optionsFor(s))
			refuses := func(size int, modTime time.Time) {
				t.Helper()
				r, err := c.Open(t.Context(), "a", int64(size), modTime)
				check(t, err)
				defer r.Close()
				n, err := r.Read(make([]byte, 10))
				wantError(t, err, remote.ErrChanged, "read a")
				wantEqual(t, "bytes", n, 0)
			}
			for _, size := range []int{1, 500, longFile} {
				s.PutAt("a", noise(size), then)
				refuses(size-1, then)
				refuses(size+1, then)
				if !o.NoStatWhileOpen {
					refuses(size, then.Add(time.Second))
				}
			}
			wantEqual(t, "read size", c.readSize.Load(), blockSize)
		})
	}
}

func TestChangeDuringTheReadWithholdsTheEnd(t *testing.T) {
	for name, change := range map[string]func(string) error{
		"grown":     func(path string) error { return os.Truncate(path, longFile+1) },
		"shrunk":    func(path string) error { return os.Truncate(path, longFile-100) },
		"rewritten": func(path string) error { return os.WriteFile(path, make([]byte, longFile), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			sftptest.Each(t, func(t *testing.T, s *sftptest.Server) {
				s.Put("a", noise(longFile))
				r := open(t, connect(t, optionsFor(s)), "a")
				_, err := r.Read(make([]byte, 1))
				check(t, err)
				check(t, change(s.Path("a")))
				_, err = io.ReadFull(r, make([]byte, longFile-1))
				wantError(t, err, remote.ErrChanged)
			})
		})
	}
}

func TestLostConnectionIsNoEndOfFile(t *testing.T) {
	sftptest.Each(t, func(t *testing.T, s *sftptest.Server) {
		link := sftptest.StartLink(t, s.Addr, 0)
		s.Put("a", noise(longFile))
		o := optionsFor(s)
		o.Addr = link.Addr
		c := connect(t, o)
		link.CutAfter(longFile / 2)
		_, err := io.ReadAll(open(t, c, "a"))
		wantError(t, err, remote.ErrConnection, "read a")
	})
}

func TestMissingFileIsReportedByRead(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	r, err := connect(t, optionsFor(s)).Open(t.Context(), "a", 0, time.Time{})
	check(t, err)
	defer r.Close()
	_, err = r.Read(nil)
	wantError(t, err, fs.ErrNotExist, "read a")
}

func TestSmallFileIsFetchedAndClosedUnasked(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	s.Put("a", noise(500))
	c := connect(t, optionsFor(s))
	r := open(t, c, "a")
	eventually(t, "closed", func() bool { return s.Requests(sftptest.Close) == 1 })
	s.Stop()
	<-c.Done()
	wantContent(t, r, noise(500))
	wantEqual(t, "requests, one of them the test's stat", c.lastID, 5)
}

func TestShortReadsStayPipelined(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{MaxRead: 10_000})
	s.Put("a", noise(2*readWindow))
	c := connect(t, optionsFor(s))
	r := open(t, c, "a")
	_, err := io.CopyN(io.Discard, r, readWindow+headStart)
	check(t, err)
	if ahead := r.fetch.next - r.pos; ahead < 60*10_000 {
		t.Errorf("only %d bytes are asked for ahead", ahead)
	}
	_, err = io.Copy(io.Discard, r)
	check(t, err)
	if reads, least := s.Requests(sftptest.Read), 2*readWindow/10_000; reads > least*5/4 {
		t.Errorf("%d reads where %d would do", reads, least)
	}
}

func TestMaxRequestsBoundsRequestsInFlight(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	o := optionsFor(s)
	o.MaxRequests = 3
	c := connect(t, o)
	resume := stall(s, sftptest.Stat)
	var stats sync.WaitGroup
	for range 10 {
		stats.Go(func() {
			if _, err := c.Stat(t.Context(), "."); err != nil {
				t.Error(err)
			}
		})
	}
	eventually(t, "three in flight", func() bool { return inFlight(c) == 3 })
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	wantError(t, c.Remove(brief, "a"), context.DeadlineExceeded)
	wantEqual(t, "in flight", inFlight(c), 3)
	resume()
	stats.Wait()
	wantEqual(t, "removes sent", s.Requests(sftptest.Remove), 0)
}

func TestOneRequestMeansOneOpenFile(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	s.OnRequest(func(r sftptest.Request) error {
		if (r.Op == sftptest.Open || r.Op == sftptest.Create) && s.OpenFiles() > 0 {
			t.Errorf("%s of %s while another file is open", r.Op, r.Path)
		}
		return nil
	})
	o, data := optionsFor(s), noise(5*blockSize)
	o.MaxRequests = 1
	c := connect(t, o)
	wantEqual(t, "limit", c.MaxOpenFiles(), 1)
	s.Put("a", data)
	s.Put("b", data)
	a, b := open(t, c, "a"), open(t, c, "b")
	_, err := b.Read(make([]byte, 1)) // out of order, and then stalled
	check(t, err)
	_, err = c.List(t.Context(), ".")
	check(t, err)
	var others sync.WaitGroup
	others.Go(func() { wantContent(t, a, data) })
	others.Go(func() { check(t, writeFile(t.Context(), c, "c", data)) })
	wantContent(t, b, data[1:])
	others.Wait()
}

func TestAbandonedOpenLeaksNoHandle(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	s.Put("a", noise(longFile))
	c := connect(t, optionsFor(s))
	resume := stall(s, sftptest.Open)
	r := open(t, c, "a")
	eventually(t, "asked", func() bool { return s.Requests(sftptest.Open) == 1 })
	check(t, r.Close())
	_, err := r.Read(nil)
	wantError(t, err, fs.ErrClosed)
	resume()
	check(t, c.Remove(t.Context(), "a")) // waits for the close
	wantEqual(t, "closes", s.Requests(sftptest.Close), 1)
	wantEqual(t, "paths remembered", len(c.closing), 0)
}
