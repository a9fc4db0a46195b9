#!/bin/sh
# Runs under systemd in the guest, and prints "== NAME" before each thing that it observes.
export SYSTEMD_PAGER='' PATH=/usr/bin:/bin
unit=gpu_node_exporter.service
dropin=/etc/systemd/system/$unit.d/privileges.conf

# observe NAME [PATTERN] prints a scrape once it has settled and matches. Under emulation a first read can miss its deadline.
observe() {
	for second in $(seq 120); do
		wget -q -O /scrape http://127.0.0.1:10940/metrics 2>/dev/null && grep -q "${2:-.}" /scrape &&
			! grep -qE 'reason="(starting|no_answer|unreadable)"|success.collector="(rdma|pcie|owners|health)". 0' /scrape && break
		[ "$second" != 120 ] || poweroff -f
		sleep 1
	done
	echo "== $1"
	grep -E '^gpunode_(finding|check_unknown|scrape_collector_success|gpu_temperature_celsius|gpu_xid_errors_total|rdma_port_info)' /scrape
}

{
	# The guest has no other package, and lacks some programs that dpkg looks for.
	/usr/bin/dpkg --force-depends --force-bad-path --force-confold --install /exporter.deb >&2 || poweroff -f
	observe started
	echo "== installed"
	systemctl show -p ActiveState -p UnitFileState $unit
	echo "== process"
	grep -E '^(Uid|CapEff|NoNewPrivs|Seccomp):' "/proc/$(systemctl show --value -p MainPID $unit)/status"

	touch /run/gpu_node_exporter.release
	observe released 'reason="released"'
	rm /run/gpu_node_exporter.release

	cat /xid >/dev/kmsg
	observe xid 'check="xid",device'
	echo 'checks: {xid: warning}' >>/etc/gpu_node_exporter/config.yml
	systemctl reload $unit
	observe reloaded 'severity="warning"'
	systemctl stop $unit
	echo "== stopped"
	systemctl show -p Result -p ExecMainStatus $unit
	grep "GPU-" /var/lib/gpu_node_exporter/state.json | sort -u | wc -l

	systemctl start --no-block $unit
	systemctl start slurmd.service
	echo "== slurmd"
	cat /slurmd.verdict
	observe restarted
	killed=$(systemctl show --value -p MainPID $unit)
	kill -KILL "$killed"
	while [ -e "/proc/$killed" ]; do sleep 1; done
	observe killed

	# Older kernels also open their log to CAP_SYS_ADMIN.
	for capability in 'CAP_SYSLOG CAP_SYS_ADMIN' CAP_SYS_ADMIN CAP_DAC_READ_SEARCH; do
		systemctl stop $unit
		printf '[Service]\nAmbientCapabilities=~%s\nCapabilityBoundingSet=~%s\n' "$capability" "$capability" >$dropin
		rm /var/lib/gpu_node_exporter/state.json
		systemctl daemon-reload
		systemctl start $unit
		observe "without $capability"
	done

	/usr/bin/dpkg --force-bad-path --purge gpu-node-exporter >&2
	echo "== purged"
	systemctl show -p ActiveState -p LoadState $unit
	echo "left: $(pidof gpu_node_exporter exe; find /var/lib -name 'gpu_node_exporter*')."
	echo "== end"
} >/dev/ttyS1
poweroff -f
