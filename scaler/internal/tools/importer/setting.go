package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// setting is one value for the exporter: text, a key of a Secret or ConfigMap,
// or, with neither, something that the user must supply.
type setting struct {
	text string

	holder objectKey
	key    string

	// origin tells the user where to find what they must supply. Settings with
	// the same origin are supplied once, under a key made of hint.
	origin, hint string
}

func (s setting) isSet() bool { return s != setting{} }

// source says where the value is.
func (s setting) source() string {
	if s.key != "" {
		return fmt.Sprintf("the key %s of %s", s.key, s.holder)
	}
	return s.origin
}

// queue is a queue that an autoscaler consumes, and how to reach it.
type queue struct {
	// hint is what to name its entry in the values after.
	hint string
	// onBroker is the queue's name if the entry is a whole broker.
	onBroker string
	// server and account tell apart NATS brokers that --nats-url gives one address.
	server, account string
	settings        map[string]setting
	// perWorker is its trigger's threshold, or zero.
	perWorker int32
	// busyBy is what shows its busy pods, if anything is known to.
	busyBy string
}

// entry is equal for queues that can share one entry in the values.
func (q queue) entry() string {
	var id strings.Builder
	id.WriteString(q.server + q.account)
	for _, key := range slices.Sorted(maps.Keys(q.settings)) {
		if s := q.settings[key]; s.isSet() {
			fmt.Fprintf(&id, "%s=%q ", key, cmp.Or(s.text, s.source()))
		}
	}
	return id.String()
}

// same ignores all but the address, since a queue that two triggers reach in
// two ways must not count twice.
func (q queue) same(other queue) bool {
	agree := func(key string) bool {
		a, b := q.settings[key], other.settings[key]
		return cmp.Or(a.text, a.source()) == cmp.Or(b.text, b.source())
	}
	return q.onBroker == other.onBroker && q.server == other.server && q.account == other.account &&
		agree("url") && agree("vhost") && agree("readyField") && agree("query")
}
