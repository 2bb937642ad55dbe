//go:build unix

package rig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPatchesApplyInTurnAndRefuseToMiss(t *testing.T) {
	root := t.TempDir()
	stem := filepath.Join(root, "variant")
	check(t, os.WriteFile(filepath.Join(root, "a.go"), []byte("one two two"), 0o600))
	_, err := writeOverlay(root, stem, []Patch{{"a.go", "one", "1"}, {"a.go", "1 two", "12"}})
	check(t, err)
	if patched, _ := os.ReadFile(stem + "-1.go"); string(patched) != "12 two" {
		t.Errorf("the patched copy is %q", patched)
	}
	for _, old := range []string{"two", "three"} {
		if _, err := writeOverlay(root, stem, []Patch{{"a.go", old, ""}}); err == nil || !strings.Contains(err.Error(), "must follow the code") {
			t.Errorf("a patch of %q: %v", old, err)
		}
	}
}
