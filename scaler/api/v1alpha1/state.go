package v1alpha1

// An autoscaler from the environment has no object, so the scaler keeps its
// status in a ConfigMap.
const (
	// DeclaredPrefix starts the name of such an autoscaler. No object's name can
	// hold a colon, so the two kinds never collide.
	DeclaredPrefix = "env:"
	// StateSuffix follows the scaler's name in that of the ConfigMap.
	StateSuffix = "-state"
	// StateLabel is on the ConfigMap, with the scaler's field manager as its value.
	StateLabel = "app.kubernetes.io/managed-by"
)

// StateEntry is one value of the state ConfigMap. Its key is the autoscaler's
// name without DeclaredPrefix. Every later release must be able to read it.
//
// +kubebuilder:object:generate=false
type StateEntry struct {
	// APIVersion is the version of Status.
	APIVersion string `json:"apiVersion"`
	// Target is namespace/kind/name, as the environment spells it.
	Target string                `json:"target"`
	DryRun bool                  `json:"dryRun,omitempty"`
	Status QueueAutoscalerStatus `json:"status"`
}

// OnDeleteSuffix follows the scaler's name in that of a second ConfigMap. It says
// what to restore once an autoscaler has gone, which then needs no finalizer.
const OnDeleteSuffix = "-on-delete"

// OnDeleteKey names the one value of that ConfigMap's binaryData: a JSON array of entries, in gzip.
const OnDeleteKey = "entries.json.gz"

// OnDeleteEntry is one of those. Version 0.1.0 stored each as a value of data instead.
// Every later release must be able to read both.
//
// +kubebuilder:object:generate=false
type OnDeleteEntry struct {
	Namespace  string    `json:"namespace"`
	Autoscaler string    `json:"autoscaler"`
	Target     TargetRef `json:"target"`
	// TargetUID keeps a later workload of the same name from being restored.
	TargetUID string `json:"targetUID"`
	Replicas  int32  `json:"replicas"`
}
