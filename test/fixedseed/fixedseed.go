// Package fixedseed makes the property tests of a package that imports it try the same cases on every run.
// The flag -rapid.seed chooses others, and 0 takes a random seed.
package fixedseed

import (
	"flag"

	_ "pgregory.net/rapid" // declares the flag
)

func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}
