{{- /* This only loads the settings and runs the templates in files/alerts, as the rules command does. */}}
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
{{- range regexFindAll `~ *"([^"\\]|\\.)*"` $s.selector -1 }}
{{- $_ := mustRegexMatch (printf "[%s]" (trimPrefix "~" .) | fromJsonArray | first) "" }}
{{- end }}
{{- /* An AlertmanagerConfig sees only the alerts of its own namespace, and an alert about many nodes would have none. */}}
{{- $_ := set $s "extra_labels" (merge (dict) $s.extra_labels (dict "namespace" .Release.Namespace)) }}
{{- $_ = set $s "Template" .Template }}

{{- $shared := "" }}
{{- range $path, $_ := .Files.Glob "files/alerts/templates/_*.tmpl" }}
{{- $shared = print $shared ($.Files.Get $path) }}
{{- end }}
{{- $files := dict }}
{{- range $path, $_ := .Files.Glob "files/alerts/templates/*.rules.tmpl" }}
{{- /* The templates' brackets become Helm's braces, and their own braces are hidden meanwhile. */}}
{{- $source := print $shared ($.Files.Get $path) | replace "{" "\x01" | replace "[[" "{{" | replace "]]" "}}" }}
{{- $file := tpl $source $s | replace "\x01" "{" | fromYaml }}
{{- $_ := required (printf "%s: %v" $path $file.Error) $file.groups }}
{{- $_ = set $files $path $file }}
{{- end }}
{{- $_ = tpl (.Files.Get "files/alerts/templates/apply-settings.tmpl") (dict "settings" $s "files" $files "Template" .Template) }}
{{- $groups := list }}
{{- range $files }}
{{- $groups = concat $groups .groups }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "gpu-node-exporter.metadata" (list . .Values.prometheusRule.labels) | nindent 2 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
