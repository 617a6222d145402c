{{- if .Values.scaler.enabled -}}
{{- /* The pod has a name label of its own, so that the Service and the PodDisruptionBudget pass it by. */ -}}
{{- $labels := include "weir.labels" (list . .Values.podLabels) | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/name" (include "weir.uninstallName" .) -}}
{{- /* A mesh's sidecar would keep the Job from ending. */ -}}
{{- $_ := set $labels "sidecar.istio.io/inject" "false" -}}
{{- $annotations := merge (dict "linkerd.io/inject" "disabled" "eks.amazonaws.com/skip-containers" "uninstall") (.Values.podAnnotations | default dict) -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ printf "%s-uninstall" (include "weir.fullname" . | trunc 53 | trimSuffix "-") | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "weir.labels" (list . dict) | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  # The command gives up after 2 minutes with status 0. This is for a pod that cannot start.
  activeDeadlineSeconds: 240
  # Its log says what could not be woken, so it outlives the release for a while.
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels:
        {{- toYaml $labels | nindent 8 }}
      annotations:
        {{- toYaml $annotations | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ include "weir.serviceAccountName" . | quote }}
      automountServiceAccountToken: false
      volumes:
        {{- include "weir.tokenVolume" . | nindent 8 }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with (.Values.affinity | default dict).nodeAffinity }}
      affinity: {nodeAffinity: {{ toJson . }}}
      {{- end }}
      containers:
        - name: uninstall
          image: {{ include "weir.image" (list . "scaler") | quote }}
          imagePullPolicy: {{ (.Values.scaler.image | default dict).pullPolicy | default .Values.image.pullPolicy }}
          args: [uninstall, --helm-hook]
          env:
            {{- range $name, $value := include "weir.scope" . | fromJson }}
            {{- include "weir.variable" (list $name $value) | nindent 12 }}
            {{- end }}
          volumeMounts: [{name: kubernetes-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}]
          resources:
            {{- toYaml .Values.scaler.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
{{- end }}
