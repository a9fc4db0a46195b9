{{- if and (hasPrefix "system-" (.Values.priorityClassName | default "")) (ne .Release.Namespace "kube-system") }}
# GKE refuses a pod of this priority outside kube-system, unless a quota covers it. The number is meant to limit nothing.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "gpu-node-exporter.metadata" (list . dict) | nindent 2 }}
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote .Values.priorityClassName }}]}
{{- end }}
