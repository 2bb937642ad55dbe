package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// findExtensible is for a subject that no stream covers. It returns the stream of the configured name, to which the
// subject can be added, or nil if there is none of that name. The error says why the subject cannot be added.
func (b *Broker) findExtensible(ctx context.Context, spec streamSpec) (*Stream, error) {
	s, err := b.StreamIfAny(ctx, spec.config.Name)
	if s == nil {
		return nil, err
	}
	overlapping, err := b.Overlapping(ctx, spec.subject)
	if err != nil {
		return nil, err
	}
	isWorkQueue := s.Info.Config.Retention == jetstream.WorkQueuePolicy
	wantsWorkQueue := spec.config.Retention == jetstream.WorkQueuePolicy
	mayExtend := s.managed(spec) && !s.isBucket() && isWorkQueue == wantsWorkQueue
	for _, other := range overlapping {
		if other.covers(spec.subject) { // another workflow has just created or extended it
			return other, nil
		}
		if !mayExtend || other.Name() != s.Name() || slices.ContainsFunc(other.subjectsOutside(spec.subject), overlapsWith(spec.subject)) {
			return nil, errPartlyCovered(other, spec.subject)
		}
	}
	if !mayExtend {
		return nil, errSubjectNotTaken(spec)
	}
	return s, nil
}

func overlapsWith(subject string) func(string) bool {
	return func(other string) bool { return Overlaps(other, subject) }
}

// subjectsOutside returns those of the stream's subjects that a subject does not cover.
func (s *Stream) subjectsOutside(subject string) []string {
	return slices.DeleteFunc(slices.Clone(s.Info.Config.Subjects), func(taken string) bool { return Covers(subject, taken) })
}

// addSubject makes the stream take a subject as well as all that it takes now.
func (s *Stream) addSubject(ctx context.Context, subject string) (*Stream, error) {
	b := s.broker
	b.updates.updating.Lock()
	defer b.updates.updating.Unlock()
	err := s.applyOne(ctx, streamUpdate{change: func(now *Stream) (streamChange, error) {
		// Without metadata, a stream is known as sftpipe's own only while it has one subject.
		return streamChange{Subjects: append(now.subjectsOutside(subject), subject), Metadata: now.metadataWith(ownKey, "created")}, nil
	}})
	if errors.Is(err, nats.ErrPermissionViolation) {
		return nil, &StreamConfigError{fmt.Sprintf("cannot add the subject %s to the stream %s: %v", subject, s.Name(), err)}
	}
	if err != nil {
		return nil, fmt.Errorf("add the subject %s to the stream %s: %w", subject, s.Name(), err)
	}
	b.opts.Logger.Info("added a subject to a stream", "stream", s.Name(), "subject", subject)
	return s.Refresh(ctx)
}

// findOrExtend is FindStream that adds the subject to the stream of the configured name where it may.
func (b *Broker) findOrExtend(ctx context.Context, spec streamSpec) (*Stream, error) {
	s, findErr := b.FindStream(ctx, spec.subject)
	if !b.opts.AutoProvision || !isUncovered(findErr) {
		return s, findErr
	}
	s, err := b.findExtensible(ctx, spec)
	switch {
	case err != nil:
		return nil, err
	case s == nil:
		return nil, findErr
	case s.covers(spec.subject):
		return b.FindStream(ctx, spec.subject) // it also looks for a second stream on the subject
	}
	return s.addSubject(ctx, spec.subject)
}

// isUncovered reports whether an error of FindStream means that no stream takes all of the subject.
func isUncovered(err error) bool {
	_, partly := errors.AsType[*StreamConfigError](err)
	return partly || errors.Is(err, ErrNoStream)
}
