package yamltree

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func show(n *Node) string {
	text := n.Text
	for _, child := range n.Children {
		text += fmt.Sprintf("(%s@%d %s)", child.Key, child.Line, show(child))
	}
	return text
}

func TestRead(t *testing.T) {
	for input, want := range map[string]string{
		"a: 007\nb:\nc: [1.50, ~]":        "(a@1 007)(b@2 )(c@3 (@3 1.50)(@3 ~))",
		"# c\r\n\r\na: 1 # d\r\nb: 2\r\n": "(a@3 1)(b@4 2)",
		"a: |\n  x\n  y\nb: 1":            "(a@1 x\ny\n)(b@4 1)",
		"m:\n  a: |\n  b: 1\n":            "(m@1 (a@2 |)(b@3 1))",
		"a: |\n":                          "(a@1 |)",
		"a: |":                            "(a@1 |)",
		"a: ;\nb: \"\\t\"\nc: ' '":        "(a@1 ;)(b@2 \t)(c@3  )",
		"a: &x {k: 1, l: 2}\nb:\n  <<: *x\n  k: 3\n": "(a@1 (k@1 1)(l@1 2))(b@2 (k@4 3)(l@1 2))",
		"%YAML 1.2\n---\na: 1":                       "(a@3 1)",
	} {
		documents, err := Read(strings.NewReader(input))
		if err != nil || len(documents) != 1 {
			t.Errorf("%q: %d documents, %v", input, len(documents), err)
		} else if got := show(documents[0]); got != want {
			t.Errorf("%q gave %q, want %q", input, got, want)
		}
	}
}

func TestRefused(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x]\n"
	for i := range 30 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ input, want string }{
		{laughs, "aliases expand"},
		{strings.Repeat("{a: ", 1000), "nested"},
		{strings.Repeat("- ", 1000), "nested"},
		{strings.Repeat("#", maxBytes+1), "larger than"},
		{"a: 1\nb: Z\xfcrich", "line 2: this is not UTF-8"},
		{"a:\n\tb: 1", "line 2: not valid YAML: this line has a tab"},
		{"a:\n  b: 1\n  \tc: 2\n", "line 3: not valid YAML: this line has a tab"},
		{"a:\n  b:\n\t- 1\n", "line 3: not valid YAML: this line has a tab"},
		{"a: *.csv", "needs quotes"},
		{"a: &a [*a]", "no anchor"},
		{"<<: [1]", "maps only"},
	} {
		_, err := Read(strings.NewReader(c.input))
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.30q: got %v, want %q", c.input, err, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("a: &x {k: [1, 'b']}\nb:\n  <<: *x\n  ? c\n  : !!str d\n  e: |-\n    f\n---\n- \"g\\n\"")
	f.Fuzz(func(t *testing.T, input string) {
		_, err := Read(strings.NewReader(input))
		if _, ok := errors.AsType[*Error](err); err != nil && !ok {
			t.Errorf("%v has no line", err)
		}
	})
}
