package settings

import (
	"cmp"
	"slices"
)

// Entry is one row of the table of suffixes. The chart's schema and the tables
// in docs/configuration.md are made from these rows by `make generate`.
type Entry struct {
	Suffix  Suffix
	Program Program
	// Only is the one kind that takes the suffix. Empty means both.
	Only Kind
	// Secret values are never printed, and have a _FILE form.
	Secret bool
	// Type names a definition in the chart's schema, such as duration.
	Type string
	// Parent is the object that holds the setting in the chart and in a spec, if any.
	Parent string
	// Required settings must be there if their Parent is.
	Required bool
	// For, Default and Meaning are Markdown. The scaler's settings are described with the spec's fields.
	For, Default, Meaning string
}

// Table returns every suffix that either program knows.
func Table() []Entry {
	table := slices.Clone(exporterTable)
	for i := range table {
		table[i].Program = Exporter
	}
	for _, entry := range scalerTable {
		entry.Program, entry.Only = Scaler, Queue
		table = append(table, entry)
	}
	return table
}

const (
	rabbitMQ = "RabbitMQ"
	nats     = "NATS"
	sqs      = "SQS"
	redis    = "Redis"
	http     = "HTTP"
	ownLogin = "All but SQS and Beanstalkd"
)

var exporterTable = []Entry{
	{Suffix: URL, Type: "text", Secret: true, Default: "required", Meaning: "See [RabbitMQ](rabbitmq.md), [NATS](nats.md), [SQS](sqs.md), [Redis](redis.md), [Beanstalkd](beanstalkd.md), [Kafka](kafka.md), [PostgreSQL](postgres.md) and [HTTP](http.md)"},
	{Suffix: PollInterval, Type: "duration", Default: "`4s`; SQS `10s`", Meaning: "Time between reads of a queue at rest, from `50ms`. See [polling](exporter.md#polling)"},
	{Suffix: DormantAfter, Type: "duration", Default: "`10m`", Meaning: "How long a sleeping queue is polled at its fastest. See [polling](exporter.md#polling)"},
	{Suffix: RequestsPerSecond, Type: "number", Default: "1000; SQS 200", Meaning: "The connection's budget. Where several set it, the lowest holds"},
	{Suffix: Namespaces, Type: "nonEmptyList", Default: "all", Meaning: "The namespaces whose autoscalers may use the queue, or the broker's queues"},
	{Suffix: Discover, Type: "list", Only: Broker, Default: "none", Meaning: "Globs for the queues to export. See [discovery](exporter.md#discovery)"},
	{Suffix: DiscoverLimit, Type: "count", Only: Broker, Default: "10000; SQS 1000", Meaning: "The most queues that discovery exports"},

	{Suffix: Username, Type: "text", Secret: true, For: ownLogin, Default: "from the URL", Meaning: "Needs no escaping"},
	{Suffix: Password, Type: "text", Secret: true, For: ownLogin, Default: "from the URL", Meaning: "Needs no escaping"},
	{Suffix: TLSCA, Type: "text", Secret: true, For: ownLogin, Default: "the system's", Meaning: "Authorities to trust, as PEM"},
	{Suffix: TLSCert, Type: "text", Secret: true, For: ownLogin, Default: "none", Meaning: "A client certificate, as PEM"},
	{Suffix: TLSKey, Type: "text", Secret: true, For: ownLogin, Default: "none", Meaning: "Its key, as PEM"},
	{Suffix: TLSServerName, Type: "text", For: ownLogin, Default: "the URL's host", Meaning: "The name that the server's certificate must have"},
	{Suffix: TLSInsecureSkipVerify, Type: "switch", For: ownLogin, Default: "`false`", Meaning: "Accept any server certificate"},

	{Suffix: ManagementURL, Type: "switchOrText", Secret: true, For: rabbitMQ, Default: "the same host on 15672, or 15671 with TLS", Meaning: "The management API, or `off`"},
	{Suffix: Vhost, Type: "text", For: rabbitMQ, Default: "the URL's", Meaning: "Another virtual host, for a URL that is kept in a shared Secret"},
	{Suffix: Vhosts, Type: "list", Only: Broker, For: rabbitMQ, Default: "none", Meaning: "[The virtual hosts that autoscalers may name](teams.md#a-virtual-host-for-each-team)"},

	{Suffix: Token, Type: "text", Secret: true, For: nats + ", " + http, Default: "none", Meaning: "A token"},
	{Suffix: NKey, Type: "text", Secret: true, For: nats, Default: "none", Meaning: "An NKey seed"},
	{Suffix: Credentials, Type: "text", Secret: true, For: nats, Default: "none", Meaning: "The text of a `.creds` file"},
	{Suffix: InboxPrefix, Type: "text", For: nats, Default: "`_INBOX`", Meaning: "Where replies come"},
	{Suffix: InstantWake, Type: "switch", For: nats + ", " + redis, Default: "NATS `false`; Redis `true`", Meaning: "Wake on the first message without waiting for a poll, on [NATS](nats.md#instant-wake-up) or [Redis](redis.md#instant-wake-up)"},

	{Suffix: SentinelUser, Type: "text", Secret: true, For: redis, Default: "none", Meaning: "The user on the Sentinels"},
	{Suffix: SentinelPass, Type: "text", Secret: true, For: redis, Default: "the server's, if that has no user", Meaning: "The password of the Sentinels"},
	{Suffix: ReadPayloads, Type: "switch", For: redis, Default: "where they are known to be small", Meaning: "[Look into jobs](redis.md#payloads) for what no key tells"},

	{Suffix: Query, Type: "text", Secret: true, For: "PostgreSQL", Default: "required", Meaning: "[The SQL that counts the jobs](postgres.md#the-query)"},

	{Suffix: ReadyField, Type: "text", Only: Queue, For: http, Default: "required", Meaning: "[Where the answer has](http.md#fields) the waiting messages"},
	{Suffix: InFlightField, Type: "text", Only: Queue, For: http, Default: "none", Meaning: "Where it has those being worked on"},
	{Suffix: HTTPConfig, Type: "text", Only: Queue, Secret: true, For: http, Default: "none", Meaning: "[Headers, OAuth 2 or a proxy](http.md#logging-in), as Prometheus's `http_config`"},

	{Suffix: CloudWatch, Type: "switch", For: sqs, Default: "for queues that are named or scaled", Meaning: "Fetch throughput, age and idle workers, [at a cost](sqs.md#cost)"},
	{Suffix: RoleARN, Type: "text", For: sqs, Default: "none", Meaning: "A role to assume"},
	{Suffix: RoleExternalID, Type: "text", Secret: true, For: sqs, Default: "none", Meaning: "The external ID that the role asks for"},
}

