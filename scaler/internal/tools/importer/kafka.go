package importer

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strings"
)

var kafkaTopics = regexp.MustCompile(`^[\w.-]+(,[\w.-]+)*$`)

// kafka converts the triggers kafka and apache-kafka, which differ only in their logins.
func (t *trigger) kafka() {
	t.takeThreshold("lagThreshold", kedaLagThreshold)
	t.takeActivation("activationLagThreshold")
	group, topics := t.require(t.field("consumerGroup"), t.plain("consumerGroup")), strings.ReplaceAll(t.plain("topic"), " ", "")
	if !kafkaTopics.MatchString(topics) {
		t.fail("%s: expected the names of the topics, since a group that has no commits yet cannot tell them", t.field("topic"))
	}
	if t.take("partitionLimitation") != "" {
		t.fail("%s: Weir reads all of a topic's partitions", t.field("partitionLimitation"))
	}
	query := url.Values{}
	switch t.take("offsetResetPolicy") {
	case "earliest":
		query.Set("offsetReset", "earliest")
		t.note("%s: check that the consumers have auto.offset.reset=earliest too, or they may skip the message that wakes them", t.field("offsetResetPolicy"))
	case "latest", "":
		t.note("%s: Weir keeps one replica while a partition has no commit; if the consumers reset to earliest, add offsetReset=earliest to the URL (docs/kafka.md)", t.path)
	default:
		t.fail("%s: expected latest or earliest", t.field("offsetResetPolicy"))
	}
	// Weir finds the version out, and asks only about the topics that it reads.
	t.take("version")
	t.take("fullMetadata")

	scheme, settings := "kafka", t.kafkaLogin(query)
	if switched := t.parameter("tls"); switched.isSet() && t.peek(switched) != "disable" || query.Get("sasl") == "aws-msk-iam" {
		scheme = "kafkas"
		maps.Copy(settings, map[string]setting{"tlsCa": t.parameter("ca"), "tlsCert": t.parameter("cert"), "tlsKey": t.secretParameter("key")})
		if t.takeBool("unsafeSsl", false) {
			settings["tlsInsecureSkipVerify"] = setting{text: "true"}
		}
		if switched.isSet() && t.peek(switched) == "" {
			t.note("%s: TLS is taken to be on, since %s is not in the input", t.path, switched.source())
		}
	}
	q := queue{hint: group, settings: settings}
	if servers := t.parameter("bootstrapServers"); t.hides(servers) {
		form := strings.TrimSuffix(scheme+"://HOST:PORT?"+query.Encode(), "?")
		q.hint, q.onBroker = "kafka", group+"/"+topics
		settings["url"] = setting{origin: fmt.Sprintf("the URL %s, with the servers in %s", form, servers.source()), hint: "kafka-url"}
	} else {
		hosts := strings.ReplaceAll(t.require(t.field("bootstrapServers"), t.peek(servers)), " ", "")
		for host := range strings.FieldsFuncSeq(hosts, func(r rune) bool { return r == ',' }) {
			t.checkHostPort(t.field("bootstrapServers"), host)
		}
		query.Set("group", group)
		query.Set("topic", topics)
		settings["url"] = setting{text: scheme + "://" + strings.Trim(hosts, ",") + "?" + query.Encode()}
	}
	t.addQueue(q)
}

// kafkaLogin returns the settings of a trigger's login, and puts its mechanism in query.
func (t *trigger) kafkaLogin(query url.Values) map[string]setting {
	given := t.parameter("sasl")
	mechanism := t.peek(given)
	if mechanism == "oauthbearer" {
		mechanism = cmp.Or(t.peek(t.parameter("saslTokenProvider")), mechanism)
	}
	switch mechanism {
	case "":
		if !given.isSet() {
			return map[string]setting{}
		}
		t.note("%s: %s is not in the input, so Weir tries SCRAM and, over TLS, PLAIN; sasl in the URL picks one", t.field("sasl"), given.source())
	case "none":
		return map[string]setting{}
	case "plaintext":
		query.Set("sasl", "plain")
	case "scram_sha256", "scram_sha512":
		query.Set("sasl", strings.Replace(mechanism, "_sha", "-sha-", 1))
	case "aws_msk_iam":
		query.Set("sasl", "aws-msk-iam")
		t.take("awsRegion")
		t.note("%s: Weir logs in with its own AWS identity, from serviceAccount.annotations or exporter.env, in the region that the brokers' names show", t.path)
		return map[string]setting{}
	default:
		t.fail("%s: Weir logs in with PLAIN, SCRAM, MSK's IAM or a client certificate", t.field("sasl"))
	}
	return map[string]setting{"username": t.parameter("username"), "password": t.secretParameter("password")}
}
