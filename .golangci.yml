version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    errorlint:
      # A lost SFTP connection satisfies errors.Is(err, io.EOF), so the end of a file is compared with ==.
      comparison: false
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point down the table in docs/architecture.md. Each rule lists what a layer may import of this module.
    depguard:
      rules:
        base:
          list-mode: lax
          files: ["${config-path}/internal/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
          deny: &upwards
            - pkg: github.com/sftpipe/sftpipe
              desc: imports point down the table in docs/architecture.md
        splitter:
          list-mode: lax
          files: ["${config-path}/splitter/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/splitter/internal
            - github.com/sftpipe/sftpipe/internal/charset
            - github.com/sftpipe/sftpipe/internal/codec
            - github.com/sftpipe/sftpipe/internal/option
            - github.com/sftpipe/sftpipe/internal/spool
            - github.com/sftpipe/sftpipe/internal/terminal
            - github.com/sftpipe/sftpipe/internal/xmlname
            - github.com/sftpipe/sftpipe/internal/xpath
          deny: *upwards
        transform:
          list-mode: lax
          files: ["${config-path}/transform/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/internal/charset
            - github.com/sftpipe/sftpipe/internal/expr
            - github.com/sftpipe/sftpipe/internal/option
            - github.com/sftpipe/sftpipe/internal/spool
            - github.com/sftpipe/sftpipe/internal/xpath
          deny: *upwards
        checkpoint:
          list-mode: lax
          files: ["${config-path}/checkpoint/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal/broker
            - github.com/sftpipe/sftpipe/internal/health
            - github.com/sftpipe/sftpipe/internal/wire
          deny: *upwards
        config:
          list-mode: lax
          files: ["${config-path}/config/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
          deny: *upwards
        repair:
          list-mode: lax
          files: ["${config-path}/repair/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/internal
          deny: *upwards
        source:
          list-mode: lax
          files: ["${config-path}/source/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/repair
            - github.com/sftpipe/sftpipe/source/
          deny: *upwards
        sink:
          list-mode: lax
          files: ["${config-path}/sink/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/repair
            - github.com/sftpipe/sftpipe/sink/
          deny: *upwards
        library:
          list-mode: lax
          files: ["${config-path}/*.go", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/repair
            - github.com/sftpipe/sftpipe/source
            - github.com/sftpipe/sftpipe/sink
          deny: *upwards
        # The parts of a source, and which others each may see.
        source-state:
          list-mode: lax
          files: ["${config-path}/source/internal/state/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
          deny: *upwards
        source-discover:
          list-mode: lax
          files: ["${config-path}/source/internal/discover/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/source/internal/state
          deny: *upwards
        source-journal:
          list-mode: lax
          files: ["${config-path}/source/internal/journal/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/source/internal/state
          deny: *upwards
        source-schedule:
          list-mode: lax
          files: ["${config-path}/source/internal/schedule/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/source/internal/discover
            - github.com/sftpipe/sftpipe/source/internal/state
          deny: *upwards
        source-runs:
          list-mode: lax
          files: ["${config-path}/source/internal/runs/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/source/internal/discover
            - github.com/sftpipe/sftpipe/source/internal/state
            - github.com/sftpipe/sftpipe/source/batch
          deny: *upwards
        source-dispose:
          list-mode: lax
          files: ["${config-path}/source/internal/dispose/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/source/internal/journal
            - github.com/sftpipe/sftpipe/source/internal/state
          deny: *upwards
        source-deliver:
          list-mode: lax
          files: ["${config-path}/source/internal/deliver/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/source/internal/discover
            - github.com/sftpipe/sftpipe/source/internal/journal
            - github.com/sftpipe/sftpipe/source/internal/state
          deny: *upwards
        source-redeliver:
          list-mode: lax
          files: ["${config-path}/source/internal/redeliver/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/repair
            - github.com/sftpipe/sftpipe/source/internal/deliver
            - github.com/sftpipe/sftpipe/source/internal/journal
            - github.com/sftpipe/sftpipe/source/internal/state
          deny: *upwards
        source-without-nats:
          list-mode: lax
          files: ["${config-path}/source/**", "!${config-path}/source/internal/journal/**", "!${config-path}/source/internal/redeliver/**", "!$test"]
          deny:
            - pkg: github.com/nats-io
        # The same for a sink.
        sink-feed:
          list-mode: lax
          files: ["${config-path}/sink/internal/feed/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
          deny: *upwards
        sink-format:
          list-mode: lax
          files: ["${config-path}/sink/internal/format/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
          deny: *upwards
        sink-naming:
          list-mode: lax
          files: ["${config-path}/sink/internal/naming/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
          deny: *upwards
        sink-commit:
          list-mode: lax
          files: ["${config-path}/sink/internal/commit/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
          deny: *upwards
        sink-reject:
          list-mode: lax
          files: ["${config-path}/sink/internal/reject/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/sink/internal/feed
          deny: *upwards
        sink-rebuild:
          list-mode: lax
          files: ["${config-path}/sink/internal/rebuild/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/sink/internal/format
          deny: *upwards
        sink-relay:
          list-mode: lax
          files: ["${config-path}/sink/internal/relay/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/sink/internal/commit
            - github.com/sftpipe/sftpipe/sink/internal/feed
            - github.com/sftpipe/sftpipe/sink/internal/naming
          deny: *upwards
        sink-rotate:
          list-mode: lax
          files: ["${config-path}/sink/internal/rotate/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal
            - github.com/sftpipe/sftpipe/checkpoint
            - github.com/sftpipe/sftpipe/config
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/sink/internal/commit
            - github.com/sftpipe/sftpipe/sink/internal/feed
            - github.com/sftpipe/sftpipe/sink/internal/format
            - github.com/sftpipe/sftpipe/sink/internal/naming
          deny: *upwards
        # Only the transport and the servers speak SFTP.
        libraries:
          list-mode: lax
          files: ["${config-path}/**", "!${config-path}/internal/remote/sftp/**", "!${config-path}/internal/sftpserver/**", "!${config-path}/test/**", "!$test"]
          deny:
            - pkg: github.com/pkg/sftp
        no-test-helpers:
          list-mode: lax
          files: ["${config-path}/**", "!${config-path}/test/**", "!$test"]
          deny:
            - pkg: github.com/sftpipe/sftpipe/test
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
