package expr

import (
	"errors"
	"path"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func sample() *Env {
	return &Env{
		Workflow: "orders", Dir: "in", Name: "sub/a.tar.gz", Size: 1234, Modified: time.UnixMilli(1700000000123),
		Now: time.Date(2027, 1, 3, 0, 5, 9, 42e6, time.UTC), Window: time.Date(2026, 6, 1, 15, 0, 0, 0, time.UTC), Location: time.UTC,
		Index: 7, Subject: "orders.new", Payload: []byte(`{"a":{"b":"St. Gallen"},"n":10.50,"z":null,"list":[1,2],"e":"\u00e9"}`),
		Header:  func(name string) string { return "h-" + name },
		Context: func(name string) string { return "c-" + name },
	}
}

func TestRender(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "$ {a} $x }": "$ {a} $x }",
		"${file:name} ${file:name.noext} ${file:name.noext.single}":             "sub/a.tar.gz sub/a sub/a.tar",
		"${file:onlyname} ${file:onlyname.noext} ${file:onlyname.noext.single}": "a.tar.gz a a.tar",
		"${file:ext} ${file:name.ext} ${file:name.ext.single}":                  "tar.gz tar.gz gz",
		"${file:parent} ${file:path} ${file:dir.1} [${file:dir.2}]":             "in/sub in/sub/a.tar.gz sub []",
		"$#{file:size} $simple{file:length} ${ file:modified }":                 "1234 1234 1700000000123",
		"${workflow} ${index} ${subject} ${header.X} ${context.a.b}":            "orders 000007 orders.new h-X c-a.b",
		"${json.a.b}|${json.n}|${json.z}|${json.none}|${json.list.1}|${json.e}": "St. Gallen|10.50|||2|é",
		"${json.{n}}": `{"n":10.50}`,
		"${date:now:yyyy-MM-dd'T'HH:mm:ss.SSSXXX}":                "2027-01-03T00:05:09.042Z",
		"${date:now:yy M d D F u k K h a EEE EEEE MMM MMMM G}":    "27 1 3 3 1 7 24 0 12 AM Sun Sunday Jan January AD",
		"${date:now:YYYY-'W'ww uuuu 'o''clock' '' 年}":             "2026-W53 2027 o'clock ' 年",
		"${date:now-3d:yyyyMMdd} ${date:now+1w-1h30m:dd HHmm}":    "20261231 09 2235",
		"${date:file:yyyyMMdd} ${date:window:HH}":                 "20231114 15",
		"${date-with-timezone:now:America/New_York:dd HH:mm z Z}": "02 19:05 EST -0500",
		"${date-with-timezone:now:GMT-03:30:HH:mm X XX XXX}":      "20:35 -03 -0330 -03:30",
		"${date-with-timezone:now-1d:GMT+8:dd HH}":                "02 08",
	} {
		if got := MustParse(text).Render(sample()); got != want {
			t.Errorf("%s gave %q, want %q", text, got, want)
		}
	}
}

func TestOddNames(t *testing.T) {
	all := MustParse("${file:name.noext}|${file:ext}|${file:parent}|${file:path}")
	for _, c := range []struct{ dir, name, want string }{
		{".", "a", "a||.|a"}, {"", "v1.2/a", "v1.2/a||v1.2|v1.2/a"}, {"/", ".a.csv", ".a|csv|/|/.a.csv"}, {"/in", "\xff.", "\xff||/in|/in/\xff."},
	} {
		if got := all.Render(&Env{Dir: c.dir, Name: c.name}); got != c.want {
			t.Errorf("%q in %q gave %q, want %q", c.name, c.dir, got, c.want)
		}
	}
}

func TestYesterdayAcrossClockChanges(t *testing.T) {
	for zone, now := range map[string]string{"Europe/Zurich": "2026-03-30 00:30", "America/Santiago": "2026-09-07 00:30", "America/New_York": "2026-11-01 23:30"} {
		location, _ := time.LoadLocation(zone)
		at, _ := time.ParseInLocation("2006-01-02 15:04", now, location)
		want := time.Date(at.Year(), at.Month(), at.Day()-1, 12, 0, 0, 0, time.UTC).Format("20060102")
		if got := MustParse("${date:now-1d:yyyyMMdd}").Render(&Env{Now: at, Location: location}); got != want {
			t.Errorf("in %s the day before %s is %s, want %s", zone, now, got, want)
		}
	}
}

