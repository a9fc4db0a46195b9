{{- $name := include "gpu-node-exporter.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gpu-node-exporter.metadata" (list . dict) | nindent 2 }}
automountServiceAccountToken: false
{{- if (.Values.openshift).enabled }}
---
# OpenShift's default constraints refuse privilege, and the host's paths, network and processes.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "gpu-node-exporter.metadata" (list . dict) | nindent 2 }}
rules:
  - {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [privileged], verbs: [use]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "gpu-node-exporter.metadata" (list . dict) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects: [{kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote .Release.Namespace }}}]
{{- end }}
