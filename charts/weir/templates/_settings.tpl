{{/* A scalar or a list as text. Takes (list name value). */}}
{{- define "weir.text" -}}
{{- $value := last . -}}
{{- if kindIs "string" $value -}}
  {{- $value -}}
{{- else if kindIs "slice" $value -}}
  {{- join "," $value -}}
{{- else if and (kindIs "float64" $value) (or (ge $value 9007199254740992.0) (le $value -9007199254740992.0)) -}}
  {{- fail (printf "%s: Helm rounds a number this large; put it in quotes" (first .)) -}}
{{- else -}}
  {{- /* Printed plainly, a million would be 1e+06. */ -}}
  {{- toJson $value -}}
{{- end -}}
{{- end }}

{{/* Text as a YAML string. Helm deletes the words "<no value>" from its output, hence the escape. */}}
{{- define "weir.quote" -}}
{{ quote . | replace "<no value>" "\\x3cno value>" }}
{{- end }}

{{/* One entry of a container's env. Takes (list name value). */}}
{{- define "weir.variable" -}}
- name: {{ first . }}
  {{- if kindIs "map" (last .) }}
  valueFrom: {{ toJson (last .) }}
  {{- else }}
  {{- /* The kubelet would expand $(NAME) and halve $$. */}}
  value: {{ include "weir.text" . | replace "$" "$$" | include "weir.quote" }}
  {{- end }}
{{- end }}

{{/*
Sorts the settings of .Values.queues and .Values.brokers into the dicts that it
is given: .exporter and .scaler by variable, and .files, which holds the
references that are mounted rather than passed.

A key goes to the exporter unless it is listed as the scaler's, so a connection
setting can never reach the scaler by oversight.
*/}}
{{- define "weir.sortSettings" -}}
{{- $out := . -}}
{{- $scalerKeys := include "weir.scalerKeys" . | splitList "\n" -}}
{{- $nestedKeys := include "weir.nestedKeys" . | splitList "\n" -}}
{{- range $prefix, $entries := dict "QUEUE" .Values.queues "BROKER" .Values.brokers -}}
  {{- range $name, $settings := $entries -}}
    {{- if hasSuffix "-management" $name -}}
      {{- fail (printf "%s: choose a name that does not end in -management, since its url would be read as a managementUrl" $name) -}}
    {{- end -}}
    {{- range $key, $value := $settings -}}
      {{- $variable := printf "WEIR_%s_%s_%s" $prefix (replace "-" "_" $name) (snakecase $key) | upper -}}
      {{- if has $key $nestedKeys -}}
        {{- range $field, $inner := $value -}}
          {{- $_ := set $out.scaler (printf "%s_%s" $variable (snakecase $field | upper)) $inner -}}
        {{- end -}}
      {{- else if has $key $scalerKeys -}}
        {{- $_ := set $out.scaler $variable $value -}}
      {{- else if and (hasSuffix "File" $key) (kindIs "map" $value) -}}
        {{- $_ := set $out.files $variable $value -}}
        {{- $_ := set $out.exporter $variable (printf "/etc/weir/settings/%s" $variable) -}}
      {{- else -}}
        {{- $_ := set $out.exporter $variable $value -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* The variables that say which scaler this is and what it may touch, as JSON. The uninstall hook has them too. */}}
{{- define "weir.scope" -}}
{{- $fields := list -}}
{{- range .Values.scaler.idlerFields -}}
  {{- $fields = append $fields (printf "%s:%s" (list .kind .apiGroup | compact | join ".") .path) -}}
{{- end -}}
{{- $scope := dict
  "WEIR_NAME" (include "weir.fullname" .)
  "WEIR_POD_NAMESPACE" .Release.Namespace
  "WEIR_NAMESPACES" (include "weir.namespaces" .)
  "WEIR_IDLER_FIELDS" ($fields | default "none") -}}
{{- with .Values.scaler.selector }}{{ $_ := set $scope "WEIR_SELECTOR" . }}{{ end -}}
{{ toJson $scope }}
{{- end }}
