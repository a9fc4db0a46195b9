{{- if .Values.prometheusRule.enabled }}
{{- $groups := list }}
{{- range $path, $_ := .Files.Glob "files/alerts/*.rules.yml" }}
{{- $groups = concat $groups (required (printf "%s has no groups" $path) ($.Files.Get $path | fromYaml).groups) }}
{{- end }}
{{- if not $groups }}
{{- fail "files/alerts holds no rules: use the chart where it lies in the repository, or copy it with helm package" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "gpu-node-exporter.metadata" (list . .Values.prometheusRule.labels) | nindent 2 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
