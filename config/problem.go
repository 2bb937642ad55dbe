package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/terminal"
)

// Error is everything that is wrong with a configuration.
type Error struct{ Problems []Problem }

func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Problem is one mistake.
type Problem struct {
	// Place is "file:line" or the name of a variable. It is empty for an argument.
	Place string
	// Option is a path such as "sources.orders.delay".
	Option string
	Reason string
}

func (p Problem) String() string {
	parts := slices.DeleteFunc([]string{p.Place, p.Option, p.Reason}, func(s string) bool { return s == "" })
	return terminal.Lines(strings.Join(parts, ": "))
}

// findings collects what loading notices.
type findings struct {
	problems []Problem
	warnings []string
	// places holds where each option, section and workflow was given.
	places map[string]string
	// faulty holds the options that have a problem already, so that one mistake is reported once.
	faulty map[string]bool
	// quotedVariables are those whose value is in quotes.
	quotedVariables []string
	// implied is the path that the command line leaves unsaid, and messages therefore do too.
	implied string
}

// scope is a section or workflow, whose options are named relative to it.
type scope struct {
	*findings
	path string
}

func (s scope) in(key string) scope { return scope{s.findings, s.pathOf(key)} }

func (s scope) pathOf(key string) string {
	if s.path == "" || key == "" {
		return s.path + key
	}
	return s.path + "." + key
}

// given reports whether the option was set, rather than left at its default.
func (s scope) given(key string) bool {
	_, ok := s.places[s.pathOf(key)]
	return ok
}

// sound reports whether none of these options has a problem.
func (s scope) sound(keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { return s.faulty[s.pathOf(key)] })
}

// problem places a message at the option or, if that was not given, at the nearest section that was.
func (s scope) problem(key, reason string) Problem {
	option := s.pathOf(key)
	at := option
	for _, ok := s.places[at]; !ok && at != ""; _, ok = s.places[at] {
		at = at[:max(strings.LastIndexByte(at, '.'), 0)]
	}
	if s.implied != "" {
		option = strings.TrimPrefix(option, s.implied+".")
	}
	return Problem{Place: s.places[at], Option: option, Reason: reason}
}

// fail reports an option, unless it has been reported already.
func (s scope) fail(key, format string, args ...any) {
	if s.sound(key) {
		s.faulty[s.pathOf(key)] = true
		s.problems = append(s.problems, s.problem(key, fmt.Sprintf(format, args...)))
	}
}

func (s scope) warn(key, format string, args ...any) {
	s.warnings = append(s.warnings, s.problem(key, fmt.Sprintf(format, args...)).String())
}

// idle warns of each of these options that was given.
func (s scope) idle(reason string, keys ...string) {
	for _, key := range keys {
		if s.given(key) && s.sound(key) {
			s.warn(key, "has no effect %s", reason)
		}
	}
}

// refuse reports each of these options that was given.
func (s scope) refuse(reason string, keys ...string) {
	for _, key := range keys {
		if s.given(key) {
			s.fail(key, "%s", reason)
		}
	}
}

// each returns the errors that err joins.
func each(err error) []error {
	var joined interface{ Unwrap() []error }
	if err == nil {
		return nil
	}
	if !errors.As(err, &joined) {
		return []error{err}
	}
	var all []error
	for _, e := range joined.Unwrap() {
		all = append(all, each(e)...)
	}
	return all
}

// NoWorkflow reports whether the only mistake is that there is no source and no sink.
func (e *Error) NoWorkflow() bool { return len(e.Problems) == 1 && e.Problems[0].Reason == howToStart }
