# The workers keep up, so the backlog says one replica and only the arrival rate says four.
apiVersion: weir.dev/v1alpha1
kind: QueueAutoscaler
metadata: {name: steady}
spec:
  scaleTargetRef: {name: steady}
  queues: [{broker: main, name: steady/workers}]
  targetMessagesPerWorker: 1000
  secondsToProcessOneJob: 1
  scaleDownDelay: 10s
  maxReplicas: 4