func TestErrorsPointAtThePlace(t *testing.T) {
	for text, want := range map[string]string{
		"é/${file:nam}": "character 3", "a${file:name": "no closing }", "${}": "unknown placeholder", "${header}": "a name must follow",
		"${file:dir.0}": "count from 1", "${date:now}": "needs a pattern", "${date:today:yyyy}": "now, file or window", "${date:now-1y:yyyy}": "no offset",
		"${date:now:yyyyTHH}": "'T'", "${date:now:'a}": "not closed", "${date-with-timezone:now:Mars:HH}": "time zone",
		"${json.$.a}": "gjson", "${header.${subject}}": "cannot hold another",
	} {
		_, err := Parse(text)
		if _, ok := errors.AsType[*SyntaxError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestKinds(t *testing.T) {
	template := MustParse("a/${context.iban}/${date:file:yyyy}-${workflow}")
	if template.Kinds() != Context|FileStat|Workflow || !template.Uses(PerEvent) || template.Uses(Now) ||
		strings.Join(template.Names(Context), "") != "iban" || strings.Join(template.Placeholders(PerFile), "") != "${date:file:yyyy}" {
		t.Errorf("kinds %b, names %q, placeholders %q", template.Kinds(), template.Names(Context), template.Placeholders(PerFile))
	}
}

func TestSubject(t *testing.T) {
	template := MustParse("files.${workflow}.x-${json.a.b}.${json.z}.${file:name}")
	if got := string(template.AppendSubject(nil, sample())); got != "files.orders.x-St__Gallen._.sub/a_tar_gz" {
		t.Error(got)
	}
	if got := template.SubjectPattern("orders"); got != "files.orders.*.*.*" {
		t.Error(got)
	}
}

func TestDataStaysText(t *testing.T) {
	piece := rapid.SampledFrom([]string{".", "..", "/", `\`, " ", "*", ">", "\r\n", "\x00", "\xff", "\u0085", "\u00a0", "é", "a", strings.Repeat("€", 2000)})
	rapid.Check(t, func(t *rapid.T) {
		value := strings.Join(rapid.SliceOfN(piece, 0, 5).Draw(t, "value"), "")
		env := &Env{Header: func(string) string { return value }}

		subject := string(MustParse("a.${header.X}.b").AppendSubject(nil, env))
		if tokens := strings.Split(subject, "."); len(tokens) != 3 || tokens[1] == "" || len(tokens[1]) > MaxSubjectValue ||
			strings.ContainsAny(subject, " *>\r\n\x00\u0085\u00a0") || !utf8.ValidString(subject) {
			t.Errorf("subject %q", subject)
		}
		if header := string(MustParse("${header.X}").AppendHeader(nil, env)); strings.ContainsAny(header, "\r\n\x00") || len(header) > MaxHeaderValue || !utf8.ValidString(header) {
			t.Errorf("header %q", header)
		}
		name, err := MustParse("${header.X}/${header.X}${header.X}").Path(env)
		if err != nil || strings.Count(name, "/") != 1 || name[0] == '.' || path.Base(name)[0] == '.' || len(path.Base(name)) > 255 || strings.ContainsAny(name, "\\\r\n") {
			t.Errorf("path %q, %v", name, err)
		}
	})
}

func TestPathStaysInside(t *testing.T) {
	for _, text := range []string{"${file:name}", "${file:path}"} {
		for _, name := range []string{"", "..", "../a", "a/../../b", "/etc/a", `..\a`, "a/", "a\x00", "."} {
			if got, err := MustParse(text).Path(&Env{Dir: "out", Name: name}); err == nil {
				t.Errorf("%s of %q gave %q", text, name, got)
			}
		}
		if got, err := MustParse(text).Path(&Env{Dir: "out", Name: "a//b..c"}); got != "a/b..c" {
			t.Errorf("%s gave %q, %v", text, got, err)
		}
	}
}

const perEvent = "orders.${json.a.b}.${file:onlyname.noext}.${date:now:yyyyMMMdd}.${index}"

func TestRenderingDoesNotAllocate(t *testing.T) {
	template, env, buf := MustParse(perEvent), sample(), make([]byte, 0, 256)
	if n := testing.AllocsPerRun(100, func() {
		template.AppendPath(template.AppendHeader(template.AppendSubject(buf, env), env), env)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkSubject(b *testing.B) {
	for name, text := range map[string]string{"json": "orders.${json.a.b}", "everything": perEvent} {
		b.Run(name, func(b *testing.B) {
			template, env, buf := MustParse(text), sample(), make([]byte, 0, 256)
			b.ReportAllocs()
			for b.Loop() {
				template.AppendSubject(buf, env)
			}
		})
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add(perEvent, "sub/a.csv")
	f.Add("../${file:parent}/$#{date-with-timezone:now-1d:GMT+1:yyyy/'a'}/", "\xff")
	f.Fuzz(func(t *testing.T, text, name string) {
		template, err := Parse(text)
		if err != nil {
			if err.Error() == "" {
				t.Error("an empty error")
			}
			return
		}
		env := sample()
		env.Name = name
		if got, err := template.Path(env); err == nil && (path.IsAbs(got) || strings.HasPrefix(got+"/", "../")) {
			t.Errorf("%q leaves the directory", got)
		}
		template.MoveMatcher("orders", "in").Match(template.MoveTarget(env))
		template.MarkerMatcher("orders").Match(template.Marker(env))
	})
}
