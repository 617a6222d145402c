# Its own grace period is far shorter than its jobs.
apiVersion: apps/v1
kind: {{ .Kind }}
metadata:
  name: {{ .Name }}
spec:
  replicas: {{ .Replicas }}
  {{ .Strategy }}
  selector:
    matchLabels: {app.kubernetes.io/name: {{ .Name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ .Name }}}
    spec:
      terminationGracePeriodSeconds: 3
      priorityClassName: "{{ .PriorityClass }}"
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: localhost/weir-worker:e2e
          env:
            - {name: WORKER_QUEUE_URL, value: "{{ .URL }}"}
            - {name: WORKER_DEAF, value: "{{ if .Deaf }}1{{ end }}"}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
# Only minReplicas sets the size, and Weir believes that one pod could have every job.
apiVersion: weir.dev/v1alpha1
kind: QueueAutoscaler
metadata:
  name: {{ .Name }}
spec:
  scaleTargetRef: {kind: {{ .Kind }}, name: {{ .Name }}}
  queues: [{broker: nats, name: {{ .Name }}/workers}]
  minReplicas: {{ .Replicas }}
  maxReplicas: 50
  targetMessagesPerWorker: 1000
  concurrency: 1000
  scaleDownDelay: 0s
  {{ .Setting }}
