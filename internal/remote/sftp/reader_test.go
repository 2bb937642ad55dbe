package sftp

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"

	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

const longFile = maxWindow + 5*blockSize + 17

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
		"mailbox":               {Mailbox: true, ReadOnce: true, MaxRead: 20_000},
		"no stat while open":    {NoStatWhileOpen: true},
		"size 0":                {ReportedSize: func(int64) int64 { return 0 }},
		"size too small":        {ReportedSize: func(n int64) int64 { return n / 2 }},
		"size too large":        {ReportedSize: func(n int64) int64 { return 2*n + 1 }, Mailbox: true},
		"minutes and paths":     {ListsMinutes: true, ListsPaths: true, OpenLimit: 1},
		"openssh without fstat": {Kind: sftptest.OpenSSH, SFTPFlags: "-P fstat"},
	} {
		for _, maxRequests := range []int{1, 64} {
			t.Run(fmt.Sprint(name, " ", maxRequests), func(t *testing.T) {
				s := sftptest.Start(t, o)
				options := optionsFor(s)
				options.MaxRequests = maxRequests
				c := connect(t, options)
				for _, size := range []int{longFile, 0, 1, 500, blockSize, blockSize + 1, maxWindow} {
					s.Put(fmt.Sprint(size), noise(size))
					r := openListed(t, c, fmt.Sprint(size))
					wantContent(t, r, noise(size))
					wantEqual(t, "size", r.End().Size, int64(size))
					if r.End().Stat == nil && !o.Mailbox {
						t.Error("no stat")
					}
				}
			})
		}
	}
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

func TestResumingFetchesLittleOfTheStart(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{ReadOnce: true})
	link, data := sftptest.StartLink(t, s.Addr, 0), noise(2*maxWindow)
	s.Put("a", data)
	o := optionsFor(s)
	o.Addr = link.Addr
	r := open(t, connect(t, o), "a")
	from, err := r.Seek(int64(len(data))-1000, io.SeekStart)
	check(t, err)
	wantContent(t, r, data[from:])
	if link.Received() > 2*prefetchSize {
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
				refuses(size, then.Add(time.Second))
			}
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

func TestDisconnectDoesNotWaitForAFileThatIsOpenedAhead(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	s.Put("a", noise(longFile))
	c := connect(t, optionsFor(s))
	r := open(t, c, "a")
	eventually(t, "the start of the file", func() bool { return c.fileBytes.Load() >= prefetchSize })
	c.close()
	_, err := io.ReadAll(r)
	wantError(t, err, remote.ErrConnection)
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
	wantEqual(t, "requests, one of them the test's stat", c.started, 6)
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
	wantEqual(t, "limit", c.handles.habits.openLimit.Load(), 1)
	s.Put("a", data)
	s.Put("b", data)
	a, b := open(t, c, "a"), open(t, c, "b")
	_, err := b.Read(make([]byte, 1)) // out of order, and then stalled
	check(t, err)
	var others sync.WaitGroup
	others.Go(func() {
		_, err := c.List(t.Context(), ".")
		check(t, err)
	})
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

func TestFileThatIsReplacedDuringTheReadIsReadWhole(t *testing.T) {
	sftptest.Each(t, func(t *testing.T, s *sftptest.Server) {
		for _, newSize := range []int{5, 2 * longFile} {
			s.Put("a", noise(longFile))
			r := open(t, connect(t, optionsFor(s)), "a")
			_, err := r.Read(make([]byte, 1))
			check(t, err)
			s.Put("a", noise(newSize))
			wantContent(t, r, noise(longFile)[1:])
			wantEqual(t, "size in the stat", r.End().Stat.Size, longFile)
		}
	})
}

func TestDisagreeingListingCostsOneMoreAndHidesNoChange(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{ListsMinutes: true})
	then := time.Unix(1_700_000_010, 0)
	for i := range 50 {
		s.PutAt(fmt.Sprint(i), noise(100), then)
	}
	c := connect(t, optionsFor(s))
	for _, r := range openAll(t, c) {
		wantContent(t, r, noise(100))
		wantEqual(t, "time in the stat", r.End().Stat.ModTime, then)
	}
	wantEqual(t, "listings", s.Requests(sftptest.List), 2)

	r, err := c.Open(t.Context(), "0", 99, then.Truncate(time.Minute))
	check(t, err)
	defer r.Close()
	_, err = r.Read(make([]byte, 1))
	wantError(t, err, remote.ErrChanged)
}

func TestZeroTimeComparesSizesOnly(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	s.Put("a", noise(longFile))
	r, err := connect(t, optionsFor(s)).Open(t.Context(), "a", longFile, time.Time{})
	check(t, err)
	defer r.Close()
	_, err = r.Read(make([]byte, 1))
	check(t, err)
	check(t, os.Chtimes(s.Path("a"), time.Now(), time.Now()))
	wantContent(t, r, noise(longFile)[1:])
}

func TestRequestsReachOpenSSHInOrderAndWithoutFstat(t *testing.T) {
	log := t.TempDir() + "/requests"
	s := sftptest.Start(t, sftptest.Options{Kind: sftptest.OpenSSH, RequestLog: log})
	c := connect(t, optionsFor(s))
	check(t, writeFile(t.Context(), c, "a", noise(longFile)))
	wantContent(t, open(t, c, "a"), noise(longFile))
	text, err := os.ReadFile(log)
	check(t, err)
	wantEqual(t, "fstat is sent", bytes.Contains(text, []byte("fstat")), false)
	for _, request := range []string{"write", "read"} {
		next := 0
		for _, match := range regexp.MustCompile(request+` "[^"]*" \(handle \d+\) off (\d+) len (\d+)`).FindAllSubmatch(text, -1) {
			wantEqual(t, "offset of a "+request, string(match[1]), strconv.Itoa(next))
			length, err := strconv.Atoi(string(match[2]))
			check(t, err)
			next += length
		}
		if next < longFile {
			t.Errorf("the log shows a %s of only %d bytes", request, next)
		}
	}
}

func TestFilesAreReadAheadOnlyOnceOneHasStayed(t *testing.T) {
	for _, mailbox := range []bool{true, false} {
		s := sftptest.Start(t, sftptest.Options{Mailbox: mailbox})
		for i := range 10 {
			s.Put(fmt.Sprint(i), noise(100))
		}
		server := newServer(t, optionsFor(s))
		c, err := server.Connect(t.Context())
		check(t, err)
		readers := openAll(t, c.(*Conn))
		wantContent(t, readers[0], noise(100))
		if !mailbox {
			eventually(t, "all are fetched", func() bool { return s.Requests(sftptest.Close) == 10 })
			continue
		}
		eventually(t, "the stat after the close", func() bool { return s.Requests(sftptest.Stat) == 2 })
		wantContent(t, readers[1], noise(100))
		server.Disconnect()
		wantEqual(t, "files left", len(s.Files("")), 8)
	}
}

func TestOpenSSHIsNoMailbox(t *testing.T) {
	server := newServer(t, optionsFor(sftptest.Start(t, sftptest.Options{Kind: sftptest.OpenSSH})))
	_, err := server.Connect(t.Context())
	check(t, err)
	wantEqual(t, "keeps files", server.habits.keepsFiles.Load(), true)
}
