package settings

// Variables that configure a whole program.
const (
	MetricsAddress = "WEIR_METRICS_ADDRESS"
	WatchAddress   = "WEIR_WATCH_ADDRESS"
	WebConfigFile  = "WEIR_WEB_CONFIG_FILE"
	LogLevel       = "WEIR_LOG_LEVEL"
	LogFormat      = "WEIR_LOG_FORMAT"

	ScalerNamespaces     = "WEIR_NAMESPACES"
	PrometheusURL        = "WEIR_PROMETHEUS_URL"
	PrometheusConfigFile = "WEIR_PROMETHEUS_CONFIG_FILE"
	PrometheusNamespaces = "WEIR_PROMETHEUS_NAMESPACES"
	ScalerName           = "WEIR_NAME"
	PodNamespace         = "WEIR_POD_NAMESPACE"
	Selector             = "WEIR_SELECTOR"
	StatusPage           = "WEIR_STATUS_PAGE"
	WakeAddresses        = "WEIR_WAKE_ADDRESSES"
	WakeRole             = "WEIR_WAKE_ROLE"
	EvictionAddress      = "WEIR_EVICTION_ADDRESS"
	EvictionCertDir      = "WEIR_EVICTION_CERT_DIR"
	IdlerFields          = "WEIR_IDLER_FIELDS"
)

// DefaultWatchAddress is where the exporter serves its stream and the scaler finds it.
const DefaultWatchAddress = "127.0.0.1:9481"

// Suffix ends the name of a variable that belongs to one queue or broker.
type Suffix string

// The exporter's suffixes.
const (
	URL               Suffix = "URL"
	Username          Suffix = "USERNAME"
	Password          Suffix = "PASSWORD"
	PollInterval      Suffix = "POLL_INTERVAL"
	DormantAfter      Suffix = "DORMANT_AFTER"
	RequestsPerSecond Suffix = "REQUESTS_PER_SECOND"
	Namespaces        Suffix = "NAMESPACES"
	Discover          Suffix = "DISCOVER"
	DiscoverLimit     Suffix = "DISCOVER_LIMIT"

	TLSCA                 Suffix = "TLS_CA"
	TLSCert               Suffix = "TLS_CERT"
	TLSKey                Suffix = "TLS_KEY"
	TLSServerName         Suffix = "TLS_SERVER_NAME"
	TLSInsecureSkipVerify Suffix = "TLS_INSECURE_SKIP_VERIFY"

	ManagementURL Suffix = "MANAGEMENT_URL"
	Vhost         Suffix = "VHOST"
	Vhosts        Suffix = "VHOSTS"

	Token       Suffix = "TOKEN"
	NKey        Suffix = "NKEY"
	Credentials Suffix = "CREDENTIALS"
	InboxPrefix Suffix = "INBOX_PREFIX"
	InstantWake Suffix = "INSTANT_WAKE"

	// These two are named as Sentinel names them. A queue called x-sentinel may have a _PASSWORD.
	SentinelUser Suffix = "SENTINEL_USER"
	SentinelPass Suffix = "SENTINEL_PASS"
	ReadPayloads Suffix = "READ_PAYLOADS"

	Query Suffix = "QUERY"

	ReadyField    Suffix = "READY_FIELD"
	InFlightField Suffix = "IN_FLIGHT_FIELD"
	HTTPConfig    Suffix = "HTTP_CONFIG"

	CloudWatch     Suffix = "CLOUDWATCH"
	RoleARN        Suffix = "ROLE_ARN"
	RoleExternalID Suffix = "ROLE_EXTERNAL_ID"
)

// The scaler's suffixes.
const (
	Target                  Suffix = "TARGET"
	MinReplicas             Suffix = "MIN_REPLICAS"
	MaxReplicas             Suffix = "MAX_REPLICAS"
	TargetWait              Suffix = "TARGET_WAIT"
	TargetMessagesPerWorker Suffix = "TARGET_MESSAGES_PER_WORKER"
	SecondsToProcessOneJob  Suffix = "SECONDS_TO_PROCESS_ONE_JOB"
	Concurrency             Suffix = "CONCURRENCY"
	MaxDisruption           Suffix = "MAX_DISRUPTION"
	DisruptionWindow        Suffix = "DISRUPTION_WINDOW"
	ScaleUpWindow           Suffix = "SCALE_UP_WINDOW"
	MaxScaleUp              Suffix = "MAX_SCALE_UP"
	MaxScaleDown            Suffix = "MAX_SCALE_DOWN"
	StabilizationWindow     Suffix = "STABILIZATION_WINDOW"
	ScaleDownDelay          Suffix = "SCALE_DOWN_DELAY"
	IdleAfter               Suffix = "IDLE_AFTER"
	WarmUp                  Suffix = "WARM_UP"
	FallbackReplicas        Suffix = "FALLBACK_REPLICAS"
	FallbackAfter           Suffix = "FALLBACK_AFTER"
	Paused                  Suffix = "PAUSED"
	PausedReplicas          Suffix = "PAUSED_REPLICAS"
	DryRun                  Suffix = "DRY_RUN"
	BusyProbePath           Suffix = "BUSY_PROBE_PATH"
	BusyProbeMetric         Suffix = "BUSY_PROBE_METRIC"
	BusyProbePort           Suffix = "BUSY_PROBE_PORT"
	MaxBusyWait             Suffix = "MAX_BUSY_WAIT"
	ExcludeInFlight         Suffix = "EXCLUDE_IN_FLIGHT"
	BudgetName              Suffix = "BUDGET_NAME"
	BudgetCost              Suffix = "BUDGET_COST"
	ReplicasOnDelete        Suffix = "REPLICAS_ON_DELETE"
)

// Program is one of Weir's two binaries.
type Program string

// The programs that read settings.
const (
	Exporter Program = "exporter"
	Scaler   Program = "scaler"
)

// Kind says what a group of variables describes.
type Kind string

// The kinds, as they are spelled in a variable's name.
const (
	Queue  Kind = "QUEUE"
	Broker Kind = "BROKER"
)

func (k Kind) prefix() string { return "WEIR_" + string(k) + "_" }

const fileSuffix = "_FILE"

// IgnoredAMQPParameters are those that a URL shared with workers may carry.
func IgnoredAMQPParameters() []string {
	return []string{"heartbeat", "connection_timeout", "channel_max", "frame_max"}
}

// PostgresParameters are those of libpq that a URL may carry. The last two are ignored.
func PostgresParameters() []string {
	return []string{"sslmode", "sslnegotiation", "channel_binding", "target_session_attrs", "connect_timeout", "application_name"}
}
