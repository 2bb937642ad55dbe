package status

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_./][A-Za-z0-9_./%@:,+-]*$`)

// Quote makes any text one word of a POSIX shell.
func Quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// command returns a command line of sftpipe for this configuration. No operand can be taken for a flag.
func (r *Reader) command(verb, workflow string, paths ...string) string {
	words := []string{"sftpipe", verb}
	if r.ConfigFile != "" {
		words = append(words, "-c", Quote(r.ConfigFile))
	}
	if r.FromURL {
		workflow = "URL_AND_OPTIONS"
	}
	flagsEnded := false
	for _, operand := range append([]string{workflow}, paths...) {
		if r.FromURL && strings.Contains(operand, "=") {
			operand = "./" + operand // or it would be taken for an option
		}
		if strings.HasPrefix(operand, "-") && !flagsEnded {
			words, flagsEnded = append(words, "--"), true
		}
		words = append(words, Quote(operand))
	}
	return strings.Join(words, " ")
}
