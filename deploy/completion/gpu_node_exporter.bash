# shellcheck shell=bash
# make generate writes this file from gpu_node_exporter --completion-script-bash.

_gpu_node_exporter() {
	local commands='help serve check hook history clear forget snapshot logs job fleet topo record report stress rules diag repair maintenance'
	local groups='fleet maintenance -'
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command='' flag='' flags words='' i
	COMPREPLY=()
	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			[[ $command$previous == record-- && $current != */* ]] && mapfile -t COMPREPLY < <(compgen -c -- "$current")
			return 0
		elif [[ -z $command && ${COMP_WORDS[i - 1]} != = && " $commands " == *" ${COMP_WORDS[i]} "* ]]; then
			command=${COMP_WORDS[i]}
		elif [[ " $groups " == *" $command "* && ${COMP_WORDS[i - 1]} == "$command" ]]; then
			command+=" ${COMP_WORDS[i]}"
		fi
	done

	case ${command:-serve} in
	'help') flags='--help' ;;
	'serve') flags='--help --web.systemd-socket --web.listen-address= --web.config.file= --web.telemetry-path= --web.max-requests= --web.go-metrics --config.check --collector.disable-defaults --collector.health --no-collector.health --collector.gpu --no-collector.gpu --collector.pcie_throughput --no-collector.pcie_throughput --collector.profiling --no-collector.profiling --collector.nvlink --no-collector.nvlink --collector.mig --no-collector.mig --collector.vgpu --no-collector.vgpu --collector.kernlog --no-collector.kernlog --collector.rdma --no-collector.rdma --collector.netdev --no-collector.netdev --collector.pcie --no-collector.pcie --collector.topology --no-collector.topology --collector.owners --no-collector.owners --collector.nvlink.each-link --collector.pcie_throughput.budget= --collector.pcie_throughput.sample-idle --collector.netdev.interval= --rdma.far-end --collector.owners.kubelet-socket= --collector.owners.admin-pods= --collector.owners.job-map-dir= --kubernetes.node-name= --kubernetes.credentials-dir= --kubernetes.unhealthy-on= --kubernetes.boot-wait= --path.sysfs= --path.procfs= --path.devfs= --path.rootfs= --path.kmsg= --path.state= --config.file= --nvml.library= --nvml.release-file= --kernlog.include-userspace --rdma.device-include= --rdma.device-exclude= --rdma.host-vfs --rdma.nvswitch-management --expect.gpus= --expect.rdma-ports= --expect.rdma-rate= --log.level= --log.format=' ;;
	'check') flags='--help --timeout= --from= --format= --verbose --collector.owners.kubelet-socket= --collector.owners.admin-pods= --collector.owners.job-map-dir= --url= --http.config.file= --path.sysfs= --path.procfs= --path.devfs= --path.rootfs= --path.kmsg= --path.state= --config.file= --nvml.library= --nvml.release-file= --kernlog.include-userspace --rdma.device-include= --rdma.device-exclude= --rdma.host-vfs --rdma.nvswitch-management --expect.gpus= --expect.rdma-ports= --expect.rdma-rate= --log.level= --log.format=' ;;
	'hook') flags='--help --unhealthy-on= --boot-wait= --url= --http.config.file= --dry-run --brake.nodes= --brake.percent= --resume-after= --scontrol= --repair --repair.flag= --collector.owners.kubelet-socket= --collector.owners.admin-pods= --collector.owners.job-map-dir= --path.sysfs= --path.procfs= --path.devfs= --path.rootfs= --path.kmsg= --path.state= --config.file= --nvml.library= --nvml.release-file= --kernlog.include-userspace --rdma.device-include= --rdma.device-exclude= --rdma.host-vfs --rdma.nvswitch-management --expect.gpus= --expect.rdma-ports= --expect.rdma-rate= --log.level= --log.format=' ;;
	'history') flags='--help --since= --from= --format= --path.state=' ;;
	'clear') flags='--help --repaired --timeout= --path.sysfs= --path.procfs= --path.devfs= --path.rootfs= --path.kmsg= --path.state= --config.file= --nvml.library= --nvml.release-file= --kernlog.include-userspace --rdma.device-include= --rdma.device-exclude= --rdma.host-vfs --rdma.nvswitch-management --expect.gpus= --expect.rdma-ports= --expect.rdma-rate= --log.level= --log.format=' ;;
	'forget') flags='--help --timeout= --path.sysfs= --path.procfs= --path.devfs= --path.rootfs= --path.kmsg= --path.state= --config.file= --nvml.library= --nvml.release-file= --kernlog.include-userspace --rdma.device-include= --rdma.device-exclude= --rdma.host-vfs --rdma.nvswitch-management --expect.gpus= --expect.rdma-ports= --expect.rdma-rate= --log.level= --log.format=' ;;
	'snapshot') flags='--help --output= --redact --timeout= --collector.owners.kubelet-socket= --collector.owners.admin-pods= --collector.owners.job-map-dir= --path.sysfs= --path.procfs= --path.devfs= --path.rootfs= --path.kmsg= --path.state= --config.file= --nvml.library= --nvml.release-file= --kernlog.include-userspace --rdma.device-include= --rdma.device-exclude= --rdma.host-vfs --rdma.nvswitch-management --expect.gpus= --expect.rdma-ports= --expect.rdma-rate= --log.level= --log.format=' ;;
	'logs') flags='--help --format= --since= --until=' ;;
	'job') flags='--help --nodes= --nodes-file= --prometheus= --prometheus.http.config.file= --port= --timeout= --http.config.file= --since= --exit-code= --format= --path.state=' ;;
	'fleet status') flags='--help --nodes= --nodes-file= --prometheus= --prometheus.http.config.file= --port= --timeout= --http.config.file= --check= --action= --severity= --format=' ;;
	'fleet history') flags='--help --nodes= --nodes-file= --prometheus= --prometheus.http.config.file= --port= --timeout= --http.config.file= --since= --format=' ;;
	'fleet diff') flags='--help --nodes= --nodes-file= --prometheus= --prometheus.http.config.file= --port= --timeout= --http.config.file= --baseline= --format=' ;;
	'fleet bisect') flags='--help --nodes= --nodes-file= --prometheus= --prometheus.http.config.file= --timeout= --group-size= --format=' ;;
	'topo') flags='--help --from= --format= --path.sysfs= --path.procfs= --path.kmsg= --kernlog.include-userspace --rdma.device-include= --rdma.device-exclude= --rdma.nvswitch-management --log.level= --log.format=' ;;
	'record') flags='--help --output= --force --interval= --duration= --path.sysfs= --path.procfs= --path.devfs= --path.rootfs= --path.kmsg= --path.state= --config.file= --nvml.library= --nvml.release-file= --kernlog.include-userspace --rdma.device-include= --rdma.device-exclude= --rdma.host-vfs --rdma.nvswitch-management --expect.gpus= --expect.rdma-ports= --expect.rdma-rate= --log.level= --log.format=' ;;
	'report') flags='--help --format= --interval=' ;;
	'stress') flags='--help --gpus= --direction= --size= --streams= --duration= --timeout= --force --cuda.library= --format= --path.sysfs= --path.procfs= --path.devfs= --path.rootfs= --path.kmsg= --nvml.library= --nvml.release-file= --kernlog.include-userspace --log.level= --log.format=' ;;
	'rules') flags='--help --settings= --output-dir=' ;;
	'diag') flags='--help --level= --tests= --gpus= --duration= --timeout= --force --cuda.library= --cublas.library= --nccl.library= --perftest= --perftest.gid-index= --nccl.nodes= --nccl.node-rank= --nccl.leader= --peer= --listen= --secret-file= --format= --path.sysfs= --path.procfs= --path.devfs= --path.rootfs= --path.kmsg= --path.state= --config.file= --nvml.library= --nvml.release-file= --kernlog.include-userspace --rdma.device-include= --rdma.device-exclude= --rdma.host-vfs --rdma.nvswitch-management --expect.gpus= --expect.rdma-ports= --expect.rdma-rate= --log.level= --log.format=' ;;
	'repair') flags='--help --dry-run --allow= --wait= --unattended --pause= --nvidia-smi= --reset-timeout= --settle-timeout= --scheduler= --at-once= --brake.nodes= --brake.percent= --scontrol= --systemctl= --kubernetes.node-name= --kubernetes.credentials-dir= --kubernetes.uncordon --diag.level= --diag.tests= --diag.timeout= --cuda.library= --cublas.library= --nccl.library= --perftest= --perftest.gid-index= --collector.owners.kubelet-socket= --collector.owners.admin-pods= --collector.owners.job-map-dir= --format= --path.sysfs= --path.procfs= --path.devfs= --path.rootfs= --path.kmsg= --path.state= --config.file= --nvml.library= --nvml.release-file= --kernlog.include-userspace --rdma.device-include= --rdma.device-exclude= --rdma.host-vfs --rdma.nvswitch-management --expect.gpus= --expect.rdma-ports= --expect.rdma-rate= --log.level= --log.format=' ;;
	'maintenance start') flags='--help --for= --reason= --path.state=' ;;
	'maintenance end') flags='--help --path.state=' ;;
	esac
	[[ $command ]] || flags+=' --version'

	# bash splits --flag=value into three words.
	if [[ $current == = ]]; then
		flag=$previous current=''
	elif [[ $previous == = ]]; then
		flag=${COMP_WORDS[COMP_CWORD - 2]}
	elif [[ " $flags " == *" $previous= "* || $previous == -o ]]; then
		flag=$previous
	elif [[ $current == -* ]]; then
		words=$flags
	fi
	[[ -z $flag ]] || command=${command:-serve}

	# Where this gives no words, bash completes file names.
	[[ $words ]] || case $command$flag in
	'' | help) words=$commands ;;
	fleet) words='status history diff bisect' ;;
	maintenance) words='start end' ;;
	'serve--kubernetes.unhealthy-on') words='critical warning' ;;
	'check--format') words='text json' ;;
	hook) words='slurm-health-check slurm-prolog slurm-epilog node-problem-detector' ;;
	'hook--unhealthy-on') words='critical warning' ;;
	'history--format') words='text json' ;;
	'logs--format') words='text json' ;;
	'job--format') words='text json' ;;
	'fleet status--format') words='text json hostlist' ;;
	'fleet history--format') words='text json csv html' ;;
	'fleet diff--format') words='text json' ;;
	'fleet bisect--format') words='text json' ;;
	'topo--format') words='text json' ;;
	'report--format') words='text json html' ;;
	'stress--direction') words='h2d d2h both' ;;
	'stress--format') words='text json' ;;
	'diag--level') words='1 2 3' ;;
	'diag--format') words='text json' ;;
	'repair--scheduler') words='auto slurm kubernetes none' ;;
	'repair--diag.level') words='2 3' ;;
	'repair--format') words='text json' ;;
	*--log.level) words='debug info warn error' ;;
	*--log.format) words='logfmt json' ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
	[[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace
}

complete -o default -F _gpu_node_exporter gpu_node_exporter
