package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// SlowPath says why publishing to the stream is slow and how to end that. It is empty if it is not.
func (s *Stream) SlowPath() string {
	if s.Info.Config.AllowBatchPublish || s.usesAtomicBatches() {
		return ""
	}
	effect := "publishing is slower, and much slower beside other publishers"
	if s.replicated() {
		effect = "each event waits until the one before it is replicated"
	}
	fix := "upgrade the broker to NATS 2.14 or later, and restart sftpipe"
	if s.serverAtLeast2x(14) {
		fix = fmt.Sprintf("turn it on with: nats stream edit %s --allow-fast", s.Name())
	} else if s.wantsAtomicBatches(0) {
		fix = fmt.Sprintf("turn atomic batches on with: nats stream edit %s --allow-batch", s.Name())
	}
	return fmt.Sprintf("the stream %s has no fast ingest (allow_batched), so %s; %s", s.Name(), effect, fix)
}

// Findings are what a check has found on the broker. Warnings are whole sentences that do not stop a workflow.
type Findings struct {
	// Stream is that of a source's events. It is nil if it is yet to be created, and for a sink.
	Stream   *Stream
	Warnings []string
}

// CheckSource looks at all that a source needs of the broker, and changes nothing. The error says why it could not run.
func (b *Broker) CheckSource(ctx context.Context, e Events, bucket string) (Findings, error) {
	c := checker{broker: b}
	rejects := c.checkShared(ctx, e.Workflow, bucket)
	s := c.checkStream(ctx, e.spec())
	if s != nil {
		c.checkEvents(ctx, s, e.Subject)
	}
	for _, stream := range []*Stream{s, rejects} {
		if stream != nil && e.DeletesFiles {
			c.fail(stream.checkDurable())
		}
	}
	return Findings{Stream: s, Warnings: c.warnings}, c.finish(ctx)
}

// CheckSink is CheckSource for a sink that reads the named streams.
func (b *Broker) CheckSink(ctx context.Context, workflow string, streams []string, bucket string) (Findings, error) {
	c := checker{broker: b}
	c.checkShared(ctx, workflow, bucket)
	for _, stream := range streams {
		c.permissions = append(c.permissions, b.readPermissions(stream)...)
		c.permissions = append(c.permissions, b.APIPrefix()+"CONSUMER.INFO."+stream+".*", "$JS.ACK."+stream+".>")
	}
	return Findings{Warnings: c.warnings}, c.finish(ctx)
}

// checker collects the results of a check.
type checker struct {
	broker   *Broker
	warnings []string
	errs     []error
	// permissions are the subjects on which the workflow must be allowed to publish.
	permissions []string
}

func (c *checker) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

func (c *checker) fail(err error) { c.errs = append(c.errs, err) }

func (c *checker) finish(ctx context.Context) error {
	c.fail(c.broker.checkPermissions(ctx, c.permissions))
	return errors.Join(c.errs...)
}

// checkShared checks the bucket and the streams that all workflows use, and returns that of rejects or nil.
func (c *checker) checkShared(ctx context.Context, workflow, bucket string) *Stream {
	b := c.broker
	c.permissions = append(c.permissions, b.bucketPermissions(bucket)...)
	s, err := b.Stream(ctx, bucketPrefix+bucket)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		c.checkCreation(ctx, bucketPrefix+bucket, "there is no checkpoint bucket "+bucket)
	case err != nil:
		c.fail(err)
	case s.Info.Config.Storage == jetstream.MemoryStorage:
		c.warn("the checkpoint bucket %s is in memory, so a restart of the broker loses all progress", bucket)
	}
	c.checkStream(ctx, b.noticeSpec(workflow))
	return c.checkStream(ctx, rejectSpec(workflow))
}

// checkStream returns the stream that is described, or nil.
func (c *checker) checkStream(ctx context.Context, spec streamSpec) *Stream {
	c.permissions = append(c.permissions, spec.subject)
	s, err := c.findStream(ctx, spec)
	if errors.Is(err, ErrNoStream) {
		c.permissions = append(c.permissions, c.broker.readPermissions(spec.config.Name)...)
		c.checkCreation(ctx, spec.config.Name, err.Error())
		return nil
	}
	if err != nil {
		c.fail(err)
		return nil
	}
	c.permissions = append(c.permissions, c.broker.readPermissions(s.Name())...)
	c.fail(s.checkAcknowledges())
	c.checkLimits(ctx, s, spec)
	return s
}

