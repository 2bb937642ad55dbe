package rig

import (
	"flag"
	"runtime/debug"
	"slices"
	"strconv"
)

// Race reports whether the tests run under the race detector. Then sftpipe does too.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// SetParallel lets so many parallel tests run at once, for a package whose tests mostly wait. Call it from TestMain.
// The command line may say otherwise. Under the race detector they need the processor, and the default stays.
func SetParallel(tests int) {
	if !Race() {
		_ = flag.Set("test.parallel", strconv.Itoa(tests)) // package testing has defined it
	}
}
