{{- define "weir.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "weir.fullname" -}}
{{- $name := include "weir.name" . -}}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{ .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "weir.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (include "weir.fullname" .) }}
{{- end }}

{{- define "weir.selectorLabels" -}}
app.kubernetes.io/name: {{ include "weir.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes (list $ extraLabels). The selector's labels cannot be overridden. */}}
{{- define "weir.labels" -}}
{{- $root := first . -}}
{{- $standard := dict
  "app.kubernetes.io/version" ($root.Chart.AppVersion | replace "+" "_" | trunc 63)
  "app.kubernetes.io/managed-by" $root.Release.Service
  "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" | trunc 63 | trimAll "-._") -}}
{{ merge (include "weir.selectorLabels" $root | fromYaml) (last . | default dict) ($root.Values.commonLabels | default dict) $standard | toYaml }}
{{- end }}

{{/* Takes (list $ extraLabels). */}}
{{- define "weir.metadata" -}}
name: {{ include "weir.fullname" (first .) | quote }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "weir.labels" . | nindent 2 }}
{{- end }}

{{/* The name of the role for wakeOnRequest, or nothing where that is off. */}}
{{- define "weir.wakeRole" -}}
{{- if and .Values.scaler.enabled (.Values.wakeOnRequest | default dict).enabled -}}
{{ .Release.Namespace }}:{{ include "weir.fullname" . }}:wake
{{- end -}}
{{- end }}

{{/* The name of the eviction guard's Service and Secret, or nothing where it is off. */}}
{{- define "weir.guard" -}}
{{- if and .Values.scaler.enabled (.Values.evictionGuard | default dict).enabled -}}
{{ include "weir.fullname" . | trunc 53 | trimSuffix "-" }}-evictions
{{- end -}}
{{- end }}

{{/* The name of its cluster-wide objects. */}}
{{- define "weir.guardClusterName" -}}
{{ include "weir.guard" . }}.{{ .Release.Namespace }}
{{- end }}

{{/* The served namespaces, joined by commas, or "*". */}}
{{- define "weir.namespaces" -}}
{{- $listed := .Values.namespaces | default (list .Release.Namespace) -}}
{{ has "*" $listed | ternary "*" ($listed | uniq | join ",") }}
{{- end }}
