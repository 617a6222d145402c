apiVersion: weir.dev/v1alpha1
kind: QueueAutoscaler
metadata:
  name: {{ .Name }}
spec:
  scaleTargetRef: {name: {{ .Name }}}
  queues: [{broker: {{ .Broker }}, name: "{{ .Queue }}"}]
  targetWait: {{ .Target }}
  maxReplicas: {{ .MostPods }}
  warmUp: 0s
  {{ .Setting }}
