package expr

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestPredicate(t *testing.T) {
	for want, texts := range map[bool][]string{
		true: {
			"", "${file:size} > 999", "${file:size}>=1234&&${file:size}<=1234", "${file:size} == 1234.0", "${file:ext} == 'tar.gz'", `${file:ext} != "gz"`,
			"${file:name} contains ub/", "${file:name} startsWith 'sub'", "${file:name} ends with .gz", "${file:name} !contains 'a && b'",
			`${file:onlyname} regex '[a-c]\.tar\.(gz|xz){1}'`, "${file:name.ext.single} in 'zip, gz'", "${file:dir.1} not in 'a,b'", "${file:size} range 1..1234",
			"${file:ext} =~ 'TAR.GZ'", "${file:name} < t", "${date:file:yyyy} < ${date:now:yyyy}", "'a-${file:dir.1}' == 'a-${date:now:'sub'}'", "${file:dir.2} == ''",
			"${file:size} > 0 || ${file:size} < 0 && ${file:size} == 0", "${index} == 7", "${date:now:yyyyMMddHHmmssSSS} > 20270103000509041",
		},
		false: {
			"${file:size} < 999", "${file:name} regex 'a'", "${file:size} !range '1..2000'", "${file:name} range 1..2", "${index} == '7'",
			"${file:size} > 0 && ${file:ext} == csv", "${file:ext} in 'tar,gz'", "${file:ext} !=~ 'TAR.GZ'",
		},
	} {
		for _, text := range texts {
			if p, err := ParsePredicate(text); err != nil || p.Match(sample()) != want {
				t.Errorf("%s: want %v, error %v", text, want, err)
			}
		}
	}
}

func TestPredicateErrors(t *testing.T) {
	for text, want := range map[string]string{
		"${file:size}": "character 13", "${file:size} = 1": "expected one of", "size > 1": "starts with a placeholder", "(${file:size} > 1)": "no brackets",
		"${file:size} > 2MiB": "plain number", "${file:name} == a b": "needs quotes", "${file:name} == 'a": "not closed", "${file:name} regex '('": "character 20",
		"${file:size} range 5..1": "lower first", "${file:size} > 1 &&": "missing", "${file:size} > 1 && ${file:nam} == a": "character 21",
	} {
		if _, err := ParsePredicate(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestSort(t *testing.T) {
	files := []Env{
		{Name: "c.dat", Size: 9, Modified: time.Unix(999, 0)}, {Name: "a.csv", Size: 10, Modified: time.Unix(1000, 0)}, {Name: "B.csv", Size: 9, Modified: time.Unix(1000, 0)},
	}
	for text, want := range map[string]string{
		"": "caB", "file:name": "Bac", "ignoreCase:file:name": "aBc", "reverse:ignoreCase:$#{file:name}": "cBa", "file:modified;file:name": "cBa",
		"${file:size}": "Bca", "file:length ; reverse:file:name;": "cBa", "date:file:yyyy';'MM;${file:ext}-${file:name}": "", "${date:file:yyyy;MM};reverse:file:ext": "cBa",
	} {
		order, err := ParseSortOrder(text)
		if (err != nil) != (want == "") {
			t.Errorf("%s: %v", text, err)
		}
		sorted, got := slices.Clone(files), ""
		Sort(order, sorted, func(e Env) Env { return e })
		for _, f := range sorted {
			got += f.Name[:1]
		}
		if err == nil && got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
	for text, want := range map[string]string{"file:name;name": "character 11", "reversed:${file:name}": "unknown prefix", "reverse:": "what to sort by"} {
		if _, err := ParseSortOrder(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func BenchmarkSort100000(b *testing.B) {
	order, _ := ParseSortOrder("file:modified;file:name")
	names := make([]string, 100_000)
	for i := range names {
		names[i] = fmt.Sprintf("orders-%06d.csv", i)
	}
	files := rand.New(rand.NewPCG(1, 2)).Perm(len(names))
	b.ReportAllocs()
	for b.Loop() {
		Sort(order, slices.Clone(files), func(i int) Env { return Env{Name: names[i], Modified: time.Unix(int64(i%1000), 0)} })
	}
}

func FuzzPredicateAndSortOrder(f *testing.F) {
	f.Add("${file:size} range '1..2' || '${file:name}' !regex \"a\" && ${json.a} >= 1")
	f.Add("reverse:ignoreCase:file:name;${date:file:yyyy}")
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := ParsePredicate(text); err == nil {
			p.Match(sample())
		} else if err.Error() == "" {
			t.Error("an empty error")
		}
		if order, err := ParseSortOrder(text); err == nil {
			Sort(order, []string{"b", "a"}, func(name string) Env { return Env{Name: name} })
		} else if err.Error() == "" {
			t.Error("an empty error")
		}
	})
}
