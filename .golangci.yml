version: "2"

run:
  build-tags: [peers, compose, full, soak]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/harelane/harelane]

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go$
        linters: [depguard, nosprintfhostport]

  settings:
    gocritic:
      disabled-checks: [ifElseChain, exitAfterDefer]
    misspell:
      ignore-rules: [mosquitto]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming

    # Imports run one way: cmd → services → pkg, and in the broker
    # amqp, manage → vhost → exchange, queue, store → disk. Any layer may use wire.
    depguard:
      rules:
        pkg:
          files: ["${base-path}/pkg/**"]
          deny:
            - { pkg: github.com/harelane/harelane/broker, desc: pkg lies below the services }
            - { pkg: github.com/harelane/harelane/consumer, desc: pkg lies below the services }
            - { pkg: github.com/harelane/harelane/publisher, desc: pkg lies below the services }
        publisher:
          files: ["${base-path}/publisher/**"]
          deny:
            - { pkg: github.com/harelane/harelane/broker, desc: services never import each other }
            - { pkg: github.com/harelane/harelane/consumer, desc: services never import each other }
        consumer:
          files: ["${base-path}/consumer/**"]
          deny:
            - { pkg: github.com/harelane/harelane/broker, desc: services never import each other }
            - { pkg: github.com/harelane/harelane/publisher, desc: services never import each other }
        broker:
          files: ["${base-path}/broker/**"]
          deny:
            - { pkg: github.com/harelane/harelane/consumer, desc: services never import each other }
            - { pkg: github.com/harelane/harelane/publisher, desc: services never import each other }
            - { pkg: github.com/harelane/harelane/pkg/message, desc: the broker does not know the pair's envelope }
            - { pkg: github.com/harelane/harelane/pkg/rabbit, desc: the broker is no client }
        client-library:
          files: ["$all", "!${base-path}/pkg/rabbit/**", "!${base-path}/internal/testbed/**", "!${base-path}/bench/**", "!${base-path}/e2e/**"]
          deny:
            - { pkg: github.com/rabbitmq/amqp091-go, desc: only pkg/rabbit speaks to the client library }
        testbed:
          files: ["$all", "!${base-path}/internal/testbed/**", "!${base-path}/bench/**", "!${base-path}/e2e/**"]
          deny:
            - { pkg: github.com/harelane/harelane/internal/testbed, desc: it is for tests and benchmarks }
        protocols:
          files: ["${base-path}/broker/internal/**"]
          deny:
            - { pkg: github.com/harelane/harelane/broker/internal/amqp, desc: only package broker wires protocols in }
            - { pkg: github.com/harelane/harelane/broker/internal/manage$, desc: only package broker wires protocols in }
        below-vhost:
          files: ["${base-path}/broker/internal/{exchange,queue,store,disk,wire}/**"]
          deny:
            - { pkg: github.com/harelane/harelane/broker/internal/vhost, desc: vhost lies above this package }
        no-io:
          files: ["${base-path}/broker/internal/{exchange,queue}/**"]
          deny:
            - { pkg: github.com/harelane/harelane/broker/internal/disk, desc: routing and queue state do no I/O }
            - { pkg: net, desc: routing and queue state do no I/O }
            - { pkg: os, desc: routing and queue state do no I/O }
        bottom:
          files: ["${base-path}/broker/internal/{disk,wire}/**"]
          deny:
            - { pkg: github.com/harelane/harelane/broker/internal/exchange, desc: it lies above this package }
            - { pkg: github.com/harelane/harelane/broker/internal/queue, desc: it lies above this package }
            - { pkg: github.com/harelane/harelane/broker/internal/store, desc: it lies above this package }
