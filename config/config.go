// Package config reads and checks the configuration: a YAML file, the environment, or both.
//
// A Config that Load returns is complete and valid: defaults are applied, expressions are parsed, and options that
// contradict each other have been refused. Callers only read it. Each option is declared once, as a field: its tags give
// its name, default and range, and its comment its meaning. The option reference and the JSON Schema are generated
// from these. No error, warning or printed value holds a secret.
package config

//go:generate go test -run TestReference -update

import (
	"log/slog"
	"time"
)

// Config is a whole configuration.
type Config struct {
	// The broker.
	NATS NATS `key:"nats"`
	// Where progress is stored.
	Checkpoint Checkpoint `key:"checkpoint"`
	// The status page and its endpoints.
	HTTP HTTP `key:"http"`
	// The log, which goes to standard error.
	Log Log `key:"log"`
	// Where people are told of trouble: a list of `{url, on}`.
	Notify []Notify `key:"notify"`
	// Workflows from SFTP to the broker, by name. A name is made of a-z, 0-9 and `-`.
	Sources map[string]*Source `key:"sources"`
	// Workflows from the broker to SFTP, by name. A name is made of a-z, 0-9 and `-`.
	Sinks map[string]*Sink `key:"sinks"`

	// File is the file or folder that was read, or empty.
	File string
	// Warnings are for the caller to log.
	Warnings []string

	fingerprints fingerprints
}

// Checkpoint says where progress and leases are stored.
type Checkpoint struct {
	// The key-value bucket.
	Bucket string `key:"bucket" default:"sftpipe"`
	// A dead instance's work is taken over after this long.
	LeaseTimeout time.Duration `key:"leaseTimeout" default:"10s" min:"100ms"`
}

// Log says what is logged, and how.
type Log struct {
	// The least important level that is logged.
	Level slog.Level `key:"level" default:"info"`
	// Lines for people, or one JSON object a line.
	Format LogFormat `key:"format" default:"text" oneof:"text json"`
}

// LogFormat is the form of the log's lines.
type LogFormat string

// The values of log.format.
const (
	LogText LogFormat = "text"
	LogJSON LogFormat = "json"
)
