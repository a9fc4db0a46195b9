{{- with .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gpu-node-exporter.metadata" (list $ dict) | nindent 2 }}
data:
  config.yml: |
    {{- toYaml . | nindent 4 }}
{{- end }}
