{{- if .Values.nodeConditions.enabled }}
{{- $name := include "gpu-node-exporter.name" . }}
{{- /* These objects lie outside the release's namespace, where another release may have the same name. */}}
{{- $shared := printf "%s.%s" $name .Release.Namespace }}
{{- $labels := include "gpu-node-exporter.labels" (list . dict) | fromYaml | toJson }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) | toJson }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ quote $shared }}, labels: {{ $labels }}}
rules:
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ quote $shared }}, labels: {{ $labels }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $shared }}}
subjects: {{ $subjects }}
---
# The events of every node are in this namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ quote $shared }}, namespace: default, labels: {{ $labels }}}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ quote $shared }}, namespace: default, labels: {{ $labels }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $shared }}}
subjects: {{ $subjects }}
{{- if .Values.nodeConditions.admissionPolicy }}
---
# RBAC cannot confine a pod to its own node, nor to a part of that node's status.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ quote $shared }}, labels: {{ $labels }}}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [events]}
  matchConditions:
    - name: exporter
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][0].orValue('')
    - name: isEvent
      expression: request.kind.kind == 'Event'
    - name: after
      expression: dyn(object)
    - name: before
      expression: dyn(oldObject)
  validations:
    - message: gpu_node_exporter may speak only of the node that its pod is on
      expression: >-
        variables.node != '' && (variables.isEvent
        ? variables.after.involvedObject.kind == 'Node' && variables.after.involvedObject.name == variables.node
        : variables.after.metadata.name == variables.node)
    - message: gpu_node_exporter may change only the conditions that begin with GPUNode
      expression: >-
        variables.isEvent || [[variables.after, variables.before], [variables.before, variables.after]].all(pair,
          pair[0].metadata.all(key, key == 'managedFields' || key in pair[1].metadata && pair[0].metadata[key] == pair[1].metadata[key]) &&
          pair[0].status.all(key, key == 'conditions' || key in pair[1].status && pair[0].status[key] == pair[1].status[key]) &&
          pair[0].status.?conditions.orValue([]).all(c, c.type.startsWith('GPUNode') || c in pair[1].status.?conditions.orValue([])))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: {{ quote $shared }}, labels: {{ $labels }}}
spec:
  policyName: {{ quote $shared }}
  validationActions: [Deny]
{{- end }}
{{- end }}
