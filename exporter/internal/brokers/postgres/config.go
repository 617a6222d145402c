// Package postgres reads job tables with the operator's own query.
package postgres

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/settings"
)

// Driver reads postgres://host:5432/database?queue=NAME.
var Driver = source.Driver{
	System:    reading.Postgres,
	Schemes:   []string{"postgres", "postgresql"},
	Suffixes:  append(source.AccessSuffixes(), settings.Query),
	Defaults:  source.Paced,
	Configure: configure,
}

// connector is one query on one database. The queues that share it share each run.
type connector struct {
	// hosts are host:port, joined by commas.
	hosts, database string
	login           source.Login
	sslMode         string
	tls             source.TLS
	// passed are the URL's parameters that libpq's rules apply to, encoded.
	passed string
	query  string
}

var sslModes = []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}

func configure(group *settings.Group, text string) (source.Target, error) {
	parsed, err := source.ParseURL(text, append(settings.PostgresParameters(), "queue")...)
	if err != nil {
		return source.Target{}, err
	}
	for i, host := range parsed.Hosts {
		parsed.Hosts[i] = source.WithPort(host, "5432")
	}
	c := connector{
		hosts: strings.Join(parsed.Hosts, ","), login: source.ReadLogin(group, parsed.User), tls: source.ReadTLS(group),
		query: source.ReadSecret(group, settings.Query),
	}
	if c.query == "" {
		group.Reject(settings.Query, "expected SQL such as: select queue, count(*) as ready from jobs group by 1")
	}
	if c.login.Username == "" {
		group.Reject(settings.Username, "expected a user, here or in the URL")
	}
	c.database, _ = url.PathUnescape(strings.Trim(parsed.Path, "/"))
	c.database = cmp.Or(c.database, c.login.Username)
	if c.sslMode, err = sslMode(parsed.Query["sslmode"], c.tls); err != nil {
		return source.Target{}, err
	}
	passed := url.Values{}
	if len(parsed.Hosts) > 1 {
		passed.Set("target_session_attrs", "primary")
	}
	for _, name := range []string{"target_session_attrs", "channel_binding", "sslnegotiation"} {
		if value := parsed.Query[name]; value != "" {
			passed.Set(name, value)
		}
	}
	c.passed = passed.Encode()
	if _, err := c.config(); err != nil {
		return source.Target{}, err
	}
	name := parsed.Query["queue"]
	if group.Kind == settings.Broker && name != "" {
		return source.Target{}, errors.New("expected no queue in a broker's URL; pick queues with _DISCOVER")
	}
	return source.Target{Connector: c, Queue: source.Queue{ID: name}}, nil
}

// sslMode is libpq's, except that TLS settings alone turn verification on.
func sslMode(given string, t source.TLS) (string, error) {
	switch {
	case given != "" && !slices.Contains(sslModes, given):
		return "", errors.New("expected sslmode to be one of " + strings.Join(sslModes, ", "))
	case t == source.TLS{}:
		return cmp.Or(given, "prefer"), nil
	case given == "disable" || given == "allow" || given == "prefer":
		return "", errors.New("expected sslmode to be require, verify-ca, verify-full or unset beside the _TLS_ settings")
	case t.SkipVerify:
		return "require", nil
	case given == "require" && t.CA != "":
		return "verify-ca", nil
	}
	return cmp.Or(given, "verify-full"), nil
}

// Address has no SQL.
func (c connector) Address() string { return c.hosts + "/" + c.database }

func (connector) Locate(name string) (source.Queue, error) {
	if name == "" {
		return source.Queue{}, source.Fail(reading.ReasonNotFound, "name the queue", "a queue's name cannot be empty")
	}
	return source.Queue{ID: name}, nil
}

func (c connector) config() (*pgconn.Config, error) {
	config, err := pgconn.ParseConfig(strings.TrimSuffix("postgres://weir@"+c.hosts+"/?sslmode="+c.sslMode+"&"+c.passed, "&"))
	if err != nil {
		return nil, errors.New("expected libpq's values for target_session_attrs, channel_binding and sslnegotiation, in the URL and any PG variables")
	}
	// These replace what PG variables and ~/.pgpass say, which are not meant for every server.
	config.User, config.Password, config.Database = c.login.Username, c.login.Password, c.database
	config.RuntimeParams = map[string]string{"application_name": "weir-exporter", "client_encoding": "UTF8"}
	config.ConnectTimeout, config.MaxProtocolMessageBodyLen = connectTimeout, maxRowBytes
	own := c.tls.Config()
	for _, attempt := range append(config.Fallbacks, &pgconn.FallbackConfig{TLSConfig: config.TLSConfig}) {
		if t := attempt.TLSConfig; t != nil {
			t.RootCAs, t.Certificates, t.GetClientCertificate = own.RootCAs, own.Certificates, nil
			t.ServerName = cmp.Or(own.ServerName, t.ServerName)
		}
	}
	return config, nil
}
