// Package importer converts KEDA ScaledObjects and ScaledJobs, and Practo WorkerPodAutoScalers
// to QueueAutoscalers and the Helm values that go with them. It reads only the
// manifests that it is given.
//
// No password of a trigger may reach its output, so notes and errors name fields and
// never repeat an address or a parameter's value. A Job's template is copied as it is.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

// Options are the choices that the manifests leave open.
type Options struct {
	// Namespace is for objects that name none.
	Namespace string
	// NATSURL is the client address for every JetStream trigger.
	NATSURL string
	DryRun  bool
}

func (o Options) check() error {
	if o.Namespace != "" && len(validation.IsDNS1123Label(o.Namespace)) > 0 {
		return errors.New("--namespace: expected lower-case letters, digits and '-'")
	}
	if _, _, _, err := splitAddress(o.NATSURL, "nats", "tls"); o.NATSURL != "" && err != nil {
		return fmt.Errorf("--nats-url: %w", err)
	}
	return nil
}

// Result is a finished conversion.
type Result struct {
	Autoscalers []v1alpha1.QueueAutoscaler
	// CronJobs hold the templates of the ScaledJobs.
	CronJobs []batchv1.CronJob
	// Notes say what differs, what was left out and what the user must still do.
	Notes []Note
	// Failed counts the autoscalers of the input that were not converted.
	Failed int

	values helmValues
}

// Note is one thing to tell the user.
type Note struct{ About, Text string }

// Convert converts every autoscaler that it can. One that it cannot fails alone.
func Convert(objects []Object, options Options) (Result, error) {
	if err := options.check(); err != nil {
		return Result{}, err
	}
	objects = slices.Clone(objects)
	for i := range objects {
		objects[i].Metadata.Namespace = cmp.Or(objects[i].Metadata.Namespace, options.Namespace)
	}
	var (
		result    Result
		converted []*conversion
		known     = newCatalog(objects)
		taken     = claims{}
		ignored   = map[string]bool{}
		// prometheus is the first that names a server.
		prometheus *conversion
	)
	for _, object := range objects {
		convert := converterFor(object)
		if convert == nil {
			if !object.isReference() {
				ignored[object.Kind] = true
			}
			continue
		}
		c := &conversion{source: object, catalog: known, options: options}
		convert(c)
		c.finish()
		if asked := c.prometheusServer; asked.url != "" && prometheus != nil && asked != prometheus.prometheusServer {
			c.fail("it asks another Prometheus or tenant than %s does, and a release asks one; import it for a release of its own", prometheus.source)
		}
		taken.add(c)
		if len(c.failures) > 0 {
			result.Failed++
			for _, failure := range c.failures {
				result.Notes = append(result.Notes, Note{object.String(), "not converted: " + failure})
			}
			continue
		}
		converted = append(converted, c)
		if prometheus == nil && c.prometheusServer.url != "" {
			prometheus = c
		}
		for _, text := range c.notes {
			result.Notes = append(result.Notes, Note{object.String(), text})
		}
	}
	if len(converted)+result.Failed == 0 {
		return Result{}, errors.New("the input has no ScaledObject, ScaledJob or WorkerPodAutoScaler")
	}
	if len(ignored) > 0 {
		result.Notes = append(result.Notes, Note{"Input", "these kinds were passed over: " + strings.Join(slices.Sorted(maps.Keys(ignored)), ", ")})
	}
	result.assemble(converted)
	return result, nil
}

func converterFor(object Object) func(*conversion) {
	refuse := func(why string) func(*conversion) { return func(c *conversion) { c.fail("%s", why) } }
	switch {
	case object.Kind == "ScaledObject" && object.APIVersion == "keda.sh/v1alpha1":
		return (*conversion).scaledObject
	case object.Kind == "ScaledJob" && object.APIVersion == "keda.sh/v1alpha1":
		return (*conversion).scaledJob
	case object.Kind == "ScaledObject", object.Kind == "ScaledJob":
		return refuse("apiVersion: expected keda.sh/v1alpha1")
	case object.APIVersion == "keda.sh/v1alpha1" && object.Kind != kindAuth && object.Kind != kindClusterAuth:
		return refuse("kind: expected ScaledObject or ScaledJob")
	case !strings.EqualFold(object.Kind, "WorkerPodAutoScaler"):
		return nil
	case object.APIVersion == "k8s.practo.dev/v1", object.APIVersion == "k8s.practo.dev/v1alpha1":
		return (*conversion).workerPodAutoScaler
	}
	return refuse("apiVersion: expected k8s.practo.dev/v1 or k8s.practo.dev/v1alpha1")
}

// claims remembers which source took each name and each target.
type claims map[claim]Object

type claim struct {
	namespace, name string
	target          v1alpha1.TargetRef
}

func (taken claims) add(c *conversion) {
	if len(c.failures) > 0 {
		return
	}
	name := claim{namespace: c.result.Namespace, name: c.result.Name}
	if first, found := taken[name]; found {
		c.fail("%s, earlier in the input, has taken this name", first)
		return
	}
	target := claim{namespace: c.result.Namespace, target: c.result.Spec.ScaleTargetRef}
	if first, found := taken[target]; found {
		c.note("%s has the same target, and only the older of two autoscalers runs", first)
	}
	taken[name], taken[target] = c.source, c.source
}

// Manifests returns the CronJobs and the autoscalers as YAML documents.
func (r Result) Manifests() ([]byte, error) {
	var objects []any
	for _, cronJob := range r.CronJobs {
		objects = append(objects, cronJob)
	}
	for _, autoscaler := range r.Autoscalers {
		objects = append(objects, autoscaler)
	}
	documents := make([]string, len(objects))
	for i, object := range objects {
		document, err := yaml.Marshal(object)
		if err != nil {
			return nil, fmt.Errorf("writing the manifests: %w", err)
		}
		documents[i] = string(document)
	}
	return []byte(strings.Join(documents, "---\n")), nil
}

// ValuesHeader is the first line of the values. A file that has it may be replaced.
const ValuesHeader = "# Written by weir-scaler import, which overwrites it. Keep other values in another file."

// Values returns the Helm values as YAML.
func (r Result) Values() ([]byte, error) {
	document, err := yaml.Marshal(r.values)
	return append([]byte(ValuesHeader+"\n"), document...), err
}
