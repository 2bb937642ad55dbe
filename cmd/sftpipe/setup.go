package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
)

// loadConfig reads the configuration that -c and the environment give.
func loadConfig(cmd *cobra.Command) (*config.Config, error) {
	cfg, err := config.Load(cmd.Flag("config").Value.String(), os.Environ())
	if err != nil {
		return nil, usageError{err}
	}
	return cfg, nil
}

// configPath returns the file or folder that runConfig reads, or "" if there is none.
func configPath(cmd *cobra.Command, args []string) string {
	path := cmp.Or(cmd.Flag("config").Value.String(), config.DefaultFile)
	if _, err := os.Stat(path); err != nil || isURL(args) {
		return ""
	}
	return path
}

// isURL reports whether the arguments give a source by its URL, and not workflows by their names.
func isURL(args []string) bool { return len(args) > 0 && strings.Contains(args[0], "://") }

// runConfig returns the named workflows of the configuration, or the one source that a URL and its options give.
func runConfig(cmd *cobra.Command, args []string) (*config.Config, error) {
	if !isURL(args) {
		if slices.ContainsFunc(args, func(arg string) bool { return !config.IsWorkflowName(arg) }) {
			// It is not quoted, since it may be a misplaced password.
			return nil, usageError{errors.New("give workflows' names, or a URL like sftp://user@host/dir/; a configuration file is given with -c")}
		}
		cfg, err := loadConfig(cmd)
		if err != nil {
			return nil, err
		}
		return cfg.Only(args...)
	}
	if cmd.Flag("config").Changed {
		return nil, usageError{errors.New("give a URL or -c, not both")}
	}
	cfg, err := config.FromURL(args[0], args[1:], os.Environ())
	if err != nil {
		return nil, usageError{err}
	}
	return cfg, nil
}

// operatingConfig is runConfig for a command that must work while a running process keeps its old configuration
// because the new one has a mistake. It then leaves out the workflows at fault, says so, and reports partial.
func operatingConfig(cmd *cobra.Command, args []string) (cfg *config.Config, partial bool, err error) {
	cfg, err = runConfig(cmd, args)
	valid := validPart(cmd, args, err)
	if valid == nil {
		return cfg, false, err
	}
	cfg, unknown := valid.Only(args...)
	if unknown != nil || len(cfg.Workflows()) == 0 {
		return nil, false, err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "warning: workflows are left out, since the configuration has a mistake:\n%v\n", err)
	return cfg, true, nil
}

// validPart returns what is left of a configuration for which runConfig has failed, or nil.
func validPart(cmd *cobra.Command, args []string, err error) *config.Config {
	if !isMistakeInFiles(cmd, args, err) {
		return nil
	}
	cfg, ok := config.LoadValidPart(configPath(cmd, args), os.Environ())
	if !ok {
		return nil
	}
	return cfg
}

// isMistakeInFiles reports whether runConfig has found the configuration's files, and refused them.
func isMistakeInFiles(cmd *cobra.Command, args []string, err error) bool {
	_, refused := errors.AsType[*config.Error](err)
	return refused && configPath(cmd, args) != ""
}

var optionPair = regexp.MustCompile(`^[A-Za-z][^=/]*=`)

// workflowConfig reads the configuration for arguments that begin with a workflow, and returns the rest of them.
// A source that was started by "run URL option=value" is named by those same words.
func workflowConfig(cmd *cobra.Command, args []string) (cfg *config.Config, workflow string, rest []string, err error) {
	if isURL(args) {
		end := 1
		for end < len(args) && optionPair.MatchString(args[end]) {
			end++
		}
		cfg, err = runConfig(cmd, args[:end])
		return cfg, config.URLWorkflow, args[end:], err
	}
	cfg, err = loadConfig(cmd)
	if err == nil {
		_, err = cfg.Connection(args[0])
	}
	return cfg, args[0], args[1:], err
}

// soleWorkflow is workflowConfig for a command that takes nothing else.
func soleWorkflow(cmd *cobra.Command, args []string) (*config.Config, string, error) {
	cfg, workflow, rest, err := workflowConfig(cmd, args)
	if err == nil && len(rest) > 0 {
		err = usageError{fmt.Errorf("%s takes one workflow", cmd.Name())}
	}
	return cfg, workflow, err
}

// needs refuses too few arguments, and says which one is missing.
func needs(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return fmt.Errorf("%s is missing", names[len(args)])
		}
		return nil
	}
}

// completeWorkflow completes a first argument with the names of the workflows of some kinds.
func completeWorkflow(kinds ...config.Kind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		if cfg, err := loadConfig(cmd); err == nil && len(args) == 0 {
			for _, w := range cfg.Workflows() {
				if slices.Contains(kinds, w.Kind) && strings.HasPrefix(w.Name, typed) {
					names = append(names, cobra.CompletionWithDesc(w.Name, string(w.Kind)))
				}
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// newLogger returns the configured logger, having logged the configuration's warnings.
func newLogger(out io.Writer, cfg *config.Config) *slog.Logger {
	options := &slog.HandlerOptions{Level: cfg.Log.Level}
	log := slog.New(slog.NewTextHandler(out, options))
	if cfg.Log.Format == config.LogJSON {
		log = slog.New(slog.NewJSONHandler(terminalSafeJSON(out, os.Stderr), options))
	}
	logWarnings(log, cfg)
	return log
}

func logWarnings(log *slog.Logger, cfg *config.Config) {
	for _, warning := range cfg.Warnings {
		log.Warn(warning)
	}
}

func clientOptions(cmd *cobra.Command, cfg *config.Config) sftpipe.Options {
	return sftpipe.Options{Logger: newLogger(cmd.ErrOrStderr(), cfg)}
}

// connectForWorkflow connects for a command that takes one workflow and stores something.
func connectForWorkflow(cmd *cobra.Command, args []string) (*sftpipe.Client, string, error) {
	cfg, workflow, err := soleWorkflow(cmd, args)
	if err != nil {
		return nil, "", err
	}
	client, err := sftpipe.Provision(cmd.Context(), cfg, clientOptions(cmd, cfg))
	return client, workflow, err
}

// isMisuse reports whether an error lies in the command line or the configuration.
func isMisuse(err error) bool {
	_, usage := errors.AsType[usageError](err)
	_, misconfigured := errors.AsType[*sftpipe.StreamConfigError](err)
	_, unknown := errors.AsType[*config.UnknownWorkflowError](err)
	return usage || misconfigured || unknown
}
