{{/* The pod template of a hook that runs weir-scaler. Takes a dict: root, name, account, args and variables. */}}
{{- define "weir.hookPod" -}}
{{- $values := .root.Values -}}
{{- /* The pod has a name label of its own, so that the Services and the PodDisruptionBudget pass it by. */ -}}
{{- $labels := include "weir.labels" (list .root $values.podLabels) | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/name" (include "weir.hookName" .root) -}}
{{- /* A mesh's sidecar would keep the Job from ending. */ -}}
{{- $_ := set $labels "sidecar.istio.io/inject" "false" -}}
{{- $annotations := merge (dict "linkerd.io/inject" "disabled" "eks.amazonaws.com/skip-containers" .name) ($values.podAnnotations | default dict) -}}
metadata:
  labels:
    {{- toYaml $labels | nindent 4 }}
  annotations:
    {{- toYaml $annotations | nindent 4 }}
spec:
  restartPolicy: Never
  serviceAccountName: {{ quote .account }}
  automountServiceAccountToken: false
  volumes:
    {{- include "weir.tokenVolume" .root | nindent 4 }}
  enableServiceLinks: false
  securityContext:
    {{- toYaml $values.podSecurityContext | nindent 4 }}
  {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
  {{- with get $values $key }}
  {{- dict $key . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- with ($values.affinity | default dict).nodeAffinity }}
  affinity: {nodeAffinity: {{ toJson . }}}
  {{- end }}
  containers:
    - name: {{ .name }}
      image: {{ include "weir.image" (list .root "scaler") | quote }}
      imagePullPolicy: {{ ($values.scaler.image | default dict).pullPolicy | default $values.image.pullPolicy }}
      args: {{ toJson .args }}
      {{- with .variables }}
      env:
        {{- range $name, $value := . }}
        {{- include "weir.variable" (list $name $value) | nindent 8 }}
        {{- end }}
      {{- end }}
      volumeMounts: [{name: kubernetes-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}]
      resources:
        {{- toYaml $values.scaler.resources | nindent 8 }}
      securityContext:
        {{- toYaml $values.securityContext | nindent 8 }}
{{- end }}

{{/* The name label of the hooks' pods. */}}
{{- define "weir.hookName" -}}
{{ include "weir.name" . | trunc 58 | trimSuffix "-" }}-hook
{{- end }}
