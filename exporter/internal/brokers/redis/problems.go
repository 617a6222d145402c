package redis

import (
	"errors"
	"regexp"
	"strings"

	"github.com/valkey-io/valkey-go"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

var (
	errSeveralSlots = source.Fail(reading.ReasonUnsupported, "give the queue's name or prefix a hash tag, as in {mail}, here and in the workers",
		"the queue's keys lie in several slots of the cluster")
	errReplica = source.Fail(reading.ReasonUnavailable, "point the URL at the primary, or at the Sentinels with sentinel=PRIMARY",
		"the server is a replica, whose counts may be old or empty")
	errOutOfMemory = source.Fail(reading.ReasonUnavailable, "raise maxmemory", "the server is out of memory")
	errWrongType   = source.Fail(reading.ReasonUnsupported, "check the queue's name, framework and prefix", "a key of the queue holds another type of value")
	errSentinel    = source.Fail(reading.ReasonUnsupported, "add sentinel=PRIMARY to the URL", "the server is a Sentinel, which holds no keys")
)

// echoes are where a server repeats the user, or a command's arguments, which may be a password.
var echoes = regexp.MustCompile(`(?s), with args beginning with.*|^(User \S+|this user) `)

// explain turns a server's error into a problem, and leaves a network's as it is.
func explain(err error) error {
	if errors.Is(err, valkey.ErrNoSlot) {
		return source.Fail(reading.ReasonUnavailable, "bring the shard back", "no node of the cluster serves the queue's slot")
	}
	refusal, ok := errors.AsType[*valkey.ValkeyError](err)
	if !ok {
		return err
	}
	code, rest, _ := strings.Cut(refusal.Error(), " ")
	rest = source.Quote(echoes.ReplaceAllString(rest, ""))
	switch {
	case code == "NOAUTH", code == "WRONGPASS":
		return source.Fail(reading.ReasonDenied, "check the user and password", "the server refused the login")
	case code == "NOPERM":
		return source.Fail(reading.ReasonDenied, "grant it with ACL SETUSER; docs/redis.md lists the least rights", "the user %s", rest)
	case code == "WRONGTYPE":
		return errWrongType
	case code == "OOM", code == "EXECABORT" && strings.Contains(rest, "OOM"):
		return errOutOfMemory
	case code == "NOGROUP", strings.HasSuffix(refusal.Error(), "no such key"):
		return errNoGroup
	case code == "MOVED", code == "ASK":
		return source.Fail(reading.ReasonUnavailable, "grant the user +cluster|slots and +cluster|shards, or wait for the resharding to end",
			"the queue is on another node of a cluster")
	case code == "CLUSTERDOWN":
		return source.Fail(reading.ReasonUnavailable, "bring back the shard that is lost", "the cluster is down")
	case strings.Contains(rest, "cluster support disabled"):
		return source.Fail(reading.ReasonUnsupported, "list one server, or the Sentinels with sentinel=PRIMARY", "the URL lists several servers that are no cluster")
	}
	return source.Fail(reading.ReasonUnavailable, "check the server's log, and the URL's database", "the server says: %s %s", source.Quote(code), rest)
}

func denied(err error) bool { return source.AsProblem(err, "").Reason == reading.ReasonDenied }
