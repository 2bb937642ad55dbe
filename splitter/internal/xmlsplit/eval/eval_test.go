package eval

import (
	"errors"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe/internal/xpath"
)

const sample = `<?first one?><r xmlns:p="urn:p" xml:lang="en-GB"><a n="1">1</a><a n="2">2<b>3</b></a><!--c--><p:div p:n="9" xmlns="urn:d"> x  y </p:div><a>é</a></r>`

func evaluate(t *testing.T, source string) string {
	t.Helper()
	e, err := xpath.Parse(source, nil)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	tree, err := Load([]byte(sample), 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	tree.begin()
	if e.Type != xpath.NodeSet {
		return string(tree.string(e, context{0, 1, 1}))
	}
	var values []string
	for _, n := range tree.stack[tree.nodes(e, context{0, 1, 1}, false):] {
		values = append(values, string(tree.value(n)))
	}
	return strings.Join(values, "|")
}

func TestExpressions(t *testing.T) {
	for source, want := range map[string]string{
		// Syntax and numbers.
		"1 + 2 * 3 - -1": "8", "8 div 2 div 2": "2", "5 mod -2": "1", "-5 mod 2": "-1", "5.5 mod 2": "1.5", "3 > 2 > 1": "false",
		"1 or 0 and 0": "true", "count(//div) * count(*)": "1", "r/div div r/div": "NaN", "*/a*2": "2", ".5+5.": "5.5",
		"1 div 0": "Infinity", "-1 div 0": "-Infinity", "0 div 0": "NaN", "-0": "0", "1 div 10000000": "0.0000001",
		"1000000 * 1000000 * 1000000 * 1000": "1000000000000000000000", "child :: r / attribute :: *": "en-GB",
		"number(' -1.5 ')": "-1.5", "number('1e3')": "NaN", "number('+1')": "NaN", "number('')": "NaN", "number('Infinity')": "NaN",
		"round(2.5)": "3", "round(-2.5)": "-2", "1 div round(-0.2)": "-Infinity", "round(0.49999999999999994)": "0", "round(1 div 0)": "Infinity",
		"floor(-1.5)": "-2", "ceiling(-1.5)": "-1", "sum(//a/@n)": "3", "sum(//a)": "NaN", "sum(//none)": "0", "boolean(0 div 0)": "false",
		// Comparisons.
		"//a = 23": "true", "//a != //a": "true", "//b != //b": "false", "//none = //none": "false", "//none != 1": "false",
		"//none = false()": "true", "//a < //b": "true", "//b < //@n": "true", "//b < //a/@n": "false", "2 > //a": "true", "'1.0' = 1": "true",
		"'1.0' = '1'": "false", "'a' < 'b'": "false", "true() = 'false'": "true", "true() > '0.5'": "true", "//b > '2'": "true", "0 div 0 != 0 div 0": "true",
		// Strings.
		"substring('12345', 1.5, 2.6)": "234", "substring('12345', 0, 3)": "12", "substring('12345', 0 div 0, 3)": "",
		"substring('12345', 1, 0 div 0)": "", "substring('12345', -42, 1 div 0)": "12345", "substring('12345', -1 div 0, 1 div 0)": "",
		"substring('äöü', 2)": "öü", "string-length('😀é')": "2", "substring-before('a/b/c', '/')": "a", "substring-after('a/b/c', '/')": "b/c",
		"substring-before('a', 'x')": "", "substring-after('ab', '')": "ab", "translate('--aäa--', 'aäa-', 'Üb')": "ÜbÜ",
		"normalize-space(//div)": "x y", "normalize-space('\u00a0')": "\u00a0", "concat(1, true(), //a, concat('x', //b))": "1true1x3",
		"starts-with('ab', '')": "true", "contains(/, '23')": "true", "string()": "123 x  y é",
		// Names.
		"name(//div)": "p:div", "local-name(//div)": "div", "namespace-uri(//div)": "urn:p", "namespace-uri(//div/@n)": "urn:p",
		"namespace-uri(//@n)": "", "name(/node())": "first", "name(//none)": "", "name(//comment())": "", "count(//@*)": "4",
		"name(//div/namespace::p)": "p", "count(//div/namespace::*)": "3", "name(//div/namespace::p/..)": "p:div",
		"count(//a[lang('EN')])": "3", "count(//a[lang('e')])": "0", "//@xml:lang": "en-GB",
		// Axes and positions.
		"//a[2]": "23", "//*[1]": "123 x  y é|1|3", "(//*)[3]": "23", "//a[last() - 1]/b": "3", "//a[1.5]": "", "//a[0]": "", "//a[@n][last()]": "23",
		"name(//b/ancestor::*[1])": "a", "name((//b/ancestor::*)[1])": "r", "//div/preceding-sibling::*[1]": "23", "//div/preceding-sibling::*": "1|23",
		"//b/preceding::node()": "one|1|1|2", "//b/following::node()[1]": "c", "//a[2]/@n/following::text()[1]": "2", "//a[2]/@n/preceding::*": "1",
		"//@n/following-sibling::*": "", "//a/following-sibling::a": "23|é", "//b | //a[1] | //b": "1|3", "//a/@n/..": "1|23", "/..": "",
		"//a/descendant-or-self::*[2]": "3", "//a/@n/self::n": "", "//a/@n/ancestor-or-self::node()[1]": "1|2", "//a[count(//b)]": "1",
	} {
		if got := evaluate(t, source); got != want {
			t.Errorf("%s = %q, want %q", source, got, want)
		}
	}
}

func TestEvaluationIsBounded(t *testing.T) {
	tree, err := Load([]byte("<r>"+strings.Repeat("<a/>", 1000)+"</r>"), 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	e, err := xpath.Parse("//a[following::a[preceding::a[following::a[b]]]]", nil)
	if err != nil {
		t.Fatal(err)
	}
	tree.begin()
	tree.budget = 100_000
	if tree.nodes(e, context{0, 1, 1}, false); !errors.Is(tree.err, xpath.ErrStepLimit) {
		t.Errorf("got %v", tree.err)
	}
}
