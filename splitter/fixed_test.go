package splitter_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/splitter"
)

func fixedOptions(length int) options { return options{FileType: splitter.Fixed, RecordLength: length} }

func TestFixedRecords(t *testing.T) {
	four, three := fixedOptions(4), lines("Zoë1", "Bob2", "Cy 3")
	ebcdic := fixedOptions(4)
	ebcdic.Charset = "IBM037"
	withTrailer := fixedOptions(4)
	withTrailer.SkipLines = new(1)
	withTrailer.SkipTrailingLines = new(1)
	reaching := options{FileType: splitter.Fixed, FieldsWidth: 4}
	run(t, []fileCase{
		{"lines", "Zoë1\r\nBob2\r\n\r\nCy 3", four, three},
		{"longer lines", "Zoë1 001\nBob2 002\nCy 3 03\nDi 4 004\n", four, lines("Zoë1 001", "Bob2 002", "Cy 3 03", "Di 4 004")},
		{"short lines", "Zoë1\nBo\nCy", four, lines("Zoë1", "Bo", "Cy")},
		{"no line ends", "Zoë1Bob2Cy 3", four, three},
		{"a last line end", "\ufeffZoë1Bob2Cy 3\r\n\x1a", four, three},
		{"blocks", "Zoë1Bob2\nCy 3\n", four, three},
		{"padded block", "Zoë1Bob2Cy 3      ", four, three},
		{"packed.gz", compressed(t, codec.Gzip, "Zoë1Bob2Cy 3"), four, three},
		{"first and last skipped", "HEADZoë1Bob2Cy 3TAIL", withTrailer, three},
		{"ebcdic", "\xc1\x00\x00\xf1\xc2\x00\x00\xd1", ebcdic, lines("A\x00\x001", "B\x00\x00J")},
		{"another charset", "Zo\xeb1\xa3ob2Cy 3", four, lines("reject 1…set charset", "reject 2…set charset", "Cy 3")},
		{"cut off", "Zoë1Bob2Cy", four, lines("Zoë1", "Bob2", "fault cutOff=true: cut off: line 3: …2 of 4 characters")},
		{"cut off in a line", "Zoë1\nBob2\nCy 3\nDi", fixedOptions(0), with(three, "fault cutOff=true…line 4")},
		{"recordLength unsaid", "Zoë1Bob2Cy 3", reaching, lines("fault…set recordLength")},
		{"one long record", "Zoë1 and more\n", reaching, lines("Zoë1 and more")},
	})
}

func TestFixedRecordsAreTheSameWithAndWithoutLineEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		length := rapid.IntRange(1, 6).Draw(t, "length")
		record := rapid.StringOfN(rapid.SampledFrom([]rune(`aä€𝄞1",`)), length, length, -1)
		records := slices.Repeat(rapid.SliceOfN(record, 1, 9).Draw(t, "records"), rapid.SampledFrom([]int{1, 1, 1, 3000}).Draw(t, "times"))
		content := strings.Join(records, rapid.SampledFrom(lines("", "\n", "\r\n")).Draw(t, "end"))
		got := transcript(drain(newSplitter(t, fixedOptions(length)).Split("a.dat", strings.NewReader(content))))
		if !slices.Equal(records, got) {
			t.Fatalf("(-want +got)\n%.2000s", cmp.Diff(records, got))
		}
	})
}

// anyFixedOptions turns each bit of a number into an option.
func anyFixedOptions(bits uint32) options {
	o := tableOptions(bits / 8)
	o.FileType = splitter.Fixed
	o.PayloadFormat = "text"
	o.RecordLength = int(bits % 8)
	o.FieldsWidth = 5
	return o
}

func TestAnyFixedBytesKeepTheInvariants(t *testing.T) {
	pieces := rapid.SampledFrom(lines("a", "ab", "abc", "ä", "€", " ", "\n", "\r\n", "~~", "#", "\x1a", "\x00", "\xc3", "\xa3", "\ufeff"))
	rapid.Check(t, func(t *rapid.T) {
		checkInvariants(t, strings.Join(rapid.SliceOfN(pieces, 1, 40).Draw(t, "content"), ""), anyFixedOptions(rapid.Uint32().Draw(t, "options")))
	})
}

func FuzzFixed(f *testing.F) {
	for i, seed := range lines("Zoë1Bob2Cy 3", "Zoë1\r\nBob2\r\nCy", "abcdefgh\nabcd\x1a") {
		f.Add(seed, uint32(4+i*1000))
	}
	f.Fuzz(func(t *testing.T, content string, bits uint32) { checkInvariants(t, content, anyFixedOptions(bits)) })
}
