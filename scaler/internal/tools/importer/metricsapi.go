package importer

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strings"
)

// secretInQuery matches the names of URL parameters that may hold a credential.
var secretInQuery = regexp.MustCompile(`(?i)(key|token|secret|pass|sig|auth|cred|code)[^&=]*=`)

func (t *trigger) metricsAPI() {
	t.takeThreshold("targetValue", 0)
	t.takeActivation("activationTargetValue")
	if t.takeBool("aggregateFromKubeServiceEndpoints", false) {
		t.fail("%s: Weir reads one URL; have Prometheus scrape the pods, and write the sum as a queue's queries (docs/prometheus.md)", t.field("aggregateFromKubeServiceEndpoints"))
	}
	format := map[string]string{"json": "json", "prometheus": "metrics"}[cmp.Or(t.take("format"), "json")]
	switch format {
	case "":
		t.fail("%s: Weir reads json and prometheus", t.field("format"))
	case "metrics":
		t.note("%s: KEDA took the first series that matches; Weir adds up all that do", t.field("valueLocation"))
	}
	field, text := t.field("url"), t.takeRequired("url")
	address, user, query, err := splitAddress(text, "http", "https")
	if err != nil && text != "" {
		t.fail("%s: %v", field, err)
	}
	t.noteShortHost(field, address.Hostname())
	address.Scheme, address.RawQuery = format+"+"+address.Scheme, strings.ReplaceAll(query, " ", "%20")

	name := t.source.Metadata.Name
	settings := login(user, address.Hostname())
	settings["readyField"] = setting{text: t.takeRequired("valueLocation")}
	settings["url"] = setting{text: address.String()}
	if keyInQuery := t.httpLogin(settings); keyInQuery || secretInQuery.MatchString(query) {
		bare := url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}
		settings["url"] = setting{origin: fmt.Sprintf("the URL %s with the query and any API key of %s of %s", &bare, t.path, t.source), hint: name + "-url"}
	}
	t.note("%s: the value is taken as a count of waiting messages; if it is a level such as a latency, use a signal (docs/prometheus.md)", t.path)
	t.addQueue(queue{hint: name, settings: settings})
}

// httpLogin adds a trigger's login to settings, and reports whether a key belongs in the URL.
func (t *trigger) httpLogin(settings map[string]setting) (keyInQuery bool) {
	if t.takeBool("unsafeSsl", false) {
		settings["tlsInsecureSkipVerify"] = setting{text: "true"}
	}
	settings["tlsCa"] = t.parameter("ca")
	// byHand names what only an http_config can hold, and drops its parameters.
	byHand := func(block string, parameters ...string) {
		for _, parameter := range parameters {
			t.parameter(parameter)
		}
		settings["httpConfig"] = setting{
			origin: fmt.Sprintf("an http_config whose %s holds the login of %s of %s (docs/http.md)", block, t.path, t.source),
			hint:   t.source.Metadata.Name + "-http-config",
		}
	}
	for mode := range strings.SplitSeq(t.peek(cmp.Or(t.parameter("authMode"), t.parameter("authModes"))), ",") {
		switch strings.TrimSpace(mode) {
		case "":
		case "basic":
			maps.Copy(settings, map[string]setting{"username": t.parameter("username"), "password": t.secretParameter("password")})
		case "bearer":
			settings["token"] = cmp.Or(t.secretParameter("token"), t.secretParameter("bearerToken"))
		case "tls":
			maps.Copy(settings, map[string]setting{"tlsCert": t.parameter("cert"), "tlsKey": t.secretParameter("key")})
		case "apiKey":
			if keyInQuery = t.peek(t.parameter("method")) == "query"; keyInQuery {
				t.parameter("apiKey")
				t.parameter("keyParamName")
			} else {
				byHand("http_headers", "apiKey", "keyParamName")
			}
		case "custom":
			byHand("http_headers", "customAuthHeader", "customAuthValue")
		case "oauth":
			byHand("oauth2", "oauthTokenURI", "scopes", "scope", "clientID", "clientSecret", "endpointParams")
		default:
			t.fail("%s: expected apiKey, basic, bearer, tls, custom or oauth", t.field("authMode"))
		}
	}
	return keyInQuery
}
