package config

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestExamplesInTheManualLoad(t *testing.T) {
	var examples []string
	for _, page := range []string{"configuration.md", "expressions.md", "fields.md", "fixed-width.md"} {
		text, err := os.ReadFile(filepath.Join("..", "docs", page))
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			if !strings.Contains(m[1], "sources:") {
				m[1] = source(m[1] + "recursive: true")
			}
			examples = append(examples, m[1])
		}
	}
	if len(examples) < 4 {
		t.Fatalf("found %d examples", len(examples))
	}
	t.Chdir(filepath.Dir(write(t, "id_ed25519", privateKey(t))))
	for _, example := range examples {
		equal(t, parse(t, example).Warnings, nil)
	}
}
