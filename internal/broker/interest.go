package broker

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// NoConsumerError means that an interest stream would acknowledge a message and discard it.
// A Publisher that returns it has not sent that message, and can still be used.
type NoConsumerError struct{ Stream, Subject string }

func (e *NoConsumerError) Error() string {
	return fmt.Sprintf("the interest stream %s has no consumer for %s, and would discard the events: add one", e.Stream, e.Subject)
}

// interest knows which subjects an interest stream keeps.
type interest struct {
	stream  *Stream
	filters []string        // of all consumers, or nil until they are listed
	kept    map[string]bool // the subjects that have been found to be covered
}

// mostKeptSubjects bounds the memory of interest.kept.
const mostKeptSubjects = 10_000

// check returns a *NoConsumerError unless the stream keeps every message on a subject.
func (in *interest) check(ctx context.Context, subject string) error {
	if in.stream.Info.Config.Retention != jetstream.InterestPolicy || in.kept[subject] {
		return nil
	}
	if in.filters == nil {
		if err := in.listConsumers(ctx); err != nil {
			return err
		}
	}
	for _, stored := range in.stream.storedAsOneOf(subject) {
		if !slices.ContainsFunc(in.filters, func(filter string) bool { return Covers(filter, stored) }) {
			in.reset()
			return &NoConsumerError{Stream: in.stream.Name(), Subject: stored}
		}
	}
	if in.kept == nil || len(in.kept) == mostKeptSubjects {
		in.kept = map[string]bool{}
	}
	in.kept[subject] = true
	return nil
}

// reset has the consumers listed again.
func (in *interest) reset() {
	in.filters = nil
	in.kept = nil
}

func (in *interest) listConsumers(ctx context.Context) error {
	ctx, done := in.stream.broker.Request(ctx)
	defer done()
	stream, err := in.stream.broker.js.Stream(ctx, in.stream.Name())
	if err != nil {
		return fmt.Errorf("the stream %s: %w", in.stream.Name(), err)
	}
	var filters []string
	consumers := stream.ListConsumers(ctx)
	for c := range consumers.Info() {
		switch {
		case len(c.Config.FilterSubjects) > 0:
			filters = append(filters, c.Config.FilterSubjects...)
		case c.Config.FilterSubject != "":
			filters = append(filters, c.Config.FilterSubject)
		default:
			filters = append(filters, ">")
		}
	}
	if err := consumers.Err(); err != nil {
		return fmt.Errorf("list the consumers of %s: %w", in.stream.Name(), err)
	}
	in.filters = filters
	return nil
}

// checkAnyInterest returns a *NoConsumerError if the stream would discard all that is published on a subject, which may hold wildcards.
func (s *Stream) checkAnyInterest(ctx context.Context, subject string) error {
	if s.Info.Config.Retention != jetstream.InterestPolicy {
		return nil
	}
	in := interest{stream: s}
	if err := in.listConsumers(ctx); err != nil {
		return err
	}
	stored := s.StoredAs(subject)
	if !slices.ContainsFunc(in.filters, func(filter string) bool { return Overlaps(filter, stored) }) {
		return &NoConsumerError{Stream: s.Name(), Subject: stored}
	}
	return nil
}
