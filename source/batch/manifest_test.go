package batch

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const plain = `<files>
  <parallel>
    <file>Zürich.csv</file>
    <file>b c.csv</file>
  </parallel>
  <parallel><file>sub/d.csv</file></parallel>
</files>
`

func declared(encoding string) string {
	return `<?xml version="1.0" encoding="` + encoding + `"?>` + "\n" + plain
}

func encoded(name, text string) string {
	set, err := charset.Lookup(name)
	data, encodeErr := set.Encode(nil, []byte(text))
	if err := errors.Join(err, encodeErr); err != nil {
		panic(err)
	}
	return string(data)
}

var saved = map[string]string{
	"plain":                            plain,
	"declared":                         declared("utf-8"),
	"XML 1.1":                          `<?xml version='1.1' encoding = 'UTF-8' standalone='yes'?>` + plain,
	"a blank line first":               "\n" + encoded("latin1", declared("ISO-8859-1")),
	"Notepad's UTF-8":                  "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"),
	"CR alone":                         strings.ReplaceAll(plain, "\n", "\r"),
	"Ctrl-Z and padding":               plain + "\x1a\x00\x00",
	"PowerShell's UTF-16":              encoded("UTF-16LE", "\uFEFF"+declared("utf-8")),
	"UTF-16 called Unicode":            encoded("UTF-16BE", "\uFEFF"+declared("Unicode")),
	"UTF-16LE with no mark":            encoded("UTF-16LE", declared("UTF-16")),
	"UTF-16BE with no mark":            encoded("UTF-16BE", plain),
	"UTF-32":                           encoded("UTF-32LE", "\uFEFF"+plain),
	"UTF-8 that .NET calls UTF-16":     declared("utf-16"),
	"UTF-8 with a mark, called Latin1": "\uFEFF" + declared("ISO-8859-1"),
	"windows-1252":                     encoded("windows-1252", declared("windows-1252")),
	"EBCDIC":                           encoded("IBM037", strings.ReplaceAll(declared("IBM037"), "\n", "\u0085")),
	"a default namespace":              strings.Replace(plain, "<files>", `<files xmlns="urn:x">`, 1),
	"prefixes":                         strings.Replace(regexp.MustCompile(`<(/?)`).ReplaceAllString(plain, "<${1}m:"), ">", ` xmlns:m="urn:x">`, 1),
	"capitals":                         strings.NewReplacer("file", "File", "parallel", "PARALLEL").Replace(plain),
	"names on their own lines":         strings.NewReplacer("<file>", "<file>\r\n\t\u00a0", "</file>", " \r\n</file>").Replace(plain),
	"all else that XML has": `<!DOCTYPE job SYSTEM "job.dtd"><?tool x?><job><name>n</name><steps><parallel/><parallel id="1">
		<!-- <file>no</file> --><file size="1">Z&#252;rich<!-- -->.csv</file><file><![CDATA[b c.csv]]></file></parallel>
		<file>./sub//d.csv</file></steps></job>`,
}

func TestManifestsAsPeopleSaveThem(t *testing.T) {
	for name, text := range saved {
		t.Run(name, func(t *testing.T) {
			stages, err := ParseManifest([]byte(text), anyName)
			if err != nil {
				t.Fatal(err)
			}
			want(t, "stages", stages, []wire.Path{"Zürich.csv", "b c.csv"}, []wire.Path{"sub/d.csv"})
		})
	}
}

func TestAFaultHasItsLine(t *testing.T) {
	var many, long strings.Builder
	for i := range maxManifestFiles {
		fmt.Fprintf(&many, "<file>%d</file>", i)
		fmt.Fprintf(&long, "<file>%d&amp;&amp;&amp;&amp;</file>", i)
	}
	for third, words := range map[string]string{
		"<file>../a</file>": "outside", "<file>sub/../../a</file>": "outside", "<file>/etc/passwd</file>": "outside",
		`<file>..\a</file>`: "outside", `<file>C:\a</file>`: "outside", `<file>\\host\a</file>`: "outside",
		"<file>&#46;&#46;/a</file>": "outside", "<file>\n..\n</file>": "outside", `<file>sub\a</file>`: "separated by /",
		"<file/>": "no name", `<file name="a"/>`: "no name", "<file>.</file>": "no name", "<file>a<size>1</size></file>": "holds an element",
		"<file>a\nb</file>": "several lines", "<file>./first</file>": "twice", "<file>refused</file>": "not this one",
		"<parallel><parallel>": "inside another", "<file>a</parallel>": "closed by", "<file>a&b</file>": "entity",
		many.String(): "limit of 5000", long.String(): "KiB of names",
	} {
		text := "<?xml version=\"1.0\"\n?><files><file>first</file>\n" + third + "\n</files>"
		for _, data := range []string{text, strings.ReplaceAll(text, "\n", "\r"), encoded("UTF-16LE", "\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n"))} {
			wantFault(t, data, "line 3: ", words)
		}
	}
	wantFault(t, "", "line 1: ", "no <file>")
	wantFault(t, "a.csv\nb.csv\n", "line 1: ", "no <file>")
	wantFault(t, declared("klingon"), "line 1: ", "klingon")
	wantFault(t, encoded("latin1", plain), "line 3: ", "save it as UTF-8")
	wantFault(t, "<!DOCTYPE a [<!ENTITY e SYSTEM \"file:secret\">]>\n<file>&e;</file>", "line 2: ", "entity")
}

func wantFault(t *testing.T, text, line, words string) {
	t.Helper()
	_, err := ParseManifest([]byte(text), func(name wire.Path) error {
		return map[wire.Path]error{"refused": errors.New("not this one")}[name]
	})
	if err == nil || !strings.HasPrefix(err.Error(), line) || !strings.Contains(err.Error(), words) {
		t.Errorf("%.100q: got %v, want %s…%s", text, err, line, words)
	}
}

func TestAManifestThatIsCutOffFails(t *testing.T) {
	for n := range len(strings.TrimSpace(plain)) {
		wantFault(t, plain[:n], "line ", "")
	}
}

// FuzzParseManifest checks that names stay inside the directory, and that written again they are read the same.
func FuzzParseManifest(f *testing.F) {
	for _, text := range saved {
		f.Add([]byte(text))
	}
	f.Add([]byte("<file>a/../../b</file>"))
	withLine := regexp.MustCompile(`^line [1-9]\d*: `)
	f.Fuzz(func(t *testing.T, data []byte) {
		stages, err := ParseManifest(data, anyName)
		if err != nil {
			if !withLine.MatchString(err.Error()) {
				t.Fatalf("no line in %q", err)
			}
			return
		}
		var again strings.Builder
		for _, stage := range stages {
			again.WriteString("<parallel>")
			for _, name := range stage {
				if !fs.ValidPath(string(name)) || name == "." || strings.Contains(string(name), `\`) {
					t.Fatalf("%q is no file inside the directory", name)
				}
				again.WriteString("<file>./")
				_ = xml.EscapeText(&again, []byte(name))
				again.WriteString("/</file>")
			}
			again.WriteString("</parallel>")
		}
		read, err := ParseManifest([]byte(again.String()), anyName)
		if err != nil {
			t.Fatal(err)
		}
		want(t, "stages", read, stages...)
	})
}
