{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "weir.metadata" (list . .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "weir.selectorLabels" . | nindent 6 }}
  endpoints:
    {{- range .Values.scaler.enabled | ternary (list "exporter" "scaler") (list "exporter") }}
    {{- /* The scaler's namespace label is the autoscaler's, and must win over the pod's. */}}
    {{- $endpoint := dict "port" . "honorLabels" (eq . "scaler") }}
    {{- with $.Values.serviceMonitor.interval }}{{ $_ := set $endpoint "interval" . }}{{ end }}
    - {{ mergeOverwrite $endpoint ($.Values.serviceMonitor.endpoint | default dict) | toYaml | indent 6 | trim }}
    {{- end }}
{{- end }}
