#!/bin/sh
# shellcheck disable=SC2016
# Usage: origin.sh version|revision|time
# Says which commit this tree is. git archive fills in the next line, so that a tarball of the source knows too.
tag='$Format:%(describe:tags=true)$' short='$Format:%h$' revision='$Format:%H$' time='$Format:%ct$'

case $revision in
'$'*)
	tag='' short=unknown revision=unknown time=$(date +%s)
	# A copy of the tree may lie inside some other repository.
	if [ -e "$(dirname "$0")/../../.git" ] && commit=$(git rev-parse HEAD 2>/dev/null); then
		tag=$(git describe --tags --always --dirty) revision=$commit time=$(git log -1 --format=%ct)
	fi
	;;
esac
case $1 in
version) echo "${tag:-$short}" ;;
revision) echo "$revision" ;;
time) echo "$time" ;;
esac
