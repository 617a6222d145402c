apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ .Name }}
spec:
  schedule: "@yearly"
  suspend: true
  successfulJobsHistoryLimit: 100
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata:
          labels: {app.kubernetes.io/name: {{ .Name }}}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: worker
              image: localhost/weir-worker:e2e
              env:
                - {name: WORKER_ONCE, value: "true"}
                {{- range $name, $value := .Env }}
                - {name: {{ $name }}, value: {{ printf "%q" $value }}}
                {{- end }}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
---
apiVersion: weir.dev/v1alpha1
kind: QueueAutoscaler
metadata:
  name: {{ .Name }}
spec:
  scaleTargetRef: {apiVersion: batch/v1, kind: CronJob, name: {{ .Name }}}
  queues: [{broker: {{ .Broker }}, name: {{ .Queue }}}]
  maxReplicas: 60
