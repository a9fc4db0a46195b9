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
priorityClassName: ""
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

# One ConfigMap for each dashboard, for Grafana's sidecar.
dashboards:
  enabled: false
  # The release's, if empty.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}
