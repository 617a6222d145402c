package importer

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
)

// maxQueues is the API's limit on the queues of one autoscaler.
const maxQueues = 32

// conversion converts one autoscaler. It collects errors instead of stopping
// at the first, so that the user sees them all at once.
type conversion struct {
	source  Object
	catalog catalog
	options Options

	labels, annotations map[string]string

	result v1alpha1.QueueAutoscaler
	// cronJob is the target, where the source held a template of its own.
	cronJob *batchv1.CronJob
	// queues get their names only when all of the input is converted.
	queues []queue
	// backlogs are the triggers that size by a queue.
	backlogs []backlogTrigger
	// awsKeys and prometheusServer are what this autoscaler needs of settings that the whole release shares.
	awsKeys          map[string]setting
	prometheusServer prometheusServer

	// mayIdle means that the source can scale to zero.
	mayIdle bool

	usedAnnotations []string
	notes, failures []string
}

func (c *conversion) note(format string, args ...any) { appendOnce(&c.notes, format, args) }

func (c *conversion) fail(format string, args ...any) { appendOnce(&c.failures, format, args) }

func appendOnce(list *[]string, format string, args []any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(*list, text) {
		*list = append(*list, text)
	}
}

// leaveOut names each of the fields under path.
func leaveOut[V any](c *conversion, path string, fields map[string]V) {
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		c.note("%s%s: no equivalent; left out", path, field)
	}
}

// decodeSpec decodes the labels and annotations too.
func (c *conversion) decodeSpec(spec any) bool {
	if err := cmp.Or(c.source.Metadata.Labels.Decode(&c.labels), c.source.Metadata.Annotations.Decode(&c.annotations)); err != nil {
		c.fail("metadata: %v", yamlError(err))
	}
	if err := c.source.Spec.Decode(spec); err != nil {
		c.fail("spec: %v", yamlError(err))
	}
	return len(c.failures) == 0
}

// number reads a field that is at least 0, and returns fallback if it is unset.
func (c *conversion) number(field, text string, fallback float64) float64 {
	if text = strings.TrimSpace(text); text == "" {
		return fallback
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || n < 0 || n > math.MaxInt32 {
		c.fail("%s: expected a number from 0 to %d", field, math.MaxInt32)
		return fallback
	}
	return n
}

func (c *conversion) count(field, text string, fallback int32) int32 {
	n := c.number(field, text, float64(fallback))
	if n != math.Trunc(n) {
		c.fail("%s: expected a whole number", field)
	}
	return int32(n)
}

func (c *conversion) require(field, text string) string {
	if strings.TrimSpace(text) == "" {
		c.fail("%s: missing", field)
	}
	return text
}

func seconds(n int32) *v1alpha1.Duration { return v1alpha1.NewDuration(time.Duration(n) * time.Second) }

func (c *conversion) addQueue(q queue) {
	if !slices.ContainsFunc(c.queues, q.same) {
		c.queues = append(c.queues, q)
	}
}

// finish adds the metadata, and checks what the API server and the scaler would.
func (c *conversion) finish() {
	if len(c.failures) > 0 {
		return
	}
	c.copyMetadata()
	c.noteProtection()
	spec := &c.result.Spec
	spec.DryRun = c.options.DryRun
	target := &spec.ScaleTargetRef
	target.APIVersion, target.Kind = cmp.Or(target.APIVersion, "apps/v1"), cmp.Or(target.Kind, "Deployment")

	c.checkName("metadata.name", c.result.Name, validation.IsDNS1123Subdomain)
	c.checkName("the target's name", target.Name, validation.IsDNS1123Subdomain)
	c.checkName("the target's kind", strings.ToLower(target.Kind), validation.IsDNS1035Label)
	if c.result.Namespace != "" {
		c.checkName("metadata.namespace", c.result.Namespace, validation.IsDNS1123Label)
	}
	if len(c.queues) > maxQueues {
		c.fail("it has %d queues, and an autoscaler takes at most %d", len(c.queues), maxQueues)
	}
	if _, err := policy.New(*spec); err != nil {
		for line := range strings.Lines(err.Error()) {
			c.fail("the QueueAutoscaler would be invalid: %s", strings.TrimSpace(line))
		}
	}
}

func (c *conversion) checkName(field, name string, check func(string) []string) {
	if len(check(name)) > 0 {
		c.fail("%s: expected a Kubernetes name, of lower-case letters, digits and '-'", field)
	}
}

// ownerLabels start the labels by which a tool would take the new object for
// its own, and prune it.
var ownerLabels = []string{
	"app.kubernetes.io/managed-by", "app.kubernetes.io/instance", "applyset.kubernetes.io/", "argocd.argoproj.io/",
	"helm.sh/", "helm.toolkit.fluxcd.io/", "kustomize.toolkit.fluxcd.io/", "scaledobject.keda.sh/",
}

// copyMetadata copies no annotation, since several tools keep the whole source
// in one, password and all.
func (c *conversion) copyMetadata() {
	from := c.source.Metadata
	c.result.TypeMeta = metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "QueueAutoscaler"}
	c.result.ObjectMeta = metav1.ObjectMeta{Name: from.Name, Namespace: from.Namespace, Labels: map[string]string{}}
	var labels, annotations []string
	for _, key := range slices.Sorted(maps.Keys(c.labels)) {
		if slices.ContainsFunc(ownerLabels, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			labels = append(labels, key)
		} else {
			c.result.Labels[key] = c.labels[key]
		}
	}
	for _, key := range slices.Sorted(maps.Keys(c.annotations)) {
		if key != "kubectl.kubernetes.io/last-applied-configuration" && !slices.Contains(c.usedAnnotations, key) {
			annotations = append(annotations, key)
		}
	}
	if len(labels) > 0 {
		c.note("metadata.labels: left out, since they tell a tool that it owns the object: %s", strings.Join(labels, ", "))
	}
	if len(annotations) > 0 {
		c.note("metadata.annotations: left out: %s", strings.Join(annotations, ", "))
	}
	// A field here is most often one of the spec's, indented too little.
	misplaced := maps.Clone(c.source.Rest)
	delete(misplaced, "status")
	leaveOut(c, "", misplaced)
}
