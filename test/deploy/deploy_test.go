// Package deploy tests the Dockerfile, the Compose file and the example configuration, as far as that goes without a
// container engine. The script check-deb beside it tests the Debian package.
package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

const checkout = "../.."

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(checkout, name))
	check(t, err)
	return string(data)
}

// output runs a program in the checkout, and fails on a warning too.
func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	var warnings strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = checkout, &warnings
	out, err := cmd.Output()
	if err != nil || program != "go" && warnings.Len() > 0 {
		t.Fatalf("%s: %v\n%s", cmd, err, &warnings)
	}
	return string(out)
}

// imageEnvironment returns the variables that the Dockerfile sets.
func imageEnvironment(t *testing.T) (environ []string) {
	for line := range strings.Lines(read(t, "Dockerfile")) {
		if variable, ok := strings.CutPrefix(line, "ENV "); ok {
			environ = append(environ, strings.TrimSpace(variable))
		}
	}
	return environ
}

func TestImageEmbedsABrokerOnlyWhenAsked(t *testing.T) {
	const source = "sources: {orders: {url: 'sftp://shop@partner.example/', password: secret}}\n"
	for name, c := range map[string]struct {
		file     string
		environ  []string
		embedded bool
		fault    string
	}{
		"no broker named":   {fault: "nats.url: is required"},
		"SFTPIPE_NATS_URL":  {environ: []string{"SFTPIPE_NATS_URL=nats://nats"}},
		"NATS_URL":          {environ: []string{"NATS_URL=nats://nats"}},
		"a URL in the file": {file: "nats: {url: 'nats://nats'}"},
		"asked by variable": {environ: []string{"SFTPIPE_NATS_EMBEDDED=true"}, embedded: true},
		"the variable wins": {file: "nats: {embedded: true}", fault: "since nats.embedded is false"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, err := config.Parse([]byte(source+c.file), append(imageEnvironment(t), c.environ...))
			if c.fault != "" {
				if err == nil || !strings.Contains(err.Error(), c.fault) {
					t.Fatalf("got %v, want an error with %q", err, c.fault)
				}
				return
			}
			check(t, err)
			if cfg.NATS.Embedded != c.embedded || len(cfg.Warnings) > 0 {
				t.Errorf("embedded is %v, with the warnings %q", cfg.NATS.Embedded, cfg.Warnings)
			}
			if cfg.HTTP.Listen != "0.0.0.0:9474" {
				t.Errorf("a published port does not reach %s", cfg.HTTP.Listen)
			}
		})
	}
}

func TestBuildContextHoldsEveryPackage(t *testing.T) {
	rules := read(t, ".dockerignore")
	for pkg := range strings.FieldsSeq(output(t, "go", "list", "-deps", "./cmd/sftpipe")) {
		dir, ours := strings.CutPrefix(pkg, "github.com/sftpipe/sftpipe/")
		if top, _, _ := strings.Cut(dir, "/"); ours && !strings.Contains(rules, "\n!"+top+"\n") {
			t.Errorf(".dockerignore leaves out %s", dir)
		}
	}
}

func TestExampleConfigurationIsValidOnceUncommented(t *testing.T) {
	key := filepath.Join(t.TempDir(), "key")
	sftptest.WriteKey(t, key, sftptest.Ed25519)
	example := strings.ReplaceAll(read(t, "deploy/sftpipe.yaml"), "/etc/sftpipe/id_ed25519", key)
	example = regexp.MustCompile(`(?m)^#(\w|  +\w+:)`).ReplaceAllString(example, "$1")
	for broker, text := range map[string]string{
		"embedded": example,
		"external": strings.NewReplacer("dataDir:", "#dataDir:", "#url:", "url:").Replace(example),
	} {
		cfg, err := config.Parse([]byte(text), nil)
		check(t, err)
		if len(cfg.Sources) != 1 || len(cfg.Sinks) != 1 || len(cfg.Warnings) > 0 || cfg.NATS.Embedded != (broker == "embedded") {
			t.Errorf("%s: got %+v", broker, cfg)
		}
	}
}
