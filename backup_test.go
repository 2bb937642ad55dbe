//go:build unix

package sftpipe_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/test/apptest"
	"github.com/sftpipe/sftpipe/test/natstest"
)

const thereAndBack = `
sources:
  in: {url: SFTP/in/, QUICK, subject: orders}
sinks:
  out: {url: SFTP/out/, subject: orders, fileName: out.txt}
`

// backupWorld is a World whose broker can be replaced.
type backupWorld struct {
	*apptest.World
	t *testing.T
}

func newBackupWorld(t *testing.T) backupWorld { return backupWorld{apptest.New(t), t} }

func (w backupWorld) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// put makes a file with the records from first to last.
func (w backupWorld) put(name string, first, last int) {
	text := []byte("n\n")
	for n := first; n <= last; n++ {
		text = fmt.Appendf(text, "%0100d\n", n)
	}
	w.SFTP.Put("in/"+name, text)
}

func (w backupWorld) once(cfg *config.Config) error {
	return sftpipe.New(cfg, sftpipe.Options{Logger: w.Log()}).Once(w.t.Context())
}

func (w backupWorld) backUp(cfg *config.Config) []byte {
	w.t.Helper()
	client, err := sftpipe.Visit(w.t.Context(), cfg, sftpipe.Options{Logger: w.Log()})
	w.check(err)
	defer client.Close()
	var file bytes.Buffer
	_, err = client.Backup(w.t.Context(), &file)
	w.check(err)
	return file.Bytes()
}

func (w backupWorld) restore(cfg *config.Config, file []byte, skip int64) error {
	backup, err := sftpipe.ReadBackup(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return err
	}
	client, err := sftpipe.Provision(w.t.Context(), cfg, sftpipe.Options{Logger: w.Log()})
	w.check(err)
	defer client.Close()
	return client.Restore(w.t.Context(), backup, skip)
}

func (w backupWorld) awaitEvents(count uint64) {
	w.NATS.Await(fmt.Sprint(count, " events"), func(ctx context.Context) error {
		stream, err := w.NATS.JS.Stream(ctx, "SFTPIPE_IN")
		if err == nil && stream.CachedInfo().State.Msgs < count {
			err = errors.New("there are fewer")
		}
		return err
	})
}

func (w backupWorld) wantRecords(what string, got []string, last int) {
	w.t.Helper()
	for i, record := range got {
		if want := fmt.Sprintf(`{"n":"%0100d"}`, i+1); record != want {
			w.t.Fatalf("%s has %s in place of %s", what, record, want)
		}
	}
	if len(got) != last {
		w.t.Fatalf("%s has %d records, want %d", what, len(got), last)
	}
}

func (w backupWorld) written() (lines []string) {
	for _, name := range w.SFTP.Files("out") {
		lines = append(lines, strings.Fields(string(w.SFTP.Read("out/"+name)))...)
	}
	return lines
}

func (w backupWorld) wantError(err error, text string) {
	w.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		w.t.Fatalf("the error is %v, want one with %q", err, text)
	}
}

func TestABackupInTheMidstOfAFileResumesOnACluster(t *testing.T) {
	t.Parallel()
	const records = 30_000
	w := newBackupWorld(t)
	w.put("a.csv", 1, records)
	release := apptest.Hold(t, w.SFTP, "in/a.csv", 2_000_000)
	cfg := w.Config(strings.Split(thereAndBack, "sinks:")[0])
	_, stop := w.Run(cfg)
	w.awaitEvents(1)
	file := w.backUp(cfg)
	release()
	w.awaitEvents(records)
	stop()
	w.wantRecords("the first broker", w.NATS.Payloads("orders"), records)

	w.NATS = natstest.StartCluster(t)
	cfg = w.Config(thereAndBack, "SFTPIPE_NATS_REPLICAS=3")
	w.check(w.restore(cfg, file, 0))
	stream, err := w.NATS.Connect().Stream(t.Context(), "SFTPIPE_IN")
	w.check(err)
	if held := stream.Info.State.Msgs; held == 0 || held == records || stream.Info.Config.Replicas != 3 {
		t.Fatalf("the restored stream has %d events on %d replicas", held, stream.Info.Config.Replicas)
	}
	w.check(w.once(cfg))
	w.wantRecords("the cluster", w.NATS.Payloads("orders"), records)
	w.wantRecords("the sink's output", w.written(), records)
}

