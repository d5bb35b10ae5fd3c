version: "2"

run:
  build-tags: [cpython, soak]
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
    - wastedassign
  settings:
    depguard:
      rules:
        replaced:
          deny:
            - pkg: encoding/json$
              desc: use encoding/json/v2
            - pkg: github.com/nats-io/nuid
              desc: use the standard uuid package
    lll:
      line-length: 120
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: exported
          arguments: [check-private-receivers]
          exclude: [TEST]
  exclusions:
    presets:
      # Close, Remove and Print, whose errors a caller can rarely act on.
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
