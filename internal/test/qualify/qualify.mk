.PHONY: build-test-gpu test-gpu

bin/test-gpu: FORCE
	$(GO_BUILD) -o $@ ./internal/test/qualify

build-test-gpu: build bin/test-gpu

# A machine with no Go runs what make build-test-gpu left.
test-gpu: $(if $(shell command -v go),build-test-gpu)
	@test -x bin/test-gpu || { echo 'There is no Go here: run make build-test-gpu on another machine, and copy bin/.' >&2; exit 1; }
	bin/test-gpu $(FLAGS)
