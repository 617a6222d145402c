package importer

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"
)

const kedaRedisLength = 5

func (t *trigger) redisList() {
	t.takeThreshold("listLength", kedaRedisLength)
	t.takeActivation("activationListLength")
	field := t.field("listName")
	name := t.require(field, t.plain("listName"))
	key, shared := recognizeAmong(name, t.keysBeside)
	switch {
	case shared:
		t.perWorker = 0
		clear(t.metadata)
		clear(t.auth.parameters)
		t.note("%s: left out, since the queue of %s beside it counts this key already", field, key.framework.name)
	case key.framework == nil:
		t.note("%s: read as a plain key, by its size as in KEDA, unless a framework's keys stand beside it; if it is Sidekiq's under a namespace, say so in the URL (docs/redis.md)", field)
		t.redisQueue(url.Values{}, "queue", name, "")
	default:
		query := url.Values{"framework": {key.framework.name}}
		if key.prefix != key.framework.defaultPrefix {
			query.Set("prefix", key.prefix)
		}
		t.note("%s: this looks like a key of %s, so the URL has framework=%[2]s, which also counts %s; if it is a plain list, name the whole key, with framework=list",
			field, key.framework.name, key.framework.adds)
		t.redisQueue(query, "queue", key.queue, key.framework.busyBy)
	}
}

// keysBeside returns the keys that an object's list triggers name on the same database as this one.
func keysBeside(one triggerSpec, all []triggerSpec) (keys []string) {
	database := func(spec triggerSpec) string {
		m := spec.Metadata
		return fmt.Sprint([]string{
			spec.Type, spec.AuthenticationRef.Name, cmp.Or(m["databaseIndex"], "0"), m["sentinelMaster"],
			m["address"], m["addresses"], m["host"], m["hosts"], m["port"], m["ports"], m["addressFromEnv"], m["addressesFromEnv"], m["hostFromEnv"], m["hostsFromEnv"],
		})
	}
	for _, other := range all {
		if database(other) == database(one) {
			keys = append(keys, strings.TrimSpace(other.Metadata["listName"]))
		}
	}
	return keys
}

func (t *trigger) redisStream() {
	// With a group, KEDA follows lagCount unless that is 0, and else the pending entries.
	if lag := t.number(t.field("lagCount"), t.metadata["lagCount"], 0); lag > 0 {
		t.takeThreshold("lagCount", 0)
		t.note("%s: KEDA counted only the group's lag; Weir adds its pending entries", t.field("lagCount"))
	} else {
		t.take("lagCount")
		t.takeThreshold("pendingEntriesCount", kedaRedisLength)
		t.note("%s: KEDA counted only pending entries; Weir adds the group's lag, so it also wakes from zero", t.field("pendingEntriesCount"))
	}
	if t.take("streamLength") != "" {
		t.note("%s: left out, since KEDA too ignores it beside a consumerGroup", t.field("streamLength"))
	}
	t.takeActivation("activationLagCount")
	group := t.plain("consumerGroup")
	if group == "" {
		t.fail("%s: missing; Weir reads a stream through its consumer group", t.field("consumerGroup"))
	}
	t.redisQueue(url.Values{"group": {group}}, "stream", t.require(t.field("stream"), t.plain("stream")), "")
}

// redisQueue adds the queue that parameter names, on the trigger's servers.
func (t *trigger) redisQueue(query url.Values, parameter, name, busyBy string) {
	settings := map[string]setting{"username": t.parameter("username"), "password": t.secretParameter("password")}
	if strings.Contains(t.kind, "sentinel") {
		query.Set("sentinel", t.require(t.field("sentinelMaster"), t.plain("sentinelMaster")))
		settings["sentinelUser"], settings["sentinelPass"] = t.parameter("sentinelUsername"), t.secretParameter("sentinelPassword")
	}
	scheme, switched := "redis", t.parameter("tls")
	if t.takeBool("enableTLS", false) || switched.isSet() && t.peek(switched) != "disable" {
		scheme = "rediss"
		maps.Copy(settings, map[string]setting{"tlsCa": t.parameter("ca"), "tlsCert": t.parameter("cert"), "tlsKey": t.secretParameter("key")})
		if t.takeBool("unsafeSsl", false) {
			settings["tlsInsecureSkipVerify"] = setting{text: "true"}
		}
	}
	database := "/" + strconv.Itoa(int(t.count(t.field("databaseIndex"), t.plain("databaseIndex"), 0)))
	q := queue{hint: name, settings: settings, busyBy: busyBy}
	if servers, hidden := t.redisServers(); hidden.isSet() {
		// A URL cannot be put together from a Secret, so the user supplies one for the whole server.
		form := strings.TrimSuffix(scheme+"://HOST:PORT"+database+"?"+query.Encode(), "?")
		q.hint, q.onBroker = cmp.Or(query.Get("framework"), "redis"), name
		settings["url"] = setting{origin: fmt.Sprintf("the URL %s, with the address in %s", form, hidden.source()), hint: q.hint + "-url"}
	} else {
		query.Set(parameter, name)
		settings["url"] = setting{text: scheme + "://" + servers + database + "?" + query.Encode()}
	}
	t.addQueue(q)
}

// redisServers returns host:port joined by commas, or else the setting whose text cannot be had.
func (t *trigger) redisServers() (servers string, hidden setting) {
	addresses := cmp.Or(t.parameter("address"), t.parameter("addresses"))
	hosts, ports := cmp.Or(t.parameter("host"), t.parameter("hosts")), cmp.Or(t.parameter("port"), t.parameter("ports"))
	if addresses.isSet() {
		hosts, ports = addresses, setting{}
	} else if !hosts.isSet() && t.auth.name != "" && !t.auth.inInput {
		hosts = t.auth.unknown("address")
	}
	for _, given := range []setting{hosts, ports} {
		if t.hides(given) {
			return "", given
		}
	}
	list, numbers := strings.Split(t.require(t.field("address"), t.peek(hosts)), ","), strings.Split(t.peek(ports), ",")
	for i := range list {
		if list[i] = strings.TrimSpace(list[i]); ports.isSet() {
			list[i] += ":" + strings.TrimSpace(numbers[min(i, len(numbers)-1)])
		}
		if hosts.isSet() {
			t.checkHostPort(t.field("address"), list[i])
		}
	}
	return strings.Join(list, ","), setting{}
}
