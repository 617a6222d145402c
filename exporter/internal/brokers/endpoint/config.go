// Package endpoint reads a queue's length from a URL that answers with JSON or Prometheus text.
package endpoint

import (
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/settings"
)

// Driver reads json+http://host/path and metrics+http://host/path.
var Driver = source.Driver{
	System:    reading.HTTP,
	Schemes:   []string{"json+http", "json+https", "metrics+http", "metrics+https"},
	Suffixes:  append(source.AccessSuffixes(), settings.Token, settings.HTTPConfig, settings.ReadyField, settings.InFlightField),
	Defaults:  source.Paced,
	Configure: configure,
}

// connector is one URL and the login for it. The queues that share it share each answer.
type connector struct {
	host, url string
	// metrics means Prometheus text, and otherwise it is JSON.
	metrics bool
	login   source.Login
	token   string
	tls     source.TLS
	// httpConfig is in Prometheus's format, and its relative paths start at configDir.
	httpConfig, configDir string
}

// fieldSeparator joins a queue's two fields into its ID. No variable can hold it.
const fieldSeparator = "\x00"

func configure(group *settings.Group, text string) (source.Target, error) {
	if group.Kind == settings.Broker {
		return source.Target{}, errors.New("expected a WEIR_QUEUE_ variable, since only the release may name a field")
	}
	// The query is the server's business, and goes to it as it is.
	base, query, hasQuery := strings.Cut(text, "?")
	parsed, err := source.ParseURL(base)
	if err != nil {
		return source.Target{}, err
	}
	format, scheme, _ := strings.Cut(parsed.Scheme, "+")
	c := connector{
		host: parsed.Hosts[0], url: scheme + "://" + parsed.Hosts[0] + parsed.Path, metrics: format == "metrics",
		login: source.ReadLogin(group, parsed.User), token: source.ReadSecret(group, settings.Token), tls: source.ReadTLS(group),
		httpConfig: source.ReadSecret(group, settings.HTTPConfig),
	}
	if hasQuery {
		c.url += "?" + query
	}
	if _, err := url.Parse(c.url); err != nil || len(parsed.Hosts) > 1 || strings.ContainsAny(query, "@# ") {
		return source.Target{}, errors.New("expected one host, and a query with @, # and spaces written as %40, %23 and %20")
	}
	if path := group.Secret(settings.HTTPConfig).Path(); path != "" {
		c.configDir = filepath.Dir(path)
	}
	if _, err := c.access(); err != nil {
		group.Reject(settings.HTTPConfig, "%v", err)
	}

	if !group.IsSet(settings.ReadyField) {
		group.Reject(settings.ReadyField, `expected where the count is, such as queue.waiting in JSON or jobs_waiting{queue="mail"} in metrics`)
	}
	var fields []string
	for _, suffix := range []settings.Suffix{settings.ReadyField, settings.InFlightField} {
		field := group.Get(suffix).Text("")
		if _, ok := parseSelector(field); !ok && c.metrics && field != "" {
			group.Reject(suffix, `expected a series such as jobs_waiting{queue="mail"}, with only = between a label and its value`)
		}
		fields = append(fields, field)
	}
	return source.Target{Connector: c, Queue: source.Queue{ID: strings.Join(fields, fieldSeparator)}}, nil
}

// Address leaves out the path and the query, either of which may hold a key.
func (c connector) Address() string { return c.host }

func (connector) Locate(string) (source.Queue, error) {
	return source.Queue{}, source.Fail(reading.ReasonUnsupported, "name the queue in the release", "a URL has no queues to look up")
}
