{{/* Takes (list $ "exporter") or (list $ "scaler"). */}}
{{- define "weir.image" -}}
{{- $root := first . -}}
{{- $own := (get $root.Values (last .)).image | default dict -}}
{{- $repository := $own.repository | default (printf "%s/weir-%s" (trimSuffix "/" $root.Values.image.registry) (last .) | trimPrefix "/") -}}
{{- if $own.digest -}}
{{ $repository }}@{{ $own.digest }}
{{- else -}}
{{ $repository }}:{{ include "weir.text" (list "image.tag" ($own.tag | default $root.Values.image.tag | default $root.Chart.AppVersion)) }}
{{- end -}}
{{- end }}

{{/*
What the two containers have in common. Takes a dict: root, name, port,
variables (a dict) and mounts (a list).
*/}}
{{- define "weir.container" -}}
{{- $values := .root.Values -}}
{{- $own := get $values .name -}}
{{- $mounts := concat .mounts ($own.volumeMounts | default list) -}}
{{- $common := dict "WEIR_LOG_LEVEL" $values.logLevel "WEIR_LOG_FORMAT" $values.logFormat -}}
{{- if $values.webConfig.secretName -}}
  {{- $_ := set $common "WEIR_WEB_CONFIG_FILE" "/etc/weir/web/web-config.yaml" -}}
  {{- $mounts = append $mounts (dict "name" "web-config" "mountPath" "/etc/weir/web" "readOnly" true) -}}
{{- end -}}
name: {{ .name }}
image: {{ include "weir.image" (list .root .name) | quote }}
imagePullPolicy: {{ ($own.image | default dict).pullPolicy | default $values.image.pullPolicy }}
ports:
  - {name: {{ .name }}, containerPort: {{ .port }}}
env:
  {{- include "weir.variable" (list "WEIR_METRICS_ADDRESS" (printf ":%d" .port)) | nindent 2 }}
  {{- range $name, $value := $common }}
  {{- if $value }}{{ include "weir.variable" (list $name $value) | nindent 2 }}{{ end }}
  {{- end }}
  {{- range $name, $value := .variables }}
  {{- if not (kindIs "invalid" $value) }}{{ include "weir.variable" (list $name $value) | nindent 2 }}{{ end }}
  {{- end }}
  {{- range $own.env }}
  - name: {{ quote .name }}
    {{- if .valueFrom }}
    valueFrom: {{ toJson .valueFrom }}
    {{- else if hasKey . "value" }}
    value: {{ include "weir.text" (list .name .value) | include "weir.quote" }}
    {{- end }}
  {{- end }}
{{- with $own.envFrom }}
envFrom:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $probe, $path := dict "livenessProbe" "/healthz" "readinessProbe" "/readyz" }}
{{ $probe }}:
  {{- if $values.webConfig.secretName }}
  {{- /* The kubelet has no password or client certificate to show. */}}
  tcpSocket: {port: {{ $.name }}}
  {{- else }}
  httpGet: {path: {{ $path }}, port: {{ $.name }}}
  {{- end }}
  periodSeconds: {{ eq $probe "livenessProbe" | ternary 10 3 }}
  timeoutSeconds: 3
  failureThreshold: 6
{{- end }}
resources:
  {{- toYaml $own.resources | nindent 2 }}
securityContext:
  {{- toYaml $values.securityContext | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
{{- with $mounts }}
volumeMounts:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
