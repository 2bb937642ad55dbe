package sink

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/ProtonMail/go-crypto/openpgp/s2k"
	openpgp "github.com/ProtonMail/go-crypto/openpgp/v2"
	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	"github.com/sftpipe/sftpipe/splitter"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

// lockedKey writes a new PGP key that needs a passphrase.
func lockedKey(t *testing.T, passphrase string) (file string, key []byte) {
	t.Helper()
	entity, err := openpgp.NewEntity("partner", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	check(t, err)
	check(t, entity.EncryptPrivateKeys([]byte(passphrase), &packet.Config{S2KConfig: &s2k.Config{S2KCount: 1 << 16}}))
	var data bytes.Buffer
	check(t, entity.SerializePrivateWithoutSigning(&data, nil))
	file = filepath.Join(t.TempDir(), "key")
	check(t, os.WriteFile(file, data.Bytes(), 0o600))
	return file, data.Bytes()
}

// readBack splits the sink's files as a source would, and takes them away.
func (w *world) readBack(o splitter.Options) (events []string, err error) {
	split, err := splitter.New(o)
	if err != nil {
		return nil, err
	}
	for _, file := range w.collect() {
		name, content, _ := strings.Cut(file, "=")
		r := split.Split(name, strings.NewReader(content))
		record, err := r.Next()
		for ; err == nil; record, err = r.Next() {
			events = append(events, record.Reject+string(record.Payload))
		}
		if r.Close(); err != io.EOF {
			return events, err
		}
	}
	return events, nil
}

func TestASourceReadsBackTheSameEvents(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.WorkQueuePolicy)
	keyFile, key := lockedKey(t, "open sesame")
	text := rapid.StringOf(rapid.SampledFrom([]rune("ab1 ,;|\t\"'\r\n\\é")))
	rapid.Check(t, func(t *rapid.T) {
		format := rapid.SampledFrom(list("csv", "tsv", "json", "ndjson", "xml", "txt")).Draw(t, "format")
		read := splitter.Options{Charset: rapid.SampledFrom(list("UTF-8", "UTF-16", "windows-1252")).Draw(t, "charset")}
		seal := rapid.SampledFrom(list("", "", ".pgp", ".asc")).Draw(t, "seal")
		options := fmt.Sprintf("fileName: o.%s%s%s, charset: %s, rotateEvents: %d, rotateSize: %d",
			format, rapid.SampledFrom(list("", ".gz", ".zst")).Draw(t, "compression"), seal, read.Charset,
			rapid.IntRange(2, 9).Draw(t, "rotateEvents"), rapid.IntRange(50, 500).Draw(t, "rotateSize"))
		if seal != "" {
			options += fmt.Sprintf(", pgpRecipientFile: %[1]s, pgpKeyFile: %[1]s, pgpPassphrase: open sesame", keyFile)
			read.PGPKey, read.PGPSigner, read.PGPPassphrase = key, key, "open sesame"
		}
		var events []string
		for i, value := range rapid.SliceOfN(text, 1, 8).Draw(t, "values") {
			quoted, _ := json.Marshal(value)
			event := fmt.Sprintf(`{"n":"%d","value":%s}`, i, quoted)
			switch format {
			case "csv", "tsv":
				read.IgnoreHeaderLine = new(true)
			case "json":
				read.JSONPath = "$[*]"
			case "xml":
				read.XPath, event = "/events/*", "<o>"+event+"</o>"
			case "txt":
				read.PayloadFormat = "text"
			}
			events = append(events, event)
		}
		w.publish(events...)
		w.once(options).Server.Disconnect()
		got, err := w.readBack(read)
		if diff := cmp.Diff(events, got); diff != "" || err != nil {
			t.Fatalf("%s: %v\n%s", options, err, diff)
		}
	})
}

func TestValuesThatLookLikeADialectAreReadBack(t *testing.T) {
	t.Parallel()
	for _, value := range list(" a", "'a'") {
		w := newWorld(t, jetstream.WorkQueuePolicy)
		events := slices.Repeat(list(`{"n":"1","value":"`+value+`"}`), 3)
		w.publish(events...)
		w.once("fileName: o.csv")
		if got, err := w.readBack(splitter.Options{IgnoreHeaderLine: new(true)}); err != nil || !slices.Equal(got, events) {
			t.Errorf("got %q, %v; want %q", got, err, events)
		}
	}
}

// The receiver takes each file before the sink's next request, and then the sink dies, so that it cannot know.
func TestReceiverTakesEachFileAsItAppears(t *testing.T) {
	t.Parallel()
	eachRetention(t, func(_ *testing.T, w *world) {
		w.shareStream()
		var mu sync.Mutex // guards collected, and the folder from two receivers
		var collected []string
		receive := func() {
			mu.Lock()
			defer mu.Unlock()
			collected = append(collected, w.collect()...)
		}
		w.sftp.OnRequest(func(sftptest.Request) error { receive(); return nil })
		verify, s := w.round(1), w.sink(sorting+", chmod: 640")
		for _, at := range []step{stepMark, stepNotice} {
			w.killAfterStart(s, at)
		}
		w.once(sorting + ", chmod: 640")
		receive()
		verify(slices.Clone(collected))
	})
}

func TestEventsShareRequests(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	w.publish(slices.Repeat(list(strings.Repeat("x", 99)), 5000)...)
	s := w.sink("", pollRarely)
	check(t, w.drain(s))
	want(t, "size", []int{len(w.sftp.Read("out/export-000001.txt"))}, 500_000)
	if n := w.sftp.Requests(sftptest.Write); n > 100 {
		t.Errorf("5000 events took %d writes", n)
	}
}
