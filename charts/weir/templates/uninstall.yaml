{{- if .Values.scaler.enabled -}}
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
    {{- include "weir.hookPod" (dict "root" . "name" "uninstall" "account" (include "weir.serviceAccountName" .) "args" (list "uninstall" "--helm-hook") "variables" (include "weir.scope" . | fromJson)) | nindent 4 }}
{{- end }}
