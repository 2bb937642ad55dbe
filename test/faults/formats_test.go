//go:build unix

package faults

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/xuri/excelize/v2"

	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

const formatRecords = 3000

func numberedWorkbook(t *testing.T) []byte {
	f := excelize.NewFile()
	defer f.Close()
	check(t, f.SetCellStr("Sheet1", "A1", "Orders of the day"))
	check(t, f.SetSheetRow("Sheet1", "A3", &[]any{"control", "customer"}))
	for n := 1; n <= formatRecords; n++ {
		check(t, f.SetSheetRow("Sheet1", fmt.Sprint("A", n+3), &[]any{n, "Ann Lee"}))
	}
	file, err := f.WriteToBuffer()
	check(t, err)
	return file.Bytes()
}

func numberedInterchange(*testing.T) []byte {
	file := []byte("UNB+UNOA:3+ACME+SHOP+260301:1015+R1'")
	for n := 1; n <= formatRecords; n++ {
		file = fmt.Appendf(file, "UNH+%d+ORDERS'BGM+220'UNT+3+%[1]d'", n)
	}
	return fmt.Appendf(file, "UNZ+%d+R1'", formatRecords)
}

// A stream that is full holds the source within the file, so that each kill comes at a known record.
func TestWorkbooksAndInterchangesResumeAfterAKill(t *testing.T) {
	for name, content := range map[string]func(*testing.T) []byte{"a.xlsx": numberedWorkbook, "a.edi": numberedInterchange} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker, server := rig.StartNATS(t, rig.NATSOptions{Nodes: 1}), sftptest.Start(t, sftptest.Options{})
			check(t, os.Mkdir(server.Path("in"), 0o755))
			server.PutAt("in/"+name, content(t), time.Unix(1e9, 0))
			config := rig.Config(t, fmt.Sprintf(`
nats: {url: %q}
checkpoint: {leaseTimeout: %s}
http: {listen: "off"}
sources:
  in: {url: %q, username: %s, password: %q, strictHostKeyChecking: "no", subject: %s, delete: true, readLock: none, initialDelay: 0}
`, broker.URL(), leaseTimeout, server.URL("in/"), server.User, server.Password, eventSubject))

			var stream jetstream.Stream
			for _, room := range []int64{700, 1900, formatRecords + 1} {
				var err error
				stream, err = broker.JS.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{
					Name: streamName, Subjects: []string{eventSubject}, MaxMsgs: room, Discard: jetstream.DiscardNew, Duplicates: shortestWindow,
				})
				check(t, err)
				process := rig.Start(t, rig.Binary(t), "run", "-c", config)
				rig.Await(t, "a full stream or a deleted file", func() bool {
					info, err := stream.Info(t.Context())
					return err == nil && int64(info.State.Msgs) == room || len(server.Files("in")) == 0
				})
				process.Kill()
			}

			info, err := stream.Info(t.Context())
			check(t, err)
			if info.State.Msgs != formatRecords {
				t.Fatalf("%d events, want %d", info.State.Msgs, formatRecords)
			}
			for n := uint64(1); n <= formatRecords; n++ {
				event, err := stream.GetMsg(t.Context(), n)
				check(t, err)
				if !strings.Contains(string(event.Data), fmt.Sprintf(`"control":"%d"`, n)) {
					t.Fatalf("event %d is %s", n, event.Data)
				}
			}
		})
	}
}
