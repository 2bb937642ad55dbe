//go:build unix

package splitter_test

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"
)

// processorTime is what this process has used so far. Unlike the clock, it does not depend on the machine's load.
func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// ediFeed is one interchange of orders. Its tail is formatted from their number.
type ediFeed struct{ name, head, order, tail string }

var ediFeeds = []ediFeed{
	{"x12", isa + gs,
		"ST*850*0001~\nBEG*00*SA*PO-1001**20260301~\nREF*DP*038~\nN1*ST*Customer 1001*92*0003947268292~\nN3*31875 Solon Road~\nN4*Solon*OH*44139~\n" +
			strings.Repeat("PO1*1*120*EA*9.25*TE*CB*065322-117*PR*RO*VN*AB3542~\nPID*F****Small widget~\n", 3) + "CTT*3~\nSE*14*0001~\n",
		"GE*%d*7~IEA*1*20~"},
	{"edifact", "UNB+UNOC:3+ACME+SHOP+260301:1015+R1'",
		"UNH+1+ORDERS:D:96A:UN'BGM+220+PO-1001+9'DTM+137:20260301:102'NAD+BY+5400110000009::9++O?'Neill+Bahnhofstrasse 4+Z\xfcrich++8001+CH'" +
			strings.Repeat("LIN+1++5400111864181:EN'IMD+F++:::Small widget'QTY+21:120'PRI+AAA:9.25'", 3) + "UNS+S'UNT+18+1'",
		"UNZ+%d+R1'"},
}

// stream gives a file of about size bytes without holding it.
func (f ediFeed) stream(size int64) io.Reader {
	const orders = 1000
	block := strings.Repeat(f.order, orders)
	blocks := size / int64(len(block))
	parts := []io.Reader{strings.NewReader(f.head)}
	for range blocks {
		parts = append(parts, strings.NewReader(block))
	}
	return io.MultiReader(append(parts, strings.NewReader(fmt.Sprintf(f.tail, blocks*orders)))...)
}

// measure splits the file that open gives on one core, reports the peak of memory, and returns the processor time of one run.
func measure(b *testing.B, name string, open func() io.Reader) time.Duration {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	debug.FreeOSMemory()
	s, peak := newSplitter(b, options{}), uint64(0)
	start := processorTime(b)
	for b.Loop() {
		r := s.Split(name, open())
		for record, err := r.Next(); err != io.EOF; record, err = r.Next() {
			if err != nil || record.Reject != "" {
				b.Fatal(err, record.Reject)
			}
			if record.Number%10_000 == 1 {
				peak = max(peak, memoryInUse())
			}
		}
		check(b, r.Close())
	}
	b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
	return (processorTime(b) - start) / time.Duration(b.N)
}

func BenchmarkEDI(b *testing.B) {
	for _, f := range ediFeeds {
		for _, megabytes := range []int64{200, 2000} {
			b.Run(fmt.Sprintf("%s/%dMB", f.name, megabytes), func(b *testing.B) {
				used := measure(b, "orders.edi", func() io.Reader { return f.stream(megabytes * 1e6) })
				b.ReportMetric(float64(megabytes)/used.Seconds(), "MB/cpu-s")
			})
		}
	}
}
