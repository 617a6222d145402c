package importer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

// suppliedSecret is the Secret that the values expect for all that the input
// does not hold, or holds in the open.
const suppliedSecret = "weir-import"

// helmValues is the part of the chart's values that an import sets.
type helmValues struct {
	Queues     map[string]entry `json:"queues,omitempty"`
	Brokers    map[string]entry `json:"brokers,omitempty"`
	Namespaces []string         `json:"namespaces,omitempty"`
	Exporter   struct {
		Env []variable `json:"env,omitempty"`
	} `json:"exporter,omitzero"`
	Scaler struct {
		PrometheusURL        string      `json:"prometheusUrl,omitempty"`
		PrometheusNamespaces []string    `json:"prometheusNamespaces,omitempty"`
		Jobs                 bool        `json:"jobs,omitempty"`
		ExtraKinds           []extraKind `json:"extraKinds,omitempty"`
	} `json:"scaler,omitzero"`
}

// entry is a queue's or a broker's settings, by the chart's keys.
type entry map[string]value

// value is a setting in one of the chart's three forms.
type value struct {
	text string
	list []string
	from *reference
}

func (v value) MarshalJSON() ([]byte, error) {
	switch {
	case v.from != nil:
		return json.Marshal(v.from)
	case v.list != nil:
		return json.Marshal(v.list)
	}
	return json.Marshal(v.text)
}

type reference struct {
	Secret    keyRef `json:"secretKeyRef,omitzero"`
	ConfigMap keyRef `json:"configMapKeyRef,omitzero"`
}

type keyRef struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

type variable struct {
	Name      string     `json:"name"`
	ValueFrom *reference `json:"valueFrom"`
}

type extraKind struct {
	APIGroup string `json:"apiGroup"`
	Resource string `json:"resource"`
}

