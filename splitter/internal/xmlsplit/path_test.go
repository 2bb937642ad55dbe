package xmlsplit

import (
	"strings"
	"testing"
)

func TestWhatIsStreamed(t *testing.T) {
	for _, path := range []string{
		"/", ".", "//i", "r/i", "/r/*/i[3]", "/r/i[position() > 1]", "//i[s = 'x'][2]", "//i[s[last()] = 1]", "//g[@k = 1]//i/@j",
		"//i[../@k]", "//i[ancestor::g/@k = @k]", "//i[/r/@v = 2]", "//i[lang('en')]", "//a | //b/text()", "(//a | //b)[c]", "(//i)[1]",
		"/descendant::i[2]/s", "/r/descendant-or-self::i", "//*[local-name() = 'g']/i", "//*[self::a or self::b]/i", "//i[a/following-sibling::b]",
	} {
		if p := compile(t, path); p.notStreamable != nil {
			t.Errorf("%s is not streamed: %v", path, p.notStreamable)
		}
	}
	for path, form := range map[string]string{
		"/r/i[last()]":                   "/r/i",
		"/r[@v][h = 'H']/i[s]":           "/r[@v]/i[s]",
		"//i[../h = 'H']":                "//i",
		"//i[. = /r/h] | //p:j/@k":       "//i | //p:j/@k",
		"//h/following-sibling::i[s][1]": "//i[s]",
		"(//a | //b)[1]/c":               "(//a | //b)/c",
		"//i[string(..)]":                "//i",
		"id('a')":                        "//*",
	} {
		if p := compile(t, path); p.notStreamable == nil || !strings.HasSuffix(advice(p.expr), "such as "+form) {
			t.Errorf("%s: %v; %s", path, p.notStreamable, advice(p.expr))
		}
	}
}

func TestCompileErrors(t *testing.T) {
	for path, want := range map[string]string{
		"//i[":                      "at the end: expected a name",
		"//i[@k='a]":                `at character 8 ("'a]"): the quote is not closed`,
		"//é]":                      `at character 4 ("]"): expected an operator`,
		"/r/":                       "at the end",
		"//i[matches(., 'x')]":      "no function matches()",
		"//i[contains(.)]":          "contains() does not take 1",
		"//i[count(1)]":             "count() needs a node-set, and this is a number",
		"//i | 'a'":                 "needs a node-set",
		"//i/string()":              "cannot be a step",
		"sideways::i":               "no axis",
		"//i[@k = $k]":              "variables",
		"$.orders[*]":               "at character 1",
		"count(//i)":                "it gives a number",
		strings.Repeat("(", 20_000): "limit of 10000",
	} {
		if _, err := Compile(path, nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %.200v, want %q", path, err, want)
		}
	}
	if _, err := Compile("//i", []string{"//a[last()]"}, nil); err == nil || !strings.Contains(err.Error(), "cannot be streamed, as [last()]") {
		t.Errorf("context: got %v", err)
	}
	if _, err := Compile("//i", nil, map[string]string{"": "urn:a"}); err == nil {
		t.Error("an empty prefix was accepted")
	}
}
