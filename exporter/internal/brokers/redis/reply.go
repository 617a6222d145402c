package redis

import (
	"strconv"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/weirscale/weir/shared/reading"
)

// reply is the answer to a command that worked. What is nil gives a zero value.
type reply struct{ message valkey.ValkeyMessage }

func asReplies(messages []valkey.ValkeyMessage) []reply {
	replies := make([]reply, len(messages))
	for i, message := range messages {
		replies[i].message = message
	}
	return replies
}

func (r reply) value() reading.Value[int64] {
	if number, err := r.message.AsInt64(); err == nil {
		return reading.Known(number)
	}
	return reading.Value[int64]{}
}

func (r reply) count() int64 { return r.value().Or(0) }

func (r reply) number() float64 {
	number, _ := r.message.AsFloat64()
	return number
}

func (r reply) text() string {
	text, _ := r.message.ToString()
	return text
}

func (r reply) list() []reply {
	messages, _ := r.message.ToArray()
	return asReplies(messages)
}

// at returns an element of a list, or a nil reply past its end.
func (r reply) at(index int) reply {
	if messages, _ := r.message.ToArray(); index < len(messages) {
		return reply{messages[index]}
	}
	return reply{}
}

func (r reply) texts() []string {
	texts, _ := r.message.AsStrSlice()
	return texts
}

func (r reply) fields() map[string]reply {
	messages, _ := r.message.AsMap()
	fields := make(map[string]reply, len(messages))
	for name, message := range messages {
		fields[name] = reply{message}
	}
	return fields
}

func (r reply) scored() []valkey.ZScore {
	members, _ := r.message.AsZScores()
	return members
}

// timers are the replies about a sorted set whose scores are due times.
type timers struct {
	all, due, first *reply
	perMilli        float64
}

// addTimers is for a set of job IDs.
func (t *transaction) addTimers(key string, perMilli float64, now time.Time) timers {
	set := t.countTimers(key, perMilli, now)
	set.first = t.add("ZRANGE", key, "0", "0", "WITHSCORES")
	return set
}

// countTimers reads no member, and so suits a set of whole jobs.
func (t *transaction) countTimers(key string, perMilli float64, now time.Time) timers {
	until := strconv.FormatFloat(float64(now.UnixMilli()+1)*perMilli, 'f', -1, 64)
	return timers{t.add("ZCARD", key), t.add("ZCOUNT", key, "-inf", "("+until), &reply{}, perMilli}
}

// addTo counts the due jobs as ready, since only a worker would move them, and the others as delayed.
func (t timers) addTo(m *reading.Measures) {
	m.Ready = m.Ready.Plus(reading.Known(t.due.count()))
	m.Delayed, m.LongDelays = reading.Known(t.all.count()-t.due.count()), true
	if first := t.first.scored(); t.due.count() > 0 && len(first) > 0 {
		m.OldestUnixMilli = earlier(m.OldestUnixMilli, int64(first[0].Score/t.perMilli))
	}
}

// firstID returns the job that is due first, if there is one.
func (t timers) firstID() (ids []string) {
	for _, job := range t.first.scored() {
		ids = append(ids, job.Member)
	}
	return ids
}

func earlier(oldest reading.Value[int64], unixMilli int64) reading.Value[int64] {
	return reading.Known(min(oldest.Or(unixMilli), unixMilli))
}
