// Package redis reads the keys that lists, streams and job frameworks keep in Redis or Valkey.
//
// reader.go is what they share. Each layout of keys has a file of its own, and a line in layouts.
package redis

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/settings"
)

// Driver reads redis://host:6379/0?queue=jobs.
var Driver = source.Driver{
	System:    reading.Redis,
	Schemes:   []string{"redis", "rediss", "valkey", "valkeys"},
	Suffixes:  append(source.AccessSuffixes(), settings.InstantWake, settings.ReadPayloads, settings.SentinelUser, settings.SentinelPass),
	Defaults:  source.Unmetered,
	Configure: configure,
}

// layouts are by the value of the URL's framework.
var layouts = map[string]func(*reader) layout{
	"list": newLists, "stream": newStreams,
	"celery": newCelery, "sidekiq": newSidekiq, "bullmq": newBullMQ, "bull": newBull, "rq": newRQ,
	"laravel": newLaravel, "dramatiq": newDramatiq,
}

type connector struct {
	servers  string // host:port, joined by commas
	database int
	secure   bool
	tls      source.TLS
	login    source.Login
	// sentinel is the primary's name, where the servers are Sentinels.
	sentinel      string
	sentinelLogin source.Login

	framework, prefix string
	// group is set for a broker whose queues are streams.
	group string
	// prioritySteps and separator are Celery's transport options.
	prioritySteps, separator string
	payloadAccess            payloadAccess
	track                    bool
}

func configure(group *settings.Group, text string) (source.Target, error) {
	url, err := source.ParseURL(text, "queue", "stream", "group", "framework", "prefix", "sentinel", "priority_steps", "sep")
	if err != nil {
		return source.Target{}, err
	}
	c := connector{
		secure: url.Scheme == "rediss" || url.Scheme == "valkeys", tls: source.ReadTLS(group), login: source.ReadPassword(group, url.User),
		sentinel: url.Query["sentinel"],
		sentinelLogin: source.Login{
			Username: source.ReadSecret(group, settings.SentinelUser), Password: source.ReadSecret(group, settings.SentinelPass),
		},
		track: group.Get(settings.InstantWake).Bool(true),
	}
	if setting := group.Get(settings.ReadPayloads); setting.Bool(false) {
		c.payloadAccess = whateverTheSize
	} else if setting.IsSet() {
		c.payloadAccess = never
	}
	if err := errors.Join(c.setServers(url), c.setLayout(url.Query)); err != nil {
		return source.Target{}, errors.New(strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	name := url.Query["queue"] + url.Query["stream"]
	if group.Kind == settings.Broker {
		if name != "" {
			err = errors.New("expected no queue or stream in a broker's URL; pick them with _DISCOVER")
		}
		return source.Target{Connector: c, InstantWake: c.track}, err
	}
	queue, err := c.Locate(name)
	if err != nil {
		err = errors.New("expected ?queue=NAME or ?stream=NAME&group=GROUP, with names of " + nameRule)
	}
	c.group = "" // Streams share a connection whatever their groups.
	return source.Target{Connector: c, Queue: queue, InstantWake: c.track}, err
}

func (c *connector) setServers(url source.URL) error {
	port := "6379"
	if c.sentinel != "" {
		port = "26379"
	}
	for i, host := range url.Hosts {
		url.Hosts[i] = source.WithPort(host, port)
	}
	c.servers = strings.Join(url.Hosts, ",")
	if path := strings.Trim(url.Path, "/"); path != "" {
		database, err := strconv.ParseUint(path, 10, 16)
		if err != nil {
			return errors.New("expected a database's number as the path, as in redis://redis:6379/0?queue=jobs")
		}
		c.database = int(database)
	}
	switch given := c.sentinelLogin != (source.Login{}); {
	case !c.secure && c.tls != (source.TLS{}):
		return errors.New("expected rediss:// to go with the _TLS_ settings")
	case c.sentinel == "" && given:
		return errors.New("expected ?sentinel=PRIMARY to go with the _SENTINEL_ settings")
	case c.sentinel != "" && !given && c.login.Username == "":
		c.sentinelLogin = c.login // A Sentinel that has no password takes any.
	}
	return nil
}

var prioritySteps = regexp.MustCompile(`^\d{1,3}(,\d{1,3}){0,31}$`)

func (c *connector) setLayout(query map[string]string) error {
	c.framework, c.prefix, c.group = strings.ToLower(query["framework"]), query["prefix"], query["group"]
	c.prioritySteps, c.separator = strings.NewReplacer(" ", "", "[", "", "]", "").Replace(query["priority_steps"]), query["sep"]
	streams := query["stream"] != "" || c.group != ""
	if c.framework == "" && streams {
		c.framework = "stream"
	}
	switch {
	case c.framework != "" && layouts[c.framework] == nil:
		return fmt.Errorf("expected a framework among %s", strings.Join(slices.Sorted(maps.Keys(layouts)), ", "))
	case streams != (c.framework == "stream"), streams && (!validName(c.group) || query["queue"] != ""):
		return errors.New("expected a stream to be named as ?stream=NAME&group=GROUP, with no queue or other framework")
	case c.prioritySteps+c.separator != "" && c.framework != "celery":
		return errors.New("expected framework=celery to go with priority_steps and sep")
	case c.prioritySteps != "" && !prioritySteps.MatchString(c.prioritySteps):
		return errors.New("expected up to 32 priority_steps, such as 0,3,6,9")
	case c.prefix != "" && !validName(c.prefix):
		return errors.New("expected a prefix of " + nameRule)
	}
	return nil
}

// namespace is the prefix with one colon after it, as most frameworks join them.
func (c connector) namespace(fallback string) string {
	if c.prefix == "" {
		return fallback
	}
	return strings.TrimSuffix(c.prefix, ":") + ":"
}

func (c connector) Address() string {
	address := c.servers
	if c.sentinel != "" {
		address += "/" + c.sentinel
	}
	if c.database != 0 {
		address += "/" + strconv.Itoa(c.database)
	}
	return address
}

const nameRule = "1 to 512 bytes without control characters"

func validName(name string) bool {
	return name != "" && len(name) <= 512 && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// groupSeparator joins a stream and its group in an ID. No name can hold it.
const groupSeparator = "\n"

func (c connector) Locate(name string) (source.Queue, error) {
	if !validName(name) {
		return source.Queue{}, source.Fail(reading.ReasonNotFound, "use a name of "+nameRule, "%q cannot be read as a queue", source.Quote(name))
	}
	if c.group != "" {
		name += groupSeparator + c.group
	}
	return source.Queue{ID: name}, nil
}