var scalerTable = []Entry{
	{Suffix: Target, Type: "text"},
	{Suffix: MinReplicas, Type: "count"},
	{Suffix: MaxReplicas, Type: "count"},
	{Suffix: TargetWait, Type: "duration"},
	{Suffix: TargetMessagesPerWorker, Type: "count"},
	{Suffix: SecondsToProcessOneJob, Type: "number"},
	{Suffix: Concurrency, Type: "count"},
	{Suffix: MaxDisruption, Type: "countOrShare"},
	{Suffix: DisruptionWindow, Type: "duration"},
	{Suffix: ScaleUpWindow, Type: "duration"},
	{Suffix: MaxScaleUp, Type: "countOrShare"},
	{Suffix: MaxScaleDown, Type: "countOrShare"},
	{Suffix: StabilizationWindow, Type: "duration"},
	{Suffix: ScaleDownDelay, Type: "duration"},
	{Suffix: IdleAfter, Type: "duration"},
	{Suffix: WarmUp, Type: "duration"},
	{Suffix: FallbackReplicas, Type: "count", Parent: "fallback", Required: true},
	{Suffix: FallbackAfter, Type: "duration", Parent: "fallback"},
	{Suffix: Paused, Type: "switch"},
	{Suffix: PausedReplicas, Type: "count"},
	{Suffix: DryRun, Type: "switch"},
	{Suffix: BusyProbePath, Type: "text", Parent: "busyProbe", Required: true},
	{Suffix: BusyProbePort, Type: "text", Parent: "busyProbe", Required: true},
	{Suffix: BusyProbeMetric, Type: "text", Parent: "busyProbe"},
	{Suffix: MaxBusyWait, Type: "duration"},
	{Suffix: ExcludeInFlight, Type: "switch"},
	{Suffix: BudgetName, Type: "text", Parent: "budget", Required: true},
	{Suffix: BudgetCost, Type: "count", Parent: "budget"},
	{Suffix: ReplicasOnDelete, Type: "count"},
}

