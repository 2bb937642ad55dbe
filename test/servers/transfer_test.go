//go:build unix

package servers

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// putOrders puts many small files and one that is longer than the read-ahead. It returns their names and their rows.
func (w *world) putOrders() (names []string, rows int) {
	for i := range 30 {
		n := 5
		if i == 10 {
			n = 22_000
		}
		names = append(names, fmt.Sprintf("%02d.csv", i))
		w.server.put("in/"+names[i], orders(rows, n))
		rows += n
	}
	w.server.put("in/.keep", nil) // an object store has no empty folders
	// In a later second, a rename that copies gives a file another time.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	return names, rows
}

func TestSourceMoves(t *testing.T) {
	onEveryServer(t, func(w *world) {
		names, rows := w.putOrders()
		w.source("orders", "in", options{"move": "../done", "ignoreHeaderLine": true})
		w.once()
		w.once()
		w.wantEvents(rows)
		want(w.t, "files left", w.server.files("in"), ".keep")
		want(w.t, "files moved", w.server.files("done"), names...)
	})
}

func TestSourceDeletes(t *testing.T) {
	onEveryServer(t, func(w *world) {
		_, rows := w.putOrders()
		w.source("orders", "in", options{"delete": true, "ignoreHeaderLine": true})
		w.once()
		w.once()
		w.wantEvents(rows)
		want(w.t, "files left", w.server.files("in"), ".keep")
	})
}

func TestSink(t *testing.T) {
	onEveryServer(t, func(w *world) {
		_, rows := w.putOrders()
		w.source("orders", "in", options{"ignoreHeaderLine": true})
		w.sink("export", "out/today", options{"rotateEvents": 10_000})
		wantWords(w.t, w.exits(0, "check"), "00.csv", "will be created")
		w.once()
		w.once()
		names := w.server.files("out")
		want(w.t, fmt.Sprint("number of files in ", names), []int{len(names)}, 3)
		var lines []string
		for _, name := range names {
			lines = append(lines, strings.Fields(string(w.server.read("out/"+name)))...)
		}
		want(w.t, "lines", lines, events(rows)...)
	})
}

func TestRelay(t *testing.T) {
	onEveryServer(t, func(w *world) {
		random := rand.NewChaCha8([32]byte{})
		files := map[string][]byte{"empty.bin": nil, "long.bin": make([]byte, 5<<20+1), "short.bin": make([]byte, 100)}
		for name, data := range files {
			_, _ = random.Read(data)
			w.server.put("in/"+name, data)
		}
		w.server.put("in/.keep", nil) // an object store has no empty folders
		w.source("fetch", "in", options{"fileType": "binary", "move": "../done"})
		w.sink("deliver", "out", options{"fileType": "binary"})
		w.once()
		want(w.t, "files relayed", w.server.files("out"), "empty.bin", "long.bin", "short.bin")
		for name, data := range files {
			if !bytes.Equal(w.server.read("out/"+name), data) {
				w.t.Errorf("%s differs", name)
			}
		}
	})
}
