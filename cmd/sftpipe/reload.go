package main

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
)

// quietBeforeReload is how long the files must be left alone, so that one which is half written is not read.
const quietBeforeReload = 300 * time.Millisecond

// reloader applies the configuration again on SIGHUP and when its files change.
type reloader struct {
	connector *sftpipe.Connector
	load      func() (*config.Config, error)
	// path is the configuration's file or folder, or empty if it has none.
	path    string
	hangups <-chan os.Signal
	log     *slog.Logger
}

func (r reloader) run(ctx context.Context) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		r.log.Warn("the configuration is not watched, so only SIGHUP reloads it", "error", err)
		watcher = &fsnotify.Watcher{}
		r.path = ""
	} else {
		defer watcher.Close()
	}
	r.watch(watcher)
	var due <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-watcher.Events:
			if r.concerns(event.Name) {
				due = time.After(quietBeforeReload)
			}
		case err := <-watcher.Errors:
			r.log.Debug("changes of the configuration may have been missed", "error", err)
			due = time.After(quietBeforeReload)
		case <-r.hangups:
			due = time.After(0)
		case <-due:
			r.watch(watcher)
			r.reload()
		}
	}
}

// watch adds the folder, where editors and Kubernetes replace files, and each file, which may be a link or a mount.
func (r reloader) watch(watcher *fsnotify.Watcher) {
	if r.path == "" {
		return
	}
	files, _ := config.Files(r.path) // the reload reports this
	for _, name := range append(files, r.path, filepath.Dir(r.path)) {
		if err := watcher.Add(name); err != nil {
			r.log.Warn("a change here is seen only on SIGHUP", "path", name, "error", err)
		}
	}
}

// concerns reports whether a change to this path may have changed the configuration.
func (r reloader) concerns(name string) bool {
	const kubernetesLink = "..data"
	base := filepath.Base(name)
	inFolder := filepath.Dir(name) == filepath.Clean(r.path) && config.IsFileName(base)
	return inFolder || base == kubernetesLink || filepath.Clean(name) == filepath.Clean(r.path)
}

func (r reloader) reload() {
	if err := r.connector.Reload(r.load); err != nil {
		for mistake := range strings.SplitSeq(err.Error(), "\n") {
			r.log.Error("the new configuration is refused, and the old one keeps running", "error", mistake)
		}
		return
	}
	cfg := r.connector.Config()
	r.log.Info("reloaded the configuration", "sources", len(cfg.Sources), "sinks", len(cfg.Sinks))
	logWarnings(r.log, cfg)
}
