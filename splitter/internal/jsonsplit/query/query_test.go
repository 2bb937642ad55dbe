package query

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"
)

func TestSelect(t *testing.T) {
	const digits = `[0,1,2,3,4]`
	for _, c := range []struct{ path, input, want string }{
		{`$[-2:]`, digits, `3 4`},
		{`$[-9:2]`, digits, `0 1`},
		{`$[3:0:-2]`, digits, `3 1`},
		{`$[::-1]`, `[1, "]", 2]`, `2 "]" 1`},
		{`$[::0]`, digits, ``},
		{`$[-6]`, digits, ``},
		{`$ ['\'\ud834\udd1e'] .b`, `{"'𝄞" : {"b" : "\\"}}`, `"\\"`},
		{`$.*`, `{"z":1,"a":2,"z":3}`, `1 2 3`},
		{`$[?@ == 12345678901234567891]`, `[12345678901234567890,12345678901234567891]`, `12345678901234567891`},
		{`$[?@ == 0]`, `[-0,0.0e9,1e-999,"0",false]`, `-0 0.0e9`},
		{`$[?@ >= 'é']`, `["z","\u00e9",1]`, `"\u00e9"`},
		{`$[?@.a == @.b].n`, `[{"n":1},{"n":2,"a":null},{"n":3,"a":{"x":[1],"y":2},"b":{"y":2.0,"x":[1]}},{"n":4,"a":[1],"b":[1,1]}]`, `1 3`},
		{`$[?length(@) == 2]`, `["\u00e9é",[1,2],{"a":1},22]`, `"\u00e9é" [1,2]`},
		{`$[?count(@..*) > 1 && value(@..a) == 1]`, `[[{"a":1}],{"a":1},[{"a":1},{"a":1}]]`, `[{"a":1}]`},
		{`$[?match(@, 'a|b.')]`, `["a","ax","bx","b\r"]`, `"a" "bx"`},
		{`$[?search(@, '[.]')]`, `["a.b","ab"]`, `"a.b"`},
		{`$[?match(@, 'a)(b')]`, `["ab"]`, ``},
		{`$[?match(@.s, @.p)].s`, `[{"s":"a","p":"a"},{"s":"b","p":"a"},{"s":"c","p":"."},{"s":"(","p":"("}]`, `"a" "c"`},
		{`$[?(@ =~ /red/i)]`, `["RED","reddish"]`, `"RED"`},
		{`$[?@ =~ /a\/b|1\d/]`, `["a/b",12,123,[12]]`, `"a/b" 12`},
		{`$[?@.a in ['x', 1, null]].n`, `[{"n":1,"a":1.0},{"n":2,"a":"1"},{"n":3},{"n":4,"a":null}]`, `1 4`},
		{`$[?@.a nin ['x']].n`, `[{"n":1,"a":"x"},{"n":2,"a":"y"},{"n":3}]`, `2 3`},
		{`$[?'x' in @.tags].n`, `[{"n":1,"tags":["x"]},{"n":2,"tags":{"k":"x"}},{"n":3}]`, `1`},
		{`$[?@ in []]`, digits, ``},
	} {
		q, err := Parse(c.path)
		if err != nil {
			t.Error(err)
			continue
		}
		var got []string
		new(Evaluator).Select(q.Segments, []byte(c.input), func(v []byte) bool {
			got = append(got, string(v))
			return true
		})
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %s, want %s", c.path, got, c.want)
		}
	}
}

func TestParseErrorsPointAtThePlace(t *testing.T) {
	for path, want := range map[string]string{
		`orders`:                            `character 1 ("orders"): a path begins with $`,
		`$ `:                                `character 2`,
		`$.é-id`:                            `character 4 ("-id"): expected . or [`,
		`$.a.[0]`:                           `character 5 ("[0]"): no dot`,
		`$[0`:                               `at its end: expected , or ]`,
		`$[01]`:                             `character 3`,
		`$[9007199254740992]`:               `below 2^53`,
		`$['a`:                              `never closed`,
		`$['\ud800']`:                       `invalid escape`,
		`$[?@.a = 1]`:                       `character 8 ("= 1]"): equality is written ==`,
		`$[?@.* == 1]`:                      `character 4`,
		`$[?!@.a == 1]`:                     `needs parentheses`,
		`$[?length(@)]`:                     `must be compared`,
		`$[?size(@) > 1]`:                   `the functions are`,
		`$[?count(1) > 1]`:                  `count takes a path`,
		`$[?match(@, 'a') == true]`:         `not values`,
		`$[?@ =~ /(/]`:                      `missing closing )`,
		`$[?@ =~ /a/x]`:                     `the flags are`,
		`$[?@ in 'a']`:                      `expected a list`,
		`$[?@ in [@.a]]`:                    `a list holds only`,
		"$.\xff":                            `not UTF-8`,
		`$[?` + strings.Repeat("(", 10_000): `nests more than 100`,
	} {
		if _, err := Parse(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %.200v, want %s", path, err, want)
		}
	}
}

func TestNumbersCompareExactly(t *testing.T) {
	number := rapid.StringMatching(`-?(0|[12][012]{0,3})(\.[012]{1,3})?([eE][+-]?0?[0-3])?`)
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			a, b := number.Draw(t, "a"), number.Draw(t, "b")
			var x, y big.Rat
			if _, err := fmt.Sscan(a+" "+b, &x, &y); err != nil {
				t.Fatal(err)
			}
			if got := compareNumbers([]byte(a), []byte(b)); got != x.Cmp(&y) {
				t.Fatalf("%s against %s gave %d", a, b, got)
			}
		}
	})
}
