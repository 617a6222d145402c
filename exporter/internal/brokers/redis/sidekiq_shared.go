package redis

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

// processesPerRequest keeps each reply, and each turn of the server, short.
const processesPerRequest = 250

// sidekiqFleet is what the processes last said of themselves.
type sidekiqFleet struct {
	processes map[string]sidekiqProcess // by name
	byQueue   map[string][]sidekiqProcess
	// unknown says why the processes are not known, if they are not.
	unknown     string
	queues      []string
	queuesKnown bool
	processed   int64
}

type sidekiqProcess struct {
	hostname          string
	queues            []string
	concurrency, busy int64
	// beat is when it last wrote. running splits busy by queue, and is nil if that was not read.
	beat    float64
	running map[string]int64
}

// parseProcess reads a process's info, which never changes. Sidekiq 8.1 moved its
// concurrency into capsules, and means to leave the queues only there too.
func parseProcess(text string) (process sidekiqProcess, known bool) {
	info := decode[struct {
		Hostname    string   `json:"hostname"`
		Queues      []string `json:"queues"`
		Concurrency int64    `json:"concurrency"`
		Capsules    map[string]struct {
			Concurrency int64              `json:"concurrency"`
			Weights     map[string]float64 `json:"weights"`
		} `json:"capsules"`
	}](text)
	process = sidekiqProcess{hostname: info.Hostname, queues: info.Queues}
	for _, capsule := range info.Capsules {
		process.concurrency += capsule.Concurrency
		process.queues = slices.AppendSeq(process.queues, maps.Keys(capsule.Weights))
	}
	slices.Sort(process.queues)
	process.queues, process.concurrency = slices.Compact(process.queues), cmp.Or(info.Concurrency, process.concurrency)
	return process, process.hostname != "" && len(process.queues) > 0 && process.queues[0] != ""
}

func (s *sidekiq) fleet(ctx context.Context) (sidekiqFleet, error) {
	return s.processes.get(func(before sidekiqFleet) (sidekiqFleet, time.Duration, error) {
		prefix := s.namespace("")
		replies, err := s.ask(ctx, "workers", keyed("GET", prefix+"stat:processed"))
		if err != nil {
			return before, 0, err
		}
		fleet := sidekiqFleet{processed: replies[0].count(), processes: map[string]sidekiqProcess{}, byQueue: map[string][]sidekiqProcess{}}
		fleet.queues, err = s.members(ctx, "workers", prefix+"queues", maxWorkers)
		fleet.queuesKnown = err == nil
		names, err := s.members(ctx, "workers", prefix+"processes", maxWorkers)
		if tooMany(err) {
			fleet.unknown = s.lost("running jobs and the workers are unknown", err)
		} else if err != nil {
			return before, 0, err
		}
		slices.Sort(names)
		l := s.newLook()
		for some := range slices.Chunk(names, processesPerRequest) {
			if err := s.addToFleet(ctx, l, &fleet, before, some); err != nil {
				return before, 0, err
			}
		}
		return fleet, max(listingAge(len(names)+len(fleet.queues)), min(l.pause(nil), sidekiqBeat)), nil
	})
}

// sidekiqBeat is the least time between two writes of a process.
const sidekiqBeat = 5 * time.Second

func (s *sidekiq) addToFleet(ctx context.Context, l *look, fleet *sidekiqFleet, before sidekiqFleet, names []string) error {
	commands := make([]command, len(names))
	for i, name := range names {
		commands[i] = keyed("HMGET", s.namespace("")+name, "busy", "beat", "concurrency")
		if _, seen := before.processes[name]; !seen {
			commands[i].words = append(commands[i].words, "info")
		}
	}
	replies, err := s.ask(ctx, "workers", commands...)
	for i, about := range replies {
		if strings.Join(about.texts(), "") == "" {
			continue // The set keeps a killed process for longer than its hash lasts.
		}
		process, known := before.processes[names[i]]
		if !known {
			process, known = parseProcess(about.at(3).text())
		}
		process.busy, process.concurrency = about.at(0).value().Or(-1), about.at(2).value().Or(process.concurrency)
		if !known || process.busy < 0 || process.concurrency <= 0 {
			fleet.unknown = unknownWorkers
			continue
		}
		if beat := about.at(1).number(); beat != process.beat {
			process.beat, process.running = beat, s.runningByQueue(ctx, l, names[i], process)
		}
		fleet.processes[names[i]] = process
		for _, queue := range process.queues {
			fleet.byQueue[queue] = append(fleet.byQueue[queue], process)
		}
	}
	return err
}

