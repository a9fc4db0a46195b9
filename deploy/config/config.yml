# The configuration of gpu_node_exporter: serve, check and the scheduler's hooks all read it.
# After a change, run: gpu_node_exporter --config.check && systemctl reload gpu_node_exporter
#
# docs/configuration.md lists the keys. training-cluster.yml and workstation.yml,
# in share/gpu_node_exporter/config, are examples to copy from.
version: 1
