package importer

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

type triggerSpec struct {
	Type, Name        string
	MetricType        string `yaml:"metricType"`
	Metadata          map[string]string
	AuthenticationRef struct{ Kind, Name string } `yaml:"authenticationRef"`
	Rest              rest                        `yaml:",inline"`
}

// trigger converts one trigger. Each key is removed as it is read, so
// what remains in the end is what has no equivalent.
type trigger struct {
	*conversion

	path, kind string
	metricType string
	metadata   map[string]string
	auth       authentication
	env        environment
	// keysBeside are the Redis keys that the object names on this database.
	keysBeside []string

	// perWorker is the backlog that one replica takes, where the trigger has one.
	perWorker float64
	// readyOnly means that it leaves the messages in flight out of that backlog.
	readyOnly bool
}

var triggerTypes = map[string]func(*trigger){
	"aws-sqs-queue":  (*trigger).sqs,
	"rabbitmq":       (*trigger).rabbitMQ,
	"nats-jetstream": (*trigger).jetStream,
	"cron":           (*trigger).cron,
	"prometheus":     (*trigger).prometheus,
	"cpu":            (*trigger).cpu,
	"memory":         (*trigger).memory,
	"beanstalkd":     (*trigger).beanstalkd,
	"metrics-api":    (*trigger).metricsAPI,
	"postgresql":     (*trigger).postgreSQL,
	"kafka":          (*trigger).kafka,
	"apache-kafka":   (*trigger).kafka,

	"redis": (*trigger).redisList, "redis-sentinel": (*trigger).redisList, "redis-cluster": (*trigger).redisList,
	"redis-streams": (*trigger).redisStream, "redis-sentinel-streams": (*trigger).redisStream, "redis-cluster-streams": (*trigger).redisStream,
}

func (c *conversion) triggers(specs []triggerSpec, env environment) {
	var unknown []string
	var readyOnly []string
	for i, spec := range specs {
		t := &trigger{conversion: c, path: fmt.Sprintf("spec.triggers[%d]", i), metricType: spec.MetricType, metadata: maps.Clone(spec.Metadata), env: env, keysBeside: keysBeside(spec, specs)}
		t.kind = c.require(t.path+".type", spec.Type)
		convert, known := triggerTypes[spec.Type]
		if !known {
			unknown = append(unknown, spec.Type)
			c.note("%s: the %s trigger has no equivalent; left out, so it no longer adds or keeps replicas", t.path, spec.Type)
			continue
		}
		t.authenticate(spec.AuthenticationRef.Kind, spec.AuthenticationRef.Name)
		first := len(c.queues)
		convert(t)
		if t.perWorker > 0 {
			c.backlogs = append(c.backlogs, backlogTrigger{t.perWorker, t.readyOnly || spec.countsOnlyReady()})
		}
		for i := first; i < len(c.queues); i++ {
			c.queues[i].perWorker = int32(max(math.Floor(t.perWorker), 0))
		}
		if t.readyOnly {
			readyOnly = append(readyOnly, t.path)
		}
		leaveOut(c, t.path+".", spec.Rest)
		leaveOut(c, t.field(""), t.metadata)
		leaveOut(c, t.auth.name+": parameter ", t.auth.parameters)
	}
	switch {
	case len(c.failures) > 0:
	case len(specs) == 0:
		c.fail("spec.triggers: missing")
	case len(c.queues) > 0:
		c.setThreshold()
		c.excludeInFlight(readyOnly, len(c.backlogs))
	case len(unknown) > 0:
		// What is left would size the workload without a look at its work.
		c.fail("spec.triggers: found %s, which Weir does not read; if Prometheus has the backlog, write it as a queue's queries (docs/prometheus.md)", strings.Join(unknown, ", "))
	}
}

// setThreshold makes the smallest the default. A queue with a larger one gets that as its own.
func (c *conversion) setThreshold() {
	if len(c.backlogs) == 0 {
		c.note("no trigger gives a backlog for each replica, so the wait rule sets the size, with its default targetWait")
		return
	}
	smallest := slices.MinFunc(c.backlogs, func(a, b backlogTrigger) int { return cmp.Compare(a.perWorker, b.perWorker) }).perWorker
	perWorker := int32(max(math.Floor(smallest), 1))
	c.result.Spec.TargetMessagesPerWorker = &perWorker
	if float64(perWorker) != smallest {
		c.note("targetMessagesPerWorker is a whole number, so the threshold of %g became %d", smallest, perWorker)
	}
	if len(c.queues) > 1 {
		c.note("spec.triggers: KEDA follows the largest trigger; Weir adds up what the %d queues ask for, so it may run more replicas", len(c.queues))
	}
}

// excludeInFlight carries over the triggers that count only ready messages, if all so many do.
func (c *conversion) excludeInFlight(triggers []string, all int) {
	switch spec := &c.result.Spec; {
	case len(triggers) == 0 || c.cronJob != nil || spec.TargetMessagesPerWorker == nil:
	case len(triggers) >= all:
		spec.ExcludeInFlight = true
		c.note("%s: became excludeInFlight; unlike in KEDA, messages in flight still keep their pods", strings.Join(triggers, ", "))
	default:
		c.note("%s: messages in flight are counted after all, since excludeInFlight holds for every queue and other triggers count them", strings.Join(triggers, ", "))
	}
}

func (t *trigger) field(key string) string { return t.path + ".metadata." + key }

func (t *trigger) take(key string) string {
	text := t.metadata[key]
	delete(t.metadata, key)
	return strings.TrimSpace(text)
}

func (t *trigger) takeRequired(key string) string { return t.require(t.field(key), t.take(key)) }

func (t *trigger) takeBool(key string, fallback bool) bool {
	text := t.take(key)
	on, err := strconv.ParseBool(text)
	if err == nil {
		return on
	}
	if text != "" {
		t.fail("%s: expected true or false", t.field(key))
	}
	return fallback
}

func (t *trigger) takePositive(key string, fallback float64) float64 {
	n := t.number(t.field(key), t.take(key), fallback)
	if n == 0 {
		t.fail("%s: expected a number above 0", t.field(key))
	}
	return n
}

func (t *trigger) takeThreshold(key string, fallback float64) {
	t.perWorker = t.takePositive(key, fallback)
	if t.metricType == "Value" {
		t.note("%s.metricType: Value has no equivalent; the threshold is taken as the backlog for each replica", t.path)
	}
}

func (t *trigger) takeActivation(key string) {
	if t.number(t.field(key), t.take(key), 0) > 0 {
		t.note("%s: no equivalent; Weir wakes the workload for the first message", t.field(key))
	}
}

func (t *trigger) cron() {
	desired := t.count(t.field("desiredReplicas"), t.takeRequired("desiredReplicas"), 0)
	spec := &t.result.Spec
	spec.Schedules = append(spec.Schedules, v1alpha1.Schedule{
		Start: t.takeRequired("start"), End: t.takeRequired("end"), TimeZone: t.take("timezone"),
		MinReplicas: new(max(desired, spec.MinReplicas)),
	})
}
