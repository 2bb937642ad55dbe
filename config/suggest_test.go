package config

import (
	"reflect"
	"testing"
)

func TestSuggestions(t *testing.T) {
	for key, want := range map[string]string{
		"separator": "did you mean paramDelimiter?", "delimiter": "did you mean paramDelimiter?",
		"header": "did you mean ignoreHeaderLine?", "encoding": "did you mean charset?",
		"cron": "did you mean batch.schedule?", "port": "did you mean url?",
		"pasword": "did you mean password?", "timeout": "did you mean connectTimeout?",
		"rotateEvents": "only a sink has it", "colour": seeReference, "zz": seeReference,
	} {
		if got := suggestion(key, reflect.TypeFor[Source]()); got != want {
			t.Errorf("%s: got %q, want %q", key, got, want)
		}
	}
	if got := suggestion("cron", reflect.TypeFor[Sink]()); got != "did you mean rotateSchedule?" {
		t.Errorf("cron in a sink: got %q", got)
	}
}
