version: "2"
run:
  allow-parallel-runners: true
linters:
  enable: [bodyclose, copyloopvar, errorlint, gocritic, intrange, nilerr, predeclared, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    errcheck:
      # Text is written through a bufio.Writer or a builder, whose Flush gives the error.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gocritic:
      disabled-checks: [ifElseChain]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
