apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Name }}
spec:
  replicas: {{ .Replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: {{ .Name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ .Name }}}
    spec:
      terminationGracePeriodSeconds: 90
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: localhost/weir-worker:e2e
          env:
            {{- range $name, $value := .Env }}
            - {name: {{ $name }}, value: {{ printf "%q" $value }}}
            {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
