# Runs one all-reduce across two nodes. Fill in the image, which needs the exporter, libnccl and libibverbs, and the nodes' names.
# Add your cluster's RDMA resource to the limits. Then read the log of any pod.
apiVersion: v1
kind: Service
metadata:
  name: gpu-all-reduce
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: gpu-all-reduce
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gpu-all-reduce
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 0
  activeDeadlineSeconds: 900
  template:
    spec:
      subdomain: gpu-all-reduce
      restartPolicy: Never
      automountServiceAccountToken: false
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [NODE1, NODE2]}]
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
        - name: diag
          image: IMAGE
          command: [gpu_node_exporter, diag, --tests=all_reduce, --path.state=, --timeout=3m]
          args: [--nccl.nodes=2, --nccl.node-rank=$(RANK), "--nccl.leader=gpu-all-reduce-0.gpu-all-reduce:10942"]
          env:
            - name: RANK
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}
          # The kernel log tells of an Xid during the test, and RDMA pins memory.
          securityContext: {privileged: true, runAsUser: 0}
          resources:
            limits: {nvidia.com/gpu: 8}
