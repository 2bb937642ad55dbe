package remote

import (
	"path"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// NameKey is the same for paths that a server may take for one, as Windows and macOS do with "A.csv" and "a.csv".
func NameKey(name string) string { return cases.Fold().String(norm.NFC.String(path.Clean(name))) }
