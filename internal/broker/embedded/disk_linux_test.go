package embedded_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/broker/embedded"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// onSmallDisk runs a test again in a process that has a file system of 16 MiB to itself.
func onSmallDisk(t *testing.T, test func(dir string)) {
	const variable = "SFTPIPE_TEST_SMALL_DISK"
	if dir := os.Getenv(variable); dir != "" {
		must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=16m"))
		test(dir)
		return
	}
	t.Parallel()
	if err := exec.Command("unshare", "--map-root-user", "--mount", "true").Run(); err != nil && os.Getenv("CI") != "true" {
		t.Skip("a small disk needs unshare and user namespaces:", err)
	}
	child := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--mount", os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
	child.Env = append(os.Environ(), variable+"="+t.TempDir())
	if output, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

type lease struct{}

func (lease) ID() string   { return "L" }
func (lease) Check() error { return nil }

// publish stores so many messages of 64 KiB, as one session of a source would.
func publish(ctx context.Context, b *broker.Broker, maxAge time.Duration, count int) error {
	stream, err := b.SourceStream(ctx, broker.Events{Subject: "a", Stream: "A", MaxAge: maxAge})
	if err != nil {
		return err
	}
	if err := stream.Fence(ctx, "a", lease{}.ID()); err != nil {
		return err
	}
	p, err := stream.Publisher(lease{}, nil)
	if err != nil {
		return err
	}
	defer p.Close()
	m := &nats.Msg{Subject: "a", Header: nats.Header{wire.FileDelivery: {wire.NewID()}}, Data: make([]byte, 64<<10)}
	for i := range count {
		m.Header.Set(wire.FileRecord, strconv.Itoa(i+1))
		if err := p.Publish(ctx, m); err != nil {
			return err
		}
	}
	_, err = p.Commit(ctx)
	return err
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func TestADiskFullOfEventsIsNamedAndTakesANewMaxAge(t *testing.T) {
	onSmallDisk(t, func(dir string) {
		o := embedded.Options{DataDir: filepath.Join(dir, "data"), Listen: "127.0.0.1:0"}
		b := connect(t, o)
		wantError(t, publish(t.Context(), b, 0, 1000), o.DataDir+", is full")
		b.Close()

		b = connect(t, o)
		wantError(t, publish(t.Context(), b, 0, 100), o.DataDir+", is full")
		eventually(t, func() error { return publish(t.Context(), b, time.Second, 100) })
	})
}

func TestItRecoversAfterAnotherProgramHasFilledTheDisk(t *testing.T) {
	onSmallDisk(t, func(dir string) {
		o := embedded.Options{DataDir: filepath.Join(dir, "data"), Listen: "127.0.0.1:0"}
		b := connect(t, o)
		must(t, publish(t.Context(), b, 0, 10))
		filler := filepath.Join(dir, "filler")
		wantError(t, os.WriteFile(filler, make([]byte, 16<<20), 0o600), "no space left")
		// As a checkpoint does, this write ignores the reserve.
		_, err := b.JetStream().Publish(t.Context(), "a", make([]byte, 64<<10))
		wantError(t, b.Explain(err), o.DataDir+", is full")

		must(t, os.Remove(filler))
		eventually(t, func() error { return publish(t.Context(), b, 0, 1) })
		stream, err := b.Stream(t.Context(), "A")
		must(t, err)
		if held := stream.Info.State.Msgs; held != 11 {
			t.Errorf("the stream holds %d messages, want 11", held)
		}
	})
}
