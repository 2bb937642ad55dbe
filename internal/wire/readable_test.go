package wire

import "testing"

func TestOnlyUnusualPathsAreShownEncoded(t *testing.T) {
	for path, want := range map[Path]string{
		"Rabatt 10% März.json": "Rabatt 10% März.json",
		"注文\u3000一覧.csv":       "注文\u3000一覧.csv",
		"a%20b.csv":            "a%20b.csv",
		"a%25b.csv":            "a%2525b.csv",
		"a\nb.csv":             "a%0Ab.csv",
		"Z\xfcrich.csv":        "Z%FCrich.csv",
		"a\u202evsc.exe":       "a%E2%80%AEvsc.exe",
		"a.csv ":               "a.csv%20",
	} {
		if got := path.Readable(); got != want {
			t.Errorf("%q is shown as %q, want %q", string(path), got, want)
		}
	}
}
