package reading

// Reason sorts failed reads by remedy. It is fit for a Kubernetes condition.
type Reason string

// Why a queue has no reading.
const (
	// ReasonPending: no read has finished yet.
	ReasonPending Reason = "AwaitingReading"
	// ReasonNotConfigured: the exporter was given no such queue or broker.
	ReasonNotConfigured Reason = "QueueNotConfigured"
	// ReasonNotFound: the broker has no such queue, stream or consumer.
	ReasonNotFound Reason = "QueueNotFound"
	// ReasonDenied: the broker refused the credentials or the request.
	ReasonDenied Reason = "BrokerAccessDenied"
	// ReasonUnreachable: the broker cannot be reached or did not answer in time.
	ReasonUnreachable Reason = "BrokerUnreachable"
	// ReasonThrottled: the broker asked for fewer requests.
	ReasonThrottled Reason = "BrokerThrottled"
	// ReasonUnavailable: the broker answered, but has no count to trust just now.
	ReasonUnavailable Reason = "QueueUnavailable"
	// ReasonUnsupported: the queue is of a kind that has no backlog.
	ReasonUnsupported Reason = "QueueUnsupported"
	// ReasonQueryFailed: Prometheus or PostgreSQL gave no number for a queue, or none to trust.
	ReasonQueryFailed Reason = "QueryFailed"
	// ReasonStale: the last reading is too old and the next has not come.
	ReasonStale Reason = "ReadingStale"
	// ReasonExporterDown: the scaler has lost the exporter's stream.
	ReasonExporterDown Reason = "ExporterUnreachable"
	// ReasonNamespaceDenied: the queue is reserved for other namespaces.
	ReasonNamespaceDenied Reason = "QueueNotAllowed"
	// ReasonTooManyQueues: the namespace has used its share of the queues that one scaler can follow.
	ReasonTooManyQueues Reason = "TooManyQueues"
)

// Problem says why a read failed. Its text holds no secret.
type Problem struct { //nolint:errname // It is part of a reading first, and an error second.
	Reason  Reason `json:"reason"`
	Message string `json:"message,omitempty"`
	// Remedy is what the user can do about it. Like Message, it is a clause
	// and not a sentence.
	Remedy string `json:"remedy,omitempty"`
}

// Advice returns the message and then the remedy.
func (p Problem) Advice() string {
	if p.Remedy == "" {
		return p.Message
	}
	return p.Message + "; " + p.Remedy
}

// Error makes a Problem an error, so that a source can return one.
func (p Problem) Error() string { return p.Message }
