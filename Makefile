VERSION  ?= $(shell deploy/release/origin.sh version)
REVISION ?= $(shell deploy/release/origin.sh revision)

# go-nvml calls deprecated functions, and names symbols that a driver may lack, which takes lazy binding.
export CGO_ENABLED = 1
export CGO_CFLAGS ?= -O2 -Wno-deprecated-declarations
LDFLAGS = -s -extldflags=-Wl,-z,lazy \
	-X github.com/prometheus/common/version.Version=$(VERSION) -X github.com/prometheus/common/version.Revision=$(REVISION)
GO_BUILD = go build -buildvcs=false -ldflags='$(LDFLAGS)'

# The suites that need more than Go have a build tag each, and a target test-TAG.
SUITES = kernel alerts deploy browser
ALL_TAGS = $(SUITES) kubelet upgrade bench soak fleet
# The end-to-end tests mostly wait, so more of them run at once than there are cores. make lint runs go vet.
GO_TEST = TMPDIR=$(or $(TMPDIR),$(shell .ci/tmpdir)) go test -vet=off -count=1 -parallel=4 -timeout=30m

BENCH    ?= Cost|Lock
DURATION ?= 30m
SEED     ?= 1
FUZZTIME ?= 30s

.PHONY: build run test test-unit test-kernel test-race bench soak fleet fuzz lint generate clean FORCE

build: bin/gpu_node_exporter

bin/gpu_node_exporter: FORCE
	$(GO_BUILD) -o $@ ./cmd/gpu_node_exporter

bin/gpu_node_exporter-race: FORCE
	$(GO_BUILD) -race -o $@ ./cmd/gpu_node_exporter

bin/simnode: FORCE
	go build -o $@ ./fixtures/simnode

run: build
	bin/gpu_node_exporter $(FLAGS)

test-unit:
	go test -vet=off $$(go list ./... | grep -v /internal/test/)

# Building Prometheus takes minutes, so one that is on PATH is used if it is new enough.
usable = $(or $(shell .ci/on-path $(1) 2.42),.tools/bin/$(1))
test: export PROMETHEUS = $(abspath $(call usable,prometheus))
test: export PROMTOOL = $(abspath $(call usable,promtool))
test: test-unit build $(call usable,prometheus) $(call usable,promtool)
	$(GO_TEST) -parallel=8 -p=1 ./internal/test/...

test-kernel: export PROMETHEUS = $(abspath $(call usable,prometheus))
test-kernel: build .tools/bin/guest-kernel .tools/bin/opensm $(call usable,prometheus)
	$(GO_TEST) -tags=kernel ./internal/test/e2e/kernel

bench: build .tools/bin/node_exporter
	go test -tags=bench -run='^$$' -bench='$(BENCH)' -benchtime=1x -timeout=30m ./internal/test/e2e/bench

soak: build
	go test -tags=soak -count=1 -v -timeout=0 ./internal/test/e2e/soak -duration=$(DURATION) -seed=$(SEED)

# The race detector makes a scrape ten times as costly, hence the longer pause.
test-race: bin/gpu_node_exporter-race
	go test -race -tags=soak -count=1 -v ./internal/test/e2e/soak -duration=0s -seed=$(SEED) -pause=8s

fleet: build .tools/bin/prometheus
	go test -tags=fleet -count=1 -v -timeout=0 ./internal/test/e2e/fleet $(FLAGS)

fuzz:
	grep -ro '^func Fuzz[A-Za-z]*' --include='*_test.go' internal | while IFS=': ' read -r file _ name; do \
		go test -run='^$$' -fuzz="^$$name\$$" -fuzztime=$(FUZZTIME) "./$$(dirname "$$file")" || exit; \
	done

lint: .tools/bin/golangci-lint .tools/bin/actionlint
	.tools/bin/actionlint .github/workflows/*.yml
	go vet -tags='$(ALL_TAGS)' ./...
	$< run --build-tags="$$(echo $(ALL_TAGS) | tr ' ' ,)"

generate:: build .tools/bin/promtool
	$(GO_TEST) ./internal/test/e2e ./cmd/gpu_node_exporter ./collector ./docs/gen ./internal/model/kernlog ./internal/health/checks ./internal/tool/job ./internal/tool/fleet -run 'Golden|Reference|Current' -update

clean:
	rm -rf bin dist .tools/demo .tools/standins

# Each script in .ci/tools fetches the program of its name.
.tools/bin/%: .ci/tools/%
	@mkdir -p $(@D)
	$< $(abspath $@)
	@touch -c $@

include $(wildcard alerts/*.mk deploy/*.mk internal/test/*/*.mk)
