package sink

import (
	"fmt"
	"path"
	"strings"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/wire"
)

const (
	// maxName is the longest name, in bytes, that common file systems take.
	maxName = 255
	// maxPath keeps a single file's record small.
	maxPath = 4000
)

// names works out what files are called.
type names struct {
	cfg  *config.Sink
	file expr.Template
	// numberAfter is set where the dot that the number goes before is only known once the name is rendered.
	numberAfter bool
}

func newNames(cfg *config.Sink) (n names, err error) {
	n = names{cfg: cfg, file: cfg.FileName}
	switch {
	case !cfg.Numbered || n.file.Uses(expr.Index):
	case n.file.Uses(expr.FileName):
		n.numberAfter = true
	default:
		// Dots within a value, such as a subject or a date, do not count.
		text := n.file.String()
		masked := text
		for _, p := range n.file.Placeholders(^expr.Kinds(0)) {
			masked = strings.Replace(masked, p, strings.Repeat("_", len(p)), 1)
		}
		at := firstDot(masked)
		n.file, err = expr.Parse(text[:at] + "-${index}" + text[at:])
	}
	return n, err
}

// firstDot returns where the extensions of a path's last name begin, or its length.
func firstDot(name string) int {
	base := strings.TrimLeft(name[strings.LastIndexByte(name, '/')+1:], ".")
	stem, _, _ := strings.Cut(base, ".")
	return len(name) - len(base) + len(stem)
}

func (n names) env() expr.Env {
	return expr.Env{Workflow: n.cfg.Name, Dir: n.cfg.Dir(), Location: n.cfg.Timezone}
}

// resolve returns all the names of a file. Its temporary names hold tag, which no other file of any run has.
// An error means that the values in env make no name.
func (n names) resolve(env expr.Env, tag string) (f checkpoint.SinkFile, err error) {
	name, err := n.file.Path(&env)
	if err != nil {
		return f, err
	}
	if n.numberAfter {
		at := firstDot(name)
		name = fmt.Sprintf("%s-%06d%s", name[:at], env.Index, name[at:])
	}
	env.Name = name
	f = checkpoint.SinkFile{Name: wire.Path(name), File: n.stage(env, tag), Override: n.cfg.FileExist == config.FileExistOverride}
	if !n.cfg.DoneFileName.IsZero() {
		env.Name = n.cfg.DoneFileName.Marker(&env)
		if f.Marker = n.stage(env, tag+"m"); f.Marker.Final == f.File.Final {
			return f, fmt.Errorf("%.200q has the name of its own done marker", name)
		}
	}
	for _, p := range []wire.Path{f.File.Final, f.File.Temp, f.Marker.Final, f.Marker.Temp} {
		for part := range strings.SplitSeq(string(p), "/") {
			if len(part) > maxName || len(p) > maxPath {
				return f, fmt.Errorf("the name %.60q… passes the limit of %d bytes, or %d with its folders", name, maxName, maxPath)
			}
		}
	}
	return f, nil
}

// stage returns the two paths of the file env.Name.
func (n names) stage(env expr.Env, tag string) checkpoint.Staged {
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
	// The tag goes before the last extension, since it is by the start or the end of a name that receivers pass it over.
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

// writtenAs returns the path under which a file is written.
func writtenAs(s checkpoint.Staged) string {
	if s.Temp != "" {
		return string(s.Temp)
	}
	return string(s.Final)
}

// recordSize is about how many bytes a file takes in the checkpoint, at most.
func recordSize(f checkpoint.SinkFile) int {
	const figures, escaped = 400, 6 // JSON spells "&" as \u0026
	return figures + escaped*(len(f.Name)+len(f.File.Final)+len(f.File.Temp)+len(f.Marker.Final)+len(f.Marker.Temp)+len(f.Delivery)+len(f.Batch))
}
