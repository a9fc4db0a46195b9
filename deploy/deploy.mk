PREFIX     ?= /usr/local
ARCHES     ?= amd64 arm64
DIST       ?= dist
MAINTAINER ?= gpu_node_exporter
IMAGE      ?= gpu_node_exporter
# docker, podman and buildah all take the same arguments.
IMAGE_BUILDER     ?= docker
SOURCE_DATE_EPOCH ?= $(shell deploy/release/origin.sh time)

.PHONY: install uninstall dist image release test-deploy test-kubelet test-upgrade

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
	mkdir -p '$(DIST)' && cd '$(DIST)' && rm -f gpu?node?exporter*.tar.gz gpu?node?exporter*.deb gpu?node?exporter*.rpm gpu?node?exporter*.oci.tar gpu?node?exporter*.tgz
	for arch in $(ARCHES); do deploy/release/package.sh $$arch bin/linux-$$arch/gpu_node_exporter '$(VERSION)' '$(DIST)' || exit; done
	cd '$(DIST)' && sha256sum gpu?node?exporter* >SHA256SUMS

# Helm takes a version as SemVer spells it, which has a dash where a package's has a tilde.
release: export SOURCE_DATE_EPOCH := $(SOURCE_DATE_EPOCH)
release: PACKAGE_VERSION = $(shell deploy/release/package-version.sh '$(VERSION)' $(SOURCE_DATE_EPOCH))
release: dist .tools/bin/kubernetes
	deploy/release/image.sh '$(abspath $(DIST))/gpu_node_exporter-$(PACKAGE_VERSION).oci.tar' $(ARCHES)
	.tools/bin/kubernetes/helm package deploy/helm/gpu-node-exporter --version='$(subst ~,-,$(PACKAGE_VERSION))' --app-version='$(VERSION)' --destination='$(DIST)'
	cd '$(DIST)' && sha256sum gpu?node?exporter* >SHA256SUMS

image:
	$(IMAGE_BUILDER) build --build-arg VERSION='$(VERSION)' --build-arg REVISION='$(REVISION)' $(IMAGE_FLAGS) --tag '$(IMAGE)' .

# This needs root. It installs the packages on this machine, and removes them again.
test-deploy: build $(RELEASE_COMPILERS) .tools/bin/nfpm .tools/bin/kubernetes .tools/bin/operator-crds .tools/bin/guest-kernel .tools/bin/prometheus .tools/bin/promtool
	$(GO_TEST) -tags=deploy ./internal/test/e2e/deploy

# This needs root too, to build the image.
test-kubelet: build $(addprefix .tools/bin/,kubernetes operator-crds guest-kernel container-runtime prometheus)
	$(GO_TEST) -tags=deploy,kubelet -run=Kubelet ./internal/test/e2e/deploy

# This needs root, and the earlier commit in the repository.
FROM ?= 9613e79
test-upgrade: build .tools/bin/release-cc-amd64 .tools/bin/nfpm
	$(GO_TEST) -tags=deploy,upgrade -run=Upgrade ./internal/test/e2e/deploy -from=$(FROM)
