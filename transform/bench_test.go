package transform

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe/splitter"
)

const (
	benchHeader = "id,customer,city,sku,qty,price,day,note\n"
	benchRow    = "%[1]d,Customer %[1]d,Leeds,SKU-%05[1]d,3,19.90,2026-03-01,ring twice\n"
	benchObject = `{"id":%[1]d,"customer":"Customer %[1]d","city":"Leeds","sku":"SKU-%05[1]d","qty":3,"price":19.90,"day":"2026-03-01"}` + "\n"
	benchXML    = "<order><id>%[1]d</id><customer>Customer %[1]d</customer><city>Leeds</city><sku>SKU-%05[1]d</sku><qty>3</qty>" +
		"<price>19.90</price><day>2026-03-01</day></order>\n"
	benchRecords = 20_000
)

var fiveFields = []Field{
	{Name: "id", Type: Integer}, {Name: "price", Type: Decimal}, {Name: "qty", Type: Integer}, {Name: "sku"}, {Name: "day", Type: Date},
}

func repeatRecord(format string) string {
	var text []byte
	for i := range benchRecords {
		text = fmt.Appendf(text, format, i)
	}
	return string(text)
}

// drain reads a file to its end, and calls each for every event.
func drain(t testing.TB, r *Reader, each func()) {
	defer r.Close()
	for {
		record, err := r.Next()
		if err == io.EOF {
			return
		}
		if err != nil || record.Reject != "" {
			t.Fatal(err, record.Reject)
		}
		each()
	}
}

func BenchmarkTransform(b *testing.B) {
	table := benchHeader + repeatRecord(benchRow)
	for _, c := range []struct {
		name, file, content string
		split               splitter.Options
		options             Options
	}{
		{"plain", "a.csv", table, withHeader(), Options{}},
		{"typed", "a.csv", table, withHeader(), Options{Fields: fiveFields}},
		{"filtered", "a.csv", table, withHeader(), Options{Fields: fiveFields, FilterRecord: "${json.qty} > 1"}},
		{"schema", "a.csv", table, withHeader(), Options{Fields: fiveFields, Schema: []byte(`{"properties":{"qty":{"minimum":1}}}`)}},
		{"grouped", "a.csv", table, withHeader(), Options{GroupSize: 1000}},
		{"json", "a.jsonl", repeatRecord(benchObject), splitter.Options{}, Options{Fields: fiveFields}},
		{"xml", "a.xml", "<orders>" + repeatRecord(benchXML) + "</orders>", splitter.Options{XPath: "//order"}, Options{Fields: fiveFields}},
	} {
		b.Run(c.name, func(b *testing.B) {
			transformer := mustNew(b, c.split, c.options)
			b.SetBytes(int64(len(c.content)))
			b.ReportAllocs()
			for b.Loop() {
				drain(b, transformer.Split(Env{Name: c.file}, strings.NewReader(c.content)), func() {})
			}
			b.ReportMetric(float64(b.N)*benchRecords/b.Elapsed().Seconds(), "records/s")
		})
	}
}

// BenchmarkTrailer checks and reads a file of 2 GB, and reports the memory that the process has taken from the system.
func BenchmarkTrailer(b *testing.B) {
	block := []byte(repeatRecord(benchRow))
	blocks := 2_000_000_000 / len(block)
	transformer := mustNew(b, withHeader(), Options{Fields: fiveFields, Trailer: "T,${count},${sum:price}"})
	b.SetBytes(int64(blocks * len(block)))
	for b.Loop() {
		parts := []io.Reader{strings.NewReader(benchHeader)}
		for range blocks {
			parts = append(parts, bytes.NewReader(block))
		}
		want := blocks * benchRecords
		parts = append(parts, strings.NewReader(fmt.Sprintf("T,%d,%d\n", want, want/10*199)))
		events := 0
		drain(b, transformer.Split(Env{Name: "a.csv"}, io.MultiReader(parts...)), func() { events++ })
		if events != want {
			b.Fatalf("%d events, want %d", events, want)
		}
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/(1<<20), "MiB")
}
