{{- $noImage := "image.repository and image.tag must name an image that you have built with make image and pushed" }}
{{- $nodeSelector := merge (dict) (.Values.nodeSelector | default dict) (dict "kubernetes.io/os" "linux") }}
{{- if .Values.gpuOperator.pauseWithClients }}
{{- $_ := set $nodeSelector "nvidia.com/gpu.deploy.client" "true" }}
{{- end }}
{{- $annotations := merge (dict) (.Values.podAnnotations | default dict) }}
{{- with .Values.config }}
{{- $_ := set $annotations "checksum/config" (toYaml . | sha256sum) }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "gpu-node-exporter.metadata" (list . dict) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "gpu-node-exporter.selector" . | nindent 6 }}
  updateStrategy: {{ toJson .Values.updateStrategy }}
  template:
    metadata:
      labels:
        {{- include "gpu-node-exporter.labels" (list . .Values.podLabels) | nindent 8 }}
      annotations: {{ toJson $annotations }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostNetwork: {{ .Values.hostNetwork }}
      hostPID: {{ .Values.hostPID }}
      nodeSelector: {{ toJson $nodeSelector }}
      {{- range $field := list "affinity" "tolerations" "priorityClassName" "imagePullSecrets" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: exporter
          image: "{{ required $noImage .Values.image.repository }}:{{ required $noImage .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --web.listen-address=:{{ .Values.port }}
            - --path.rootfs=/host
            # The pod's own /sys has no RDMA counters, since it belongs to another network namespace.
            - --path.sysfs=/host/sys
            - --path.procfs=/host/proc
            - --path.state=/state
            - {{ printf "--nvml.release-file=/host%s" .Values.host.releaseFile | quote }}
            - --collector.owners.kubelet-socket=/pod-resources/kubelet.sock
            {{- if .Values.webConfig.secretName }}
            - --web.config.file=/web/web.yml
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            # Where NVIDIA's runtime is the default, its hook would keep the pod from starting on a broken driver.
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.port }}}
          {{- range $probe := list "livenessProbe" "readinessProbe" }}
          {{ $probe }}:
            {{- if $.Values.webConfig.secretName }}
            # The kubelet has no password and no client certificate.
            tcpSocket: {port: metrics}
            {{- else }}
            httpGet: {port: metrics, path: /-/healthy}
            {{- end }}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- end }}
          resources: {{ toJson .Values.resources }}
          securityContext: {{ toJson .Values.securityContext }}
          # The default would be made in the host's /dev.
          terminationMessagePath: /termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            # The GPU Operator mounts and unmounts /run/nvidia/driver while the pod runs.
            - {name: root, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            # A container's own /dev is a copy made at its start, without the nodes of a driver that loads later.
            - {name: dev, mountPath: /dev}
            - {name: state, mountPath: /state}
            # The directory, since the kubelet makes a new socket each time it starts.
            - {name: pod-resources, mountPath: /pod-resources, readOnly: true}
            {{- if .Values.config }}
            # The default place, so that a command run in the pod finds it too.
            - {name: config, mountPath: /etc/gpu_node_exporter, readOnly: true}
            {{- end }}
            {{- if .Values.webConfig.secretName }}
            - {name: web, mountPath: /web, readOnly: true}
            {{- end }}
      volumes:
        - {name: root, hostPath: {path: /, type: Directory}}
        - {name: dev, hostPath: {path: /dev, type: Directory}}
        - {name: state, hostPath: {path: {{ quote .Values.host.stateDir }}, type: DirectoryOrCreate}}
        - {name: pod-resources, hostPath: {path: {{ quote .Values.host.podResourcesDir }}, type: DirectoryOrCreate}}
        {{- if .Values.config }}
        - {name: config, configMap: {name: {{ include "gpu-node-exporter.name" . | quote }}}}
        {{- end }}
        {{- with .Values.webConfig.secretName }}
        - {name: web, secret: {secretName: {{ quote . }}}}
        {{- end }}
