#!/bin/sh
# Usage: image.sh FILE ARCH...
# Writes one OCI archive with an image for each machine, from the binaries in bin/linux-ARCH.
# A directory stands in for the Dockerfile's first stage, so it needs no registry and no emulator.
set -eu
file=$1
shift
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
build() { buildah --root="$work/store" --runroot="$work/run" --storage-driver=vfs "$@"; }

sed -n '/^FROM scratch/,$p' Dockerfile >"$work/Dockerfile"
for arch; do
	deploy/release/files.sh install "bin/linux-$arch/gpu_node_exporter" /usr/local "$work/$arch/image"
	deploy/release/glibc.sh "$work/$arch/image"
	build build --quiet --platform="linux/$arch" --manifest=gpu_node_exporter --timestamp="$SOURCE_DATE_EPOCH" \
		--build-context="build=$work/$arch" --file="$work/Dockerfile" "$work/$arch"
done
build manifest push --quiet --all gpu_node_exporter "oci-archive:$file"
