package settings

import (
	"cmp"
	"slices"
)

// Variables that configure a whole program.
const (
	MetricsAddress = "WEIR_METRICS_ADDRESS"
	WatchAddress   = "WEIR_WATCH_ADDRESS"
	WebConfigFile  = "WEIR_WEB_CONFIG_FILE"
	LogLevel       = "WEIR_LOG_LEVEL"
	LogFormat      = "WEIR_LOG_FORMAT"

	ScalerNamespaces = "WEIR_NAMESPACES"
	PrometheusURL    = "WEIR_PROMETHEUS_URL"
	ScalerName       = "WEIR_NAME"
	PodNamespace     = "WEIR_POD_NAMESPACE"
	Selector         = "WEIR_SELECTOR"
	StatusPage       = "WEIR_STATUS_PAGE"
	IdlerFields      = "WEIR_IDLER_FIELDS"
)

// DefaultWatchAddress is where the exporter serves its stream and the scaler finds it.
const DefaultWatchAddress = "127.0.0.1:9481"

var globals = []string{
	MetricsAddress, WatchAddress, WebConfigFile, LogLevel, LogFormat,
	ScalerNamespaces, PrometheusURL, ScalerName, PodNamespace, Selector, StatusPage, IdlerFields,
}

// Suffix ends the name of a variable that belongs to one queue or broker.
type Suffix string

// The exporter's suffixes.
const (
	URL               Suffix = "URL"
	Username          Suffix = "USERNAME"
	Password          Suffix = "PASSWORD"
	PollInterval      Suffix = "POLL_INTERVAL"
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

	Token       Suffix = "TOKEN"
	NKey        Suffix = "NKEY"
	Credentials Suffix = "CREDENTIALS"
	InboxPrefix Suffix = "INBOX_PREFIX"
	InstantWake Suffix = "INSTANT_WAKE"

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
	MaxScaleUp              Suffix = "MAX_SCALE_UP"
	ScaleDownDelay          Suffix = "SCALE_DOWN_DELAY"
	IdleAfter               Suffix = "IDLE_AFTER"
	WarmUp                  Suffix = "WARM_UP"
	FallbackReplicas        Suffix = "FALLBACK_REPLICAS"
	FallbackAfter           Suffix = "FALLBACK_AFTER"
	Paused                  Suffix = "PAUSED"
	PausedReplicas          Suffix = "PAUSED_REPLICAS"
	DryRun                  Suffix = "DRY_RUN"
	BusyProbePath           Suffix = "BUSY_PROBE_PATH"
	BusyProbePort           Suffix = "BUSY_PROBE_PORT"
	MaxBusyWait             Suffix = "MAX_BUSY_WAIT"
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

// Entry is one row of the table of suffixes.
type Entry struct {
	Suffix  Suffix
	Program Program
	// Only is the one kind that takes the suffix. Empty means both.
	Only Kind
	// Secret values are never printed, and have a _FILE form.
	Secret bool
}

const fileSuffix = "_FILE"

// IgnoredAMQPParameters are those that a URL shared with workers may carry.
func IgnoredAMQPParameters() []string {
	return []string{"heartbeat", "connection_timeout", "channel_max", "frame_max"}
}

// Table returns every suffix that either program knows.
func Table() []Entry {
	var table []Entry
	add := func(like Entry, suffixes ...Suffix) {
		for _, like.Suffix = range suffixes {
			table = append(table, like)
		}
	}
	add(Entry{Program: Exporter, Secret: true},
		URL, Username, Password, TLSCA, TLSCert, TLSKey, ManagementURL, Token, NKey, Credentials, RoleExternalID)
	add(Entry{Program: Exporter},
		PollInterval, RequestsPerSecond, Namespaces, TLSServerName, TLSInsecureSkipVerify,
		Vhost, InboxPrefix, InstantWake, CloudWatch, RoleARN)
	add(Entry{Program: Exporter, Only: Broker}, Discover, DiscoverLimit)
	add(Entry{Program: Scaler, Only: Queue},
		Target, MinReplicas, MaxReplicas, TargetWait, TargetMessagesPerWorker, SecondsToProcessOneJob,
		Concurrency, MaxDisruption, DisruptionWindow, MaxScaleUp, ScaleDownDelay, IdleAfter, WarmUp,
		FallbackReplicas, FallbackAfter, Paused, PausedReplicas, DryRun, BusyProbePath, BusyProbePort, MaxBusyWait)
	return table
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
