package jsonsplit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/theory/jsonpath"
	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"

	"github.com/sftpipe/sftpipe/splitter/internal/jsonsplit/query"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

func oneOf(t *rapid.T, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
func upTo(t *rapid.T, n int) int                 { return rapid.IntRange(0, n).Draw(t, "") }

// drawValue makes JSON from few names and values, so that paths often match. With unique, no object repeats a name.
func drawValue(t *rapid.T, depth int, unique bool) string {
	if depth == 0 || depth < 4 && upTo(t, 3) == 0 {
		return oneOf(t, "1", "2", "1.0", "-3e1", `"a"`, `"\u0061"`, `"é ]\\"`, `""`, "true", "null")
	}
	space := oneOf(t, "", "", " ", "\n", "\r\n  ")
	names := rapid.Permutation([]string{`"a"`, `"b"`, `"\u0063"`, `"é"`}).Draw(t, "")
	parts, object := make([]string, 4-upTo(t, 4)), upTo(t, 2) > 0
	for i := range parts {
		if parts[i] = drawValue(t, depth-1, unique); object && unique {
			parts[i] = names[i] + space + ":" + parts[i]
		} else if object {
			parts[i] = names[upTo(t, 3)] + ":" + space + parts[i]
		}
	}
	if object {
		return "{" + space + strings.Join(parts, ","+space) + "}"
	}
	return "[" + strings.Join(parts, space+",") + space + "]"
}

func drawPath(t *rapid.T, backwards bool) string {
	selectors := []string{"*", "'a'", "'b'", "'c'", "'é'", "0", "1", "1:", ":2", "::2", "?@.a", "?!@.b", "?@==1", "?@!='a'", "?@.a==1 || @.c", "?@.a.b || @.é",
		"?@.a<=@.b", "?@[0]", "?length(@)>1", "?count(@..a)>0", "?@.b[?@>0]", "?@['a','c']", "?match(@,'a|')"}
	if backwards {
		selectors = append(selectors, "-1", "::-1", "-2:", "?@==$.a")
	}
	path := "$"
	for range 1 + upTo(t, 2) {
		path += oneOf(t, "..", "", "") + "[" + oneOf(t, selectors...)
		for upTo(t, 4) == 4 {
			path += "," + oneOf(t, selectors...)
		}
		path += "]"
	}
	return path
}

// chunked ends its reads at the given sizes, in turn.
type chunked struct {
	text  string
	sizes []int
	turn  int
}

func (c *chunked) Read(p []byte) (int, error) {
	c.turn++
	n := copy(p[:min(len(p), c.sizes[c.turn%len(c.sizes)])], c.text)
	if c.text = c.text[n:]; c.text == "" {
		return n, io.EOF
	}
	return n, nil
}

func drawChunks(t *rapid.T, text string) io.Reader {
	return &chunked{text: text, sizes: rapid.SliceOfN(rapid.IntRange(1, 20), 1, 5).Draw(t, "reads")}
}

// replan streams the first n segments of a path, whatever Compile would choose.
func replan(path string, context []string, t fataler, n func(most int) int) *Path {
	p := compile(t, path, context...)
	q, _ := query.Parse(path)
	most := slices.IndexFunc(q.Segments, func(s query.Segment) bool {
		return slices.ContainsFunc(s.Selectors, func(s query.Selector) bool { return s.Start < 0 || s.End < 0 || s.Step < 0 })
	})
	if query.Rooted(q.Segments) {
		most = 0
	} else if most < 0 {
		most = len(q.Segments)
	}
	p.plan(q, n(most))
	return p
}

func TestStreamingAgreesWithMemory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		input := drawValue(t, 4, false) + oneOf(t, "", "\n"+drawValue(t, 2, false))
		for range 10 {
			path, context := drawPath(t, true), []string{oneOf(t, "$..a", "$[*].b", "$..[?@.a].b", "$[?@.c][?@.a][*]"), "$..[?@==2]"}
			limits := record.Limits{Event: 5 + upTo(t, 200), Document: 1 << 20}
			want := drain(replan(path, context, t, func(int) int { return 0 }).Reader(strings.NewReader(input), false, limits))
			p := replan(path, context, t, func(most int) int { return most - upTo(t, most) })
			if got := drain(p.Reader(drawChunks(t, input), false, limits)); want.Err != "" || fmt.Sprint(got.Records, got.Err) != fmt.Sprint(want.Records, "") {
				t.Fatalf("%s with %q on %s: %s\n%s", path, context, input, want.Err, cmp.Diff(want, got))
			}
		}
	})
}

