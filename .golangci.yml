version: "2"
run:
  allow-serial-runners: true
  timeout: 20m
linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    # Imports point one way: cmd → adapters and root → httpguard → engine → store contract.
    depguard:
      rules:
        contract:
          list-mode: strict
          files: ["${base-path}/store/*.go"]
          allow: [$gostd]
        stores:
          list-mode: lax
          files: ["${base-path}/store/**", "**/internal/sqlcore/*", "**/internal/batch/*", "!$test"]
          allow:
            - github.com/justonce/justonce/store
            - github.com/justonce/justonce/internal/batch
            - github.com/justonce/justonce/internal/sqlcore
          deny:
            - {pkg: github.com/justonce/justonce, desc: a store knows only the contract}
            - {pkg: net/http, desc: a store knows no protocol}
        engine:
          list-mode: strict
          files: ["**/internal/engine/*", "!$test"]
          allow:
            - $gostd
            - github.com/justonce/justonce/store$
            - github.com/justonce/justonce/internal/batch
            - github.com/justonce/justonce/internal/refusal
            - github.com/justonce/justonce/internal/wire
          deny:
            - {pkg: net/http, desc: the engine knows no protocol}
        library:
          list-mode: strict
          files: ["${base-path}/*.go", "**/internal/httpguard/*", "!$test"]
          allow:
            - $gostd
            - github.com/go-json-experiment/json
            - github.com/justonce/justonce/browser
            - github.com/justonce/justonce/internal
            - github.com/justonce/justonce/store$
        adapters:
          list-mode: lax
          files: ["**/adapter/**", "**/internal/echoguard/*", "!$test"]
          deny:
            - {pkg: github.com/justonce/justonce/store, desc: an adapter only translates}
        product:
          list-mode: lax
          files: [$all, "!$test", "!**/internal/test*/**", "!${base-path}/test/**"]
          deny:
            - {pkg: github.com/justonce/justonce/internal/test, desc: it is for tests}
    gocognit:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    paths:
      - node_modules
formatters:
  enable:
    - gofmt
    - goimports
