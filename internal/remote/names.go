package remote

import (
	"path"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// NameKey is the same for paths that a server may take for one, as Windows and macOS do with "A.csv" and "a.csv".
func NameKey(name string) string { return strings.ToLower(norm.NFC.String(path.Clean(name))) }
