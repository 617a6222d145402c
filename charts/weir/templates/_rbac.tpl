{{/* What the scaler may do in a namespace that it serves. */}}
{{- define "weir.servedRules" -}}
- apiGroups: [weir.dev]
  resources: [queueautoscalers, idlers, replicabudgets]
  verbs: [get, list, watch]
- apiGroups: [weir.dev]
  resources: [queueautoscalers/status, idlers/status, replicabudgets/status]
  verbs: [patch]
# An Idler's finalizer wakes its workloads before the Idler goes.
- apiGroups: [weir.dev]
  resources: [idlers]
  verbs: [patch]
# It is removed as soon as the namespace is deleted, while these rights still exist.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [apps]
  resources: [deployments, statefulsets, replicasets]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [deployments/scale, statefulsets/scale, replicasets/scale]
  verbs: [get, update]
{{- range .Values.scaler.extraKinds }}
- apiGroups: [{{ quote .apiGroup }}]
  resources: [{{ quote .resource }}]
  verbs: [get, list, watch]
- apiGroups: [{{ quote .apiGroup }}]
  resources: [{{ printf "%s/scale" .resource | quote }}]
  verbs: [get, update]
{{- end }}
{{- range .Values.scaler.idlerFields }}
- apiGroups: [{{ quote .apiGroup }}]
  resources: [{{ quote .resource }}]
  verbs: [get, list, watch, patch]
{{- end }}
{{- if .Values.scaler.jobs }}
- apiGroups: [batch]
  resources: [cronjobs]
  verbs: [get, list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch, create]
{{- end }}
# A target that has an HPA is refused.
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list, watch]
# A scale-down marks its victims, and deletes them with time to finish their jobs.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# An Idler is awake once its Services have ready endpoints.
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
{{- end }}

{{/* What wakeOnRequest adds to that. */}}
{{- define "weir.wakeRules" -}}
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [create, update, delete]
- apiGroups: [""]
  resources: [services]
  verbs: [list, watch]
# OpenShift asks for this of whoever names a pod's address in a slice.
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices/restricted]
  verbs: [create]
# These show a load balancer that goes straight to the pods, past Weir.
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [list, watch]
- apiGroups: [elbv2.k8s.aws, eks.amazonaws.com]
  resources: [targetgroupbindings]
  verbs: [list, watch]
# The slices name this role as their owner, and so go with the release.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [{{ eq (include "weir.namespaces" .) "*" | ternary "clusterroles" "roles" }}]
  resourceNames: [{{ include "weir.wakeRole" . | quote }}]
  verbs: [get]
{{- end }}

{{/* The eviction guard holds a pod only while its node is being drained. */}}
{{- define "weir.guardNodeRules" -}}
- apiGroups: [""]
  resources: [nodes]
  verbs: [get]
{{- end }}

{{/* It knows Weir's own pods, even in a namespace that is not served. */}}
{{- define "weir.guardHomeRules" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- end }}

{{/* What the scaler may do in its own namespace. Kubernetes cannot limit create to a name. */}}
{{- define "weir.stateRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "weir.fullname" . | quote }}]
  verbs: [get, list, watch, update]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [{{ printf "%s-state" (include "weir.fullname" .) | quote }}, {{ printf "%s-on-delete" (include "weir.fullname" .) | quote }}]
  verbs: [get, update]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
# The uninstall hook stops the scaler before it wakes anything.
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: [{{ include "weir.fullname" . | quote }}]
  verbs: [get]
- apiGroups: [apps]
  resources: [deployments/scale]
  resourceNames: [{{ include "weir.fullname" . | quote }}]
  verbs: [get, update]
{{- end }}

{{/* A role and its binding. Takes a dict: root, name, namespace ("*" for the cluster) and rules. */}}
{{- define "weir.grant" }}
{{- $kind := eq .namespace "*" | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" .name "labels" (include "weir.labels" (list .root dict) | fromYaml) }}
{{- if ne .namespace "*" }}{{ $_ := set $metadata "namespace" .namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- include .rules .root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote .name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "weir.serviceAccountName" .root | quote }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end }}

{{/* The service account's token, for the containers that mount it. */}}
{{- define "weir.tokenVolume" -}}
- name: kubernetes-token
  projected:
    sources:
      - serviceAccountToken: {path: token, expirationSeconds: 3600}
      - configMap:
          name: kube-root-ca.crt
          items: [{key: ca.crt, path: ca.crt}]
      - downwardAPI:
          items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
{{- end }}
