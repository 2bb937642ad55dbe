package sftp

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

// nearAndFar runs a benchmark against OpenSSH on loopback, and again at a round trip of 20 ms.
func nearAndFar(b *testing.B, prepare func(*sftptest.Server), run func(*testing.B, *Conn)) {
	for _, rtt := range []time.Duration{0, 20 * time.Millisecond} {
		b.Run(rtt.String(), func(b *testing.B) {
			s := sftptest.Start(b, sftptest.Options{Kind: sftptest.OpenSSH})
			prepare(s)
			o := optionsFor(s)
			if rtt > 0 {
				o.Addr = sftptest.StartLink(b, s.Addr, rtt).Addr
			}
			c := connect(b, o)
			b.ReportAllocs()
			for b.Loop() {
				run(b, c)
			}
		})
	}
}

func thousandFiles(s *sftptest.Server) {
	for i := range 1000 {
		s.Put(fmt.Sprint(i), noise(500))
	}
}

func BenchmarkListThousand(b *testing.B) {
	nearAndFar(b, thousandFiles, func(b *testing.B, c *Conn) {
		_, err := c.List(b.Context(), ".")
		check(b, err)
	})
}

func BenchmarkListAndReadThousand(b *testing.B) {
	nearAndFar(b, thousandFiles, func(b *testing.B, c *Conn) {
		entries, err := c.List(b.Context(), ".")
		check(b, err)
		const ahead = 256
		var readers []remote.Reader
		for i := range entries {
			for _, e := range entries[len(readers):min(i+ahead, len(entries))] {
				r, err := c.Open(b.Context(), e.Name, e.Size, e.ModTime)
				check(b, err)
				readers = append(readers, r)
			}
			_, err := io.Copy(io.Discard, readers[i])
			check(b, err)
			check(b, readers[i].Close())
		}
	})
}

const benchmarkSize = 64 << 20

func BenchmarkRead(b *testing.B) {
	nearAndFar(b, func(s *sftptest.Server) { s.Put("a", noise(benchmarkSize)) }, func(b *testing.B, c *Conn) {
		b.SetBytes(benchmarkSize)
		_, err := io.Copy(io.Discard, open(b, c, "a"))
		check(b, err)
	})
}

func BenchmarkWrite(b *testing.B) {
	data := noise(benchmarkSize)
	nearAndFar(b, func(*sftptest.Server) {}, func(b *testing.B, c *Conn) {
		b.SetBytes(benchmarkSize)
		check(b, writeFile(b.Context(), c, "a", data))
	})
}
