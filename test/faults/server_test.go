//go:build unix

package faults

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/fsnotify/fsnotify"

	"github.com/sftpipe/sftpipe/test/sftptest"
)

// transport is the way to the files. Only the requests to a server inside the test can be held.
type transport int

const (
	inProcess transport = iota
	openSSH
	localFolder
)

func (t transport) String() string {
	return []string{"the test's server", "OpenSSH", "a local folder"}[t]
}

// cleanUp is what the source does with a finished file.
type cleanUp int

const (
	deleteFiles cleanUp = iota
	moveFiles
	leaveFiles
)

const moveFolder = ".done"

func (c cleanUp) option() string {
	return []string{"delete: true", "move: " + moveFolder, "noop: true"}[c]
}

// startDisk makes the folders that all instances share.
func (p *pipe) startDisk() {
	var options sftptest.Options
	if p.transport == openSSH {
		options.Kind = sftptest.OpenSSH
	}
	p.disk = sftptest.Start(p.t, options)
	check(p.t, os.Mkdir(p.disk.Path("in"), 0o755))
	check(p.t, os.Mkdir(p.disk.Path("out"), 0o755))
	if p.transport != inProcess {
		p.watchDeletions()
	}
}

// watchDeletions tells the ledger of each deletion just after it has happened.
func (p *pipe) watchDeletions() {
	watcher, err := fsnotify.NewWatcher()
	check(p.t, err)
	check(p.t, watcher.Add(p.disk.Path("in")))
	var watching sync.WaitGroup
	watching.Go(func() {
		for e := range watcher.Events {
			// OpenSSH renames by linking and unlinking, so the loss of any other name is no deletion.
			if e.Has(fsnotify.Remove) && strings.HasPrefix(path.Base(e.Name), takenPrefix) {
				p.deletedAs(e.Name)
			}
		}
	})
	p.t.Cleanup(func() {
		check(p.t, watcher.Close())
		watching.Wait()
	})
}

// startServers gives an instance its ways to the files.
func (in *instance) startServers() {
	p := in.pipe
	if p.transport != inProcess {
		in.sftp = p.disk
		in.sinkSFTP = p.disk
		return
	}
	start := func() *sftptest.Server {
		server := sftptest.Start(p.t, p.habits)
		server.OnRequest(in.onRequest)
		server.Mirror(p.disk)
		return server
	}
	in.sftp = start()
	in.sinkSFTP = in.sftp
	// The test's server has one limit for all connections, where a real one has a limit for each.
	if p.habits.OpenLimit > 0 {
		in.sinkSFTP = start()
	}
}

// connection returns the options that lead to a folder.
func (p *pipe) connection(server *sftptest.Server, folder string) string {
	if p.transport == localFolder {
		return fmt.Sprintf(`url: "file://%s/"`, p.disk.Path(folder))
	}
	secret := fmt.Sprintf("password: %q", server.Password)
	if p.transport == openSSH {
		secret = fmt.Sprintf("privateKeyFile: %q", server.KeyFile)
	}
	return fmt.Sprintf(`url: %q, username: %s, %s, strictHostKeyChecking: "no", soTimeout: 3s, reconnectDelay: 50ms`,
		server.URL(folder+"/"), server.User, secret)
}

// waiting returns the files that the source has still to delete or move.
func (p *pipe) waiting() []string {
	if p.cleanUp == leaveFiles {
		return nil
	}
	return slices.DeleteFunc(p.disk.Files("in"), func(name string) bool { return strings.HasPrefix(name, moveFolder+"/") })
}

// demandKeptFiles checks that a source which deletes nothing has left each file where it belongs, and no other.
func (p *pipe) demandKeptFiles() {
	if p.cleanUp == deleteFiles {
		return
	}
	var want []string
	for id := 1; id <= p.lastFile; id++ {
		name := p.fileName(id)
		if p.cleanUp == moveFiles {
			name = path.Join(moveFolder, name)
		}
		want = append(want, name)
	}
	if got := p.disk.Files("in"); !slices.Equal(got, want) {
		p.wrong("lost or repeated: the server has the files %q, want %q", got, want)
	}
}