// assemble names the queues of all autoscalers, and writes the values.
func (r *Result) assemble(converted []*conversion) {
	awsKeys := r.pickAWSKeys(converted)
	queueHints, brokerHints, users := map[string]string{}, map[string]string{}, map[string][]string{}
	all := slices.Collect(maps.Values(awsKeys))
	for _, c := range converted {
		for _, q := range c.queues {
			hints, id := queueHints, q.entry()
			if q.onBroker != "" {
				hints = brokerHints
			}
			hints[id] = min(q.hint, cmp.Or(hints[id], q.hint))
			users[id] = append(users[id], c.result.Namespace)
			all = slices.AppendSeq(all, maps.Values(q.settings))
		}
	}
	queueNames, brokerNames, refs := assignNames(queueHints), assignNames(brokerHints), newReferences(all)

	r.values.Queues, r.values.Brokers = map[string]entry{}, map[string]entry{}
	var namespaces []string
	for _, c := range converted {
		for _, q := range c.queues {
			id := q.entry()
			entries, name, ref := r.values.Queues, queueNames[id], v1alpha1.QueueRef{Name: queueNames[id]}
			if q.onBroker != "" {
				entries, name, ref = r.values.Brokers, brokerNames[id], v1alpha1.QueueRef{Broker: brokerNames[id], Name: q.onBroker}
			}
			if entries[name] == nil {
				entries[name] = newEntry(q, distinct(users[id]), refs)
			}
			if usual := c.result.Spec.TargetMessagesPerWorker; usual != nil && q.perWorker > *usual {
				ref.TargetMessagesPerWorker = &q.perWorker
			}
			c.result.Spec.Queues = append(c.result.Spec.Queues, ref)
		}
		r.Autoscalers = append(r.Autoscalers, c.result)
		namespaces = append(namespaces, c.result.Namespace)
		if c.cronJob != nil {
			c.cronJob.Labels, c.cronJob.Spec.JobTemplate.Labels = c.result.Labels, c.result.Labels
			r.CronJobs, r.values.Scaler.Jobs = append(r.CronJobs, *c.cronJob), true
		} else {
			r.allowKind(c)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(awsKeys)) {
		r.values.Exporter.Env = append(r.values.Exporter.Env, variable{name, refs.to(awsKeys[name])})
	}
	r.allowQueries(converted)
	if r.values.Scaler.Jobs {
		r.advise("scaler.jobs lets the scaler create Jobs in the namespaces that it serves, which is as strong a right as reading their Secrets")
	}
	r.checkNATSServers(converted, brokerNames)
	namespaces = distinct(namespaces)
	if r.values.Namespaces = slices.DeleteFunc(slices.Clone(namespaces), func(name string) bool { return name == "" }); len(namespaces) > 1 && namespaces[0] == "" {
		r.advise("some objects name no namespace, so namespaces may lack theirs; give it with --namespace")
	}
	for _, text := range refs.advice() {
		r.advise(text)
	}
}

func (r *Result) advise(text string) { r.Notes = append(r.Notes, Note{"Helm values", text}) }

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// newEntry keeps a queue to the namespaces that could read it before.
func newEntry(q queue, namespaces []string, refs references) entry {
	e := entry{}
	for key, s := range q.settings {
		switch {
		case !s.isSet():
		case s.text != "":
			e[key] = value{text: s.text}
		case key == "roleArn" || key == "vhost":
			e[key] = value{from: refs.to(s)}
		default:
			// As a file it follows a rotated Secret with no restart, as KEDA did.
			e[key+"File"] = value{from: refs.to(s)}
		}
	}
	if !slices.Contains(namespaces, "") {
		e["namespaces"] = value{list: namespaces}
	}
	return e
}

// pickAWSKeys returns the first set of keys, since the AWS SDK takes one.
func (r *Result) pickAWSKeys(converted []*conversion) map[string]setting {
	readers := slices.DeleteFunc(slices.Clone(converted), func(c *conversion) bool { return c.awsKeys == nil })
	first := slices.IndexFunc(readers, func(c *conversion) bool { return len(c.awsKeys) > 0 })
	if first < 0 {
		if len(readers) > 0 {
			r.advise("give Weir an AWS identity that may read the SQS queues, in serviceAccount.annotations or exporter.env")
		}
		return nil
	}
	for _, c := range readers {
		if !maps.Equal(c.awsKeys, readers[first].awsKeys) {
			r.Notes = append(r.Notes, Note{c.source.String(), otherAWSIdentity})
		}
	}
	return readers[first].awsKeys
}

// allowQueries names the Prometheus, and the namespaces that could query it before.
func (r *Result) allowQueries(converted []*conversion) {
	scaler := &r.values.Scaler
	var namespaces []string
	for _, c := range converted {
		scaler.PrometheusURL = cmp.Or(scaler.PrometheusURL, c.prometheusServer.url)
		if len(c.result.Spec.Signals) > 0 {
			namespaces = append(namespaces, c.result.Namespace)
		}
	}
	if len(namespaces) > 0 && scaler.PrometheusURL == "" {
		r.advise("set scaler.prometheusUrl to a Prometheus that scrapes the kubelets and kube-state-metrics")
	}
	scaler.PrometheusNamespaces = slices.DeleteFunc(distinct(namespaces), func(name string) bool { return name == "" })
	if slices.Contains(namespaces, "") {
		r.advise("add the namespace of the objects that name none to scaler.prometheusNamespaces, or give it with --namespace")
	}
}

func (r *Result) checkNATSServers(converted []*conversion, brokerNames map[string]string) {
	var servers, brokers []string
	for _, c := range converted {
		for _, q := range c.queues {
			if q.server != "" {
				servers, brokers = append(servers, q.server), append(brokers, brokerNames[q.entry()]+" is the one"+q.server)
			}
		}
	}
	if len(distinct(servers)) > 1 {
		r.advise("--nats-url gave one address to several NATS servers, so correct the url of each broker: " + strings.Join(distinct(brokers), "; "))
	}
}

// allowKind gives the scaler the rights for a kind that the chart does not know.
func (r *Result) allowKind(c *conversion) {
	target := c.result.Spec.ScaleTargetRef
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(target.APIVersion, target.Kind))
	kind := extraKind{resource.Group, resource.Resource}
	if kind.APIGroup != "apps" && !slices.Contains(r.values.Scaler.ExtraKinds, kind) {
		r.values.Scaler.ExtraKinds = append(r.values.Scaler.ExtraKinds, kind)
		r.advise(fmt.Sprintf("scaler.extraKinds takes the resource of %s to be %s; check that with kubectl api-resources", target.Kind, kind.Resource))
	}
}
