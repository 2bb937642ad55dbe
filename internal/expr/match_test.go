package expr

import (
	"path"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"
)

var moves = map[string]string{ // of in/sub/a.tar.gz
	".done":                "in/sub/.done/a.tar.gz",
	"done/":                "in/sub/done/a.tar.gz",
	"../done":              "in/done/a.tar.gz",
	"../../done":           "done/a.tar.gz",
	"/in/archive":          "/in/archive/a.tar.gz",
	"${file:name}.done":    "in/sub/a.tar.gz.done",
	"${file:path}.ok":      "in/sub/a.tar.gz.ok",
	"../done/${file:name}": "done/sub/a.tar.gz",

	"old/${date:now:yyyy/MM}/":                                      "in/old/2027/01/a.tar.gz",
	"processed/$#{date:now:yyyy}/$#{file:name.noext}.done":          "in/processed/2027/sub/a.done",
	"${file:parent}/done/${file:onlyname}":                          "in/sub/done/a.tar.gz",
	"${file:parent}/../done/${file:onlyname}":                       "in/done/a.tar.gz",
	"done/${file:path}":                                             "in/done/in/sub/a.tar.gz",
	"${file:dir.1}/done/${file:onlyname}":                           "in/sub/done/a.tar.gz",
	"${date:file:yyyyMMdd}/${file:name}":                            "in/20231114/sub/a.tar.gz",
	"${workflow}-(${date:now:d.M.yy HH.mm.ss.S EEE Z}).${file:ext}": "in/orders-(3.1.27 00.05.09.42 Sun +0000).tar.gz",
}

func TestMoveTarget(t *testing.T) {
	for text, want := range moves {
		if got := MustParse(text).MoveTarget(sample()); got != want {
			t.Errorf("%s gave %q, want %q", text, got, want)
		}
	}
}

// A moved file that the matcher missed would be delivered again, for ever.
func TestMovedFilesAreRecognised(t *testing.T) {
	for text := range moves {
		for _, dir := range []string{".", "in", "../in", "/in", "/"} {
			if path.IsAbs(text) && !path.IsAbs(dir) {
				continue
			}
			template := MustParse(text)
			matcher := template.MoveMatcher("orders", dir)
			rapid.Check(t, func(t *rapid.T) {
				env := sample()
				env.Dir, env.Now = dir, time.Unix(rapid.Int64Range(0, 4e9).Draw(t, "now"), 0)
				env.Name = strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b.c", "d.tar.gz", "\xff\n", "e-1.f"}), 1, 4).Draw(t, "name"), "/")
				if matcher.Match(env.Name) {
					t.Errorf("%s in %s would pass over the new file %q", text, dir, env.Name)
				}
				target := template.MoveTarget(env)
				if n := rapid.IntRange(0, 12).Draw(t, "number"); n > 0 {
					target = Renumber(target, n)
				}
				name, inside := strings.CutPrefix(target, strings.TrimSuffix(dir, "/")+"/")
				if inside = inside || dir == "." && !strings.HasPrefix(name, "../"); inside && !matcher.Match(name) {
					t.Errorf("%s in %s moved %q to %q, which is not recognised", text, dir, env.Name, name)
				}
			})
		}
	}
}

func TestMatcherIsNarrow(t *testing.T) {
	matcher := MustParse("${date:now:yyyyMMdd}/${file:name}").MoveMatcher("orders", "in")
	if matcher.Match("12345678/a.csv") || matcher.Match("x/20260101/a.csv") || !matcher.Covers("20260101") || matcher.Covers("2026") {
		t.Error("the matcher is wrong about dated folders")
	}
	if MustParse("done/${file:name}.ok").MoveMatcher("orders", "in").Covers("done") || (Template{}).MoveMatcher("orders", "in").Match("a") {
		t.Error("the matcher takes too much")
	}
}

func TestMarker(t *testing.T) {
	for text, want := range map[string]string{
		"${file:name}.done": "sub/a.tar.gz.done", "${file:name.noext}.ok": "sub/a.tar.ok", "ready-${file:name}": "sub/ready-a.tar.gz",
		"_SUCCESS": "sub/_SUCCESS", "${date:now:yyyyMMdd}.end": "sub/20270103.end",
	} {
		template := MustParse(text)
		matcher := template.MarkerMatcher("orders")
		if got := template.Marker(sample()); got != want || !matcher.Match(got) || matcher.Match(sample().Name) {
			t.Errorf("%s gave %q, want %q and only that to match", text, got, want)
		}
	}
}

func BenchmarkMoveMatcher(b *testing.B) {
	matcher := MustParse("processed/${date:now:yyyy}/${file:name}").MoveMatcher("orders", "in")
	b.ReportAllocs()
	for b.Loop() {
		matcher.Match("sub/orders-000123.csv")
	}
}
