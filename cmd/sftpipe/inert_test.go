package main

import "testing"

func TestInert(t *testing.T) {
	const text, want = "ü\t\r\n\x1b[2J\r\u009b\xff", "ü\t\r\n" + `\x1b[2J\x0d\xc2\x9b\xff`
	if got := string(inert([]byte(text))); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
