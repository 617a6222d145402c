{{- if include "weir.guard" . -}}
{{- $guard := include "weir.guard" . -}}
{{- $configuration := include "weir.guardClusterName" . -}}
{{- $name := printf "%s-certify" (include "weir.fullname" . | trunc 55 | trimSuffix "-") -}}
{{- /* Whoever can rewrite a mutating webhook can alter every pod, so the account and its rights exist only while the hook runs. */ -}}
{{- $hook := dict "helm.sh/hook" "post-install,post-upgrade,post-rollback" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" -}}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" (include "weir.labels" (list . dict) | fromYaml) "annotations" $hook -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $metadata }}
{{- range $kind, $rule := dict
  "Role" (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list $guard))
  "ClusterRole" (dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list "mutatingwebhookconfigurations") "resourceNames" (list $configuration)) }}
{{- $own := eq $kind "Role" | ternary $metadata (merge (dict "name" (printf "%s-certify" $configuration)) (omit $metadata "namespace")) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ toJson $own }}
rules:
  - {{ set $rule "verbs" (list "get" "update") | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ toJson $own }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $own.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
---
apiVersion: batch/v1
kind: Job
{{- /* A Job that failed is kept, for its log. */}}
metadata: {{ merge (dict "annotations" (dict "helm.sh/hook-weight" "1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded")) $metadata | toJson }}
spec:
  backoffLimit: 3
  activeDeadlineSeconds: 240
  ttlSecondsAfterFinished: 600
  template:
    {{- include "weir.hookPod" (dict "root" . "name" "certify" "account" $name "args" (list "certify" "--namespace" .Release.Namespace $guard $configuration) "variables" dict) | nindent 4 }}
{{- end }}
