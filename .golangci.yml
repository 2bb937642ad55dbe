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
        leaves:
          list-mode: lax
          files: ["**/internal/{charset,codec,expr,health,schedule,wire,xmlname,xpath}/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal/xmlname
            - github.com/sftpipe/sftpipe/internal/xpath
          deny: &upwards
            - pkg: github.com/sftpipe/sftpipe
              desc: imports point down the table in docs/architecture.md
        yaml:
          list-mode: lax
          files: ["**/internal/yamltree/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal/charset
          deny: *upwards
        servers:
          list-mode: lax
          files: ["**/internal/{broker,remote}/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/internal/wire
          deny: *upwards
        splitter:
          list-mode: lax
          files: ["**/splitter/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/splitter/internal
            - github.com/sftpipe/sftpipe/internal/xmlname
            - github.com/sftpipe/sftpipe/internal/xpath
            - github.com/sftpipe/sftpipe/internal/charset
            - github.com/sftpipe/sftpipe/internal/codec
          deny: *upwards
        transform:
          list-mode: lax
          files: ["**/transform/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/internal/expr
            - github.com/sftpipe/sftpipe/internal/option
            - github.com/sftpipe/sftpipe/internal/xpath
          deny: *upwards
        checkpoint:
          list-mode: lax
          files: ["**/checkpoint/**", "!$test"]
          allow:
            - github.com/sftpipe/sftpipe/splitter
            - github.com/sftpipe/sftpipe/transform
            - github.com/sftpipe/sftpipe/internal/broker
            - github.com/sftpipe/sftpipe/internal/health
            - github.com/sftpipe/sftpipe/internal/wire
          deny: *upwards
        config:
          list-mode: lax
          files: ["**/config/**", "!$test"]
          deny:
            - pkg: github.com/sftpipe/sftpipe/source
            - pkg: github.com/sftpipe/sftpipe/sink
        workflows:
          list-mode: lax
          files: ["**/{config,sink,source}/**", "!$test"]
          deny:
            - pkg: github.com/sftpipe/sftpipe/internal/app
        supervisor:
          list-mode: lax
          files: ["**/{config,sink,source,internal/app}/**", "!$test"]
          deny:
            - pkg: github.com/sftpipe/sftpipe/internal/status
        status:
          list-mode: lax
          files: ["**/{config,sink,source,internal/app,internal/status}/**", "!$test"]
          deny:
            - pkg: github.com/sftpipe/sftpipe/internal/web
        web:
          list-mode: lax
          files: ["**/{config,sink,source,internal/app,internal/status,internal/web}/**", "!$test"]
          deny:
            - pkg: github.com/sftpipe/sftpipe/internal/demo
            - pkg: github.com/sftpipe/sftpipe/internal/solace
        sink:
          list-mode: lax
          files: ["**/sink/**", "!$test"]
          deny:
            - pkg: github.com/sftpipe/sftpipe/source
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
