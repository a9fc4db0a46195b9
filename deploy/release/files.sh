#!/bin/sh
# Usage: files.sh install|uninstall BINARY PREFIX [DESTDIR]
# The one list of what is installed, whether by make, a tarball or a package.
set -eu
verb=$1 binary=$2 prefix=${3%/} root=${4:-}${3%/}
share=share/gpu_node_exporter doc=share/doc/gpu_node_exporter
unit=lib/systemd/system/gpu_node_exporter.service
man=share/man/man1/gpu_node_exporter.1.gz
bash=share/bash-completion/completions/gpu_node_exporter zsh=share/zsh/site-functions/_gpu_node_exporter
umask 022

case $3 in
/*) ;;
*) echo "PREFIX must be an absolute path, not '$3'." >&2 && exit 1 ;;
esac

if [ "$verb" = uninstall ]; then
	rm -rf "${root:?}/bin/gpu_node_exporter" "${root:?}/$unit" "${root:?}/$share" "${root:?}/$doc" \
		"${root:?}/$man" "${root:?}/$bash" "${root:?}/$zsh"
	exit
fi
if [ ! -x "$binary" ]; then
	echo "There is no $binary, and no go on PATH to build it. Run make build first." >&2
	exit 1
fi

# put MODE DIRECTORY FILE...
put() {
	mode=$1 dir=$root/$2
	shift 2
	mkdir -p "$dir"
	install -m "$mode" "$@" "$dir"
}

# put_located FILE DESTINATION, for a file that names the default prefix.
put_located() {
	mkdir -p "$(dirname "$root/$2")"
	sed "s|/usr/local/|$(printf %s "$prefix" | sed 's/[\\&|]/\\&/g')/|" "$1" >"$root/$2"
}

put 755 bin "$binary"
put_located deploy/systemd/gpu_node_exporter.service $unit
put 644 $share deploy/systemd/gpu_node_exporter.env deploy/prometheus.yml deploy/hook.sh
put 644 $share/kubernetes deploy/kubernetes/*.yaml
put 644 $share/config deploy/config/*.yml
put 644 $share/alerts alerts/*.rules.yml alerts/alertmanager.yml alerts/notifications.tmpl alerts/settings.yml
put 644 $share/dashboards dashboards/*.json
put 755 $share/slurm deploy/slurm/*
put 755 $share/node-problem-detector deploy/node-problem-detector/plugin
put_located deploy/node-problem-detector/monitor.json $share/node-problem-detector/monitor.json
install -D -m 644 deploy/completion/gpu_node_exporter.bash "$root/$bash"
install -D -m 644 deploy/completion/_gpu_node_exporter "$root/$zsh"
mkdir -p "$(dirname "$root/$man")"
gzip -9n <deploy/man/gpu_node_exporter.1 >"$root/$man"
put 644 $doc LICENSE ./*.md
put 644 $doc/docs docs/*.md
