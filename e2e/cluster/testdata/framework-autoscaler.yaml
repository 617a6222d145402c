apiVersion: weir.dev/v1alpha1
kind: QueueAutoscaler
metadata:
  name: {{ .Name }}
spec:
  scaleTargetRef: {name: {{ .Name }}}
  queues: [{broker: {{ .Broker }}, name: "{{ .Queue }}"}]
  targetWait: {{ .Target }}
  maxReplicas: 50
  warmUp: 0s
  {{ .Setting }}