func TestARestoredSinkResumesAndUsesNoNumberAgain(t *testing.T) {
	t.Parallel()
	w := newBackupWorld(t)
	w.put("a.csv", 1, 3)
	w.check(w.once(w.Config(thereAndBack)))
	_, err := w.NATS.JS.CreateConsumer(t.Context(), "SFTPIPE_IN", jetstream.ConsumerConfig{Durable: "theirs"})
	w.check(err)
	file := w.backUp(w.Config(thereAndBack))

	w.NATS = natstest.Start(t)
	w.check(w.restore(w.Config(thereAndBack), file, 100))
	w.put("b.csv", 4, 6)
	w.check(w.once(w.Config(thereAndBack)))
	w.wantRecords("the sink's output", w.written(), 6)
	if names := strings.Join(w.SFTP.Files("out"), " "); names != "out-000001.txt out-000102.txt" {
		t.Errorf("the files are %s", names)
	}
	_, err = w.NATS.JS.Consumer(t.Context(), "SFTPIPE_IN", "theirs")
	w.check(err)
}

func TestARestoreIsRefusedOverNewerState(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		ownStream bool
		want      string
	}{
		"sftpipe's stream": {true, "has messages that the backup lacks"},
		"another stream":   {false, "newer events of in"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newBackupWorld(t)
			cfg := w.Config(thereAndBack)
			if !c.ownStream {
				w.NATS.Create(jetstream.StreamConfig{Name: "MINE", Subjects: []string{"orders"}})
			}
			w.put("a.csv", 1, 3)
			w.check(w.once(cfg))
			file := w.backUp(cfg)
			w.wantError(w.restore(cfg, file, 0), "has checkpoints of in")

			// With just the bucket lost, the backup fits the streams.
			w.check(w.NATS.JS.DeleteKeyValue(t.Context(), "sftpipe"))
			w.check(w.restore(cfg, file, 0))
			w.put("b.csv", 4, 6)
			w.check(w.once(cfg))

			w.check(w.NATS.JS.DeleteKeyValue(t.Context(), "sftpipe"))
			if !c.ownStream {
				w.check(w.NATS.JS.DeleteStream(t.Context(), "SFTPIPE_NOTICES"))
			}
			w.wantError(w.restore(cfg, file, 0), c.want)
			w.wantRecords("the stream", w.NATS.Payloads("orders"), 6)
		})
	}
}

func TestNothingRunsAfterAFailedRestoreUntilItIsRepeated(t *testing.T) {
	t.Parallel()
	w := newBackupWorld(t)
	w.put("a.csv", 1, 3)
	w.check(w.once(w.Config(thereAndBack)))
	file := w.backUp(w.Config(thereAndBack))

	w.NATS = natstest.Start(t)
	cfg := w.Config(thereAndBack)
	w.NATS.Create(jetstream.StreamConfig{Name: "OBSTACLE", Subjects: []string{"sftpipe.rejects.>"}})
	w.wantError(w.restore(cfg, file, 0), "SFTPIPE_REJECTS")
	w.wantError(w.once(cfg), `run "sftpipe restore" again`)

	w.check(w.NATS.JS.DeleteStream(t.Context(), "OBSTACLE"))
	w.check(w.restore(cfg, file, 0))
	w.check(w.once(cfg))
	w.wantRecords("the stream", w.NATS.Payloads("orders"), 3)
	w.wantRecords("the sink's output", w.written(), 3)
}

func TestADamagedBackupIsRefused(t *testing.T) {
	t.Parallel()
	w := newBackupWorld(t)
	w.put("a.csv", 1, 3000)
	cfg := w.Config(thereAndBack)
	w.check(w.once(cfg))
	file := w.backUp(cfg)
	w.wantError(w.restore(cfg, file[:len(file)/2], 0), "cut short")
	file[len(file)/2] ^= 1
	w.wantError(w.restore(cfg, file, 0), "damaged")
}
