package importer

import (
	"cmp"
	"maps"
	"net"
	"net/url"
	"path"
	"strings"

	"github.com/weirscale/weir/shared/settings"
)

const kedaRabbitQueueLength = 20

func (t *trigger) rabbitMQ() {
	if t.takeBool("useRegex", false) {
		t.fail("%s: an autoscaler names its queues; write one trigger for each, up to %d, and import again", t.field("useRegex"), maxQueues)
		return
	}
	t.rabbitMode()
	t.takeActivation("activationValue")
	t.readyOnly = t.takeBool("excludeUnacknowledged", false)

	name := t.require(t.field("queueName"), t.plain("queueName"))
	if len(name) > 255 {
		t.fail("%s: expected at most 255 bytes", t.field("queueName"))
	}
	host, vhost, protocol := t.parameter("host"), t.parameter("vhostName"), t.peek(t.parameter("protocol"))
	if !host.isSet() && t.auth.name != "" && !t.auth.inInput {
		host = t.auth.unknown("host")
	}
	access := map[string]setting{"username": t.parameter("username"), "password": t.secretParameter("password")}
	var q queue
	switch {
	case !host.isSet():
		t.fail("%s: missing, and neither hostFromEnv nor an authenticationRef gives it", t.field("host"))
		return
	case host.text == "":
		q = t.rabbitBroker(host, vhost, protocol, name, access["username"].isSet() || access["password"].isSet())
	case vhost.isSet() && vhost.text == "":
		t.fail("%s: its value is in %s; write it in the trigger's metadata and import again", t.field("vhostName"), vhost.source())
		return
	default:
		q = t.rabbitQueue(host.text, vhost.text, name)
	}

	if protocol != "http" && !strings.HasPrefix(t.peek(host), "http") {
		t.note("%s: KEDA counted only ready messages over AMQP; Weir also reads the management API and counts those in flight, so give the user the monitoring tag, and set managementUrl unless the API is on port 15672, or 15671 with TLS", t.path)
	}
	t.parameter("tls") // The URL's scheme says the same.
	// The exporter refuses TLS settings for a connection without TLS.
	if seen := t.peek(host); !strings.HasPrefix(seen, "amqp:") && !strings.HasPrefix(seen, "http:") {
		access["tlsCa"], access["tlsCert"], access["tlsKey"] = t.parameter("ca"), t.parameter("cert"), t.secretParameter("key")
		if t.takeBool("unsafeSsl", false) {
			access["tlsInsecureSkipVerify"] = setting{text: "true"}
		}
	}
	for key, found := range access {
		q.settings[key] = cmp.Or(found, q.settings[key])
	}
	t.addQueue(q)
}

func (t *trigger) rabbitMode() {
	switch mode := t.take("mode"); mode {
	case "", "QueueLength":
		if t.metadata["value"] == "" {
			t.takeThreshold("queueLength", kedaRabbitQueueLength)
		} else {
			t.takeThreshold("value", kedaRabbitQueueLength)
		}
	case "MessageRate":
		// One replica for each n arrivals a second is the velocity minimum at 1/n seconds a job.
		job := 1 / t.takePositive("value", 0)
		if spec := &t.result.Spec; spec.SecondsToProcessOneJob == nil || *spec.SecondsToProcessOneJob < job {
			spec.SecondsToProcessOneJob = &job
		}
		t.note("%s: MessageRate became secondsToProcessOneJob: %g", t.field("mode"), job)
	case "DeliverGetRate", "PublishedToDeliveredRatio", "ExpectedQueueConsumptionTime":
		t.take("value")
		t.note("%s: %s has no equivalent; the queue is kept and its value left out", t.field("mode"), mode)
	default:
		t.fail("%s: expected a mode of KEDA's, such as QueueLength or MessageRate", t.field("mode"))
	}
}

// rabbitQueue is for a host whose URL is written in the input.
func (t *trigger) rabbitQueue(host, vhost, name string) queue {
	address, user := t.address(t.field("host"), host, "amqp", "amqps", "http", "https")
	settings := map[string]setting{}
	scheme, port := "amqp", "5672"
	if strings.HasSuffix(address.Scheme, "s") {
		scheme, port = "amqps", "5671"
	}
	if strings.HasPrefix(address.Scheme, "http") {
		// The last part of the path is the virtual host, and the rest the API's prefix.
		prefix, last := path.Split(address.EscapedPath())
		settings["managementUrl"] = setting{text: address.Scheme + "://" + address.Host + strings.TrimRight(prefix, "/")}
		address = &url.URL{Host: net.JoinHostPort(address.Hostname(), port)}
		address.Path, _ = url.PathUnescape("/" + last)
		t.note("%s: this is the management API; Weir also speaks AMQP, and takes that to be on port %s of the same host", t.field("host"), port)
	}
	amqp := scheme + "://" + net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), port))
	if vhost = cmp.Or(vhost, vhostOf(address)); vhost != "/" {
		amqp += "/" + strings.ReplaceAll(url.PathEscape(vhost), "@", "%40")
	}
	settings["url"] = setting{text: amqp + "?queue=" + url.QueryEscape(name)}
	maps.Copy(settings, login(user, address.Hostname()))
	return queue{hint: name, settings: settings}
}

func vhostOf(address *url.URL) string { return cmp.Or(strings.TrimPrefix(address.Path, "/"), "/") }

// rabbitBroker is for a host whose URL is in a Secret or a variable. No queue's name can be added
// to such a URL, so it becomes a broker, on which the autoscaler names the queue.
// A URL that Weir would read otherwise than KEDA does is not reused.
func (t *trigger) rabbitBroker(host, vhost setting, protocol, name string, otherLogin bool) queue {
	hint := cmp.Or(host.holder.name, "rabbitmq")
	seen, user, query, err := splitAddress(t.peek(host), "amqp", "amqps", "http", "https")
	t.noteShortHost(t.field("host"), seen.Hostname())
	form := "amqp://USER:PASSWORD@HOST:5672/VHOST"
	if otherLogin {
		form = "amqp://HOST:5672/VHOST"
	}
	switch isHTTP := protocol == "http" || strings.HasPrefix(seen.Scheme, "http"); {
	case isHTTP || host.key == "" || otherLogin && user != nil || !onlyIgnoredParameters(query):
		host = setting{
			origin: "the AMQP URL (" + form + ") of the broker in " + host.source(),
			hint:   cmp.Or(host.hint, hint) + "-amqp",
		}
		if isHTTP {
			t.note("%s: this is the management API, and Weir starts from an AMQP URL; set managementUrl too, unless the API is on port 15672, or 15671 with TLS", t.field("host"))
		}
	case err != nil && otherLogin:
		t.note("%s: Weir takes the login from one place; check that %s has the form %s", t.field("host"), host.source(), form)
	case err != nil && protocol != "amqp":
		t.note("%s: check that %s starts with amqp:// or amqps://", t.field("host"), host.source())
	}
	if vhost.text != "" && vhost.text != "/" {
		hint += "-" + vhost.text
	}
	return queue{hint: hint, onBroker: name, settings: map[string]setting{"url": host, "vhost": vhost}}
}

// onlyIgnoredParameters reports whether a URL's query has only parameters that the exporter ignores.
func onlyIgnoredParameters(query string) bool {
	given, err := url.ParseQuery(query)
	for _, ignored := range settings.IgnoredAMQPParameters() {
		given.Del(ignored)
	}
	return err == nil && len(given) == 0
}
