#!/bin/sh
# Usage: package-version.sh VERSION [SECONDS]
# Spells what git describe says so that dpkg and rpm take it, and put it in order:
#   v1.2.0-rc.1 is 1.2.0~rc.1, before 1.2.0; v1.2.0-3-gabc is 1.2.0+3.gabc, after it;
#   and a bare hash, which has no order, follows the time of its commit.
set -eu
case $1 in
v[0-9]* | [0-9]*.*)
	printf '%s\n' "${1#v}" | sed -E 's/-([0-9]+-g[0-9a-f]+(-dirty)?|dirty)$/+\1/; s/^([0-9.]+)-/\1~/' ;;
*)
	echo "0.0.0+$(date -u -d "@${2:-0}" +%Y%m%d%H%M%S).$1" ;;
esac | sed 's/[^A-Za-z0-9.+~]/./g'
