//go:build unix

package faults

import (
	"os"
	"strings"
	"testing"
)

// watched is a step only for a file within its upload grace.
const watched step = "source: store watched"

// newPipeWith returns a pipe of one instance and no sink, whose source has these options in place of readLock: none.
func newPipeWith(t *testing.T, options string) *pipe {
	p := newPipe(t, layout{alone: true, noSink: true})
	in := p.instances[0]
	in.Kill()
	text, err := os.ReadFile(in.config)
	check(t, err)
	check(t, os.WriteFile(in.config, []byte(strings.Replace(string(text), "readLock: none", options, 1)), 0o600))
	in.start()
	return p
}

// The upload resumes through its open handle while the request of a step is held, and then the instance is killed.
func TestPausedUploadResumesAtEveryStep(t *testing.T) {
	t.Parallel()
	for _, s := range []step{completed, published, renameRead, watched, blank} {
		t.Run(string(s), func(t *testing.T) {
			t.Parallel()
			// The step must come within the grace, also on a busy machine.
			p := newPipeWith(t, "readLock: changed, readLockCheckInterval: 100ms, uploadGrace: 25s")
			p.doing = "killed at " + string(s)
			f := &file{reading: reading{format: csvFormat}, id: 1, name: "upload.csv", records: shortFile, badEvery: 250}
			p.files[f.id] = f
			p.lastFile = f.id
			upload, err := os.Create(p.disk.Path("in/" + f.name))
			check(t, err)
			defer upload.Close()
			write := func(after int) {
				_, err := upload.Write(f.content(after))
				check(t, err)
			}
			h := p.catch(s, 0, func() { write(0) })
			f.records += 700
			write(shortFile)
			p.kill(h)
			p.settle()
			p.await("the entries to go", func() bool { return p.entries() == 0 })
		})
	}
}
