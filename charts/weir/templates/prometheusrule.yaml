{{- if .Values.prometheusRule.enabled -}}
{{- $group := first (.Files.Get "files/alerts.yaml" | fromYaml).groups -}}
{{- $rules := list -}}
{{- range $group.rules -}}
  {{- if not (has .alert ($.Values.prometheusRule.disabled | default list)) -}}
    {{- $_ := mergeOverwrite .labels ($.Values.prometheusRule.alertLabels | default dict) -}}
    {{- $rules = append $rules . -}}
  {{- end -}}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "weir.metadata" (list . .Values.prometheusRule.labels) | nindent 2 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
