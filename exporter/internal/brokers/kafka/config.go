// Package kafka reads the lag of consumer groups and share groups from their offsets.
// It fetches no record, and joins no group.
package kafka

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/settings"
)

// Driver reads kafka://one:9092,two:9092?topic=clicks&group=indexer.
var Driver = source.Driver{
	System:    reading.Kafka,
	Schemes:   []string{"kafka", "kafkas"},
	Suffixes:  source.AccessSuffixes(),
	Defaults:  source.Unmetered,
	Configure: configure,
}

// connector is one cluster and the login for it.
type connector struct {
	// seeds are host:port, joined by commas.
	seeds     string
	encrypted bool
	tls       source.TLS
	login     source.Login
	mechanism string
	// earliest is what a broker's URL says for all its queues. A queue's own URL says it in the ID.
	earliest bool
}

func configure(group *settings.Group, text string) (source.Target, error) {
	url, err := source.ParseURL(text, "topic", "group", "sharegroup", "offsetreset", "sasl")
	if err != nil {
		return source.Target{}, err
	}
	for i, host := range url.Hosts {
		url.Hosts[i] = source.WithPort(host, "9092")
	}
	c := connector{
		seeds: strings.Join(url.Hosts, ","), encrypted: url.Scheme == "kafkas", tls: source.ReadTLS(group),
		login: source.ReadLogin(group, url.User), mechanism: strings.ReplaceAll(strings.ToLower(url.Query["sasl"]), "_", "-"),
	}
	reset := strings.ToLower(url.Query["offsetreset"])
	name, topics := cmp.Or(url.Query["group"], url.Query["sharegroup"]), url.Query["topic"]
	switch {
	case strings.Trim(url.Path, "/") != "":
		return source.Target{}, errors.New("expected no path; name the topic as in ?topic=clicks&group=indexer")
	case !c.encrypted && c.tls != (source.TLS{}):
		return source.Target{}, errors.New("expected kafkas:// beside the _TLS_ settings")
	case reset != "" && reset != "earliest" && reset != "latest":
		return source.Target{}, errors.New("expected offsetReset to be earliest or latest, as the consumers have it")
	case url.Query["group"] != "" && url.Query["sharegroup"] != "":
		return source.Target{}, errors.New("expected group or shareGroup, and not both")
	case group.Kind == settings.Broker && name+topics != "":
		return source.Target{}, errors.New("expected no topic or group in a broker's URL; its queues are named GROUP/TOPIC")
	case group.Kind == settings.Broker:
		c.earliest = reset == "earliest"
		return source.Target{Connector: c}, c.checkLogin()
	}
	sub, valid := newSubscription(name, topics, reset == "earliest")
	if !valid {
		return source.Target{}, errors.New("expected ?topic=TOPIC with &group=GROUP or &shareGroup=GROUP, and " + nameRule)
	}
	return source.Target{Connector: c, Queue: sub.queue()}, c.checkLogin()
}

func (c connector) Address() string { return c.seeds }

// Locate takes GROUP/TOPIC. Only the group's name can hold a slash.
func (c connector) Locate(name string) (source.Queue, error) {
	slash := strings.LastIndex(name, "/")
	sub, valid := newSubscription(name[:max(slash, 0)], name[slash+1:], c.earliest)
	if !valid {
		return source.Queue{}, source.Fail(reading.ReasonNotFound, "use GROUP/TOPIC, with "+nameRule, "%q cannot be a queue on Kafka", source.Quote(name))
	}
	return sub.queue(), nil
}

const (
	maxTopics     = 100
	maxGroupBytes = 1000
	nameRule      = "up to 100 topics, separated by commas, of letters, digits and any of ._-"
)

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

// subscription is a queue: one group's place in one or more topics. Groups of every
// kind share one set of names, so the cluster tells which kind it is.
type subscription struct {
	group  string
	topics []string
	// earliest means that a consumer with no valid commit starts at the oldest record, and not after the newest.
	earliest bool
}

func newSubscription(group, topics string, earliest bool) (sub subscription, valid bool) {
	sub = subscription{group: group, earliest: earliest}
	for topic := range strings.SplitSeq(topics, ",") {
		if topic = strings.TrimSpace(topic); !topicName.MatchString(topic) {
			return sub, false
		}
		sub.topics = append(sub.topics, topic)
	}
	slices.Sort(sub.topics)
	sub.topics = slices.Compact(sub.topics)
	return sub, group != "" && len(group) <= maxGroupBytes && len(sub.topics) <= maxTopics
}

func (s subscription) queue() source.Queue {
	reset := "latest"
	if s.earliest {
		reset = "earliest"
	}
	return source.Queue{ID: reset + "/" + strings.Join(s.topics, ",") + "/" + s.group}
}

func subscriptionOf(id string) subscription {
	parts := strings.SplitN(id, "/", 3)
	return subscription{group: parts[2], topics: strings.Split(parts[1], ","), earliest: parts[0] == "earliest"}
}
