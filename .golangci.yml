version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - reassign
    - unconvert
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      forbid:
        - pattern: '\.Skip(f|Now)?$'
          msg: skip through testbed.Missing, which fails under CI
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Where a Close can lose data, the code checks it; the rest are clean-ups.
      - linters: [errcheck]
        text: 'Error return value of `.*Close` is not checked'
      # The reply parser skips bytes, not tests.
      - linters: [forbidigo]
        text: 'use of `(p|.*parser)\.Skip`'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
