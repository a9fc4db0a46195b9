{{- if .Values.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "gpu-node-exporter.metadata" (list . dict) | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "gpu-node-exporter.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.port }}, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "gpu-node-exporter.metadata" (list . .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  endpoints:
    {{- include "gpu-node-exporter.endpoint" .Values.serviceMonitor | nindent 4 }}
  selector:
    matchLabels:
      {{- include "gpu-node-exporter.selector" . | nindent 6 }}
{{- end }}
