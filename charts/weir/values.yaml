# Queues to read, by name. One with a target is scaled too. Each key becomes a
# variable: orders.maxReplicas is WEIR_QUEUE_ORDERS_MAX_REPLICAS.
#
# Any setting may be a secretKeyRef or a configMapKeyRef. One whose key ends in
# File is then mounted, and a change to it needs no restart.
#
#   orders:
#     url: amqp://rabbit:5672/shop?queue=orders
#     username: weir
#     passwordFile: {secretKeyRef: {name: rabbit, key: password}}
#     target: deployment/order-worker
#     maxReplicas: 50
#     busyProbe: {path: /busy, port: 8080}
queues: {}

# Whole brokers, by name. A QueueAutoscaler can name any queue on one.
#
#   main:
#     url: nats://nats:4222
#     discover: "JOBS/*"
brokers: {}

# Namespaces that the scaler serves, with a Role in each. The default is the
# release's own, and a list replaces it. ["*"] serves the whole cluster through
# a ClusterRole.
namespaces: []

# Pods to run. One leads; the others are warm standbys.
replicas: 1

# debug, info, warn or error. Empty keeps the programs' default.
logLevel: ""
# text or json. Empty keeps the programs' default.
logFormat: ""

# Replaces the chart's name in labels and object names.
nameOverride: ""
# Replaces the whole name of the release's objects.
fullnameOverride: ""

# Defaults for both containers' images.
image:
  # Where weir-exporter and weir-scaler were pushed. `make images` names them localhost/….
  registry: localhost
  # The default is the chart's appVersion.
  tag: ""
  # Always, IfNotPresent or Never.
  pullPolicy: IfNotPresent
# Secrets for a private registry, as [{name: …}].
imagePullSecrets: []

exporter:
  # This container's own repository, tag, digest or pullPolicy.
  image: {}
  # Requests and limits. There is no CPU limit, since throttling delays readings.
  resources:
    requests: {cpu: 20m, memory: 48Mi}
    limits: {memory: 256Mi}
  # More variables, such as AWS_REGION, in Kubernetes' own form: $(NAME) is expanded.
  env: []
  # Secrets and ConfigMaps to take variables from.
  envFrom: []
  # Mounts of extraVolumes.
  volumeMounts: []

scaler:
  # false leaves an exporter alone, with no RBAC and no Kubernetes token.
  enabled: true
  # This container's own repository, tag, digest or pullPolicy.
  image: {}
  # Requests and limits. docs/performance.md has a table for larger fleets.
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}
  # More variables, in Kubernetes' own form.
  env: []
  # Secrets and ConfigMaps to take variables from.
  envFrom: []
  # Mounts of extraVolumes.
  volumeMounts: []
  # A label selector. Only matching QueueAutoscalers and Idlers are served, so
  # that two releases can share a namespace.
  selector: ""
  # The Prometheus that answers every query. Give a URL that holds a password as
  # {secretKeyRef: {name: …, key: …}}.
  prometheusUrl: ""
  # Namespaces whose autoscalers and Idlers may run queries, and so read all that this
  # Prometheus holds. The default is the release's own, and a list replaces it. ["*"] is all.
  prometheusNamespaces: []
  # Credentials, headers and TLS for it.
  prometheusConfig:
    # A Secret whose key http-config.yaml has them, in the format of Prometheus's own
    # http_config. Its other keys are files beside it.
    secretName: ""
    # Let EKS give the scaler the service account's AWS identity, for a sigv4 block in that file.
    awsIdentity: false
  # The read-only status page, beside the scaler's metrics. true serves it to port-forwards and
  # to callers who log in through webConfig, open to all who reach the port, and false to nobody.
  statusPage: true
  # Let autoscalers start Jobs from suspended CronJobs. The right to create Jobs is
  # as strong as reading the Secrets of the namespaces that the scaler serves.
  jobs: false
  # Kinds to scale beside Deployments, StatefulSets and ReplicaSets, as
  # [{apiGroup: argoproj.io, resource: rollouts}].
  extraKinds: []
  # Fields that an Idler may set. The scaler gets the right to patch these kinds.
  idlerFields:
    - {apiGroup: batch, kind: CronJob, resource: cronjobs, path: /spec/suspend}

wakeOnRequest:
  # Let Idlers hold the callers of sleeping Services. The scaler then listens on ports
  # 10000 to 19999, and may write EndpointSlices in the namespaces that it serves.
  enabled: false
  # With networkPolicy, the peers that may reach those ports: by default every pod.
  from:
    - namespaceSelector: {}

evictionGuard:
  # Make drains wait for busy workers, and give the others time to finish. It takes a
  # MutatingWebhookConfiguration, and the API server must reach the pod's port 9483.
  enabled: false

serviceAccount:
  # false uses an account that exists.
  create: true
  # The default is the release's full name.
  name: ""
  # Cloud identity, such as eks.amazonaws.com/role-arn.
  annotations: {}

rbac:
  # false leaves Roles and bindings to you.
  create: true
  # Add Weir's kinds to the built-in view, edit and admin roles. It takes three
  # ClusterRoles, so turn it off where the installer's rights end at a namespace.
  aggregate: true

# Labels for every object.
commonLabels: {}
# Labels for the pods.
podLabels: {}
# Annotations for the pods.
podAnnotations: {}
# The pod's security context. On OpenShift set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
# Both containers' security context.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# Volumes for the containers' volumeMounts.
extraVolumes: []
# A class above the workers' keeps them from evicting their own scaler.
priorityClassName: ""
# Labels that the pods' nodes must have.
nodeSelector: {}
# Taints that the pods accept.
tolerations: []
# The pods' affinity.
affinity: {}
# With two or more replicas, the default spreads them over nodes and zones where it can.
topologySpreadConstraints: []

webConfig:
  # A Secret whose key web-config.yaml turns on TLS or basic auth for both metrics
  # ports, in the Prometheus exporter-toolkit's format. Its other keys are files beside it.
  secretName: ""

service:
  # Annotations for the Service, which has the ports exporter (9480) and scaler (9482).
  annotations: {}
  # Add prometheus.io/scrape, for a Prometheus that finds Services by it.
  scrapeAnnotations: false

serviceMonitor:
  # Needs the Prometheus Operator.
  enabled: false
  # Labels that your Prometheus selects monitors by.
  labels: {}
  # How often to scrape. A scrape reads memory and never calls a broker.
  interval: 15s
  # More fields for both endpoints, such as scheme, tlsConfig or relabelings.
  endpoint: {}

prometheusRule:
  # The alerts of files/alerts.yaml. Needs the Prometheus Operator.
  enabled: false
  # Labels that your Prometheus selects rules by.
  labels: {}
  # Labels for every alert, to route by.
  alertLabels: {}
  # Names of alerts to leave out.
  disabled: []

dashboard:
  # A ConfigMap with files/dashboard.json, for Grafana's sidecar to load.
  enabled: false
  # Labels that the sidecar selects by.
  labels: {grafana_dashboard: "1"}
  # Annotations, such as the sidecar's folder.
  annotations: {}

networkPolicy:
  # Limit who reaches the metrics ports and the status page.
  enabled: false
  # The peers that may: by default the release's namespace and one named monitoring.
  from:
    - podSelector: {}
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  # Egress rules. Empty leaves egress open. Rules must allow DNS, the API server,
  # the brokers, Prometheus, the workers' busy probes and the pods of wakeOnRequest.
  egress: []

podDisruptionBudget:
  # With two or more replicas, let a drain take one at a time.
  enabled: true
