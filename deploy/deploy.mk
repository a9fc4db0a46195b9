PREFIX     ?= /usr/local
ARCHES     ?= amd64 arm64
DIST       ?= dist
MAINTAINER ?= gpu_node_exporter
IMAGE      ?= gpu_node_exporter
# docker, podman and buildah all take the same arguments.
IMAGE_BUILDER     ?= docker
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)

.PHONY: install uninstall dist image test-deploy test-kubelet

# sudo often leaves go off PATH; what make build left is installed then.
install: $(if $(shell command -v go),build)
	deploy/release/files.sh install bin/gpu_node_exporter '$(PREFIX)' '$(DESTDIR)'

uninstall:
	deploy/release/files.sh uninstall bin/gpu_node_exporter '$(PREFIX)' '$(DESTDIR)'

RELEASE_COMPILERS = .tools/bin/release-cc-amd64 .tools/bin/release-cc-arm64
.SECONDARY: $(RELEASE_COMPILERS)

bin/linux-%/gpu_node_exporter: .tools/bin/release-cc-% FORCE
	GOOS=linux GOARCH=$* CC='"$(abspath $<)"' $(GO_BUILD) -trimpath -o $@ ./cmd/gpu_node_exporter

dist: export SOURCE_DATE_EPOCH := $(SOURCE_DATE_EPOCH)
dist: export MAINTAINER := $(MAINTAINER)
dist: $(ARCHES:%=bin/linux-%/gpu_node_exporter) .tools/bin/nfpm
	mkdir -p '$(DIST)' && cd '$(DIST)' && rm -f gpu?node?exporter*.tar.gz gpu?node?exporter*.deb gpu?node?exporter*.rpm
	for arch in $(ARCHES); do deploy/release/package.sh $$arch bin/linux-$$arch/gpu_node_exporter '$(VERSION)' '$(DIST)' || exit; done
	cd '$(DIST)' && sha256sum gpu?node?exporter* >SHA256SUMS

image:
	$(IMAGE_BUILDER) build --build-arg VERSION='$(VERSION)' --build-arg REVISION='$(REVISION)' $(IMAGE_FLAGS) --tag '$(IMAGE)' .

# This needs root. It installs the packages on this machine, and removes them again.
test-deploy: build $(RELEASE_COMPILERS) .tools/bin/nfpm .tools/bin/kubernetes .tools/bin/operator-crds .tools/bin/guest-kernel .tools/bin/prometheus .tools/bin/promtool
	$(GO_TEST) -tags=deploy ./internal/test/e2e/deploy

# This needs root too, to build the image.
test-kubelet: build $(addprefix .tools/bin/,kubernetes operator-crds guest-kernel container-runtime prometheus)
	$(GO_TEST) -tags=deploy,kubelet -run=Kubelet ./internal/test/e2e/deploy
