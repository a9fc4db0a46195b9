# deploy/release/package.sh sets the variables.
name: gpu-node-exporter
arch: ${ARCH}
version: ${VERSION}
version_schema: none
release: "1"
section: admin
priority: optional
license: Apache-2.0
maintainer: ${MAINTAINER}
description: |-
  Prometheus exporter for the health of GPU nodes
  Says whether a node's GPUs, PCIe links and RDMA ports are healthy, which part
  is not, and what to do about it. Comes with alert rules and dashboards.
contents:
  - {src: "${STAGE}/usr/bin/gpu_node_exporter", dst: /usr/bin/gpu_node_exporter, expand: true}
  - {src: "${STAGE}/usr/lib/systemd/system/gpu_node_exporter.service", dst: /usr/lib/systemd/system/gpu_node_exporter.service, expand: true}
  - {src: "${STAGE}/usr/share/gpu_node_exporter", dst: /usr/share/gpu_node_exporter, type: tree, expand: true}
  - {src: "${STAGE}/usr/share/doc/gpu_node_exporter", dst: /usr/share/doc/gpu_node_exporter, type: tree, expand: true}
  - {src: "${STAGE}/usr/share/man/man1/gpu_node_exporter.1.gz", dst: /usr/share/man/man1/gpu_node_exporter.1.gz, expand: true}
  - {src: "${STAGE}/usr/share/bash-completion/completions/gpu_node_exporter", dst: /usr/share/bash-completion/completions/gpu_node_exporter, expand: true}
  - {src: "${STAGE}/usr/share/zsh/site-functions/_gpu_node_exporter", dst: /usr/share/zsh/site-functions/_gpu_node_exporter, expand: true, packager: rpm}
  # Debian's zsh looks for site-functions only under /usr/local.
  - {src: "${STAGE}/usr/share/zsh/site-functions/_gpu_node_exporter", dst: /usr/share/zsh/vendor-completions/_gpu_node_exporter, expand: true, packager: deb}
  - {src: deploy/systemd/gpu_node_exporter.env, dst: /etc/default/gpu_node_exporter, type: config|noreplace, file_info: {mode: 0644}}
  - {src: deploy/config/config.yml, dst: /etc/gpu_node_exporter/config.yml, type: config|noreplace, file_info: {mode: 0644}}
rpm:
  # The default is the name of the machine that built it.
  buildhost: localhost
overrides:
  deb:
    depends: [libc6 (>= 2.28), init-system-helpers]
    scripts:
      postinstall: deploy/packages/deb-postinst
      preremove: deploy/packages/deb-prerm
      postremove: deploy/packages/deb-postrm
  rpm:
    depends: [libc.so.6(GLIBC_2.28)(64bit)]
    scripts:
      postinstall: deploy/packages/rpm-post
      preremove: deploy/packages/rpm-preun
