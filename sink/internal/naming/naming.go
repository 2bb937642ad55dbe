// Package naming works out the final, temporary and marker names of a sink's files. It does no I/O.
//
// Its invariants: no final name leaves the sink's directory, and no temporary name is given twice, in any run.
package naming

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// maxName is the longest name, in bytes, that common file systems take.
	maxName = 255
	// MaxPath keeps a single file's record small.
	MaxPath = 4000
)

// Namer names the files of one run. It is not safe for concurrent use.
type Namer struct {
	cfg  *config.Sink
	file expr.Template
	// numberLate is set where the dot that the number goes before is only known once the name is rendered.
	numberLate bool
	// A temporary name holds a tag, which is tagPrefix and a count.
	tagPrefix string
	tags      int
}

// New returns the Namer of the run with a random id.
func New(cfg *config.Sink, run string) (*Namer, error) {
	n := &Namer{cfg: cfg, file: cfg.FileName, tagPrefix: strings.ToLower(run[:10])}
	if !cfg.Numbered || n.file.Uses(expr.Index) {
		return n, nil
	}
	if n.file.Uses(expr.FileName) {
		n.numberLate = true
		return n, nil
	}
	// Dots within a value, such as a subject or a date, do not count.
	text := n.file.String()
	masked := text
	for _, p := range n.file.Placeholders(^expr.Kinds(0)) {
		masked = strings.Replace(masked, p, strings.Repeat("_", len(p)), 1)
	}
	at := firstDot(masked)
	var err error
	n.file, err = expr.Parse(text[:at] + "-${index}" + text[at:])
	return n, err
}

// firstDot returns where the extensions of a path's last name begin, or its length.
func firstDot(name string) int {
	base := strings.TrimLeft(name[strings.LastIndexByte(name, '/')+1:], ".")
	stem, _, _ := strings.Cut(base, ".")
	return len(name) - len(base) + len(stem)
}

// Env returns the values that all of the sink's names share.
func (n *Namer) Env() expr.Env {
	return expr.Env{Workflow: n.cfg.Name, Dir: n.cfg.Dir(), Location: n.cfg.Timezone}
}

// Resolve returns all the names of a new file. An error means that the values in env make no valid name.
func (n *Namer) Resolve(env expr.Env) (checkpoint.SinkFile, error) {
	name, err := n.file.Path(&env)
	if err != nil {
		return checkpoint.SinkFile{}, err
	}
	if n.numberLate {
		at := firstDot(name)
		name = fmt.Sprintf("%s-%06d%s", name[:at], env.Index, name[at:])
	}
	env.Name = name
	return n.Paths(env)
}

// Paths is Resolve for a file whose name, env.Name, is known.
func (n *Namer) Paths(env expr.Env) (checkpoint.SinkFile, error) {
	name := env.Name
	n.tags++
	tag := n.tagPrefix + strconv.Itoa(n.tags)
	f := checkpoint.SinkFile{
		Name:     wire.Path(name),
		File:     n.stage(env, tag),
		Index:    env.Index,
		Override: n.cfg.FileExist == config.FileExistOverride,
	}
	if !n.cfg.DoneFileName.IsZero() {
		env.Name = n.cfg.DoneFileName.Marker(&env)
		f.Marker = n.stage(env, tag+"m")
		if f.Marker.Final == f.File.Final {
			return f, fmt.Errorf("%.200q has the name of its own done marker", name)
		}
	}
	for _, p := range []wire.Path{f.File.Final, f.File.Temp, f.Marker.Final, f.Marker.Temp} {
		for part := range strings.SplitSeq(string(p), "/") {
			if len(part) > maxName || len(p) > MaxPath {
				return f, fmt.Errorf("the name %.60q… passes the limit of %d bytes, or %d with its folders", name, maxName, MaxPath)
			}
		}
	}
	return f, nil
}

// stage returns the two paths of the file env.Name.
func (n *Namer) stage(env expr.Env, tag string) checkpoint.Staged {
	staged := checkpoint.Staged{Final: wire.Path(path.Join(env.Dir, env.Name))}
	folder, base := path.Split(env.Name)
	template := n.cfg.TempFileName
	var temp string
	switch {
	case n.cfg.NoTempFile:
		return staged
	case template.IsZero():
		temp = path.Join(env.Dir, folder, "."+base+".tmp")
	case strings.HasSuffix(template.String(), "/"):
		temp = path.Join(template.Target(&env), base)
	case strings.Contains(template.Literal(""), "/"):
		temp = template.Target(&env)
	default:
		env.Dir, env.Name = path.Join(env.Dir, folder), base
		temp = template.Target(&env)
	}
	// The tag goes before the last extension, since receivers skip a name by its start or its end.
	folder, base = path.Split(temp)
	extension := path.Ext(base)
	if len(extension) > maxName/4 || extension == base {
		extension = ""
	}
	stem := strings.TrimSuffix(base, extension)
	if room := maxName - len(extension) - len(tag) - 1; len(stem) > room {
		stem = strings.ToValidUTF8(stem[:room], "")
	}
	staged.Temp = wire.Path(folder + stem + "." + tag + extension)
	return staged
}

// Untagged returns err with "<tag>" in place of the run's tags, so that a lasting problem reads the same in every run
// and is logged once.
func (n *Namer) Untagged(err error) error {
	tags := regexp.MustCompile(regexp.QuoteMeta(n.tagPrefix) + `\d+`)
	return &rewordedError{text: tags.ReplaceAllLiteralString(err.Error(), "<tag>"), err: err}
}

type rewordedError struct {
	text string
	err  error
}

func (e *rewordedError) Error() string { return e.text }
func (e *rewordedError) Unwrap() error { return e.err }
