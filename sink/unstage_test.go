package sink

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe/internal/sftptest"
	"github.com/sftpipe/sftpipe/internal/wire"
)

func (w *world) refuse(ops ...sftptest.Op) {
	w.sftp.OnRequest(func(r sftptest.Request) error {
		if slices.Contains(ops, r.Op) {
			return fs.ErrPermission
		}
		return nil
	})
}

func TestTheAdviceAfterARefusedRenameWorks(t *testing.T) {
	for _, removes := range []bool{true, false} {
		t.Run(fmt.Sprint("removes=", removes), func(t *testing.T) {
			t.Parallel()
			w, long := newWorld(t, jetstream.WorkQueuePolicy), strings.Repeat("x", 3*spoolBlock)
			refused := []sftptest.Op{sftptest.Rename, sftptest.Replace}
			if !removes {
				refused = append(refused, sftptest.Remove)
			}
			w.refuse(refused...)
			w.publish("a", long)
			wantError(t, w.drain(w.sink(`doneFileName: "${file:name}.ok"`)), "tempFileName: none")

			s := w.sink(`doneFileName: "${file:name}.ok", tempFileName: none, maxRequests: 1`)
			w.sftp.Put("out/export-000001.txt", []byte("another's"))
			wantError(t, w.drain(s), "already exists")
			w.sftp.Remove("out/export-000001.txt")
			w.refuse(append(refused, sftptest.Write)...)
			wantError(t, w.drain(s), "permission denied")
			w.refuse(refused...)
			w.publish("b")
			check(t, w.drain(s))

			want(t, "files", w.collect(), "export-000001.txt=a\n"+long+"\n", "export-000001.txt.ok=", "export-000002.txt=b\n", "export-000002.txt.ok=")
			want(t, "notices", w.told(wire.FileWritten), "export-000001.txt", "export-000002.txt")
			if w.wantAcknowledged(); removes {
				want(t, "temporary files", w.written())
			}
		})
	}
}

func TestALastingRefusalReadsTheSameEachTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	w.sftp.Put("out/.keep", nil)
	w.refuse(sftptest.Create, sftptest.Remove)
	w.publish("a")
	s := w.sink("")
	for range 2 {
		wantError(t, w.drain(s), "create out/.export-000001.txt.<tag>.tmp: permission denied")
	}
	want(t, "warnings of a file that was never made", []int{w.logged("stays behind")}, 0)
}

func TestAFolderInTheWayIsNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	w.sftp.Put("out/export-000001.txt/kept", nil)
	w.publish("a")
	wantError(t, w.drain(w.sink("fileExist: Override")), "out/export-000001.txt is a folder")
}
