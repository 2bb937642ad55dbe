package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// checkPermission returns nats.ErrPermissionViolation if the user may not publish on a subject. A server leaves such
// a request unanswered, and says why only to the connection as a whole.
//
// The message that it sends changes nothing: the JetStream API refuses its body, and a stream its header.
func (b *Broker) checkPermission(ctx context.Context, subject string) error {
	if !b.loggedIn() {
		return nil
	}
	probe := &nats.Msg{Subject: subject, Header: nats.Header{jetstream.ExpectedStreamHeader: {"."}}}
	if strings.HasPrefix(subject, b.APIPrefix()) && !strings.Contains(subject, ".$KV.") {
		probe.Data = []byte("{")
	}
	if err := b.conn.PublishMsg(probe); err != nil {
		return err
	}
	if err := b.RoundTrip(ctx); err != nil {
		return err
	}
	last := b.conn.LastError()
	if errors.Is(last, nats.ErrPermissionViolation) && strings.Contains(last.Error(), strconv.Quote(subject)) {
		return last
	}
	return nil
}

// loggedIn reports whether the connection has a user, who may have permissions.
func (b *Broker) loggedIn() bool {
	o := &b.conn.Opts
	return b.conn.AuthRequired() || o.User != "" || o.Nkey != "" || o.UserJWT != nil || strings.Contains(b.conn.ConnectedUrl(), "@")
}

// checkPermissions returns an error that lists those of the subjects, which may hold wildcards, that the user may not publish on.
func (b *Broker) checkPermissions(ctx context.Context, subjects []string) error {
	var missing []string
	for _, subject := range slices.Compact(slices.Sorted(slices.Values(subjects))) {
		if _, known := b.permitted.Load(subject); known {
			continue
		}
		switch err := b.checkPermission(ctx, anySubjectOf(subject)); {
		case err == nil:
			b.permitted.Store(subject, true)
		case errors.Is(err, nats.ErrPermissionViolation):
			missing = append(missing, subject)
		default:
			return err
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the broker's user lacks the permission to publish on: %s", strings.Join(missing, ", "))
	}
	return nil
}

// readPermissions are what it takes to read a stream back.
func (b *Broker) readPermissions(stream string) []string {
	api := b.APIPrefix()
	return []string{
		api + "STREAM.NAMES",
		api + "STREAM.INFO." + stream,
		api + "STREAM.MSG.GET." + stream,
		api + "CONSUMER.CREATE." + stream + ".*.>",
		api + "CONSUMER.MSG.NEXT." + stream + ".*",
		api + "CONSUMER.DELETE." + stream + ".*",
	}
}

func (b *Broker) bucketPermissions(bucket string) []string {
	api, keys := b.APIPrefix(), "$KV."+bucket+".>"
	if api != jetstream.DefaultAPIPrefix {
		keys = api + keys
	}
	return append(b.readPermissions(bucketPrefix+bucket), keys, api+"INFO", api+"STREAM.PURGE."+bucketPrefix+bucket)
}

// explainViolation names the option for a user who may not subscribe to the default inbox.
func explainViolation(violation error) error {
	if strings.Contains(violation.Error(), `Subscription to "`+nats.InboxPrefix) {
		return fmt.Errorf("%w; set nats.inboxPrefix to what the user may subscribe to", violation)
	}
	return violation
}
