apiVersion: v1
kind: Service
metadata: {name: staging}
spec:
  selector: {app.kubernetes.io/name: staging}
  ports: [{port: 8080}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: sync}
spec:
  schedule: 0 0 29 2 *
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: sync, image: "localhost/weir-pause:e2e"}]
---
apiVersion: weir.dev/v1alpha1
kind: Idler
metadata: {name: staging}
spec:
  wantIdle: {{ . }}
  targets:
    - {kind: Deployment, name: staging}
    - {apiVersion: batch/v1, kind: CronJob, name: sync, field: {path: /spec/suspend, idle: true}}
  triggerServices: [staging]