func TestImpatienceNeverReorders(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		input := drawValue(t, 4, false)
		for range 10 {
			p := compile(t, drawPath(t, false))
			want := drain(p.Reader(strings.NewReader(input), false, roomy))
			r := p.Reader(strings.NewReader(input), false, roomy)
			r.reading.maxWaiting = int64(upTo(t, 1500))
			if got := drain(r); got.Err == "" && got.String() != want.String() {
				t.Fatalf("on %s got %s, want %s", input, got, want)
			}
		}
	})
}

func TestUnscopedContextIsTheLastValueThatEndedBefore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		input := []byte(drawValue(t, 4, false))
		path, context := drawPath(t, false)+"[*]", drawPath(t, false)
		p, err := Compile(path, []string{context})
		if err != nil {
			return
		}
		var want []string
		records, _ := query.Parse(path)
		values, _ := query.Parse(context)
		new(query.Evaluator).Select(records.Segments, input, func(rec []byte) bool {
			last, lastEnd := []byte(`""`), 0
			new(query.Evaluator).Select(values.Segments, input, func(v []byte) bool {
				if end := cap(input) - cap(v) + len(v); end > lastEnd && end <= cap(input)-cap(rec) {
					last, lastEnd = v, end
				}
				return true
			})
			var text string
			if last[0] != '"' || json.Unmarshal(last, &text) != nil {
				text = compact(last)
			}
			want = append(want, fmt.Sprint(1+bytes.Count(input[:cap(input)-cap(rec)], newline), " ", text))
			return true
		})
		var got []string
		for _, rec := range drain(p.WithUnscopedContext().Reader(bytes.NewReader(input), false, roomy)).Records {
			got = append(got, fmt.Sprint(rec.Line, " ", rec.Context[0]))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%s with %s on %s: got %q, want %q", path, context, input, got, want)
		}
	})
}

func TestContextIsTheLastValueOutsideEarlierElements(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		input := []byte(drawValue(t, 4, false))
		path := drawPath(t, false) + "[*]"
		selected := func(path string) (all []span) {
			q, _ := query.Parse(path)
			new(query.Evaluator).Select(q.Segments, input, func(v []byte) bool {
				start := cap(input) - cap(v)
				all = append(all, span{start, start + len(v)})
				return true
			})
			return all
		}
		elements := selected("$..[0:]")
		// inLaterElement reports whether the two are inside different elements of one array.
		inLaterElement := func(value, rec span) bool {
			for _, array := range append(selected("$..*"), selected("$")...) {
				holds := func(inner span) bool {
					return slices.ContainsFunc(elements, func(e span) bool {
						return array.encloses(e) && e.encloses(inner) && array.hasChild(e, selected("$..*"))
					})
				}
				together := func(e span) bool { return array.encloses(e) && e.encloses(value) && e.encloses(rec) }
				if holds(value) && holds(rec) && !slices.ContainsFunc(elements, together) {
					return true
				}
			}
			return false
		}
		p := compile(t, path, "$..a")
		unscoped := drain(p.WithUnscopedContext().Reader(bytes.NewReader(input), false, roomy)).Records
		got := drain(p.Reader(bytes.NewReader(input), false, roomy)).Records
		for i, rec := range selected(path) {
			var last span
			for _, value := range selected("$..a") {
				if value.end > last.end && value.end <= rec.start {
					last = value
				}
			}
			want := unscoped[i].Context[0]
			if inLaterElement(last, rec) {
				want = ""
			}
			if got[i].Context[0] != want {
				t.Fatalf("%s on %s: record %d has %q, want %q", path, input, i, got[i].Context[0], want)
			}
		}
	})
}

