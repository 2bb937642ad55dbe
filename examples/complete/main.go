// Complete is a consumer that knows when it has had all events of a file.
//
//	go run ./examples/complete -workflow orders -stream SFTPIPE_ORDERS -subject 'orders.CH'
//
// Counting events against the notice would not do, since a filtered subject gets only some of them. Instead it uses
// the notice's lastSequence: a file is complete once the consumer has passed that place in the stream, or has had
// every event on its subject.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func main() {
	server := flag.String("server", nats.DefaultURL, "the broker's URL")
	workflow := flag.String("workflow", "orders", "the source's name")
	stream := flag.String("stream", "SFTPIPE_ORDERS", "the stream of its events")
	subject := flag.String("subject", ">", "the events to read")
	flag.Parse()

	conn, err := nats.Connect(*server)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	c := &consumer{workflow: *workflow, stream: *stream, subject: *subject, out: os.Stdout}
	err = c.run(ctx, conn)
	stop()
	conn.Close()
	if !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

// notice holds the members of a file's notice that this program needs.
type notice struct {
	Kind         string `json:"kind"`
	Path         string `json:"path"`
	Delivery     string `json:"delivery"`
	LastSequence uint64 `json:"lastSequence"`
	Error        string `json:"error"`
}

// consumer reads both streams from their start. A real one would store position with its own results.
type consumer struct {
	workflow, stream, subject string
	out                       io.Writer

	position uint64         // the stream sequence of the last event handled
	counts   map[string]int // of the events handled, by delivery
}

func (c *consumer) run(ctx context.Context, conn *nats.Conn) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	stream, err := js.Stream(ctx, c.stream)
	if err != nil {
		return err
	}
	events, err := subscribe(ctx, js, c.stream, c.subject)
	if err != nil {
		return err
	}
	notices, err := subscribe(ctx, js, "SFTPIPE_NOTICES", "sftpipe.notices."+c.workflow+".file.*")
	if err != nil {
		return err
	}
	c.counts = map[string]int{}
	for err == nil {
		select {
		case event := <-events:
			err = c.handleEvent(event)
		case message := <-notices:
			err = c.handleNotice(ctx, message, stream, events)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (c *consumer) handleEvent(event jetstream.Msg) error {
	metadata, err := event.Metadata()
	if err != nil {
		return err
	}
	c.position = metadata.Sequence.Stream
	c.counts[event.Headers().Get("File-Delivery")]++ // the real work goes here
	return nil
}

func (c *consumer) handleNotice(ctx context.Context, message jetstream.Msg, stream jetstream.Stream, events <-chan jetstream.Msg) error {
	var n notice
	if err := json.Unmarshal(message.Data(), &n); err != nil {
		return err
	}
	switch n.Kind {
	case "file.failed":
		// This is not final. A retry, or the rest of an upload, continues the same delivery, so its events are kept.
		fmt.Fprintf(c.out, "%q has failed for now: %q\n", n.Path, n.Error)
	case "file.completed":
		if err := c.catchUp(ctx, n.LastSequence, stream, events); err != nil {
			return err
		}
		// A file that grows is completed again, so what follows from this must be safe to repeat.
		fmt.Fprintf(c.out, "%q is complete, with %d events on %s\n", n.Path, c.counts[n.Delivery], c.subject)
	}
	return nil
}

// catchUp handles all events on the subject up to a stream sequence. A notice is stored after its file's events, so
// the subject's latest event is the last that is worth waiting for.
func (c *consumer) catchUp(ctx context.Context, sequence uint64, stream jetstream.Stream, events <-chan jetstream.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	latest, err := stream.GetLastMsgForSubject(ctx, c.subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	}
	for err == nil && c.position < min(sequence, latest.Sequence) {
		select {
		case event := <-events:
			err = c.handleEvent(event)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

// subscribe gives a stream's messages on a subject, in order, until the context ends.
func subscribe(ctx context.Context, js jetstream.JetStream, stream, subject string) (<-chan jetstream.Msg, error) {
	ordered, err := js.OrderedConsumer(ctx, stream, jetstream.OrderedConsumerConfig{FilterSubjects: []string{subject}})
	if err != nil {
		return nil, err
	}
	messages := make(chan jetstream.Msg)
	consuming, err := ordered.Consume(func(m jetstream.Msg) {
		select {
		case messages <- m:
		case <-ctx.Done():
		}
	})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, consuming.Stop)
	return messages, nil
}