// Global is a variable that configures a whole program. Default and Meaning are Markdown.
type Global struct {
	Variable string
	// Program is the only one that reads it. Empty means both.
	Program          Program
	Default, Meaning string
}

// Globals returns every variable that belongs to no queue or broker.
func Globals() []Global {
	return []Global{
		{MetricsAddress, "", "exporter `:9480`, scaler `:9482`", "Serves `/metrics`, `/healthz` and `/readyz`"},
		{WatchAddress, "", "`" + DefaultWatchAddress + "`", "Where the exporter serves its stream and the scaler finds it. It has no TLS or login, so keep it on loopback. A bare port means `127.0.0.1`, and the exporter warns of any address beyond loopback"},
		{WebConfigFile, "", "none", "TLS and basic authentication for the metrics address, in the format of the Prometheus exporter toolkit. It covers the probes too"},
		{LogLevel, "", "`info`", "`debug`, `info`, `warn` or `error`"},
		{LogFormat, "", "`text`", "`text` or `json`"},
		{PodNamespace, Scaler, "the context's or the pod's", "Its own namespace"},
		{ScalerNamespaces, Scaler, "its own", "Namespaces whose objects it runs, or `*`"},
		{Selector, Scaler, "all", "Label selector of the objects that it runs"},
		{ScalerName, Scaler, "`weir`", "Name of its Lease, its Deployment and, with `-state`, its ConfigMap. Scalers that share it elect one leader"},
		{PrometheusURL, Scaler, "none", "Where `signals`, [queues from queries](prometheus.md) and an Idler's `idleWhen` are queried"},
		{PrometheusConfigFile, Scaler, "none", "[Credentials, headers and TLS](prometheus.md#logging-in) for it"},
		{PrometheusNamespaces, Scaler, "its own", "[Namespaces whose objects may run queries](prometheus.md#who-may-query), or `*`"},
		{StatusPage, Scaler, "`true`", "[Who sees the status page](status-page.md#who-can-see-it): `true` for port-forwards and callers who log in, `open` for all, `false` for nobody"},
		{WakeAddresses, Scaler, "none", "The pod's own IP addresses. They turn on [`wakeOnRequest`](wake-on-request.md)"},
		{WakeRole, Scaler, "none", "The Role in each served namespace, or the ClusterRole, that owns Weir's EndpointSlices. Without it their Idlers do"},
		{EvictionAddress, Scaler, "none", "Where [the eviction guard](evictions.md) listens, such as `:9483`"},
		{EvictionCertDir, Scaler, "none", "The directory of its `tls.crt` and `tls.key`"},
		{IdlerFields, Scaler, "`CronJob.batch:/spec/suspend`", "[The fields that an Idler may set](idler.md#field-targets), or `none`"},
	}
}

// spelling is one way for a variable to end: a suffix, or its _FILE form.
type spelling struct {
	Entry
	ending string
}

// spellings are sorted longest first, which is the order to match them in.
var spellings = func() []spelling {
	var all []spelling
	for _, entry := range Table() {
		all = append(all, spelling{entry, "_" + string(entry.Suffix)})
		if entry.Secret {
			all = append(all, spelling{entry, "_" + string(entry.Suffix) + fileSuffix})
		}
	}
	slices.SortStableFunc(all, func(a, b spelling) int { return cmp.Compare(len(b.ending), len(a.ending)) })
	return all
}()
