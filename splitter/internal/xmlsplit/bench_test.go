package xmlsplit

import (
	"bytes"
	"fmt"
	"io"
	"testing"
)

func orders(n int, namespace string) []byte {
	doc := []byte(`<?xml version="1.0" encoding="UTF-8"?>` + "\n<orders" + namespace + ">\n")
	for i := range n {
		doc = fmt.Appendf(doc, `<order id="%d"><customer>Customer %d</customer><city>Leeds</city><sku>SKU-%05d</sku><qty>%d</qty>`+
			"<price>9.50</price><at>2026-03-01</at><note>ring</note></order>\n", i, i%997, i%9973, i%2)
	}
	return append(doc, "</orders>\n"...)
}

func count(t testing.TB, p *Path, src io.Reader) (n int) {
	r := p.Reader(src, "", roomy)
	defer r.Close()
	for ; ; n++ {
		if _, err := r.Next(); err == io.EOF {
			return n
		} else if err != nil {
			t.Fatal(err)
		}
	}
}

func BenchmarkSplit(b *testing.B) {
	for _, c := range []struct {
		name, path, namespace string
		orders                int
	}{
		{"descendant", "//order", "", 20_000},
		{"namespace", "//order", ` xmlns="urn:orders"`, 20_000},
		{"attribute-test", "/orders/order[@id > 5]", "", 20_000},
		{"content-test", "//order[qty > 0]", "", 20_000},
		{"in-memory", "//order[qty = ../order[2]/qty]", "", 20_000},
		{"xmlquery", "//order[qty > 0]/sku", "", 5_000},
		{"tiny-file", "//order", "", 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			p, doc := compile(b, c.path), orders(c.orders, c.namespace)
			b.SetBytes(int64(len(doc)))
			b.ReportAllocs()
			for b.Loop() {
				count(b, p, bytes.NewReader(doc))
			}
		})
	}
}

func BenchmarkContext(b *testing.B) {
	entries := bytes.Repeat([]byte(`<n><amt c="EUR">1.50</amt><text>some text</text><booked><day>2027-02-15</day></booked></n>`), 100)
	doc := []byte("<d>")
	for i := range 200 {
		doc = fmt.Appendf(doc, "<s><account><id>%d</id></account>%s</s>", i, entries)
	}
	doc = append(doc, "</d>"...)
	p := compile(b, "//n", "//s/account/id")
	b.SetBytes(int64(len(doc)))
	b.ReportAllocs()
	for b.Loop() {
		count(b, p, bytes.NewReader(doc))
	}
}

func TestRecordsAllocateNothing(t *testing.T) {
	doc := orders(2000, ` xmlns="urn:orders"`)
	for _, path := range []string{"//order", "//order[qty > 0 and contains(concat(city, sku), 'L')]", "//order/@id", "//sku/text()"} {
		p := compile(t, path)
		if n := testing.AllocsPerRun(2, func() { count(t, p, bytes.NewReader(doc)) }); n > 100 {
			t.Errorf("%s: %v allocations for 2000 records", path, n)
		}
	}
}
