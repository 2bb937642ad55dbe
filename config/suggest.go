package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// otherNames maps the folded names that other tools use to our options. The first that a section has is suggested.
var otherNames = map[string][]string{
	"header": {"ignoreHeaderLine"}, "hasheader": {"ignoreHeaderLine"}, "skipheader": {"ignoreHeaderLine"},
	"columns": {"paramNames"}, "names": {"paramNames"}, "skiprows": {"skipLines"}, "skipfooter": {"skipTrailingLines"},
	"delimiter": {"paramDelimiter"}, "separator": {"paramDelimiter"}, "sep": {"paramDelimiter"},
	"lineterminator": {"eventDelimiter"}, "newline": {"eventDelimiter"},
	"quotechar": {"quote"}, "escapechar": {"escape"}, "encoding": {"charset"},
	"format": {"fileType"}, "type": {"fileType"}, "pattern": {"antInclude"}, "glob": {"antInclude"},
	"cron": {"batch.schedule", "rotateSchedule", "schedule"}, "schedule": {"batch.schedule", "rotateSchedule"},
	"interval": {"delay", "rotateInterval"}, "pollinterval": {"delay"},
	"host": {"url", "listen"}, "hostname": {"url"}, "port": {"url", "listen"}, "address": {"url", "listen"},
	"server": {"url"}, "servers": {"url"}, "path": {"url"}, "dir": {"url"}, "directory": {"url"},
	"user": {"username"}, "username": {"user"}, "pass": {"password"}, "passphrase": {"privateKeyPassphrase"},
	"key": {"privateKeyFile"}, "keyfile": {"privateKeyFile"}, "identityfile": {"privateKeyFile"},
	"topic": {"subject"}, "archive": {"move"},
}

// suggestion says what a user may have meant by an unknown key of a section.
func suggestion(key string, section reflect.Type) string {
	best := likelyOption(key, keysOf(section))
	own, other := "source", "sink"
	otherKeys := SinkOptions()
	if section == reflect.TypeFor[Sink]() {
		own, other = other, own
		otherKeys = SourceOptions()
	}
	isWorkflow := section == reflect.TypeFor[Source]() || section == reflect.TypeFor[Sink]()
	misplaced := isWorkflow && slices.Contains(otherKeys, key) && otherNames[fold(key)] == nil
	switch {
	case best == key:
		return "write it as one key below the other, without the dot"
	case misplaced && best != "":
		return fmt.Sprintf("only a %s has it; the nearest that a %s has is %s", other, own, best)
	case misplaced:
		return fmt.Sprintf("only a %s has it", other)
	case best != "":
		return "did you mean " + best + "?"
	}
	return seeReference
}

const seeReference = "docs/options.md lists them all"

// likelyOption returns the known option that name is a misspelling or another tool's name of, or "".
func likelyOption(name string, known []string) string {
	folded := fold(name)
	for _, ours := range otherNames[folded] {
		if slices.Contains(known, ours) {
			return ours
		}
	}
	best := nearest(name, known)
	typos := distance(fold(name[:min(len(name), maxNameLength)]), fold(best))
	if typos <= max(1, min(3, len(folded)/4)) || len(folded) > 3 && strings.Contains(fold(best), folded) {
		return best
	}
	return ""
}

// maxNameLength bounds the work of comparing an unknown name.
const maxNameLength = 64

// nearest returns the known name that is most like name.
func nearest(name string, known []string) (best string) {
	name = fold(name[:min(len(name), maxNameLength)])
	lowest := 1 << 30
	for _, k := range known {
		cost := 2 * distance(name, fold(k))
		// "expect" belongs under batch, and "timeout" is part of a longer name.
		if last := k[strings.LastIndexByte(k, '.')+1:]; fold(last) == name {
			cost = min(cost, 1)
		} else if len(name) > 3 && strings.Contains(fold(k), name) {
			cost = min(cost, 3)
		}
		if cost < lowest {
			best, lowest = k, cost
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps that turn a into b.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			if i == 0 || j == 0 {
				d[i][j] = i + j
				continue
			}
			change := d[i-1][j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			d[i][j] = min(change, d[i-1][j]+1, d[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				d[i][j] = min(d[i][j], d[i-2][j-2]+1)
			}
		}
	}
	return d[len(a)][len(b)]
}
