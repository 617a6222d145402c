# The class confines the quota to one test's pods.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: {{ . }}}
value: 0
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: two-pods}
spec:
  hard: {pods: "2"}
  scopeSelector:
    matchExpressions: [{scopeName: PriorityClass, operator: In, values: [{{ . }}]}]
