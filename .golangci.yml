version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - forbidigo
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
  settings:
    forbidigo:
      forbid:
        - pattern: ^rapid\.(Make)?Check$
          msg: property.Check fixes the seed
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