// span is the place of a value in the input.
type span struct{ start, end int }

func (s span) encloses(inner span) bool { return s.start < inner.start && inner.end < s.end }

func (s span) hasChild(child span, all []span) bool {
	return !slices.ContainsFunc(all, func(between span) bool { return s.encloses(between) && between.encloses(child) })
}

func compact(text []byte) string {
	var b bytes.Buffer
	if err := json.Compact(&b, text); err != nil {
		return err.Error()
	}
	return b.String()
}

// The other implementation visits members in random order, so only the values are compared.
func TestSelectsWhatAnotherImplementationDoes(t *testing.T) {
	canonical := func(v any) string {
		text, _ := json.Marshal(v)
		return string(text)
	}
	decode := func(t *rapid.T, text []byte) (v any) {
		if err := json.Unmarshal(text, &v); err != nil {
			t.Fatal(err)
		}
		return v
	}
	rapid.Check(t, func(t *rapid.T) {
		input, path := drawValue(t, 4, true), drawPath(t, true)
		p := compile(t, path)
		// It departs from RFC 9535 on <= between two missing values, and on match with an alternation.
		if p.spread || strings.Contains(path, "<=") || strings.Contains(path, "match") {
			return
		}
		var got, want []string
		for _, v := range jsonpath.MustParse(path).Select(decode(t, []byte(input))) {
			want = append(want, canonical(v))
		}
		for _, rec := range drain(p.Reader(strings.NewReader(input), false, roomy)).Records {
			got = append(got, canonical(decode(t, rec.Payload)))
		}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Fatalf("%s on %s: got %q, want %q", path, input, got, want)
		}
	})
}

func TestEveryTruncationIsAFault(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		input, p := drawValue(t, 4, false), compile(t, oneOf(t, "$", "$[*]", drawPath(t, true)))
		if len(input) > 400 {
			return
		}
		all := drain(p.Reader(strings.NewReader(input), false, roomy)).String() + " "
		for n := 1; n < len(input); n++ {
			got := drain(p.Reader(strings.NewReader(input[:n]), false, roomy))
			if !got.CutOff || len(got.Records) > 0 && !strings.HasPrefix(all, got.String()+" ") {
				t.Fatalf("%q gave %s and %q; the whole gives %s", input[:n], got, got.Err, all)
			}
		}
	})
}

// drawDamaged makes lines of JSON, some of them spoilt.
func drawDamaged(t *rapid.T) string {
	text := ""
	for range 1 + upTo(t, 5) {
		line := drawValue(t, 2, false)
		if upTo(t, 3) > 0 {
			line = compact([]byte(line))
		}
		if upTo(t, 2) == 2 {
			line = line[:upTo(t, len(line))] + oneOf(t, "", "", "\xff", "\x1a", "}", "\ufeff")
		}
		text += line + oneOf(t, "\n", "\n", "\r\n\n", "")
	}
	return text
}

func TestReadsMayEndAnywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		input, lines := drawDamaged(t), rapid.Bool().Draw(t, "lines")
		p := compile(t, oneOf(t, "$", "$[*]", drawPath(t, true)))
		limits := record.Limits{Event: 1 + upTo(t, 60), Document: int64(1 + upTo(t, 100))}
		want := drain(p.Reader(strings.NewReader(input), lines, limits))
		if diff := cmp.Diff(want, drain(p.Reader(drawChunks(t, input), lines, limits))); diff != "" {
			t.Fatalf("%q:\n%s", input, diff)
		}
		// A lost connection may wrap io.EOF. What came before it must be what a second attempt finds too.
		lost := fmt.Errorf("lost: %w", io.EOF)
		got := drain(p.Reader(io.MultiReader(drawChunks(t, input[:upTo(t, len(input))]), iotest.ErrReader(lost)), lines, limits))
		if got.Err == "" || got.Err != lost.Error() && got.Err != want.Err || len(got.Records) > len(want.Records) ||
			fmt.Sprint(got.Records) != fmt.Sprint(want.Records[:len(got.Records)]) {
			t.Fatalf("%q: got %s and %q, which does not begin %s and %q", input, got, got.Err, want, want.Err)
		}
	})
}

