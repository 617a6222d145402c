package redis

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
)

// unnamed reads the queues of a URL that names no framework. Each is a plain key until a framework's keys show beside it.
type unnamed struct {
	*lists
	celery  *celeryLists
	guesses source.PerQueue[guess]
}

func newUnnamed(r *reader) layout {
	return &unnamed{lists: &lists{reader: r}, celery: &celeryLists{reader: r}}
}

// guess is the one framework that a key may belong to, going by its name.
type guess struct {
	framework string
	// signs are commands that answer above 0 if it does.
	signs []command
	// read is nil where the key is only a part of a queue that has another name.
	read func(context.Context, source.Request) (source.Sample, error)
	// likely means that the name alone suggests it.
	likely, confirmed bool
	// refusal is why the framework's keys are left alone until retryAt.
	refusal error
	retryAt time.Time
}

var (
	laravelKey = regexp.MustCompile(`queues:.`)
	rqKey      = regexp.MustCompile(`^(.*rq:)queue:.`)
	sidekiqKey = regexp.MustCompile(`^(.*:)?queue:.`)
	bullKey    = regexp.MustCompile(`^(.+:.+:)(?:wait|paused|active|delayed|prioritized)$`)
)

func (u *unnamed) guess(id string) guess {
	key := u.prefix + id
	byKey := func(read func(context.Context, source.Request, string) (source.Sample, error)) func(context.Context, source.Request) (source.Sample, error) {
		return func(ctx context.Context, queue source.Request) (source.Sample, error) { return read(ctx, queue, key) }
	}
	beside := func(name *regexp.Regexp, suffix string) []command {
		return exist(name.FindStringSubmatch(key)[1] + suffix)
	}
	switch {
	case laravelKey.MatchString(key):
		return guess{framework: "laravel", likely: true, signs: exist(key+":notify", key+":delayed", key+":reserved"), read: byKey(u.readLaravel)}
	case strings.HasPrefix(key, "dramatiq"):
		return guess{framework: "dramatiq", likely: true, signs: exist(key+".msgs", key+".DQ.msgs"), read: byKey(u.readDramatiq)}
	case rqKey.MatchString(key):
		return guess{framework: "rq", likely: true, signs: beside(rqKey, "queues")}
	case sidekiqKey.MatchString(key):
		// Resque has the same keys for its queues, but not this one.
		return guess{framework: "sidekiq", signs: beside(sidekiqKey, "processes")}
	case bullKey.MatchString(key):
		return guess{framework: "bullmq", signs: beside(bullKey, "id")}
	}
	// A queue has an exchange of its own name, or else is most often bound to the default one.
	signs, between := exist(u.celery.bindings()+id), strings.Repeat(u.celery.sep(), 2)
	for _, routingKey := range []string{id, "celery"} {
		signs = append(signs, keyed("SISMEMBER", u.celery.bindings()+"celery", routingKey+between+id))
	}
	return guess{framework: "celery", likely: id == "celery", signs: signs, read: u.celery.Read}
}

func exist(keys ...string) (commands []command) {
	for _, key := range keys {
		commands = append(commands, keyed("EXISTS", key))
	}
	return commands
}

func (u *unnamed) Read(ctx context.Context, queue source.Request) (source.Sample, error) {
	g := u.guesses.State(queue.ID)
	if g.framework == "" {
		*g = u.guess(queue.ID)
	}
	if time.Now().After(g.retryAt) {
		sample, err := u.readAsGuessed(ctx, queue, g)
		if !denied(err) && !errors.Is(err, errSeveralSlots) && !errors.Is(err, errWrongType) {
			return sample, err
		}
		g.refusal, g.retryAt = err, time.Now().Add(refusedAge)
	}
	sample, err := u.lists.Read(ctx, queue)
	if err != nil {
		g.retryAt = time.Time{} // The refusal may have been of the key itself.
	} else if g.likely || g.confirmed {
		sample.AddNote(u.lost(fmt.Sprintf("this looks like a queue for framework=%s, but only its one key can be counted", g.framework), g.refusal))
	}
	return sample, err
}

func (u *unnamed) readAsGuessed(ctx context.Context, queue source.Request, g *guess) (source.Sample, error) {
	if g.confirmed && g.read != nil {
		return g.read(ctx, queue)
	}
	// Asked for with the key, the signs are tracked with it, so a first job that is delayed shows at once.
	var signs transaction
	for _, sign := range g.signs {
		signs.addCommand(sign)
	}
	sample, err := u.readWith(ctx, queue, signs)
	if err != nil {
		return sample, err
	}
	g.confirmed = g.confirmed || slices.ContainsFunc(signs.replies, func(r *reply) bool { return r.count() > 0 })
	if g.confirmed && g.read != nil {
		return g.read(ctx, queue)
	}
	if g.confirmed {
		sample.AddNote(fmt.Sprintf("a framework's keys lie beside this one, so running and delayed jobs are missed; "+
			"give the queue's own name with framework=%s, or framework=list to count only this key", g.framework))
	}
	return sample, nil
}

func (u *unnamed) Forget(id string) {
	u.lists.Forget(id)
	u.celery.Forget(id)
	u.guesses.Forget(id)
}
