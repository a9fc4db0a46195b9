# shellcheck shell=sh
# Defines run_hook NAME [FLAG...] for a scheduler's script, which lies one directory down.
# It exits with 0, with 1 for an unhealthy node, or with more if it cannot tell.

# Schedulers give a script little or no environment.
PATH=$(dirname "$0")/../../../bin:${PATH:+$PATH:}/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export PATH
settings=${GPU_NODE_EXPORTER_SETTINGS:-/etc/default/gpu_node_exporter}

# A subshell keeps a mistake in the settings from passing for a verdict.
run_hook() (
	trap 'exit 2' EXIT
	if [ -e "$settings" ]; then
		# shellcheck disable=SC1090
		. "$settings"
	fi
	case ${UNHEALTHY_ON:=critical} in
	critical | warning) ;;
	*) echo "UNHEALTHY_ON is neither critical nor warning in $settings" >&2 && exit ;;
	esac

	set -f
	name=$1
	shift
	flags="${NODE_FLAGS:-} ${HOOK_FLAGS:-}"
	# A flag may be given only once, so each of these gives way to one in the settings.
	default() {
		case " $flags " in
		*" ${1%%=*}"[=\ ]*) ;;
		*) flags="$flags $1" ;;
		esac
	}
	for flag; do
		default "$flag"
	done
	for flag in ${SERVE_FLAGS:-}; do
		case $flag in
		--web.listen-address=*) default "--url=http://${flag#*=}" ;;
		--collector.owners.*) default "$flag" && owners="${owners:-} $flag" ;;
		esac
	done
	if [ "${REPAIR:-no}" = yes ] && [ "$name" = slurm-health-check ]; then
		flags="$flags --repair"
		for flag in ${NODE_FLAGS:-} ${owners:-} ${REPAIR_FLAGS:-}; do
			flags="$flags --repair.flag=$flag"
		done
	fi
	default "--unhealthy-on=$UNHEALTHY_ON"
	trap - EXIT
	# shellcheck disable=SC2086 # one flag a word
	exec gpu_node_exporter hook "$name" $flags
)

# A mistake in the settings must not let a broken node take jobs, so this tries once more without them.
# It is for the hooks that only drain: without the settings, a node could be resumed too early.
run_hook_or_defaults() {
	run_hook "$@"
	status=$?
	[ $status -le 1 ] && return $status
	# A site that only watches must not be drained by that second try.
	grep -qs '^[^#]*--dry-run' "$settings" && return $status
	echo "trying again without the settings" >&2
	settings=/dev/null run_hook "$@"
}