func TestTheBufferMayFillAnywhere(t *testing.T) {
	const bufferSize = 64 << 10
	rapid.Check(t, func(t *rapid.T) {
		input, p := drawValue(t, 4, false), compile(t, drawPath(t, true), "$..a")
		limits := record.Limits{Event: 5 + upTo(t, 200), Document: 1 << 20}
		want := drain(p.Reader(strings.NewReader("0\n"+input), false, limits))
		for range 10 {
			padding := strings.Repeat(" ", bufferSize-len("0\n")-upTo(t, len(input)))
			if got := drain(p.Reader(strings.NewReader("0\n"+padding+input), false, limits)); fmt.Sprint(got.Records, got.Err) != fmt.Sprint(want.Records, want.Err) {
				t.Fatalf("%s after %d spaces:\n%s", input, len(padding), cmp.Diff(want, got))
			}
		}
	})
}

func FuzzValidity(f *testing.F) {
	for _, seed := range []string{`{"a":[1.5e-3,"\u00e9é",null]}`, "[1]\n[2\n[3]\n", `-`, "{}\x1a", `{"a":{"a":01}}`} {
		f.Add([]byte(seed))
	}
	whole, walking := compile(f, "$"), compile(f, "$..[?@.a].a", "$..b")
	f.Fuzz(func(t *testing.T, input []byte) {
		valid := json.Valid(input) && utf8.Valid(input) && bytes.Count(input, []byte("["))+bytes.Count(input, []byte("{")) <= record.MaxDepth
		for _, lines := range []bool{false, true} {
			got := drain(whole.Reader(bytes.NewReader(input), lines, roomy))
			if valid && (got.Err != "" || got.String() != compact(input)) {
				t.Fatalf("valid JSON gave %s and %q", got, got.Err)
			}
			one := got.Err == "" && len(got.Records) == 1 && got.Records[0].Reject == ""
			if one && !json.Valid(input) && !bytes.ContainsAny(input, ctrlZ+bom) {
				t.Fatalf("invalid JSON gave %s", got)
			}
			for _, rec := range got.Records {
				if rec.Reject == "" && (!json.Valid(rec.Payload) || !utf8.Valid(rec.Payload)) {
					t.Fatalf("the event %q is not JSON", rec.Payload)
				}
			}
			if walked := drain(walking.Reader(iotest.OneByteReader(bytes.NewReader(input)), lines, roomy)); walked.Err != got.Err {
				t.Fatalf("passing over gives %q, walking gives %q", got.Err, walked.Err)
			}
		}
	})
}

func FuzzPath(f *testing.F) {
	for _, seed := range []string{`$..a[1:,'b']`, `$[?@.a =~ /x+/i || length(@.b) in [1,2]].*`, `$[?search(@, $.c) && !(count(@.*) < 1e0)]`, `$["\ud834\udd1e"][::-2]`} {
		f.Add(seed)
	}
	const input = `{"a":[1,{"b":"x","a":[[],2.0]},"xx"], "b":{"a":"X","b":[null]},"c":"x"}`
	f.Fuzz(func(t *testing.T, path string) {
		p, err := Compile(path, nil)
		if err != nil || path == "" || len(path) > 60 {
			return
		}
		want := drain(replan(path, nil, t, func(int) int { return 0 }).Reader(strings.NewReader(input), false, roomy))
		if got := drain(p.Reader(strings.NewReader(input), false, roomy)); describe(got) != describe(want) {
			t.Fatalf("streamed %s, in memory %s", describe(got), describe(want))
		}
	})
}
