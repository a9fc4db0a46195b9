{{- $noImage := "image.repository and image.tag must name an image that you have built with make image and pushed" }}
{{- $nodeSelector := merge (dict) (.Values.nodeSelector | default dict) (dict "kubernetes.io/os" "linux") }}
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
      automountServiceAccountToken: {{ .Values.nodeConditions.enabled }}
      serviceAccountName: {{ include "gpu-node-exporter.name" . | quote }}
      enableServiceLinks: false
      hostNetwork: {{ .Values.hostNetwork }}
      hostPID: {{ .Values.hostPID }}
      nodeSelector: {{ toJson $nodeSelector }}
      affinity: {{ include "gpu-node-exporter.affinity" . }}
      {{- range $field := list "tolerations" "priorityClassName" "imagePullSecrets" }}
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
            # The pod keeps a /dev of its own, in which NVML makes the nodes that it needs. Made in the host's,
            # beside the GPU Operator's driver container, they can keep other pods from starting.
            - --path.devfs=/host/dev
            - --path.kmsg=/host/dev/kmsg
            - --path.state=/state
            - {{ printf "--nvml.release-file=/host%s" .Values.host.releaseFile | quote }}
            - --collector.owners.kubelet-socket=/pod-resources/kubelet.sock
            {{- if .Values.webConfig.secretName }}
            - --web.config.file=/web/web.yml
            {{- end }}
            {{- with .Values.nodeConditions }}{{ if .enabled }}
            - --kubernetes.node-name=$(NODE_NAME)
            - --kubernetes.unhealthy-on={{ .unhealthyOn }}
            - --kubernetes.boot-wait={{ .bootWait }}
            {{- end }}{{ end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            # Where NVIDIA's runtime is the default, its hook would keep the pod from starting on a broken driver.
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
            {{- if .Values.nodeConditions.enabled }}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            {{- end }}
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
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            # The GPU Operator mounts and unmounts /run/nvidia/driver while the pod runs.
            - {name: root, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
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
        - {name: state, hostPath: {path: {{ quote .Values.host.stateDir }}, type: DirectoryOrCreate}}
        - {name: pod-resources, hostPath: {path: {{ quote .Values.host.podResourcesDir }}, type: DirectoryOrCreate}}
        {{- if .Values.config }}
        - {name: config, configMap: {name: {{ include "gpu-node-exporter.name" . | quote }}}}
        {{- end }}
        {{- with .Values.webConfig.secretName }}
        - {name: web, secret: {secretName: {{ quote . }}}}
        {{- end }}
