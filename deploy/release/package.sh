#!/bin/sh
# Usage: package.sh ARCH BINARY VERSION DIRECTORY
# Writes the tarball, the deb and the rpm of one binary.
set -eu
export ARCH="$1"
binary=$2 out=$4
VERSION=$(deploy/release/package-version.sh "$3" "$SOURCE_DATE_EPOCH")
STAGE=$(mktemp -d)
export VERSION STAGE
trap 'rm -rf "$STAGE"' EXIT

name=gpu_node_exporter-$VERSION.linux-$ARCH
deploy/release/files.sh install "$binary" /usr/local "$STAGE/tar"
mv "$STAGE/tar/usr/local" "$STAGE/$name"
tar -C "$STAGE" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -czf "$out/$name.tar.gz" "$name"

deploy/release/files.sh install "$binary" /usr "$STAGE"
for format in deb rpm; do
	.tools/bin/nfpm package --config deploy/packages/nfpm.yaml --packager $format --target "$out"
done
