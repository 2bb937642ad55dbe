package transform

import (
	"flag"
	"os"
	"testing"
)

// TestMain makes the properties try the same cases on every run, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}
