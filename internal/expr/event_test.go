package expr

import (
	"strings"
	"testing"
	"time"
)

func TestXMLPlaceholder(t *testing.T) {
	const entry = `<n:Ntry xmlns:n="urn:n"><n:Amt Ccy="EUR">8.85</n:Amt><To><Nm>A <![CDATA[&]]> B</Nm></To><To><Nm>St. Gallen</Nm></To></n:Ntry>`
	env := &Env{Payload: []byte(entry)}
	for text, want := range map[string]string{
		"${xml.Amt/@Ccy} ${xml.Amt} ${xml./Ntry/Amt}": "EUR 8.85 8.85",
		"${xml.To/Nm/text()}|${xml.None}|":            "A & B||",
		"${xml.count(To)} ${xml.local-name()}":        "2 Ntry",
		"${xml.concat(To/Nm[1], '/', Amt)}":           "A & B/8.85",
		"${xml.//To[last()]/Nm}":                      "St. Gallen",
	} {
		if got := MustParse(text).Render(env); got != want {
			t.Errorf("%s = %q, want %q", text, got, want)
		}
	}
	if got := MustParse("to.${xml.To[2]/Nm}").AppendSubject(nil, env); string(got) != "to.St__Gallen" {
		t.Errorf("subject %q", got)
	}
	copy(env.Payload[strings.Index(entry, "EUR"):], "CHF")
	if got := MustParse("${xml.Amt/@Ccy}").Render(env); got != "CHF" {
		t.Errorf("after the buffer was reused: %q", got)
	}
	for payload, want := range map[string]string{
		`{"a":1}`: "", "": "", "<r><a>1</r": "", "<x:r><x:a>1</x:a></x:r>": "1",
		"\ufeff<?xml version='1.0' encoding='UTF-16'?>\n<!-- c --><r><a>ü</a></r>\n": "ü",
	} {
		if got := MustParse("${xml.a}").Render(&Env{Payload: []byte(payload)}); got != want {
			t.Errorf("%q: got %q, want %q", payload, got, want)
		}
	}
	for text, want := range map[string]string{"${xml.a[}": "expected a name", "${xml.p:a}": "leave it out", "${xml.name()}": "local-name()"} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestDeliveryAndRecord(t *testing.T) {
	if got := MustParse("${delivery}-${record}").Render(&Env{Delivery: "abc", Record: 12}); got != "abc-12" {
		t.Errorf("got %q", got)
	}
}

func TestPredicatesOnEvents(t *testing.T) {
	env := &Env{Payload: []byte(`{"big":12345678901234567.89,"none":null,"text":"n/a","exp":1e3,"day":"2027-02-15"}`)}
	for text, want := range map[string]bool{
		"${json.big} == 12345678901234567.890": true, "${json.big} == 12345678901234567.88": false, "${json.big} > 12345678901234567.88": true,
		"${json.none} < 5": false, "${json.text} > 5": false, "${json.none} != 5": true, "${json.none} == ''": true, "${json.exp} > 999": true,
		"${json.day} >= 2027-01-01": true, "${json.none} < 2027-01-01": false,
	} {
		p, err := ParsePredicate(text)
		if err != nil || p.Match(env) != want {
			t.Errorf("%s: %v, want %t", text, err, want)
		}
	}
}

func TestDatePattern(t *testing.T) {
	for _, c := range []struct{ pattern, text, want string }{
		{"dd.MM.yyyy", "1.2.2027", "2027-02-01T00:00:00Z"},
		{"dd.MM.yyyy", "31.02.2027", ""},
		{"dd.MM.yyyy", "01.02.27", ""},
		{"dd.MM.yyyy", "01.02.2027 x", ""},
		{"yyMMdd", "680229", "2068-02-29T00:00:00Z"},
		{"yyMMdd", "690101", "1969-01-01T00:00:00Z"},
		{"yyyyMMdd", "2027021", ""},
		{"yyyyDDD", "2027365", "2027-12-31T00:00:00Z"},
		{"yyyyDDD", "2027366", ""},
		{"EEE, d MMM yyyy h:mm a Z", "Mon, 15 FEB 2027 12:05 am -0130", "2027-02-15T00:05:00-01:30"},
		{"yyyy-MM-dd HH:mm:ss.SSSSSS", "2027-02-15 23:59:59.25", "2027-02-15T23:59:59.25Z"},
		{"yyyy-MM-dd HH:mm", "2027-02-15 24:00", ""},
	} {
		p, err := ParseDatePattern(c.pattern)
		if err != nil || p.CheckReadable() != nil {
			t.Fatal(c.pattern, err, p.CheckReadable())
		}
		at, ok := p.Parse(c.text)
		if ok != (c.want != "") || ok && at.Format(time.RFC3339Nano) != c.want {
			t.Errorf("%s on %q: %v, %t", c.pattern, c.text, at, ok)
		}
		if again, _ := p.Parse(string(p.Append(nil, at))); ok && !again.Equal(at) {
			t.Errorf("%s wrote %s for %v", c.pattern, p.Append(nil, at), at)
		}
	}
	for _, pattern := range []string{"YYYY-MM-dd", "yyyy-MM-DD", "dd.mm.yyyy", "HH:mm", "yyyyMMdd hh:mm"} {
		if p, err := ParseDatePattern(pattern); err == nil && p.CheckReadable() == nil {
			t.Errorf("%s was accepted", pattern)
		}
	}
}

func FuzzDatePattern(f *testing.F) {
	f.Add("EEE, d MMM yyyy h:mm:ss.SSS a XXX", "Mon, 15 Feb 2027 1:05:00.120 PM +01:00")
	f.Add("yyDDDkk", "2736524")
	f.Fuzz(func(_ *testing.T, pattern, text string) {
		p, err := ParseDatePattern(pattern)
		if err != nil || p.CheckReadable() != nil {
			return
		}
		if at, ok := p.Parse(text); ok {
			p.Append(nil, at)
		}
	})
}
