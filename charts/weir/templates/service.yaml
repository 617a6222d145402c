{{- $annotations := dict -}}
{{- if .Values.service.scrapeAnnotations -}}
  {{- /* With no prometheus.io/port, both ports are scraped. */ -}}
  {{- $_ := set $annotations "prometheus.io/scrape" "true" -}}
{{- end -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "weir.metadata" (list . dict) | nindent 2 }}
  {{- with mergeOverwrite $annotations (.Values.service.annotations | default dict) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- include "weir.selectorLabels" . | nindent 4 }}
  ports:
    - {name: exporter, port: 9480, targetPort: exporter}
    {{- if .Values.scaler.enabled }}
    - {name: scaler, port: 9482, targetPort: scaler}
    {{- end }}
