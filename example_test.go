package sftpipe_test

import (
	"context"
	"log"
	"log/slog"
	"os"
	"os/signal"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
)

// A program runs the workflows of its own configuration on its own connection. examples/embed is a whole program.
func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	cfg, err := config.Load("sftpipe.yaml", os.Environ())
	if err != nil {
		log.Print(err)
		return
	}
	conn, err := nats.Connect(nats.DefaultURL, nats.ReconnectBufSize(-1), nats.MaxReconnects(-1))
	if err != nil {
		log.Print(err)
		return
	}
	defer conn.Close()
	if err := sftpipe.New(cfg, sftpipe.Options{Conn: conn, Logger: slog.Default()}).Run(ctx); err != nil {
		log.Print(err)
	}
}
