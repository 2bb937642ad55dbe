//go:build !unix

package main

// abortOnPanic has no work where there is no SIGABRT.
func abortOnPanic() {}
