# The image is empty but for one program, so the runtimes come from the node.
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
      containers:
        - name: worker
          image: localhost/weir-worker:e2e
          command: [{{ range .Command }}{{ printf "%q" . }}, {{ end }}]
          workingDir: {{ .Dir }}
          env:
            {{- range $name, $value := .Env }}
            - {name: {{ $name }}, value: {{ printf "%q" $value }}}
            {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- range $i, $path := .Mounts }}
            - {name: host-{{ $i }}, mountPath: {{ $path }}, readOnly: true}
            {{- end }}
          securityContext: {runAsUser: 0}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- range $i, $path := .Mounts }}
        - {name: host-{{ $i }}, hostPath: {path: {{ $path }}}}
        {{- end }}
