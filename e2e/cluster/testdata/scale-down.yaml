apiVersion: weir.dev/v1alpha1
kind: QueueAutoscaler
metadata:
  name: {{ .Name }}
spec:
  scaleTargetRef: {name: {{ .Name }}}
  queues: [{broker: {{ .Broker }}, name: {{ .Queue }}}]
  maxReplicas: 15
  {{- range .Settings }}
  {{ . }}
  {{- end }}
