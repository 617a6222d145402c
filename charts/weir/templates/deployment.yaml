{{- $settings := dict "Values" .Values "exporter" dict "scaler" dict "files" dict -}}
{{- include "weir.sortSettings" $settings -}}

{{- $exporterMounts := list -}}
{{- if $settings.files -}}
  {{- $exporterMounts = list (dict "name" "settings" "mountPath" "/etc/weir/settings" "readOnly" true) -}}
{{- end -}}

{{- $scaler := .Values.scaler -}}
{{- $scalerMounts := list (dict "name" "kubernetes-token" "mountPath" "/var/run/secrets/kubernetes.io/serviceaccount" "readOnly" true) -}}
{{- $_ := merge $settings.scaler (include "weir.scope" . | fromJson) -}}
{{- $_ := set $settings.scaler "WEIR_STATUS_PAGE" $scaler.statusPage -}}
{{- with $scaler.prometheusNamespaces }}{{ $_ := set $settings.scaler "WEIR_PROMETHEUS_NAMESPACES" . }}{{ end -}}
{{- with $scaler.prometheusUrl }}{{ $_ := set $settings.scaler "WEIR_PROMETHEUS_URL" . }}{{ end -}}
{{- with include "weir.wakeRole" . -}}
  {{- $_ := set $settings.scaler "WEIR_WAKE_ADDRESSES" (dict "fieldRef" (dict "fieldPath" "status.podIPs")) -}}
  {{- if $.Values.rbac.create }}{{ $_ := set $settings.scaler "WEIR_WAKE_ROLE" . }}{{ end -}}
{{- end -}}
{{- if include "weir.guard" . -}}
  {{- $_ := merge $settings.scaler (dict "WEIR_EVICTION_ADDRESS" ":9483" "WEIR_EVICTION_CERT_DIR" "/etc/weir/evictions") -}}
  {{- $scalerMounts = append $scalerMounts (dict "name" "eviction-certificate" "mountPath" "/etc/weir/evictions" "readOnly" true) -}}
{{- end -}}
{{- $prometheusSecret := and $scaler.enabled ($scaler.prometheusConfig | default dict).secretName -}}
{{- if $prometheusSecret -}}
  {{- $_ := set $settings.scaler "WEIR_PROMETHEUS_CONFIG_FILE" "/etc/weir/prometheus/http-config.yaml" -}}
  {{- $scalerMounts = append $scalerMounts (dict "name" "prometheus-config" "mountPath" "/etc/weir/prometheus" "readOnly" true) -}}
{{- end -}}

{{- $annotations := dict "kubectl.kubernetes.io/default-container" ($scaler.enabled | ternary "scaler" "exporter") -}}
{{- $annotations = mergeOverwrite $annotations (.Values.podAnnotations | default dict) -}}
{{- if and $scaler.enabled (not ($scaler.prometheusConfig | default dict).awsIdentity) -}}
  {{- /* Keeps the EKS webhook from giving the scaler the pod's AWS identity. */ -}}
  {{- $skip := "eks.amazonaws.com/skip-containers" -}}
  {{- $_ := set $annotations $skip (get $annotations $skip | splitList "," | concat (list "scaler") | compact | uniq | join ",") -}}
{{- end -}}

apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "weir.metadata" (list . dict) | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  # A pod with bad settings never becomes ready, and the old one runs on.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "weir.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "weir.labels" (list . .Values.podLabels) | nindent 8 }}
      annotations:
        {{- toYaml $annotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "weir.serviceAccountName" . | quote }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if and (gt (int .Values.replicas) 1) (not .Values.topologySpreadConstraints) }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "weir.selectorLabels" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - {{ include "weir.container" (dict "root" . "name" "exporter" "port" 9480 "variables" $settings.exporter "mounts" $exporterMounts) | indent 10 | trim }}
        {{- if $scaler.enabled }}
        - {{ include "weir.container" (dict "root" . "name" "scaler" "port" 9482 "variables" $settings.scaler "mounts" $scalerMounts) | indent 10 | trim }}
        {{- end }}
      {{- if or $scaler.enabled $settings.files .Values.webConfig.secretName .Values.extraVolumes }}
      volumes:
        {{- if $scaler.enabled }}
        {{- include "weir.tokenVolume" . | nindent 8 }}
        {{- end }}
        {{- with $settings.files }}
        - name: settings
          projected:
            sources:
              {{- range $path, $source := . }}
              {{- $ref := $source.secretKeyRef | default $source.configMapKeyRef }}
              - {{ hasKey $source "secretKeyRef" | ternary "secret" "configMap" }}:
                  name: {{ quote $ref.name }}
                  optional: {{ $ref.optional | default false }}
                  items: [{key: {{ quote $ref.key }}, path: {{ $path }}}]
              {{- end }}
        {{- end }}
        {{- with .Values.webConfig.secretName }}
        - name: web-config
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with include "weir.guard" . }}
        - name: eviction-certificate
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with $prometheusSecret }}
        - name: prometheus-config
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
