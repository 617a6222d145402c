{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "weir.metadata" (list . dict) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/instance: {{ quote .Release.Name }}
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [{{ include "weir.name" . | quote }}, {{ include "weir.hookName" . | quote }}]}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  {{- /* A rule with no peers would admit everyone, so no peers gives no rule. */}}
  {{- $callers := and (include "weir.wakeRole" .) (.Values.wakeOnRequest | default dict).from }}
  {{- if or .Values.networkPolicy.from $callers (include "weir.guard" .) }}
  ingress:
  {{- end }}
  {{- if include "weir.guard" . }}
    # No selector names the API server.
    - ports:
        - port: 9483
  {{- end }}
  {{- with $callers }}
    - from:
        {{- toYaml . | nindent 8 }}
      ports:
        - {port: 10000, endPort: 19999}
  {{- end }}
  {{- with .Values.networkPolicy.from }}
    - from:
        {{- toYaml . | nindent 8 }}
      ports:
        - port: 9480
        {{- if $.Values.scaler.enabled }}
        - port: 9482
        {{- end }}
  {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
