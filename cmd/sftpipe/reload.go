package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
)

// quietBeforeReload is how long the files must be left alone, so that one which is half written is not read.
const quietBeforeReload = 300 * time.Millisecond

// reloader applies the configuration again on SIGHUP and when its files change.
type reloader struct {
	load func() (*config.Config, error)
	// path is the configuration's file or folder, or empty if it has none.
	path    string
	hangups chan os.Signal
	// watcher is nil if the system has none to spare, and watcherErr then says why.
	watcher    *fsnotify.Watcher
	watcherErr error
}

// newReloader begins to note changes. Call it before the configuration is first read, so that none is missed.
func newReloader(path string, load func() (*config.Config, error)) *reloader {
	r := &reloader{load: load, path: path, hangups: make(chan os.Signal, 1)}
	signal.Notify(r.hangups, syscall.SIGHUP)
	r.watcher, r.watcherErr = fsnotify.NewWatcher()
	r.watch(slog.New(slog.DiscardHandler)) // run does it again, and logs what fails
	return r
}

func (r *reloader) close() {
	if r.watcher != nil {
		_ = r.watcher.Close() // nothing depends on it any more
	}
}

// runBeside runs a Connector, and reloads its configuration meanwhile.
func (r *reloader) runBeside(ctx context.Context, connector *sftpipe.Connector, log *slog.Logger) error {
	var reloading sync.WaitGroup
	defer reloading.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	reloading.Go(func() { r.run(ctx, connector, log) })
	return connector.Run(ctx)
}

func (r *reloader) run(ctx context.Context, connector *sftpipe.Connector, log *slog.Logger) {
	watcher := r.watcher
	if watcher == nil {
		log.Warn("the configuration is not watched, so only SIGHUP reloads it", "error", r.watcherErr)
		watcher = &fsnotify.Watcher{}
	}
	r.watch(log)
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
			log.Debug("changes of the configuration may have been missed", "error", err)
			due = time.After(quietBeforeReload)
		case <-r.hangups:
			due = time.After(0)
		case <-due:
			r.watch(log)
			r.reload(connector, log)
		}
	}
}

// watch adds the folder, where editors and Kubernetes replace files, and each file, which may be a link or a mount.
func (r *reloader) watch(log *slog.Logger) {
	if r.path == "" || r.watcher == nil {
		return
	}
	files, _ := config.Files(r.path) // the reload reports this
	for _, name := range append(files, r.path, filepath.Dir(r.path)) {
		if err := r.watcher.Add(name); err != nil {
			log.Warn("a change here is seen only on SIGHUP", "path", name, "error", err)
		}
	}
}

// concerns reports whether a change to this path may have changed the configuration.
func (r *reloader) concerns(name string) bool {
	const kubernetesLink = "..data"
	base := filepath.Base(name)
	inFolder := filepath.Dir(name) == filepath.Clean(r.path) && config.IsFileName(base)
	return inFolder || base == kubernetesLink || filepath.Clean(name) == filepath.Clean(r.path)
}

func (r *reloader) reload(connector *sftpipe.Connector, log *slog.Logger) {
	if err := connector.Reload(r.load); err != nil {
		for mistake := range strings.SplitSeq(err.Error(), "\n") {
			log.Error("the new configuration is refused, and the old one keeps running", "error", mistake)
		}
		return
	}
	cfg := connector.Config()
	log.Info("reloaded the configuration", "sources", len(cfg.Sources), "sinks", len(cfg.Sinks))
	logWarnings(log, cfg)
}
