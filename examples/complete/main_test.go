//go:build unix

package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/test/apptest"
)

func TestFilesAreReportedOnceTheirEventsAreHandled(t *testing.T) {
	w := apptest.New(t)
	once := func(settings ...string) error {
		cfg := w.Config(`sources: {orders: {url: SFTP/in/, QUICK, subject: "orders.${json.country}", fields: {country: {}, n: integer}}}`, settings...)
		return sftpipe.New(cfg, sftpipe.Options{Logger: w.Log()}).Once(t.Context())
	}
	old := time.Unix(1e9, 0)
	w.SFTP.PutAt("in/a.csv", []byte("country,n\n"+strings.Repeat("CH,1\nDE,2\n", 1000)), old)
	w.SFTP.PutAt("in/b.csv", []byte("country,n\nDE,3\n"), old)
	w.SFTP.PutAt("in/c.csv", []byte("country,n\nCH,4\nCH,x\nCH,6\nDE,7\n"), old)
	if err := once("SFTPIPE_SOURCES_ORDERS_STOP_ON_EXCEPTION=true"); err == nil {
		t.Fatal("c.csv did not fail")
	}
	_ = once() // c.csv is continued, and the run reports its reject

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	printed, out := io.Pipe()
	go func() {
		c := &consumer{workflow: "orders", stream: "SFTPIPE_ORDERS", subject: "orders.CH", out: out}
		out.CloseWithError(c.run(ctx, w.NATS.JS.Conn()))
	}()
	lines := bufio.NewScanner(printed)
	for _, want := range []string{
		`"a.csv" is complete, with 1000 events on orders.CH`,
		`"b.csv" is complete, with 0 events on orders.CH`,
		`"c.csv" has failed for now: `,
		`"c.csv" is complete, with 2 events on orders.CH`,
	} {
		if !lines.Scan() || !strings.HasPrefix(lines.Text(), want) {
			t.Fatalf("got %q, %v, want %s", lines.Text(), lines.Err(), want)
		}
	}
	cancel()
	if lines.Scan() || !errors.Is(lines.Err(), context.Canceled) {
		t.Errorf("then got %q, %v", lines.Text(), lines.Err())
	}
}
