//go:build unix

package sftpipe_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/sink"
	"github.com/sftpipe/sftpipe/test/apptest"
)

func onceWithLog(t *testing.T, w *apptest.World, workflows string, settings ...string) (string, error) {
	var log strings.Builder
	handler := slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})
	err := sftpipe.New(w.Config(workflows, settings...), sftpipe.Options{Logger: slog.New(handler)}).Once(t.Context())
	return log.String(), err
}

func TestOnceDoesNotTryAHeldBatchAgain(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.NATS.Create(jetstream.StreamConfig{Name: "FILES", Subjects: []string{"files"}})
	if _, err := w.NATS.JS.PublishMsg(t.Context(), &nats.Msg{Subject: "files", Data: []byte("x"), Header: nats.Header{
		wire.FileDelivery: {"1"}, wire.FileBatch: {"1"}, wire.FilePath: {"a"}, wire.FileRecord: {"1"}, wire.FileSize: {"1"}, wire.FileSHA256: {"00"},
	}}); err != nil {
		t.Fatal(err)
	}
	log, err := onceWithLog(t, w, "sinks: {export: {url: SFTP/out/, subject: files, fileType: binary}}")
	if !errors.As(err, new(*sink.HeldError)) || strings.Contains(log, "trying again") {
		t.Errorf("got %v after:\n%s", err, log)
	}
}

func TestOnceDialsASinksServerAsOftenAsItIsTold(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.NATS.Create(jetstream.StreamConfig{Name: "FILES", Subjects: []string{"files"}})
	w.SFTP.Stop()
	log, err := onceWithLog(t, w, "sinks: {export: {url: SFTP/out/, subject: files, maximumReconnectAttempts: 2, reconnectDelay: 1}}")
	if !errors.Is(err, remote.ErrConnection) || strings.Count(log, "dialling again") != 2 {
		t.Errorf("got %v after:\n%s", err, log)
	}
}

func TestOnceSaysThatARunWaitsForItsDeadline(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	_, err := onceWithLog(t, w, `sources: {orders: {url: SFTP/in/, QUICK, batch: {expect: "*.csv", deadline: 1h}}}`)
	if err == nil || !strings.Contains(err.Error(), "is incomplete; its globs take files until batch.deadline") {
		t.Errorf("got %v", err)
	}
}

func TestStreamsThatAreMissingAreLoggedOnce(t *testing.T) {
	t.Parallel()
	w := apptest.New(t)
	if _, err := w.NATS.JS.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "sftpipe"}); err != nil {
		t.Fatal(err)
	}
	log, err := onceWithLog(t, w, orders, "SFTPIPE_NATS_AUTO_PROVISION=false")
	if err == nil || !strings.Contains(err.Error(), "no stream takes the subject files.orders") || strings.Count(log, "trying again") != 1 {
		t.Errorf("got %v after:\n%s", err, log)
	}
}
