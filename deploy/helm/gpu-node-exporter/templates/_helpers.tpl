{{- define "gpu-node-exporter.name" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "gpu-node-exporter.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes a list of the root context and more labels. */}}
{{- define "gpu-node-exporter.labels" -}}
{{- $ := first . -}}
{{- $origin := dict "app.kubernetes.io/managed-by" $.Release.Service "helm.sh/chart" (printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_") -}}
{{- merge (include "gpu-node-exporter.selector" $ | fromYaml) $origin (last . | default dict) | toYaml -}}
{{- end }}

{{/* Takes what gpu-node-exporter.labels takes. */}}
{{- define "gpu-node-exporter.metadata" -}}
name: {{ include "gpu-node-exporter.name" (first .) | quote }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "gpu-node-exporter.labels" . | nindent 2 }}
{{- end }}

{{/* Takes a monitor's values. A series keeps its labels when its pod is replaced, so alerts hold across an upgrade. */}}
{{- define "gpu-node-exporter.endpoint" -}}
{{- $endpoint := .endpoint | default dict -}}
- port: metrics
  {{- with omit $endpoint "port" "relabelings" }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  relabelings:
    - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
    - {action: replace, targetLabel: job, replacement: gpu_node_exporter}
    - {action: labeldrop, regex: pod}
    {{- with $endpoint.relabelings }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{/*
The user's affinity, less the nodes on which the GPU Operator has paused its own clients of the driver.
It asks only that no label says so, since a node may lack each: under another version or stack, or with its only GPU lost.
*/}}
{{- define "gpu-node-exporter.affinity" -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) -}}
{{- $running := list -}}
{{- if .Values.gpuOperator.pauseWithClients -}}
{{- $paused := list "paused-for-driver-upgrade" "paused-for-mig-change" -}}
{{- $running = append $running (dict "key" "nvidia.com/gpu.deploy.client" "operator" "NotIn" "values" (append $paused "false")) -}}
{{- range list "operator-validator" "device-plugin" "dra-driver" -}}
{{- $running = append $running (dict "key" (print "nvidia.com/gpu.deploy." .) "operator" "NotIn" "values" $paused) -}}
{{- end -}}
{{- end -}}
{{- if .Values.gpuOperator.leaveWithDevicePlugin -}}
{{- $running = append $running (dict "key" "nvidia.com/gpu.deploy.device-plugin" "operator" "NotIn" "values" (list "false")) -}}
{{- end -}}
{{- if $running -}}
{{- $node := $affinity.nodeAffinity | default dict -}}
{{- $terms := list -}}
{{- range dig "requiredDuringSchedulingIgnoredDuringExecution" "nodeSelectorTerms" (list dict) $node -}}
{{- $terms = append $terms (set . "matchExpressions" (concat (.matchExpressions | default list) $running)) -}}
{{- end -}}
{{- $_ := set $affinity "nodeAffinity" (set $node "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms)) -}}
{{- end -}}
{{- toJson $affinity -}}
{{- end }}
