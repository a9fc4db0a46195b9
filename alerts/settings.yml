# The settings of the alert rules, with their defaults. A site's own file needs only the keys that it changes:
#   gpu_node_exporter rules --settings=FILE --output-dir=DIR
version: 1

# Where the pages of the exporter's docs directory can be read, and where Grafana is. Alerts link to both.
docs_url: docs
grafana_url: http://localhost:3000

# Label matchers that limit the rules to some nodes, such as 'job="gpu-nodes", pool!="lab"'.
selector: ""
# Such as [GPUNodePCIeSaturated].
disabled_alerts: []
# Added to every alert, such as {team: hpc}.
extra_labels: {}

# Nodes are compared if they share these labels, a GPU model and a virtualization mode. Any target label will do.
# build is worked out by the rules, from a node's numbers of GPUs and RDMA cards.
peer_labels: [job, cluster, build]

# Labels of kube_pod_labels that name a pod's job, such as [label_jobset_sigs_k8s_io_jobset_name]. The first that it has wins.
pod_job_labels: []
# Otherwise the first of these that matches a pod's whole name does, by its first group.
pod_job_patterns:
  # JobSet and TrainJob
  - '(.+)-(?:node|workers?|leader|driver|launcher|master|trainer)-\d+-\d+-[a-z0-9]{5}'
  # PyTorchJob, MPIJob, TFJob and Volcano
  - '(.+)-(?:master|worker|launcher|chief|ps|mpimaster|mpiworker)-\d+'
  # Ray, and an MPIJob's launcher
  - '(.+?)(?:-[a-z0-9]+-group|-workergroup)?-(?:head|worker|launcher)-[a-z0-9]{5}'
  # An indexed Job
  - '(.+)-\d{1,5}-[a-z0-9]{5}'
  # StatefulSet and LeaderWorkerSet
  - '(.+)-\d+'
# Jobs that match one of these serve requests, and raise no job alert. A job's name is its Slurm ID, or NAMESPACE/NAME.
serving_job_patterns:
  # A Deployment's pod
  - '.+-[bcdfghjklmnpqrstvwxz2456789]{8,10}-[a-z0-9]{5}'
  - '.*\b(?:inference|serving|predictor|vllm|sglang)\b.*'

# docs/alerts.md says what each one limits.
thresholds:
  corrected_ecc_errors_per_minute: 10
  corrected_pcie_errors_per_minute: 10
  pcie_replays_per_minute: 60
  pcie_saturated_time_ratio: 0.5
  nvlink_damaged_packets_per_second: 100
  error_alert_hold_minutes: 1440
  low_thermal_margin_celsius: 10
  thermal_throttling_time_ratio: 0.1
  power_throttling_clock_ratio: 0.6
  license_notice_hours: 12
  port_link_losses: 3
  port_symbol_errors_per_minute: 2
  port_retries_per_second: 10
  port_efa_resends_per_second: 1000
  port_efa_timeouts_per_second: 100
  port_wait_ticks_per_packet: 10
  port_congestion_notices_per_packet: 0.01
  port_discards_per_second: 1
  port_pause_storms: 1
  port_paused_time_ratio: 0.1
  port_lossless_discards_per_minute: 1
  port_uncorrected_bit_error_ratio: 1.0e-12
  port_corrected_bit_error_ratio: 1.0e-5
  port_bit_error_growth_factor: 10
  port_receive_errors_per_minute: 2
  port_link_recoveries: 2
  switch_failed_ports: 4
  rack_failed_nodes: 3
  tcp_fallback_megabytes_per_second: 100
  idle_utilization_ratio: 0.05
  hotter_than_peers_celsius: 15
  hotter_than_peers_margin_celsius: 15
  slower_than_peers_clock_ratio: 0.85
  job_work_power_ratio: 0.65
  job_work_memory_utilization_ratio: 0.05
  job_traffic_megabytes_per_second: 10
  job_polling_megabytes_per_second: 200
  job_spinning_wait_minutes: 0
  job_hung_wait_minutes: 6
  job_startup_minutes: 60
  job_straggler_utilization_ratio: 0.5
  job_straggler_speed_ratio: 0.85
  job_straggler_traffic_ratio: 0.5
  gone_exporter_hours: 72
