package splitter_test

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"testing"
)

// feed is a file of orders in one format. Each item is formatted from an order's number.
type feed struct {
	name, head, item, tail string
	options                options
}

var feeds = []feed{
	{"csv", "id,customer,city,sku,quantity,price,placed,note\n",
		"%d,Customer %[1]d,Zürich,SKU-%05[1]d,3,19.90,2026-03-01T10:15:00Z,\"door 4, ring twice\"\n", "", header},
	{"json", `{"orders":[`,
		`{"id":%d,"customer":"Customer %[1]d","city":"Zürich","sku":"SKU-%05[1]d","quantity":3,"price":19.90,"placed":"2026-03-01T10:15:00Z","note":"door 4, ring twice"},` + "\n",
		`{}]}`, options{JSONPath: "$.orders[*]"}},
	{"xml", "<orders>\n",
		`<order id="%d"><customer>Customer %[1]d</customer><city>Zürich</city><sku>SKU-%05[1]d</sku><quantity>3</quantity><price>19.90</price>` +
			"<placed>2026-03-01T10:15:00Z</placed><note>door 4, ring twice</note></order>\n",
		"</orders>", options{XPath: "/orders/order"}},
}

func (f feed) items(n int) (block []byte) {
	for i := range n {
		block = fmt.Appendf(block, f.item, i)
	}
	return block
}

// stream gives a file of about size bytes, and its true size, without holding it.
func (f feed) stream(size int64) (io.Reader, int64) {
	block := f.items(5000)
	parts := []io.Reader{strings.NewReader(f.head)}
	blocks := size / int64(len(block))
	for range blocks {
		parts = append(parts, bytes.NewReader(block))
	}
	return io.MultiReader(append(parts, strings.NewReader(f.tail))...), blocks*int64(len(block)) + int64(len(f.head)+len(f.tail))
}

// memoryInUse is all that the runtime has from the system and has not given back.
func memoryInUse() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}

func BenchmarkSplit(b *testing.B) {
	for _, f := range feeds {
		for _, size := range []struct {
			name  string
			bytes int64
		}{{"200MB", 200e6}, {"2GB", 2e9}} {
			b.Run(f.name+"/"+size.name, func(b *testing.B) {
				defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
				debug.FreeOSMemory()
				b.ReportAllocs()
				s, peak := newSplitter(b, f.options), uint64(0)
				for b.Loop() {
					file, n := f.stream(size.bytes)
					b.SetBytes(n)
					r := s.Split("orders."+f.name, file)
					for record, err := r.Next(); err != io.EOF; record, err = r.Next() {
						if err != nil || record.Reject != "" {
							b.Fatal(err, record.Reject)
						}
						if record.Number%10_000 == 0 {
							peak = max(peak, memoryInUse())
						}
					}
					check(b, r.Close())
				}
				b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
			})
		}
	}
}

func BenchmarkSmallFile(b *testing.B) {
	for _, f := range feeds {
		b.Run(f.name, func(b *testing.B) {
			s, file := newSplitter(b, f.options), f.head+string(f.items(5))+f.tail
			b.ReportAllocs()
			for b.Loop() {
				r := s.Split("orders."+f.name, strings.NewReader(file))
				for _, err := r.Next(); err != io.EOF; _, err = r.Next() {
					check(b, err)
				}
				check(b, r.Close())
			}
		})
	}
}
