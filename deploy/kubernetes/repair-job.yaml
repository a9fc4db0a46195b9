# Repairs one cordoned node, tests it and uncordons it. Fill in NODE and IMAGE, and create this in the chart's namespace.
# IMAGE is the one of diag-job.yaml. Add reboot to --allow to let it reboot a node that has been drained.
apiVersion: v1
kind: ServiceAccount
metadata: {name: gpu-node-repair}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpu-node-repair}
rules:
  # It counts the unhealthy nodes, pauses the GPU Operator's pods by their labels, and uncordons.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  # A reboot waits for the node's other pods.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpu-node-repair}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpu-node-repair}
subjects: [{kind: ServiceAccount, name: gpu-node-repair, namespace: gpu-node-exporter}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpu-node-repair}
rules:
  # A Lease is a node's turn.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpu-node-repair}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpu-node-repair}
subjects: [{kind: ServiceAccount, name: gpu-node-repair}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gpu-node-repair-NODE
spec:
  # After a reboot or a kill, the next pod goes on where the last one stopped. Exit codes 1 and 2 are final.
  backoffLimit: 10
  podFailurePolicy:
    rules: [{action: FailJob, onExitCodes: {operator: In, values: [1, 2]}}]
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels: {app.kubernetes.io/name: gpu-node-repair}
    spec:
      # This passes the scheduler by, so it also runs on a cordoned node.
      nodeName: NODE
      tolerations: [{operator: Exists}]
      restartPolicy: Never
      serviceAccountName: gpu-node-repair
      # A reset that is under way is allowed to end.
      terminationGracePeriodSeconds: 600
      hostNetwork: true
      # It names the programs that hold a GPU, and runs the host's own nvidia-smi and systemctl.
      hostPID: true
      containers:
        - name: repair
          image: IMAGE
          command: [/usr/local/bin/gpu_node_exporter, repair]
          args:
            - --allow=reset
            - --unattended
            - --wait=24h
            - --kubernetes.node-name=NODE
            - --kubernetes.uncordon
            # With the GPU Operator's driver container, it is "chroot /host/run/nvidia/driver nvidia-smi".
            - --nvidia-smi=nsenter --target=1 --mount nvidia-smi
            - --systemctl=nsenter --target=1 --mount systemctl
            - --collector.owners.kubelet-socket=/host/var/lib/kubelet/pod-resources/kubelet.sock
            - --path.rootfs=/host
            - --path.sysfs=/host/sys
            - --path.procfs=/host/proc
            - --path.devfs=/host/dev
            - --path.kmsg=/host/dev/kmsg
            - --path.state=/state
            - --nvml.release-file=/host-run/gpu_node_exporter.release
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
          resources:
            requests: {cpu: "8", memory: 16Gi}
          securityContext: {privileged: true, runAsUser: 0, runAsGroup: 0}
          volumeMounts:
            - {name: root, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: run, mountPath: /host-run}
            - {name: state, mountPath: /state}
            - {name: config, mountPath: /etc/gpu_node_exporter, readOnly: true}
      volumes:
        - {name: root, hostPath: {path: /, type: Directory}}
        - {name: run, hostPath: {path: /run, type: Directory}}
        - {name: state, hostPath: {path: /var/lib/gpu_node_exporter, type: DirectoryOrCreate}}
        - {name: config, configMap: {name: gpu-node-exporter, optional: true}}
