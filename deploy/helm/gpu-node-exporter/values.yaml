# No image is published. Build one with make image, push it, and name it here.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Takes the place of the name that is made from the release's.
fullnameOverride: ""

# The exporter's configuration file, as docs/configuration.md describes it. A change restarts the pods.
config: {}
#  checks: {nvlink_down: critical}
#  expect: {gpus: 8}

# More flags, such as --expect.gpus=8.
extraArgs: []
extraEnv: []

port: 10940
# Without it the pod sees no interface of the node, and so no pause, drop or bit error statistics.
# With it the port is the node's own, which no NetworkPolicy guards.
hostNetwork: true
# Without it the driver hides the processes of other pods, and so their memory and those that are left over.
hostPID: true

# Paths on the node.
host:
  stateDir: /var/lib/gpu_node_exporter
  # While this file exists, the exporter releases NVML.
  releaseFile: /run/gpu_node_exporter.release
  podResourcesDir: /var/lib/kubelet/pod-resources

gpuOperator:
  # Leave a node while the GPU Operator, of any version, has paused its own clients of the driver there,
  # as it does for a driver upgrade or a MIG change. The exporter would block those.
  pauseWithClients: true
  # Also leave a node while nvidia.com/gpu.deploy.device-plugin is false, as NVSentinel sets it for a GPU reset.
  # Keep this off if you set that label for good, since those nodes would be unwatched.
  leaveWithDevicePlugin: false

openshift:
  # Let the pods use the security context constraint "privileged".
  enabled: false

nodeConditions:
  # Have each pod set its node's conditions, and post an event for each incident.
  enabled: false
  # The least severity that makes a condition true: critical or warning.
  unhealthyOn: critical
  # For this long after a boot, a fault of a driver, a fabric or a port is only Unknown.
  bootWait: 10m
  # Confine each pod to its own node's GPUNode conditions and events. It needs Kubernetes 1.30.
  admissionPolicy: true

webConfig:
  # A Secret whose key web.yml is the --web.config.file. Its other keys lie beside that file.
  secretName: ""

# Every Linux node by default. Choose by a label that outlives a broken GPU, such as a node pool's.
nodeSelector: {}
affinity: {}
# A node that has been tainted as broken is the one to watch.
tolerations:
  - operator: Exists
# With a lower one the pod could be preempted, or stay pending on a full node.
priorityClassName: system-node-critical
podLabels: {}
podAnnotations: {}
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%

# There is no CPU limit, since throttling stalls the PCIe sampler. The memory limit is several times
# what the exporter takes on a simulated node, to leave room for the real NVML, which is unmeasured.
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 256Mi

# Only a privileged container may open /dev/kmsg, and /dev/nvidia* without claiming the GPUs.
securityContext:
  privileged: true
  runAsUser: 0
  runAsGroup: 0
  readOnlyRootFilesystem: true

# The next three need the Prometheus Operator, which finds them by their labels. Enable one monitor at most.
podMonitor:
  enabled: false
  labels: {}
  # Fields of the endpoint, such as scheme, tlsConfig, basicAuth and metricRelabelings.
  endpoint:
    interval: 15s
serviceMonitor:
  enabled: false
  labels: {}
  endpoint:
    interval: 15s
prometheusRule:
  enabled: false
  labels: {}

# Tunes the PrometheusRule.
rules:
  # These are the keys of alerts/settings.yml, from which make generate writes what follows.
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
  # end of generated text

# One ConfigMap for each dashboard, for Grafana's sidecar.
dashboards:
  enabled: false
  # The release's, if empty.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}
