apiVersion: v2
name: gpu-node-exporter
description: Says whether a GPU node is healthy, which part is not, and what to do about it.
type: application
version: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords: [prometheus, exporter, gpu, rdma]
