package config

import (
	"os"
	"strings"
	"testing"
)

func TestThePagesPassword(t *testing.T) {
	const source = "sources: {a: {url: 'sftp://u@localhost', password: pw}}\n"
	file := write(t, "password", "\ufeff open sesame\r\n")
	for _, http := range []string{"password: ' open sesame'", "passwordFile: " + file} {
		password, err := parse(t, source+"http: {"+http+"}").HTTP.CurrentPassword()
		if password != " open sesame" || err != nil {
			t.Errorf("%s gave %q, %v", http, password, err)
		}
	}
	if _, err := Parse([]byte(source+"http: {password: x, passwordFile: "+file+"}"), nil); err == nil || !strings.Contains(err.Error(), "cannot go with password") {
		t.Errorf("both options gave %v", err)
	}

	if err := os.WriteFile(file, []byte("\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	c := parse(t, source+"http: {passwordFile: "+file+"}")
	if _, err := c.HTTP.CurrentPassword(); err == nil || len(c.Warnings) != 1 {
		t.Errorf("a blank file gave %v and the warnings %q", err, c.Warnings)
	}
}
