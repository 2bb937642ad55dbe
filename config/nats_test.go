package config

import (
	"strings"
	"testing"
	"time"
)

func TestASourcesMaxAgeOverridesTheBrokers(t *testing.T) {
	const sources = `
nats: {url: "nats://broker", maxAge: 7d}
sources:
  a: {url: "sftp://u:p@host/a/"}
  b: {url: "sftp://u:p@host/b/", maxAge: 1h}
  c: {url: "sftp://u:p@host/c/", maxAge: 0}
`
	cfg, err := Parse([]byte(sources), nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]time.Duration{"a": 7 * 24 * time.Hour, "b": time.Hour, "c": 0} {
		if got := cfg.Sources[name].Events().MaxAge; got != want {
			t.Errorf("%s keeps its events for %s, want %s", name, got, want)
		}
	}
	_, err = Parse([]byte(sources), []string{"SFTPIPE_SOURCES_B_SUBJECT=files.a"})
	if err == nil || !strings.Contains(err.Error(), "differs from that of the source a") {
		t.Errorf("with two ages for one stream: %v", err)
	}
}

func TestOnlyReplicasThatAreGivenAreApplied(t *testing.T) {
	for setting, want := range map[string]int{"SFTPIPE_LOG_LEVEL=info": 0, "SFTPIPE_NATS_REPLICAS=1": 1} {
		cfg, err := Parse([]byte(`{nats: {url: "nats://broker"}, sources: {a: {url: "sftp://u:p@host/a/"}}}`), []string{setting})
		if err != nil {
			t.Fatal(err)
		}
		if got := cfg.NATS.Broker(nil).Replicas; got != want {
			t.Errorf("with %s there are %d replicas", setting, got)
		}
	}
}
