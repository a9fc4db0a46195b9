# A workstation with one GPU, which nothing drains and whose owner changes its settings on purpose.
# Copy it to /etc/gpu_node_exporter/config.yml.
version: 1

checks:
  persistence_mode_off: ignore   # the desktop holds the GPU
  power_limit_lowered: ignore    # often done for quiet
  ecc_disabled: ignore
  firmware_mixed: ignore         # cards of one model come from several makers
  pcie_link_degraded: advice     # a board often splits its lanes between slots
  repeated_fault: warning

expect:
  gpus: 1                        # so that it is missed even if it never comes up
