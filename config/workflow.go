package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Kind tells sources from sinks.
type Kind string

// The kinds of workflow.
const (
	KindSource Kind = "source"
	KindSink   Kind = "sink"
)

// Workflow names a source or a sink.
type Workflow struct {
	Name string
	Kind Kind
}

// IsWorkflowName reports whether a workflow could have this name.
func IsWorkflowName(name string) bool { return workflowName.MatchString(name) }

// Workflows lists the sources and then the sinks, each by name.
func (c *Config) Workflows() []Workflow {
	var all []Workflow
	for _, name := range slices.Sorted(maps.Keys(c.Sources)) {
		all = append(all, Workflow{name, KindSource})
	}
	for _, name := range slices.Sorted(maps.Keys(c.Sinks)) {
		all = append(all, Workflow{name, KindSink})
	}
	return all
}

// Names lists the names of the Workflows.
func (c *Config) Names() []string {
	var names []string
	for _, w := range c.Workflows() {
		names = append(names, w.Name)
	}
	return names
}

// UnknownWorkflowError names a workflow that the configuration lacks.
type UnknownWorkflowError struct {
	Name, Kind string
	Known      []string
}

func (e *UnknownWorkflowError) Error() string {
	if len(e.Known) == 0 {
		return fmt.Sprintf("%q is no %s: the configuration has none", e.Name, e.Kind)
	}
	return fmt.Sprintf("%q is no %s: the configuration has %s", e.Name, e.Kind, strings.Join(e.Known, ", "))
}

// Source returns the options of a source, or an *UnknownWorkflowError.
func (c *Config) Source(name string) (*Source, error) {
	if s := c.Sources[name]; s != nil {
		return s, nil
	}
	return nil, &UnknownWorkflowError{name, "source", slices.Sorted(maps.Keys(c.Sources))}
}

// Connection returns the connection options of a source or a sink, or an *UnknownWorkflowError.
func (c *Config) Connection(workflow string) (*Connection, error) {
	if s := c.Sources[workflow]; s != nil {
		return &s.Connection, nil
	}
	if s := c.Sinks[workflow]; s != nil {
		return &s.Connection, nil
	}
	return nil, &UnknownWorkflowError{workflow, "workflow", c.Names()}
}

// Only returns the configuration with just the named workflows, or with all if none is named.
func (c *Config) Only(names ...string) (*Config, error) {
	if len(names) == 0 {
		return c, nil
	}
	part := *c
	part.Sources = map[string]*Source{}
	part.Sinks = map[string]*Sink{}
	for _, name := range names {
		switch {
		case c.Sources[name] != nil:
			part.Sources[name] = c.Sources[name]
		case c.Sinks[name] != nil:
			part.Sinks[name] = c.Sinks[name]
		default:
			return nil, &UnknownWorkflowError{name, "workflow", c.Names()}
		}
	}
	return &part, nil
}

// Declares reports whether a workflow is in the configuration as it was loaded, even if Only has left it out.
func (c *Config) Declares(workflow string) bool {
	_, declared := c.fingerprints.workflows[workflow]
	return declared
}
