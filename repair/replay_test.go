//go:build unix

package repair_test

import (
	"bytes"
	"path"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/wire"
)

func TestASinkWritesEachFileAgain(t *testing.T) {
	t.Parallel()
	const events = `{"k":"a","n":1}` + "\n" + `{"k":"b","n":2}` + "\n[3]\n" + `{"k":"a","n":4,"x":"y"}` + "\n" + `{"k":"a","n":5}` + "\n"
	for name, c := range map[string]struct{ source, sink string }{
		"columns and rejects": {"", "fileName: o.csv, rotateEvents: 2"},
		"a late column":       {"", "fileName: o.csv, numbered: false"},
		"a name per event":    {"", "fileName: '${json.k}.jsonl.gz', doneFileName: '${file:name}.done'"},
		"header and trailer":  {"", `fileName: o.txt, header: 'H ${index} ${date:now:HHmmssSSS}', trailer: 'T ${count}', filterRecord: "${json.n} != 2"`},
		"binary":              {"fileType: binary", "fileType: binary, fileExist: Fail"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.NATS.Create(stream) // that of a binary source would not keep its chunks
			w.SFTP.Put("in/a.jsonl", []byte(events))
			both := orders(c.source) + "\nsinks: {export: {url: SFTP/out/, subject: files.orders, " + c.sink + "}}"
			w.once(both)
			client, files := w.client(both), w.SFTP.Files("out")
			written := w.notices("export", wire.FileWritten)
			if len(written) == 0 {
				t.Fatal("no file was written")
			}
			for _, n := range written {
				file := path.Join("out", string(n.Path))
				want := w.SFTP.Read(file)
				w.SFTP.Remove(file)
				if w.SFTP.Has(file + ".done") {
					w.SFTP.Remove(file + ".done")
				}
				_, err := client.ReplaySink(t.Context(), "export", n.Path)
				w.check(err)
				if got := w.SFTP.Read(file); !bytes.Equal(got, want) {
					t.Errorf("%s is now %q, and was %q", file, got, want)
				}
			}
			w.once(both)
			if got := w.SFTP.Files("out"); !slices.Equal(got, files) {
				t.Errorf("the files are %v, and were %v", got, files)
			}

			first := written[0]
			_, err := client.ReplaySink(t.Context(), "export", first.Path)
			w.wantError(err, "still on the server")
			_, err = client.ReplaySink(t.Context(), "export", "other")
			w.wantError(err, "no file other")
			stored, err := w.NATS.JS.Stream(t.Context(), first.Stream)
			w.check(err)
			w.check(stored.DeleteMsg(t.Context(), first.LastSequence))
			_, err = client.ReplaySink(t.Context(), "export", first.Path)
			w.wantError(err, "cannot be written again")
		})
	}
}

func TestASinkThatNamesItsSubjectAsStoredWritesAFileAgain(t *testing.T) {
	w := newWorld(t)
	w.NATS.Create(jetstream.StreamConfig{
		Name: "S", Subjects: []string{"files.>"}, SubjectTransform: &jetstream.SubjectTransformConfig{Source: ">", Destination: "eu.>"},
	})
	_, err := w.NATS.JS.Publish(t.Context(), "files.orders", []byte("a"))
	w.check(err)
	const export = "sinks: {export: {url: SFTP/out/, subject: eu.files.orders, stream: S}}"
	w.once(export)
	w.SFTP.Remove("out/export-000001.txt")
	_, err = w.client(export).ReplaySink(t.Context(), "export", "export-000001.txt")
	w.check(err)
	if got := string(w.SFTP.Read("out/export-000001.txt")); got != "a\n" {
		t.Errorf("got %q", got)
	}
}
