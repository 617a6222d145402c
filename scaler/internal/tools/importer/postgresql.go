package importer

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"

	"github.com/weirscale/weir/shared/settings"
)

func (t *trigger) postgreSQL() {
	t.takeThreshold("targetQueryValue", 0)
	t.takeActivation("activationTargetQueryValue")
	name := t.source.Metadata.Name
	q := queue{hint: name}
	connection := t.parameter("connection")
	if !connection.isSet() && t.metadata["host"] == "" && t.auth.name != "" && !t.auth.inInput {
		connection = t.auth.unknown("connection")
	}
	if connection.isSet() {
		q.settings = t.postgresConnection(connection)
	} else {
		q.settings = t.postgresParts()
	}
	q.settings["query"] = setting{text: t.takeRequired("query")}
	t.note("%s: its number is taken as the jobs that wait; to show Weir the running ones and the age too, use a query from docs/postgres.md", t.field("query"))
	t.addQueue(q)
}

// postgresConnection reuses a connection string only where the exporter would take it.
func (t *trigger) postgresConnection(connection setting) map[string]setting {
	text := t.peek(connection)
	address, user, query, err := splitAddress(text, "postgres", "postgresql")
	parameters, _ := url.ParseQuery(query)
	usable := err == nil
	for name := range parameters {
		usable = usable && slices.Contains(settings.PostgresParameters(), name)
	}
	switch {
	case text == "" && connection.key != "":
		t.note("%s: %s must be a postgres:// URL, and not libpq's host=... form", t.path, connection.source())
	case !usable:
		connection = setting{origin: "a postgres:// URL (docs/postgres.md) for the connection in " + connection.source(), hint: t.source.Metadata.Name + "-url"}
	case connection.text != "":
		t.noteShortHost(t.field("connection"), address.Hostname())
		found := login(user, address.Hostname())
		address.RawQuery = query
		found["url"] = setting{text: address.String()}
		return found
	}
	return map[string]setting{"url": connection}
}

func (t *trigger) postgresParts() map[string]setting {
	host, port, database, mode := t.parameter("host"), t.parameter("port"), t.parameter("dbName"), t.parameter("sslmode")
	found := map[string]setting{"username": t.parameter("userName"), "password": t.secretParameter("password")}
	if at := slices.IndexFunc([]setting{host, port, database, mode}, t.hides); at >= 0 {
		found["url"] = setting{
			origin: fmt.Sprintf("the URL postgres://HOST:PORT/DATABASE?sslmode=MODE of %s of %s", t.path, t.source),
			hint:   t.source.Metadata.Name + "-url",
		}
		return found
	}
	address := url.URL{
		Scheme: "postgres", Host: net.JoinHostPort(t.require(t.field("host"), t.peek(host)), cmp.Or(t.peek(port), "5432")),
		Path: "/" + t.require(t.field("dbName"), t.peek(database)),
	}
	if mode.isSet() {
		address.RawQuery = url.Values{"sslmode": {t.peek(mode)}}.Encode()
	}
	if host.isSet() {
		t.checkHostPort(t.field("host"), address.Host)
	}
	found["url"] = setting{text: address.String()}
	return found
}
