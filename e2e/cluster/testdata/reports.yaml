apiVersion: weir.dev/v1alpha1
kind: QueueAutoscaler
metadata: {name: reports}
spec:
  scaleTargetRef: {name: reports}
  queues: [{broker: main, name: reports/workers}]
  warmUp: 0s
  maxReplicas: 2
