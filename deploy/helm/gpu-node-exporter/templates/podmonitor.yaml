{{- if .Values.podMonitor.enabled }}
{{- if .Values.serviceMonitor.enabled }}
{{- fail "podMonitor and serviceMonitor would each scrape every node: enable only one" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "gpu-node-exporter.metadata" (list . .Values.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "gpu-node-exporter.selector" . | nindent 6 }}
  podMetricsEndpoints:
    {{- include "gpu-node-exporter.endpoint" .Values.podMonitor | nindent 4 }}
{{- end }}
