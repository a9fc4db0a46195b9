# gpu_node_exporter rules writes this file. Its source, with comments, is alerts/templates/jobs.rules.tmpl.
groups:
- name: gpunode-job-owners
  interval: 1m
  rules:
  - record: pod:gpunode_gpu_pod_info:by_name
    expr: |
      group without (name) (label_join(
        label_replace(label_replace(label_replace(label_replace(label_replace(
          label_join(group by (job, cluster, pod_namespace, pod_name) (gpunode_gpu_pod_info), "name", "", "pod_name"),
          "name", "$1", "pod_name", "(.+)-\\d+"),
          "name", "$1", "pod_name", "(.+)-\\d{1,5}-[a-z0-9]{5}"),
          "name", "$1", "pod_name", "(.+?)(?:-[a-z0-9]+-group|-workergroup)?-(?:head|worker|launcher)-[a-z0-9]{5}"),
          "name", "$1", "pod_name", "(.+)-(?:master|worker|launcher|chief|ps|mpimaster|mpiworker)-\\d+"),
          "name", "$1", "pod_name", "(.+)-(?:node|workers?|leader|driver|launcher|master|trainer)-\\d+-\\d+-[a-z0-9]{5}"),
        "workload", "/", "pod_namespace", "name"
      ))
  - record: pod_workload:gpunode_gpu_pod_info:group
    expr: |
      (
        label_join(pod:gpunode_gpu_pod_info:by_name, "workload", "/", "pod_namespace", "pod_name")
        and on (job, cluster, workload) pod:gpunode_gpu_pod_info:by_name
      )
      or on (job, cluster, pod_namespace, pod_name) pod:gpunode_gpu_pod_info:by_name
  - record: gpu_workload:gpunode_gpu_owner:info
    expr: |
      group without (hpc_job, source) (label_join(gpunode_gpu_job_info, "workload", "", "hpc_job"))
      or on (job, instance, pci_address, gpu_instance) group without (pod_namespace, pod_name, container_name) (
        gpunode_gpu_pod_info * on (job, cluster, pod_namespace, pod_name) group_left (workload)
        topk by (job, cluster, pod_namespace, pod_name) (1, pod_workload:gpunode_gpu_pod_info:group)
      )
  - record: instance_workload:gpunode_gpu_owner:count
    expr: count without (pci_address, gpu_instance) (gpu_workload:gpunode_gpu_owner:info)
  - record: workload:gpunode_first_seen_timestamp_seconds:min
    expr: |
      0 * group by (job, cluster, workload) (instance_workload:gpunode_gpu_owner:count) + last_over_time(workload:gpunode_first_seen_timestamp_seconds:min[5m])
      or 0 * group by (job, cluster, workload) (instance_workload:gpunode_gpu_owner:count) + time()
  - record: port_cause:gpunode_rdma_port_failures:recent
    expr: |
      label_replace(
        delta(gpunode_rdma_port_link_downed_total[3m]) > 0
        or min without (netdev) ((increase(gpunode_rdma_port_carrier_losses_total[3m]) > 0 and stddev_over_time(gpunode_rdma_port_carrier_losses_total[3m]) > 0) or 0 * gpunode_rdma_port_carrier_losses_total) > 0
        or label_replace(label_replace(
          group without (severity, action, pci_address) (last_over_time(gpunode_finding{check="rdma_port_down"}[3m])),
          "port", "$1", "device", ".+/(.+)"), "device", "$1", "device", "(.+)/.+"
        ),
        "cause", "link_lost", "", ""
      )
      or on (job, instance, device, port) label_replace(
        delta(gpunode_rdma_port_retries_exhausted_total[3m]) > 0,
        "cause", "retries_exhausted", "", ""
      )
  - record: port_workload:gpunode_interrupted_timestamp_seconds:last
    expr: |
      0 * group without (pci_address, path) (
        topk by (job, instance, device) (1,
          (label_replace(
        delta(gpunode_rdma_port_link_downed_total[3m]) > 0
        or min without (netdev) ((increase(gpunode_rdma_port_carrier_losses_total[3m]) > 0 and stddev_over_time(gpunode_rdma_port_carrier_losses_total[3m]) > 0) or 0 * gpunode_rdma_port_carrier_losses_total) > 0
        or label_replace(label_replace(
          group without (severity, action, pci_address) (last_over_time(gpunode_finding{check="rdma_port_down"}[3m])),
          "port", "$1", "device", ".+/(.+)"), "device", "$1", "device", "(.+)/.+"
        ),
        "cause", "link_lost", "", ""
      )
      or on (job, instance, device, port) label_replace(
        delta(gpunode_rdma_port_retries_exhausted_total[3m]) > 0,
        "cause", "retries_exhausted", "", ""
      ))
          unless port_cause:gpunode_rdma_port_failures:recent offset 1m
          and on (job, instance, device, port) rate(gpunode_rdma_port_transmit_bytes_total[5m]) > 10 * 1e6
        )
        * on (job, instance, device) group_right (port, cause) gpunode_gpu_nic_path_info offset 1m
        * on (job, instance, pci_address) group_left (workload)
        topk by (job, instance, pci_address) (1, gpu_workload:gpunode_gpu_owner:info{workload!~".+-[bcdfghjklmnpqrstvwxz2456789]{8,10}-[a-z0-9]{5}|.*\\b(?:inference|serving|predictor|vllm|sglang)\\b.*"} offset 1m)
      ) + time()
      or port_workload:gpunode_interrupted_timestamp_seconds:last > time() - 15 * 60
  - alert: GPUNodeJobInterrupted
    expr: |
      (label_join(port_workload:gpunode_interrupted_timestamp_seconds:last, "device", "/", "device", "port"))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 0s
    labels:
      action: '{{ if eq $labels.cause "link_lost" }}check_cable{{ else }}check_fabric{{
        end }}'
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-job?var-job={{ urlquery $labels.job
        }}&var-workload={{ urlquery $labels.workload }}
      description: '{{ $labels.instance }}: {{ $labels.device }} {{- if eq $labels.cause
        "link_lost" }} lost its link under job {{ $labels.workload }}. Action: check_cable.
        Restart the job if it has stopped, and reseat the cable if the link is lost
        again. {{- else }} ran out of retries under job {{ $labels.workload }}, so
        a connection failed. Action: check_fabric. Restart the job, and look on its
        dashboard for a peer or a link that failed first. {{- end }} To see what failed
        first, run `gpu_node_exporter job {{ $labels.workload | reReplaceAll "[^A-Za-z0-9_./+-]"
        "_" | reReplaceAll "^-" "_" }} {{- if match "/" $labels.workload }} --prometheus=URL{{
        end }}`. {{- $node := printf "job=%q, instance=%q" $labels.job $labels.instance
        }} {{- $card := printf "%s, device=%q" $node (reReplaceAll "/[0-9]+$" "" $labels.device)
        }} {{- range printf "topk(1, last_over_time(gpunode_part_info{%s}[20m]) and
        on (pci_address) last_over_time(gpunode_rdma_device_info{%s}[20m]))" $node
        $card | query }} Part: NIC {{ .Labels.pci_address }} {{- with .Labels.slot
        }}, slot {{ . }}{{ end }}{{ with .Labels.serial }}, serial {{ . }}{{ end }}.
        {{- end }} {{- $port := printf "job=%q, instance=%q, device=%q, port=%q" $labels.job
        $labels.instance (reReplaceAll "/[0-9]+$" "" $labels.device) (reReplaceAll
        ".*/" "" $labels.device) }} {{- range printf "gpunode_rdma_port_far_end_info{%s}"
        $port | query }} Cabled to {{ or .Labels.switch .Labels.switch_guid }} port
        {{ .Labels.switch_port }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodejobinterrupted
      summary: A port that a job uses has lost its link or its connections.
- name: gpunode-jobs
  interval: 2m
  rules:
  - record: gpu_workload:gpunode_gpu_owner:share
    expr: |
      gpu_workload:gpunode_gpu_owner:info{gpu_instance=""}
      / on (job, instance, pci_address) group_left () count by (job, instance, pci_address) (gpu_workload:gpunode_gpu_owner:info{gpu_instance=""})
      or gpu_workload:gpunode_gpu_owner:info{gpu_instance!=""}
      / on (job, instance, pci_address, gpu_instance) group_left () count by (job, instance, pci_address, gpu_instance) (gpu_workload:gpunode_gpu_owner:info{gpu_instance!=""})
      * on (job, instance, pci_address, gpu_instance) group_left () max by (job, instance, pci_address, gpu_instance) (gpunode_gpu_mig_memory_capacity_bytes)
      / on (job, instance, pci_address) group_left () sum by (job, instance, pci_address) (gpunode_gpu_mig_memory_capacity_bytes)
  - record: workload:gpunode_gpus:sum
    expr: sum by (job, cluster, workload) (gpu_workload:gpunode_gpu_owner:share)
  - record: workload:gpunode_gpus_idle:sum
    expr: |
      sum by (job, cluster, workload) (gpu_workload:gpunode_gpu_owner:share and on (job, instance, pci_address, gpu_instance) (
        max_over_time(gpunode_gpu_utilization_ratio[2m]) < 0.05 or max_over_time(gpunode_gpu_mig_sm_active_ratio[2m]) < 0.01
      ))
      or 0 * workload:gpunode_gpus:sum
  - record: workload:gpunode_gpu_energy_joules:rate5m
    expr: |
      sum by (job, cluster, workload) (
        gpu_workload:gpunode_gpu_owner:share
        * on (job, instance, pci_address) group_left () max by (job, instance, pci_address) (rate(gpunode_gpu_energy_joules_total[5m]))
      )
  - record: workload:gpunode_gpu_hours:total
    expr: |
      workload:gpunode_gpu_hours:total + workload:gpunode_gpus:sum * (time() - timestamp(workload:gpunode_gpu_hours:total)) / 3600
      or 0 * workload:gpunode_gpus:sum + last_over_time(workload:gpunode_gpu_hours:total[1h])
      or 0 * workload:gpunode_gpus:sum
  - record: workload:gpunode_gpu_idle_hours:total
    expr: |
      workload:gpunode_gpu_idle_hours:total + workload:gpunode_gpus_idle:sum * (time() - timestamp(workload:gpunode_gpu_idle_hours:total)) / 3600
      or 0 * workload:gpunode_gpus_idle:sum + last_over_time(workload:gpunode_gpu_idle_hours:total[1h])
      or 0 * workload:gpunode_gpus_idle:sum
  - record: workload:gpunode_gpu_energy_joules:total
    expr: |
      workload:gpunode_gpu_energy_joules:total + workload:gpunode_gpu_energy_joules:rate5m * (time() - timestamp(workload:gpunode_gpu_energy_joules:total))
      or 0 * workload:gpunode_gpu_energy_joules:rate5m + last_over_time(workload:gpunode_gpu_energy_joules:total[1h])
      or 0 * workload:gpunode_gpu_energy_joules:rate5m
  - record: gpu_workload:gpunode_gpu_utilization_ratio:avg5m
    expr: |
      (gpu_workload:gpunode_gpu_owner:share{gpu_instance="", workload!~".+-[bcdfghjklmnpqrstvwxz2456789]{8,10}-[a-z0-9]{5}|.*\\b(?:inference|serving|predictor|vllm|sglang)\\b.*"} == 1)
      * on (job, instance, pci_address) group_left () max by (job, instance, pci_address) (avg_over_time(gpunode_gpu_utilization_ratio[5m]))
  - record: port_workload:gpunode_rdma_port_transmit_bytes:rate4m
    expr: |
      group without (pci_address, path) (
        gpunode_gpu_nic_path_info * on (job, instance, pci_address) group_left (workload)
        topk by (job, instance, pci_address) (1, gpu_workload:gpunode_gpu_utilization_ratio:avg5m)
      )
      * on (job, instance, device) group_left (port) topk by (job, instance, device) (1, rate(gpunode_rdma_port_transmit_bytes_total[4m]) > 10 * 1e6)
  - record: gpu_workload:gpunode_gpu_utilization_ratio:without_work_avg5m
    expr: |
      gpu_workload:gpunode_gpu_utilization_ratio:avg5m
      unless on (job, instance, pci_address) avg_over_time(gpunode_gpu_power_watts[4m]) / gpunode_gpu_power_limit_watts > 0.65
      unless on (job, instance, pci_address) avg_over_time(gpunode_gpu_memory_utilization_ratio[4m]) > 0.05
  - record: workload:gpunode_gpus_judged:count
    expr: count by (job, cluster, workload) (gpu_workload:gpunode_gpu_utilization_ratio:avg5m)
  - record: workload:gpunode_started:info
    expr: |
      workload:gpunode_gpus_judged:count ^ 0 and (
        last_over_time(workload:gpunode_started:info[10m]) and workload:gpunode_first_seen_timestamp_seconds:min < time() - 300
        or workload:gpunode_first_seen_timestamp_seconds:min < time() - 60 * 60
        or workload:gpunode_first_seen_timestamp_seconds:min < time() - 300
          unless count by (job, cluster, workload) (gpu_workload:gpunode_gpu_utilization_ratio:without_work_avg5m) >= workload:gpunode_gpus_judged:count / 2
      )
  - record: workload:gpunode_gpus_waiting:count
    expr: |
      count by (job, cluster, workload) (gpu_workload:gpunode_gpu_utilization_ratio:without_work_avg5m >= 0.9)
      and count by (job, cluster, workload) (
        (
          gpu_workload:gpunode_gpu_utilization_ratio:without_work_avg5m >= 0.9
          or gpu_workload:gpunode_gpu_utilization_ratio:without_work_avg5m < 0.05
        )
        unless on (job, instance, pci_address) (
          rate(gpunode_gpu_nvlink_bytes_total{direction="tx"}[4m]) > 10 * 1e6
          or rate(gpunode_gpu_pcie_observed_bytes_total[4m]) > on (job, instance, pci_address) group_left () max by (job, instance, pci_address) (
            10 * 1e6 + 200 * 1e6 * (gpu_workload:gpunode_gpu_utilization_ratio:without_work_avg5m >= bool 0.9)
          )
        )
        unless on (job, instance) (
          sum by (job, instance) (rate(gpunode_rdma_port_netdev_transmit_bytes_total[4m])) > 10 * 1e6
          or (rate(gpunode_rdma_port_transmit_bytes_total[4m]) > 10 * 1e6 unless on (job, instance, device) port_workload:gpunode_rdma_port_transmit_bytes:rate4m)
        )
      ) == (workload:gpunode_gpus_judged:count > 1)
      unless on (job, cluster, workload) port_workload:gpunode_rdma_port_transmit_bytes:rate4m
  - alert: GPUNodeJobHung
    expr: |
      (workload:gpunode_gpus_waiting:count == workload:gpunode_gpus_judged:count
      and workload:gpunode_gpus_judged:count == count by (job, cluster, workload) (
        gpu_workload:gpunode_gpu_utilization_ratio:without_work_avg5m
        and on (job, instance, pci_address) max_over_time(gpunode_gpu_memory_utilization_ratio[4m]) <= 0.05
      )
      and workload:gpunode_first_seen_timestamp_seconds:min <= time() - 180)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 0m
    labels:
      action: restart_app
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-job?var-job={{ urlquery $labels.job
        }}&var-workload={{ urlquery $labels.workload }}
      description: 'Job {{ $labels.workload }}: all its {{ $value }} GPUs spin, and
        none does work or moves data. Action: restart_app. First look on its dashboard
        for an incident, and take the ranks'' stacks, as with `py-spy dump`.'
      runbook_url: docs/alerts.md#gpunodejobhung
      summary: A job's GPUs look busy, but do no work and move no data.
  - alert: GPUNodeJobHung
    expr: |
      ((gpu_workload:gpunode_gpu_utilization_ratio:without_work_avg5m < 0.05) ^ 0
      * on (job, cluster, workload) group_left () (workload:gpunode_gpus_waiting:count and workload:gpunode_started:info))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 6m
    labels:
      action: restart_app
      device: '{{ $labels.pci_address }}'
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-job?var-job={{ urlquery $labels.job
        }}&var-workload={{ urlquery $labels.workload }}
      description: '{{ $labels.instance }}: {{ $labels.pci_address }} is idle, and
        {{ $value }} other GPU(s) of job {{ $labels.workload }} wait for it. Action:
        restart_app. First take the stack of that rank''s process, as with `py-spy
        dump`. {{- $gpu := printf "job=%q, instance=%q, pci_address=%q" $labels.job
        $labels.instance $labels.pci_address }} {{- range printf "topk(1, last_over_time(gpunode_part_info{%s}[20m]))"
        $gpu | query }} Part: {{ toUpper .Labels.kind }} {{- range printf "topk(1,
        last_over_time(gpunode_gpu_info{%s}[20m]))" $gpu | query }} {{ .Labels.gpu
        }}{{ end }} {{- with .Labels.slot }}, slot {{ . }}{{ end }}{{ with .Labels.serial
        }}, serial {{ . }}{{ end }}. {{- end }} {{- if printf "gpunode_gpu_processes{%s}
        == 0" $gpu | query }} It has no process, so that rank has died.{{ end }}'
      runbook_url: docs/alerts.md#gpunodejobhung
      summary: A job's GPUs look busy, but do no work and move no data.
- name: gpunode-job-stragglers
  interval: 4m
  rules:
  - record: gpu_workload:gpunode_gpu_clock_hertz:busy_avg5m
    expr: |
      max without (clock, virtualization) (gpu_load:gpunode_gpu_clock_hertz:busy_avg5m)
      * on (job, instance, pci_address) group_left (workload) topk by (job, instance, pci_address) (1, gpu_workload:gpunode_gpu_utilization_ratio:avg5m) ^ 0
  - record: gpu_workload:gpunode_gpu_power_watts:avg5m
    expr: |
      max by (job, cluster, workload, instance, pci_address) (
        avg_over_time(gpunode_gpu_power_watts[5m])
        * on (job, instance, pci_address) group_left (workload) topk by (job, instance, pci_address) (1, gpu_workload:gpunode_gpu_utilization_ratio:avg5m) ^ 0
      )
  - alert: GPUNodeJobStraggler
    expr: |
      (min without (load, model, gpu, UUID) (
        gpu_workload:gpunode_gpu_clock_hertz:busy_avg5m / on (job, cluster, workload, model) group_left ()
        quantile by (job, cluster, workload, model) (0.5, gpu_workload:gpunode_gpu_clock_hertz:busy_avg5m) < 0.85
        unless on (job, instance, pci_address) (
          gpu_workload:gpunode_gpu_power_watts:avg5m > on (job, cluster, workload) group_left ()
          1.05 * quantile by (job, cluster, workload) (0.5, gpu_workload:gpunode_gpu_power_watts:avg5m)
        )
      )
      and on (job, cluster, workload) workload:gpunode_started:info)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 12m
    labels:
      action: investigate
      device: '{{ $labels.pci_address }}'
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-job?var-job={{ urlquery $labels.job
        }}&var-workload={{ urlquery $labels.workload }}
      description: '{{ $labels.instance }}: {{ $labels.pci_address }} runs at {{ humanizePercentage
        $value }} of the clock of most GPUs of job {{ $labels.workload }}. {{- $gpu
        := printf "job=%q, instance=%q, pci_address=%q" $labels.job $labels.instance
        $labels.pci_address }} {{- range printf "topk(1, last_over_time(gpunode_part_info{%s}[20m]))"
        $gpu | query }} Part: {{ toUpper .Labels.kind }} {{- range printf "topk(1,
        last_over_time(gpunode_gpu_info{%s}[20m]))" $gpu | query }} {{ .Labels.gpu
        }}{{ end }} {{- with .Labels.slot }}, slot {{ . }}{{ end }}{{ with .Labels.serial
        }}, serial {{ . }}{{ end }}. {{- end }} {{- $throttled := printf "rate(gpunode_gpu_throttled_seconds_total{%s,
        reason=~%%q}[5m]) > 0.1" $gpu }} {{- if printf $throttled ".*thermal" | query
        }} Cause: it is slowed for heat. {{- else if printf $throttled "hw_power_brake"
        | query }} Cause: the power supply has put the brake on. {{- else if printf
        "gpunode_gpu_power_limit_watts{%[1]s} < gpunode_gpu_default_power_limit_watts{%[1]s}
        and on () %[2]s" $gpu (printf $throttled "sw_power_cap") | query }} Cause:
        its power limit has been lowered. {{- else if printf $throttled "sw_power_cap"
        | query }} Cause: its power cap holds it down. {{- else }} It reports no throttling,
        so its clock may be locked.{{ end }} Action: investigate with `nvidia-smi
        -q -d CLOCK,PERFORMANCE,POWER`, or restart the job without this node.'
      runbook_url: docs/alerts.md#gpunodejobstraggler
      summary: A GPU or port is much slower than the others of its job.
  - record: port_workload:gpunode_rdma_port_rate_bytes_per_second:used
    expr: |
      port_workload:gpunode_rdma_port_transmit_bytes:rate4m ^ 0
      * on (job, instance, device, port) group_left () max by (job, instance, device, port) (gpunode_rdma_port_rate_bytes_per_second)
  - alert: GPUNodeJobStraggler
    expr: |
      (label_join((
        port_workload:gpunode_rdma_port_rate_bytes_per_second:used / on (job, cluster, workload) group_left ()
        quantile by (job, cluster, workload) (0.5, port_workload:gpunode_rdma_port_rate_bytes_per_second:used) < 0.85
        and port_workload:gpunode_rdma_port_rate_bytes_per_second:used < on (job, cluster, workload, device) group_left ()
        max by (job, cluster, workload, device) (port_workload:gpunode_rdma_port_rate_bytes_per_second:used)
        or port_workload:gpunode_rdma_port_transmit_bytes:rate4m / on (job, cluster, workload, instance) group_left ()
        quantile by (job, cluster, workload, instance) (0.5, port_workload:gpunode_rdma_port_transmit_bytes:rate4m) < 0.5
        and port_workload:gpunode_rdma_port_transmit_bytes:rate4m / on (job, cluster, workload, device) group_left ()
        quantile by (job, cluster, workload, device) (0.5, port_workload:gpunode_rdma_port_transmit_bytes:rate4m) < 0.5
      ) and on (job, cluster, workload) workload:gpunode_started:info, "device", "/", "device", "port"))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 12m
    labels:
      action: check_cable
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-job?var-job={{ urlquery $labels.job
        }}&var-workload={{ urlquery $labels.workload }}
      description: '{{ $labels.instance }}: {{ $labels.device }} is at {{ humanizePercentage
        $value }} of the speed of most ports of job {{ $labels.workload }}. {{- $node
        := printf "job=%q, instance=%q" $labels.job $labels.instance }} {{- $card
        := printf "%s, device=%q" $node (reReplaceAll "/[0-9]+$" "" $labels.device)
        }} {{- range printf "topk(1, last_over_time(gpunode_part_info{%s}[20m]) and
        on (pci_address) last_over_time(gpunode_rdma_device_info{%s}[20m]))" $node
        $card | query }} Part: NIC {{ .Labels.pci_address }} {{- with .Labels.slot
        }}, slot {{ . }}{{ end }}{{ with .Labels.serial }}, serial {{ . }}{{ end }}.
        {{- end }} {{- $port := printf "job=%q, instance=%q, device=%q, port=%q" $labels.job
        $labels.instance (reReplaceAll "/[0-9]+$" "" $labels.device) (reReplaceAll
        ".*/" "" $labels.device) }} {{- range printf "gpunode_rdma_port_far_end_info{%s}"
        $port | query }} Cabled to {{ or .Labels.switch .Labels.switch_guid }} port
        {{ .Labels.switch_port }}. {{- end }} {{- $rate := "port_workload:gpunode_rdma_port_rate_bytes_per_second:used"
        }} {{- with printf "8e-9 * (%[1]s{%[2]s} < on (device) group_left () max by
        (device) (%[1]s{job=%[3]q, workload=%[4]q}))" $rate $card $labels.job $labels.workload
        | query }} Cause: its link runs at only {{ first . | value | printf "%.0f"
        }} Gb/s. {{- else }}{{ if printf "rate(gpunode_rdma_port_retries_total{%[1]s}[5m])
        > 1 or rate(gpunode_rdma_port_efa_timeouts_total{%[1]s}[5m]) > 10" $card |
        query }} Cause: it loses packets and sends them again. {{- else }} Its link
        has its full rate, and it sends less.{{ end }}{{ end }} Action: check_cable.
        Check the cable, the switch port and the card''s PCIe link, or restart the
        job without this node.'
      runbook_url: docs/alerts.md#gpunodejobstraggler
      summary: A GPU or port is much slower than the others of its job.
