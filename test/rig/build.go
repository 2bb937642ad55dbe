//go:build unix

// Package rig is what the end-to-end tests share: it builds sftpipe and nats-server once, and runs them as real
// processes on loopback that a test can kill and pause. Every process ends with its test.
package rig

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var (
	buildDir string
	builds   sync.Map // of func() (string, error), by the program's name
)

// Main runs a package's tests and then removes what they built. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	buildDir, err = os.MkdirTemp("", "sftpipe-rig-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

// Binary returns the path of sftpipe, built from this tree.
func Binary(t testing.TB) string {
	t.Helper()
	return Variant(t, "sftpipe")
}

// Patch alters one source file, named from the module's root. Old must occur in it once. With no Old, New is a new file.
type Patch struct{ File, Old, New string }

// Variant returns the path of sftpipe built from patched copies of its source. A name stands for one set of patches.
func Variant(t testing.TB, name string, patches ...Patch) string {
	t.Helper()
	return build(t, name, "./cmd/sftpipe", Race(), patches)
}

func build(t testing.TB, name, pkg string, race bool, patches []Patch) string {
	t.Helper()
	if buildDir == "" {
		t.Fatal("TestMain must call rig.Main")
	}
	once, _ := builds.LoadOrStore(name, sync.OnceValues(func() (string, error) {
		root, err := moduleRoot()
		if err != nil {
			return "", err
		}
		program := filepath.Join(buildDir, name)
		overlay, err := writeOverlay(root, program, patches)
		if err != nil {
			return "", err
		}
		cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", fmt.Sprint("-race=", race), "-overlay", overlay, "-o", program, pkg)
		cmd.Dir = root
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build %s: %w\n%s", name, err, out)
		}
		return program, nil
	}))
	program, err := once.(func() (string, error))()
	check(t, err)
	return program
}

// moduleRoot also looks at every source file, which is how go test learns that a cached result depends on it.
var moduleRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(out)))
	return root, filepath.WalkDir(root, func(_ string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() && strings.HasPrefix(e.Name(), ".") && e.Name() != filepath.Base(root) {
			return filepath.SkipDir
		}
		return nil
	})
})

func writeOverlay(root, stem string, patches []Patch) (string, error) {
	copies := map[string]string{}
	for i, p := range patches {
		file := filepath.Join(root, p.File)
		text := p.New
		if p.Old != "" {
			from, patched := copies[file]
			if !patched {
				from = file
			}
			source, err := os.ReadFile(from)
			if err != nil {
				return "", err
			}
			if n := strings.Count(string(source), p.Old); n != 1 {
				return "", fmt.Errorf("%s holds %q %d times, so a test's patch must follow the code", p.File, p.Old, n)
			}
			text = strings.Replace(string(source), p.Old, p.New, 1)
		}
		copies[file] = fmt.Sprintf("%s-%d.go", stem, i)
		if err := os.WriteFile(copies[file], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{copies})
	if err != nil {
		return "", err
	}
	return stem + ".json", os.WriteFile(stem+".json", overlay, 0o600)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
