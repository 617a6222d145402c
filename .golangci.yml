version: "2"

run:
  timeout: 15m
  # Tests behind these tags need root or minutes to run, and are linted all the same.
  build-tags: [e2e, faults, frameworks]

linters:
  default: standard
  enable:
    - asciicheck
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - fatcontext
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - loggercheck
    - makezero
    - misspell
    - modernize
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - predeclared
    - reassign
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    # The walls of docs/architecture.md. Tests may look over them.
    depguard:
      rules:
        autoscaler:
          files: ["**/scaler/internal/controller/autoscaler/**", "!$test"]
          deny:
            - &idler {pkg: github.com/weirscale/weir/scaler/internal/controller/idler, desc: &apart this package imports no controller}
            - &budget {pkg: github.com/weirscale/weir/scaler/internal/controller/budget, desc: *apart}
        idler:
          files: ["**/scaler/internal/controller/idler/**", "!$test"]
          deny:
            - &autoscaler {pkg: github.com/weirscale/weir/scaler/internal/controller/autoscaler, desc: *apart}
            - *budget
        budget:
          files: ["**/scaler/internal/controller/budget/**", "!$test"]
          deny: [*autoscaler, *idler]
        below-the-controllers:
          files: ["**/scaler/internal/controller/{runtime,ownership}/**", "**/scaler/internal/{tools,config,workload,input,kube}/**", "!$test"]
          deny: [*autoscaler, *idler, *budget]
        policy:
          files: ["**/scaler/internal/policy/**", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: &pure the policy takes values and returns values}
            - {pkg: sigs.k8s.io/controller-runtime, desc: *pure}
            - {pkg: net, desc: *pure}
            - {pkg: github.com/weirscale/weir/scaler/internal/controller, desc: *pure}
            - {pkg: github.com/weirscale/weir/scaler/internal/input, desc: *pure}
            - {pkg: github.com/weirscale/weir/scaler/internal/kube, desc: *pure}
            - {pkg: github.com/weirscale/weir/scaler/internal/workload, desc: *pure}
            - {pkg: github.com/weirscale/weir/shared/stream, desc: *pure}
        no-broker:
          files: ["**/exporter/internal/poll/**", "**/scaler/**", "**/shared/{reading,stream,settings,serve}/**", "!$test"]
          deny:
            - {pkg: github.com/weirscale/weir/exporter/internal/brokers, desc: &capability ask for a capability and name no broker}
            - {pkg: github.com/aws, desc: *capability}
            - {pkg: github.com/jackc, desc: *capability}
            - {pkg: github.com/nats-io, desc: *capability}
            - {pkg: github.com/rabbitmq, desc: *capability}
            - {pkg: github.com/twmb, desc: *capability}
            - {pkg: github.com/valkey-io, desc: *capability}
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^testing\.\w+\.Skip(f|Now)?$
          msg: use lab.Unavailable, which fails with CI=true
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: lax
    presets:
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/weirscale/weir]
