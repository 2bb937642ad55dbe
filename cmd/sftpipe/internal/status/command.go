package status

import (
	"regexp"
	"strings"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// Command is a suggestion for a POSIX shell.
type Command struct {
	// About is the list that it concerns: "rejects", "files" or "file".
	About   string `json:"about"`
	Purpose string `json:"purpose"`
	Line    string `json:"line"`
}

// Shell says how suggested commands name the configuration.
type Shell struct {
	// ConfigFile, if not empty, is given to -c.
	ConfigFile string
	// FromURL means that the configuration came from the command line, which may hold secrets and is never repeated.
	FromURL bool
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_./][A-Za-z0-9_./%@:,+-]*$`)

// Quote makes any text one word of a POSIX shell.
func Quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// command returns a command line of sftpipe for this configuration. No operand can be taken for a flag.
func (s Shell) command(verb, workflow string, paths ...string) string {
	words := []string{"sftpipe", verb}
	if s.ConfigFile != "" {
		words = append(words, "-c", Quote(s.ConfigFile))
	}
	if s.FromURL {
		workflow = "URL_AND_OPTIONS"
	}
	flagsEnded := false
	for _, operand := range append([]string{workflow}, paths...) {
		if s.FromURL && strings.Contains(operand, "=") {
			operand = "./" + operand // or it would be taken for an option
		}
		if strings.HasPrefix(operand, "-") && !flagsEnded {
			words = append(words, "--")
			flagsEnded = true
		}
		words = append(words, Quote(operand))
	}
	return strings.Join(words, " ")
}

func (s Shell) addCommands(w *Workflow) {
	w.Commands = []Command{}
	add := func(about, purpose, verb string) {
		w.Commands = append(w.Commands, Command{about, purpose, s.command(verb, w.Name)})
	}
	if w.Rejects.Count > 0 {
		w.RejectsCommand = s.command("rejects list", w.Name)
		add("rejects", "List them by file and reason", "rejects list")
		if w.Kind == config.KindSource {
			add("rejects", "After correcting an option, publish those that now pass", "rejects retry")
		}
		add("rejects", "Give them all up", "rejects dismiss")
	}
	if w.Kind == config.KindSource {
		add("files", "List every file on the server, with the reason why it is left", "check")
	}
}

// fileCommands returns the commands for a file that has been delivered or written, and for its rejects.
func (s Shell) fileCommands(w Workflow, path wire.Path) []Command {
	name := path.Readable()
	if w.Kind == config.KindSink {
		return []Command{{"file", "Write the file again, if the stream still has its events", s.command("replay", w.Name, name)}}
	}
	const corrected = "corrected"
	return []Command{
		{"file", "Deliver the file again, if the server still has it. Consumers get its records a second time", s.command("replay", w.Name, name)},
		{"rejects", "After correcting an option, publish those that now pass", s.command("rejects retry", w.Name, name)},
		{"rejects", "Or save them as a file to correct", s.command("rejects export", w.Name, name) + " > " + corrected},
		{"rejects", "Then publish the corrected file", s.command("rejects resubmit", w.Name, name, corrected)},
		{"rejects", "Or give them up", s.command("rejects dismiss", w.Name, name)},
	}
}
