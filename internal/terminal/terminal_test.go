package terminal

import "testing"

func TestEscapes(t *testing.T) {
	const text = "ü\u3000\t\r\n\x1b[2J\r\u009b\u202e\xff"
	const escaped = `\x1b[2J\r\u009b\u202e\xff`
	if got, want := Lines(text), "ü\u3000\t\r\n"+escaped; got != want {
		t.Errorf("Lines: got %q, want %q", got, want)
	}
	if got, want := Line(text), "ü\u3000"+`\t\r\n`+escaped; got != want {
		t.Errorf("Line: got %q, want %q", got, want)
	}
}