// findStream is findOrExtend that only says what it would add.
func (c *checker) findStream(ctx context.Context, spec streamSpec) (*Stream, error) {
	s, findErr := c.broker.FindStream(ctx, spec.subject)
	if !c.broker.opts.AutoProvision || !isUncovered(findErr) {
		return s, findErr
	}
	s, err := c.broker.findExtensible(ctx, spec)
	if s == nil {
		return nil, cmp.Or(err, findErr)
	}
	c.permissions = append(c.permissions, s.apiSubject("STREAM.UPDATE"))
	c.warn("the stream %s takes %q; sftpipe will add %s when it runs", s.Name(), s.Info.Config.Subjects, spec.subject)
	return s, nil
}

func (c *checker) checkCreation(ctx context.Context, stream, missing string) {
	b := c.broker
	if !b.opts.AutoProvision {
		c.fail(fmt.Errorf("%s: create one, or turn nats.autoProvision on", missing))
		return
	}
	c.permissions = append(c.permissions, b.APIPrefix()+"STREAM.CREATE."+stream)
	if b.opts.MaxBytes == 0 && len(c.errs) == 0 && b.requiresMaxBytes(ctx) {
		c.fail(errMaxBytesRequired)
	}
}

// checkLimits reports where a stream's limits differ from the options.
func (c *checker) checkLimits(ctx context.Context, s *Stream, spec streamSpec) {
	have, wanted := s.limits(), s.wantedLimits(spec)
	var differences, flags []string
	if have.maxAge != wanted.maxAge {
		differences = append(differences, fmt.Sprintf("max_age %s where %s gives %s", have.maxAge, spec.ageOption, wanted.maxAge))
		flags = append(flags, "--max-age "+wanted.maxAge.String())
	}
	if have.maxBytes != wanted.maxBytes {
		differences = append(differences, fmt.Sprintf("max_bytes %d where nats.maxBytes gives %d", have.maxBytes, wanted.maxBytes))
		flags = append(flags, fmt.Sprintf("--max-bytes=%d", noLimitAsMinusOne(wanted.maxBytes)))
	}
	if have.replicas != wanted.replicas {
		differences = append(differences, fmt.Sprintf("%d replicas where nats.replicas gives %d", have.replicas, wanted.replicas))
		flags = append(flags, fmt.Sprintf("--replicas %d", wanted.replicas))
	}
	if len(differences) == 0 {
		return
	}
	outcome := fmt.Sprintf("sftpipe leaves it as it is; to change it, run: nats stream edit %s %s", s.Name(), strings.Join(flags, " "))
	if s.managed(spec) && s.mayUpdate(ctx) {
		outcome = "sftpipe will update it when it runs"
	}
	c.warn("the stream %s has %s; %s", s.Name(), strings.Join(differences, ", and "), outcome)
}

func (s *Stream) mayUpdate(ctx context.Context) bool {
	return s.broker.checkPermission(ctx, s.apiSubject("STREAM.UPDATE")) == nil
}

// checkEvents checks what matters only for the stream of a source's events.
func (c *checker) checkEvents(ctx context.Context, s *Stream, subject string) {
	config := s.Info.Config
	switch {
	case s.SlowPath() == "":
	case c.broker.opts.EnableFastIngest && s.serverAtLeast2x(14) && s.mayUpdate(ctx):
		c.warn("the stream %s has no fast ingest (allow_batched); sftpipe will turn it on when it starts", s.Name())
	default:
		c.warn("%s", s.SlowPath())
	}
	if config.RePublish != nil {
		c.warn("the stream %s has republish: its copies keep the Nats-Expected-* headers of some events, so another stream refuses those; "+
			"let that stream take this one as a source instead", s.Name())
	}
	if s.remote() && s.removesMessages() {
		c.permissions = append(c.permissions, s.apiSubject("DIRECT.GET"))
		if !config.AllowDirect && !s.Own() {
			c.warn("through a leaf node, a recovery cannot read an event of over three quarters of max_payload from the stream %s; "+
				"run: nats stream edit %[1]s --allow-direct", s.Name())
		}
	}
	if config.Retention != jetstream.InterestPolicy {
		return
	}
	c.permissions = append(c.permissions, s.apiSubject("CONSUMER.LIST"))
	if err := s.checkAnyInterest(ctx, subject); err != nil {
		c.fail(err)
	} else if (&interest{stream: s}).check(ctx, subject) != nil {
		c.warn("the consumers of the interest stream %s cover only a part of %s; a file waits at an event that none of them takes", s.Name(), subject)
	}
}
