// Command embed runs sftpipe inside another program, on that program's NATS connection and logger.
// It delivers the files of a local folder once:
//
//	go run ./examples/embed nats://localhost:4222 /srv/inbox
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
)

const workflows = `
sources:
  orders:
    subject: orders.new
    readLock: none
`

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: embed NATS_URL FOLDER")
		os.Exit(2)
	}
	if err := deliver(context.Background(), os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func deliver(ctx context.Context, natsURL, folder string) error {
	cfg, err := config.Parse([]byte(workflows), []string{"SFTPIPE_SOURCES_ORDERS_URL=file://" + folder})
	if err != nil {
		return err
	}
	// sftpipe needs a connection that buffers nothing while it reconnects.
	conn, err := nats.Connect(natsURL, nats.ReconnectBufSize(-1), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()

	connector := sftpipe.New(cfg, sftpipe.Options{Conn: conn, Logger: slog.Default()})
	if err := connector.Once(ctx); err != nil { // Run would keep polling until ctx ends
		return err
	}
	for _, workflow := range connector.Status() {
		fmt.Printf("%s: %d events\n", workflow.Name, workflow.Events)
	}
	return conn.Flush() // the connection is still the program's own
}
