package main

import (
	"errors"
	"strings"
	"testing"
)

func TestImportSeparatesResultAndNotes(t *testing.T) {
	var stdout, stderr strings.Builder
	cmd := newImport()
	cmd.SetOut(&stdout)
	cmd.SetErr(&stderr)
	cmd.SetIn(strings.NewReader("spring.cloud.stream.bindings.input-0.destination: sftp://shop@localhost/in/?password=x&stepwise=false"))
	cmd.SetArgs([]string{"-"})
	if err := cmd.Execute(); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(stdout.String(), "url: sftp://shop@localhost/in/\n") || strings.Contains(stdout.String(), "stepwise") ||
		!strings.Contains(stderr.String(), "stepwise: not carried over") {
		t.Errorf("standard output:\n%s\nstandard error:\n%s", &stdout, &stderr)
	}

	cmd.SetArgs([]string{"absent.yml"})
	if err := cmd.Execute(); !errors.As(err, new(usageError)) {
		t.Errorf("a missing file gave %v, want a usage error", err)
	}
}
