# shellcheck shell=sh disable=SC2034 # the scripts that source this read its variables
# Runs gpu_node_exporter check for a scheduler's script, which lies one directory down. It sets
#   verdict   healthy, unhealthy or unknown
#   summary   one line that says why
#   part      how to find the part of the gravest finding, if it has one
#   report    all that check printed

# Schedulers give a script little or no environment.
PATH=$(dirname "$0")/../../../bin:$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
settings=${GPU_NODE_EXPORTER_SETTINGS:-/etc/default/gpu_node_exporter}
if [ -e "$settings" ]; then
	# shellcheck disable=SC1090
	. "$settings"
fi

# A flag may be given only once, so the service's paths give way to those in NODE_FLAGS.
flags=${NODE_FLAGS:-}
for default in --path.state=/var/lib/gpu_node_exporter --nvml.release-file=/run/gpu_node_exporter.release; do
	case $flags in
	*"${default%%=*}"*) ;;
	*) flags="$flags $default" ;;
	esac
done

set -f
# shellcheck disable=SC2086 # one flag a word
report=$(gpu_node_exporter check $flags 2>&1)
status=$?
# A log line may come before the verdict. With no verdict, the first line is the error.
summary=$(printf '%s\n' "$report" | grep -E -m 1 '^(OK|WARNING|CRITICAL|UNKNOWN): ' || printf '%s\n' "$report" | head -n 1)

part=$(printf '%s\n' "$report" | sed -n '/^SEVERITY /{n;s/^[^ ]*  *[^ ]*  *[^ ]*  *[^ ]*  *//;s/: .*//;/^\(\(former \)\{0,1\}GPU\|NIC\|bridge to\) /p;q;}')

# The word must agree with the exit code, since a crash also exits with 2.
case ${UNHEALTHY_ON:-critical}:$status:$summary in
critical:2:CRITICAL:* | warning:2:CRITICAL:* | warning:1:WARNING:*) verdict=unhealthy ;;
critical:0:OK:* | warning:0:OK:*) verdict=healthy ;;
critical:1:WARNING:*)
	# A warning outranks the checks that could not be made, and one of those may be critical.
	verdict=healthy
	if printf '%s\n' "$report" | grep '^Unknown (' | grep -qv '^Unknown (no_privilege)'; then
		verdict=unknown
	fi
	;;
critical:* | warning:*) verdict=unknown ;;
*) verdict=unknown summary="UNHEALTHY_ON is neither critical nor warning in $settings" ;;
esac
