package expr

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// MaxPathValue is the most bytes that one value from an event adds to a path. Most file systems take names of 255.
const MaxPathValue = 100

// AppendPath adds the template to dst as a path. A value from an event stays within one name: separators, control
// characters, what Windows forbids in a name and a leading dot become "_", as does an empty value. The file's own name
// is added as it is; where that is not to be trusted, use Path.
func (t Template) AppendPath(dst []byte, env *Env) []byte {
	for i := range t.parts {
		start := len(dst)
		dst = t.parts[i].append(dst, env)
		if !kindOf[t.parts[i].field].Has(PerEvent) {
			continue
		}
		dst = sanitize(dst, start, MaxPathValue, '_', breaksName)
		if len(dst) == start {
			dst = append(dst, '_')
		}
		if dst[start] == '.' {
			dst[start] = '_'
		}
		// Windows drops a final dot or space, so that two names would be one file.
		if last := len(dst) - 1; dst[last] == '.' || dst[last] == ' ' {
			dst[last] = '_'
		}
	}
	return dst
}

func breaksName(r rune) bool {
	switch r {
	case '/', '\\', ':', '*', '?', '"', '<', '>', '|':
		return true
	}
	return breaksLine(r) || r > unicode.MaxASCII && unicode.Is(unicode.Bidi_Control, r)
}

// Path returns the template as the clean path of a file below the start directory, and relative to it. It fails if the
// result is anything else, as when env.Name came from a message and leads out of that directory.
func (t Template) Path(env *Env) (string, error) {
	if t.startsAtDir() {
		relative := *env
		relative.Dir = "."
		env = &relative
	}
	name := string(t.AppendPath(nil, env))
	leavesDir := slices.Contains(strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '\\' }), "..")
	if clean := path.Clean(name); !leavesDir && clean != "." && !path.IsAbs(name) && name[len(name)-1] != '/' && !strings.Contains(name, "\x00") {
		return clean, nil
	}
	return "", fmt.Errorf("%.200q is not the name of a file inside the directory", name)
}

// startsAtDir reports whether the template begins with a placeholder that holds the start directory.
func (t Template) startsAtDir() bool {
	return len(t.parts) > 0 && (t.parts[0].field == fileParent || t.parts[0].field == filePath)
}

func (t Template) isAbsolute() bool { return strings.HasPrefix(t.text, "/") }

// Target returns the template as a path on the server, which means below env.Dir unless the template is absolute or
// begins with ${file:parent} or ${file:path}. The template's own text may lead out of that directory.
func (t Template) Target(env *Env) string {
	name := string(t.AppendPath(nil, env))
	if t.startsAtDir() || t.isAbsolute() {
		return path.Clean(name)
	}
	return path.Join(env.Dir, name)
}

// MoveTarget returns the path on the server to which the file env.Name moves. Fixed text is a folder beside the file.
// With a placeholder the template is the whole new name, unless it ends in a slash.
func (t Template) MoveTarget(env *Env) string {
	folder, base := splitName(env.Name)
	switch {
	case t.kinds == 0 && !t.isAbsolute():
		return path.Join(env.Dir, folder, t.text, base)
	case t.movesToFolder():
		return path.Join(t.Target(env), base)
	}
	return t.Target(env)
}

func (t Template) movesToFolder() bool { return t.kinds == 0 || strings.HasSuffix(t.text, "/") }

// Renumber returns the nth other name for a move target that is taken: done/a.csv gives done/a-1.csv. MoveMatcher
// recognises these names.
func Renumber(target string, n int) string {
	i := extensionAt(target, firstDot)
	return target[:i] + "-" + strconv.Itoa(n) + target[i:]
}

// Marker returns the done marker of the file env.Name, relative to the start directory. A marker lies beside its file,
// so here ${file:name} has no folder, and ${file:name.noext} loses the last extension only.
func (t Template) Marker(env *Env) string {
	folder, base := splitName(env.Name)
	beside := *env
	beside.Name = base
	var buf [128]byte
	name := append(buf[:0], folder...)
	for _, p := range t.parts {
		if p.cut == firstDot {
			p.cut = lastDot
		}
		name = Template{parts: []part{p}}.AppendPath(name, &beside)
	}
	return string(name)
}
