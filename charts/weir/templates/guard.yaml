{{- if include "weir.guard" . -}}
{{- $name := include "weir.guard" . -}}
{{- $clusterName := include "weir.guardClusterName" . -}}
{{- $labels := include "weir.labels" (list . dict) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ quote $clusterName }}
  labels:
    {{- $labels | nindent 4 }}
webhooks:
  - name: evictions.weir.dev
    admissionReviewVersions: [v1]
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], scope: Namespaced}
    {{- if ne (include "weir.namespaces" .) "*" }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ append (include "weir.namespaces" . | splitList ",") .Release.Namespace | uniq | toJson }}
    {{- end }}
    # While Weir is down, evictions go ahead as they would without it.
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: NoneOnDryRun
    # The hook fills in caBundle, and the Secret. No render holds either, so none undoes them.
    clientConfig:
      service: {namespace: {{ quote .Release.Namespace }}, name: {{ quote $name }}, path: /evictions, port: 443}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- $labels | nindent 4 }}
type: Opaque
---
apiVersion: v1
kind: Service
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  selector:
    {{- include "weir.selectorLabels" . | nindent 4 }}
  # The pod does not declare this port, or a Prometheus that finds Services by annotation would scrape it.
  ports:
    - {name: https, port: 443, targetPort: 9483}
{{- if .Values.rbac.create }}
{{- include "weir.grant" (dict "root" . "name" $clusterName "namespace" "*" "rules" "weir.guardNodeRules") }}
{{- include "weir.grant" (dict "root" . "name" $name "namespace" .Release.Namespace "rules" "weir.guardHomeRules") }}
{{- end }}
{{- end }}
