package jsonsplit

import (
	"io"
	"runtime"
	"strings"
	"testing"
)

const order = `{"id":1234567,"customer":"Customer 4711","city":"Zürich","sku":"SKU-000123","qty":3,"price":19.95,` +
	`"placed":"2026-01-02T03:04:05Z","paid":true,"tags":["gift","express"]}`

// repeated is head, count times item, and tail, made as it is read.
type repeated struct {
	head, item, tail string
	count            int
}

func (r *repeated) Read(p []byte) (n int, err error) {
	for n < len(p) {
		switch {
		case r.head != "":
			m := copy(p[n:], r.head)
			n, r.head = n+m, r.head[m:]
		case r.count > 0:
			r.head, r.count = r.item, r.count-1
		case r.tail != "":
			r.head, r.tail = r.tail, ""
		default:
			return n, io.EOF
		}
	}
	return n, nil
}

func count(tb testing.TB, r *Reader) (n int) {
	defer r.Close()
	for ; ; n++ {
		if _, err := r.Next(); err == io.EOF {
			return n
		} else if err != nil {
			tb.Fatal(err)
		}
	}
}

func TestAllocationDoesNotGrowWithTheFile(t *testing.T) {
	const n = 16_000
	filler := strings.Repeat("1", 1000)
	orders := repeated{`{"data":{"orders":[`, `{"qty":1,"note":"` + filler + `"},`, `{"qty":1}]}}`, n}
	limits := roomy
	limits.Event, limits.Document = 64<<10, minWaiting
	for _, c := range []struct {
		name, path string
		input      repeated
		records    int
	}{
		{"elements", "$.data.orders[*]", orders, n + 1},
		{"filter", "$.data.orders[?@.qty > 0].note", orders, n},
		{"descendants", "$..orders[*]", orders, n + 1},
		{"descendant filter", "$..[?@.qty == 1]", orders, n + 1},
		{"lines", "$", repeated{"", `["` + filler + "\"]\n", "", n}, n},
		{"skipped string", "$.a", repeated{`{"x":"`, filler, `","a":1}`, n}, 1},
		{"skipped name", "$.a", repeated{`{"`, filler, `":0,"a":1}`, n}, 1},
		{"oversized number", "$[*]", repeated{`[`, filler, `,1]`, n}, 2},
		{"white space", "$", repeated{`[`, strings.Repeat(" ", 1000), `]`, n}, 1},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		records := count(t, compile(t, c.path).Reader(&c.input, false, limits))
		runtime.ReadMemStats(&after)
		if size, objects := after.TotalAlloc-before.TotalAlloc, after.Mallocs-before.Mallocs; records != c.records || size > 6<<20 || objects > n/10 {
			t.Errorf("%s: %d records of %d, with %d bytes in %d allocations", c.name, records, c.records, size, objects)
		}
	}
}

func BenchmarkSplit(b *testing.B) {
	const n = 300_000
	orders := repeated{`{"data":{"min":1,"orders":[`, order + ",", order + `]}}`, n - 1}
	indented := strings.NewReplacer(`,"`, ",\n      \"", `":`, `": `, "{", "\n    {\n      ", "}", "\n    }").Replace(order)
	lines := repeated{item: order + "\n", count: n}
	for _, c := range []struct {
		name, path string
		input      repeated
	}{
		{"elements", "$.data.orders[*]", orders},
		{"indented", "$[*]", repeated{"[", indented + ",", indented + "]", n - 1}},
		{"filter", "$.data.orders[?@.qty > 1 && @.city == 'Zürich']", orders},
		{"descendants", "$..orders[*]", orders},
		{"lines", "$", lines},
		{"field of lines", "$.id", lines},
		{"in memory", "$.data.orders[?@.qty > $.data.min]", orders},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := compile(b, c.path)
			b.SetBytes(int64(n * len(c.input.item)))
			b.ReportAllocs()
			for b.Loop() {
				input := c.input
				if got := count(b, p.Reader(&input, false, roomy)); got != n {
					b.Fatalf("%d records", got)
				}
			}
		})
	}
}

func BenchmarkTinyFile(b *testing.B) {
	p := compile(b, "$.orders[*]")
	b.ReportAllocs()
	for b.Loop() {
		count(b, p.Reader(strings.NewReader(`{"orders":[`+order+`]}`), false, roomy))
	}
}
