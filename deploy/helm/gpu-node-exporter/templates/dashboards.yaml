{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
{{- $name := base $path | trimSuffix ".json" | replace "_" "-" | lower }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "gpu-node-exporter.name" $ }}-{{ $name }}
  namespace: {{ $.Values.dashboards.namespace | default $.Release.Namespace | quote }}
  labels:
    {{- include "gpu-node-exporter.labels" (list $ $.Values.dashboards.labels) | nindent 4 }}
  annotations: {{ toJson $.Values.dashboards.annotations }}
data:
  {{- /* The sidecar writes the keys of all charts into one directory. */}}
  gpu-node-exporter-{{ $name }}.json: {{ $.Files.Get $path | toJson }}
{{- else }}
{{- fail "files/dashboards holds no dashboards: use the chart where it lies in the repository, or copy it with helm package" }}
{{- end }}
{{- end }}
