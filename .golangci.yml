version: "2"
run:
  allow-parallel-runners: true
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, intrange, nilerr, predeclared, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    # The arrows of docs/architecture.md. Tests may import what they like.
    depguard:
      rules:
        sys:
          list-mode: strict
          files: ["**/internal/sys/**", "!$test"]
          allow: [$gostd, golang.org/x/sys, golang.org/x/text, github.com/gabriel-vasile/mimetype, github.com/xhit/go-str2duration, gpu_node_exporter/internal/sys]
        model:
          list-mode: strict
          files: ["**/internal/model/**", "!$test"]
          allow: [$gostd, gpu_node_exporter/internal/model, gpu_node_exporter/internal/sys/text$]
        inventory:
          list-mode: strict
          files: ["**/internal/health/inventory/**", "!$test"]
          allow: [$gostd, gpu_node_exporter/internal/model]
        history:
          list-mode: strict
          files: ["**/internal/health/history/**", "!$test"]
          allow: [$gostd, gpu_node_exporter/internal/model, gpu_node_exporter/internal/health/inventory, gpu_node_exporter/internal/sys/text$]
        engine-and-its-users:
          list-mode: strict
          files: ["**/internal/health/*.go", "**/internal/health/jobs/**", "**/internal/health/profile/**", "**/internal/health/checks/**", "!$test"]
          allow:
            - $gostd
            - gpu_node_exporter/internal/model
            - gpu_node_exporter/internal/health$
            - gpu_node_exporter/internal/health/inventory
            - gpu_node_exporter/internal/health/history
            - gpu_node_exporter/internal/sys/text$
        checks-cannot-record:
          files: ["**/internal/health/checks/**", "!$test"]
          deny: [{pkg: gpu_node_exporter/internal/health/history}]
        verdict:
          list-mode: strict
          files: ["**/internal/verdict/**", "!$test"]
          allow: [$gostd, gpu_node_exporter/internal/model, gpu_node_exporter/internal/health, gpu_node_exporter/internal/sys/text$, gpu_node_exporter/internal/sys/color$]
        no-io:
          files: ["**/internal/model/**", "**/internal/health/**", "**/internal/verdict/**", "**/internal/sys/text/**", "**/internal/sys/color/**", "!$test"]
          deny: [{pkg: os}, {pkg: net}, {pkg: syscall}]
        collector:
          list-mode: strict
          files: ["**/collector/*.go", "!$test"]
          allow: [$gostd, github.com/prometheus, gpu_node_exporter/internal/model, gpu_node_exporter/internal/sys/text$]
        source-imports-nothing-above:
          files: ["**/internal/source/**", "!$test"]
          deny:
            - pkg: gpu_node_exporter/collector
            - pkg: gpu_node_exporter/internal/health
            - pkg: gpu_node_exporter/internal/monitor
            - pkg: gpu_node_exporter/internal/web
            - pkg: github.com/prometheus/client_golang
        source-imports-no-source:
          files: ["**/internal/source/**", "!**/internal/source/gpu/nvml/**", "!$test"]
          deny: [{pkg: gpu_node_exporter/internal/source}]
        monitor:
          files: ["**/internal/monitor/**", "!$test"]
          deny: [{pkg: gpu_node_exporter/collector}, {pkg: gpu_node_exporter/internal/web}, {pkg: gpu_node_exporter/internal/verdict}]
        sources-only-through-monitor:
          files: ["**/internal/web/**", "**/internal/client/**", "**/internal/scheduler/**", "**/internal/diag/**", "**/internal/repair/**", "**/internal/tool/**", "!$test"]
          deny: [{pkg: gpu_node_exporter/internal/source}]
        tools-are-leaves:
          files: [$all, "!$test", "!**/cmd/**", "!**/internal/tool/**", "!**/internal/test/**"]
          deny: [{pkg: gpu_node_exporter/internal/tool}]
        only-commands-load-or-drain:
          files: [$all, "!$test", "!**/cmd/**", "!**/internal/diag/**", "!**/internal/scheduler/**", "!**/internal/repair/**", "!**/internal/test/**"]
          deny: [{pkg: gpu_node_exporter/internal/diag}, {pkg: gpu_node_exporter/internal/scheduler}]
        only-a-command-repairs:
          files: [$all, "!$test", "!**/cmd/**"]
          deny: [{pkg: gpu_node_exporter/internal/repair}]
        no-test-code:
          files: ["**/cmd/**", "**/collector/**", "**/internal/**", "!$test", "!**/internal/test/**"]
          deny: [{pkg: gpu_node_exporter/internal/test}]
        nvml:
          files: [$all, "!**/internal/source/gpu/nvml/**", "!**/fixtures/**", "!**/internal/test/**"]
          deny: [{pkg: github.com/NVIDIA/go-nvml}]
        grpc:
          files: [$all, "!$test", "!**/internal/source/owners/**"]
          deny: [{pkg: google.golang.org/grpc}, {pkg: k8s.io}]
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
