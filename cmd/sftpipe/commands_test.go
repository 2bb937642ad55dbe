package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"

	"github.com/sftpipe/sftpipe/internal/broker"
	"github.com/sftpipe/sftpipe/internal/health"
	"github.com/sftpipe/sftpipe/internal/wire"
)

func TestEveryCommandHasExamplesAndIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/operating.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range newRoot().Commands() {
		if !strings.Contains(c.Example, "sftpipe "+c.Name()) || c.Long == "" || !strings.Contains(string(manual), "| `"+c.Name()) {
			t.Errorf("%s lacks an example, a description or its row in the manual", c.Name())
		}
	}
}

func TestTheLinkersVersionWins(t *testing.T) {
	defer func(was string) { version = was }(version)
	if version = "v1.2.3"; newRoot().Version != "v1.2.3" {
		t.Errorf("got %s", newRoot().Version)
	}
}

func TestAPathIsTakenAsPrintedOrAsTyped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if path := wire.Path(rapid.SliceOf(rapid.Byte()).Draw(t, "path")); pathOf(path.String()) != path {
			t.Errorf("%s is read as %q", path, pathOf(path.String()))
		}
	})
	for _, typed := range []string{"100%.csv", "a%20b.csv", "Z%C3%BCrich.csv", "a b.csv"} {
		if got := pathOf(typed); string(got) != typed {
			t.Errorf("%s is read as %q", typed, string(got))
		}
	}
}

func TestWithoutATerminalALongFileGetsALineNowAndThen(t *testing.T) {
	var p progress
	var told []int64
	start := time.Now()
	for second := range int64(25) {
		transfers := []transfer{{Transfer: health.Transfer{Path: "long.csv", Bytes: second}}}
		if second%5 != 0 {
			transfers = append(transfers, transfer{Transfer: health.Transfer{Path: "short.csv", Bytes: -1}})
		}
		for _, due := range p.update(start.Add(time.Duration(second)*time.Second), transfers) {
			told = append(told, due.Bytes)
		}
	}
	if !slices.Equal(told, []int64{10, 20}) {
		t.Errorf("lines came at %v", told)
	}
}

func TestTailKeepsPayloadsApartAndExact(t *testing.T) {
	for asJSON, want := range map[bool]string{
		false: "  other.topic #7  a\n    \\xff\n",
		true:  `"sequence":7,"payload":"YQr/","encoding":"base64"}` + "\n",
	} {
		var out strings.Builder
		p := newMessagePrinter(&out, asJSON)
		_ = p.print(&broker.Stored{Subject: "other.topic", Sequence: 7, Data: []byte("a\n\xff")})
		if err := p.flush(); err != nil || !strings.HasSuffix(out.String(), want) {
			t.Errorf("got %q, %v; want it to end in %q", &out, err, want)
		}
	}
}
