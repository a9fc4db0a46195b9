#!/bin/sh
# Usage: conda.sh DIRECTORY PACKAGE...
# Unpacks packages of conda-forge into a directory.
set -eu
dir=$1
shift
for manager in micromamba mamba conda; do
	if command -v $manager >/dev/null; then
		rm -rf "$dir"
		exec $manager create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge "$@"
	fi
done
echo "Fetching $* from conda-forge takes micromamba, mamba or conda, and none is on PATH." >&2
exit 1
