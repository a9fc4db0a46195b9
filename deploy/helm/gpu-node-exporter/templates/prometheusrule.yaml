{{- /* This does what alerts/render.go does, with the same templates. A test holds the two together. */}}
{{- if .Values.prometheusRule.enabled }}
{{- $s := .Files.Get "files/alerts/settings.yml" | required "files/alerts holds no rules: use the chart where it lies in the repository, or copy it with helm package" | fromYaml }}

{{- /* The defaults are read again, since --reuse-values brings none that are new. */}}
{{- $given := .Values.rules | default dict }}
{{- range $key, $value := omit $given "thresholds" }}
{{- $_ := set $s $key $value }}
{{- end }}
{{- range $name, $value := $given.thresholds }}
{{- if not (hasKey $s.thresholds $name) }}
{{- fail (printf "rules.thresholds: %q is unknown" $name) }}
{{- end }}
{{- $_ := set $s.thresholds $name (float64 $value) }}
{{- end }}
{{- $data := dict "DocsURL" (trimSuffix "/" $s.docs_url) "GrafanaURL" (trimSuffix "/" $s.grafana_url) "Thresholds" $s.thresholds "PeerLabels" $s.peer_labels
  "PodJobLabels" $s.pod_job_labels "PodJobPatterns" $s.pod_job_patterns "ServingJobPatterns" $s.serving_job_patterns "DisabledAlerts" $s.disabled_alerts "Template" .Template }}
{{- /* An AlertmanagerConfig sees only the alerts of its own namespace, and an alert about many nodes would have none. */}}
{{- $labels := merge (dict) $s.extra_labels (dict "namespace" .Release.Namespace) }}

{{- $shared := "" }}
{{- range $path, $_ := .Files.Glob "files/alerts/templates/_*.tmpl" }}
{{- $shared = print $shared ($.Files.Get $path) }}
{{- end }}
{{- range regexFindAll `~ *"([^"\\]|\\.)*"` $s.selector -1 }}
{{- $_ := mustRegexMatch (printf "[%s]" (trimPrefix "~" .) | fromJsonArray | first) "" }}
{{- end }}
{{- $selector := replace "$" "$$" $s.selector }}
{{- $groups := list }}
{{- $alerts := list }}
{{- range $path, $_ := .Files.Glob "files/alerts/templates/*.rules.tmpl" }}
{{- /* The templates' brackets become Helm's braces, and their own braces are hidden meanwhile. */}}
{{- $source := print $shared ($.Files.Get $path) | replace "{" "\x01" | replace "[[" "{{" | replace "]]" "}}" }}
{{- $file := tpl $source $data | replace "\x01" "{" | fromYaml }}
{{- range $group := required (printf "%s: %v" $path $file.Error) $file.groups }}
{{- $rules := list }}
{{- range $rule := $group.rules }}
{{- if $selector }}
{{- $expr := regexReplaceAll `((?:^|[\s(])gpunode_\w+)\{` $rule.expr (print "${1}{" $selector ", ") }}
{{- $_ := set $rule "expr" (regexReplaceAll `((?:^|[\s(])gpunode_\w+)([^\w{]|$)` $expr (print "${1}{" $selector "}${2}")) }}
{{- end }}
{{- if $rule.alert }}
{{- $alerts = append $alerts $rule.alert }}
{{- range $name, $value := $labels }}
{{- $_ := set $rule.labels $name (replace "{{" `{{ "{{" }}` $value) }}
{{- end }}
{{- end }}
{{- if not (has $rule.alert $s.disabled_alerts) }}
{{- $rules = append $rules $rule }}
{{- end }}
{{- end }}
{{- if $rules }}
{{- $groups = append $groups (set $group "rules" $rules) }}
{{- end }}
{{- end }}
{{- end }}
{{- range $s.disabled_alerts }}
{{- if not (has . $alerts) }}
{{- fail (printf "rules.disabled_alerts: %q is no alert" .) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "gpu-node-exporter.metadata" (list . .Values.prometheusRule.labels) | nindent 2 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
