//go:build unix

package sftpipe_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe/test/natstest"
)

// The example is built as a module of its own, where the compiler refuses any internal package.
func TestAProgramOutsideTheModuleRunsTheLibrary(t *testing.T) {
	t.Parallel()
	here, err := os.Getwd()
	check(t, err)
	read := func(name string) string {
		content, err := os.ReadFile(name)
		check(t, err)
		return string(content)
	}
	const library = "github.com/sftpipe/sftpipe"
	goMod := strings.Replace(read("go.mod"), "module "+library, "module example.com/outside", 1) +
		"require " + library + " v0.0.0\nreplace " + library + " => " + here + "\n"
	module, inbox := t.TempDir(), t.TempDir()
	for name, content := range map[string]string{"go.mod": goMod, "go.sum": read("go.sum"), "main.go": read("examples/embed/main.go")} {
		check(t, os.WriteFile(filepath.Join(module, name), []byte(content), 0o600))
	}
	check(t, os.WriteFile(filepath.Join(inbox, "a.csv"), []byte("id\n1\n2\n"), 0o600))

	broker := natstest.Start(t)
	run := exec.CommandContext(t.Context(), "go", "run", ".", broker.URL(), inbox)
	run.Dir = module
	output, err := run.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "orders: 2 events") || !strings.Contains(string(output), "INFO delivered") {
		t.Fatalf("%v:\n%s", err, output)
	}
	if got := broker.Payloads("orders.new"); !slices.Equal(got, []string{`{"id":"1"}`, `{"id":"2"}`}) {
		t.Errorf("got %q", got)
	}
}