// runningByQueue returns nil where the jobs need not be looked at, or cannot all be.
func (s *sidekiq) runningByQueue(ctx context.Context, l *look, name string, process sidekiqProcess) map[string]int64 {
	if len(process.queues) == 1 || process.busy == 0 || process.busy > maxPayloads || s.payloadAccess == never || l.spent() {
		return nil
	}
	// Later releases renamed the key.
	for _, key := range []string{s.namespace("") + name + ":work", s.namespace("") + name + ":workers"} {
		replies, err := s.ask(ctx, "workers", keyed("HKEYS", key))
		if err != nil {
			return nil
		}
		threads, running, read := replies[0].texts(), map[string]int64{}, 0
		err = l.eachField(ctx, key, threads, func(_, payload string) {
			running[decode[sidekiqJob](payload).Queue]++
			read++
		})
		if err == nil && read > 0 && read == len(threads) && running[""] == 0 {
			return running
		}
	}
	return nil
}

// sidekiqTimers is the set of scheduled jobs, or that of retries.
type sidekiqTimers struct {
	all, due int64
	// first is the queues of the jobs that are due first, as of the last look.
	first []string
	err   error
	// lookedAt is the counts at that look, and lookAt the earliest time for the next.
	lookedAt [2]int64
	lookAt   time.Time
}

// of shares out the due jobs as those that were looked at are. The delayed ones are known if all were.
func (t sidekiqTimers) of(queue string) (due int64, delayed reading.Value[int64]) {
	count := func(queues []string) (n int64) {
		for _, name := range queues {
			if name == queue {
				n++
			}
		}
		return n
	}
	sampled := min(t.lookedAt[1], int64(len(t.first)))
	if sampled > 0 {
		due = (t.due*count(t.first[:sampled]) + sampled - 1) / sampled
	}
	if t.all == 0 {
		return 0, reading.Known[int64](0)
	}
	if int64(len(t.first)) >= max(t.lookedAt[0], 1) {
		delayed = reading.Known(count(t.first[sampled:]))
	}
	return due, delayed
}

func (s *sidekiq) scheduled(ctx context.Context) ([2]sidekiqTimers, error) {
	return s.timers.get(func(sets [2]sidekiqTimers) ([2]sidekiqTimers, time.Duration, error) {
		now := strconv.FormatFloat(float64(time.Now().UnixMilli())/1000, 'f', 3, 64)
		for i, name := range []string{"schedule", "retry"} {
			set, key := &sets[i], s.namespace("")+name
			replies, err := s.ask(ctx, "timers", keyed("ZCARD", key), keyed("ZCOUNT", key, "-inf", now))
			if err != nil {
				return sets, 0, err
			}
			set.all, set.due = replies[0].count(), replies[1].count()
			// Due jobs of an unknown queue could be work for one that sleeps, so those do not wait.
			newlyDue := set.due > 0 && set.lookedAt[1] == 0 && set.err == nil
			if set.all == 0 {
				*set = sidekiqTimers{}
			} else if (set.err != nil || set.lookedAt != [2]int64{set.all, set.due}) && (newlyDue || time.Now().After(set.lookAt)) {
				s.lookAtTimers(ctx, key, set)
			}
		}
		return sets, sharedAge, nil
	})
}

func (s *sidekiq) lookAtTimers(ctx context.Context, key string, set *sidekiqTimers) {
	jobs := span{key: key, elements: set.all, wanted: set.all, page: func(after, count int) command {
		return keyed("ZRANGE", key, strconv.Itoa(after), strconv.Itoa(after+count-1))
	}}
	if set.all > maxPayloads {
		jobs.wanted = set.due // The delayed ones could not be counted anyway.
	}
	l := s.newLook()
	set.first = nil
	set.err = l.each(ctx, jobs, func(job reply) { set.first = append(set.first, decode[sidekiqJob](job.text()).Queue) })
	set.lookedAt, set.lookAt = [2]int64{set.all, set.due}, time.Now().Add(l.pause(set.err))
}
