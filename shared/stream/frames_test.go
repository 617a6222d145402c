package stream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/weirscale/weir/shared/reading"
)

func fleet(workers int, running int64) (beats []reading.Heartbeat) {
	for i := range workers {
		beats = append(beats, reading.Heartbeat{Hostname: fmt.Sprint("celery@orders-worker-5d8f7c9b64-", i), Running: running})
	}
	return beats
}

func heard(queue string, beats []reading.Heartbeat) reading.Reading {
	r := backlog(queue, 1)
	r.Roster, r.Heartbeats = 7, beats
	return r
}

func TestManyQueuesShareTheHeartbeatsOfManyWorkers(t *testing.T) {
	t.Parallel()
	l, idle, busy := newLink(t), fleet(4000, 0), fleet(4000, 1)
	for i := range 200 {
		l.hub.Publish(heard(fmt.Sprint("q", i), idle))
		l.follower.Want(Want{Queue: fmt.Sprint("q", i)})
	}
	allHear := func(want []reading.Heartbeat) {
		for i := range 200 {
			await(t, "the heartbeats", func() bool {
				r, _ := l.follower.Reading(fmt.Sprint("q", i))
				return slices.Equal(r.Heartbeats, want)
			})
		}
	}
	allHear(idle)
	l.mu.Lock()
	clear(l.changes)
	l.mu.Unlock()
	l.hub.Publish(heard("unwanted", busy))
	allHear(busy)
	await(t, "each queue to be told", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return len(l.changes) == 200
	})

	for i := range 200 {
		l.hub.Remove(fmt.Sprint("q", i))
	}
	l.hub.Remove("unwanted")
	await(t, "the heartbeats to be forgotten", func() bool {
		l.follower.mu.Lock()
		defer l.follower.mu.Unlock()
		return len(l.follower.rosters) == 0
	})
}

func TestHeartbeatsAreSentOnce(t *testing.T) {
	t.Parallel()
	hub := NewHub(func([]Want) {})
	s := hub.subscribe(true)
	var sent bytes.Buffer
	for i := range 200 {
		hub.Publish(heard(fmt.Sprint("q", i), fleet(3, 0)))
		if err := hub.nextFrame(s).writeTo(&sent); err != nil {
			t.Fatal(err)
		}
	}
	if beats := strings.Count(sent.String(), "celery@"); beats != 3 {
		t.Errorf("%d heartbeats were sent", beats)
	}
}

func TestAReadingThatCannotBeSentFailsAlone(t *testing.T) {
	t.Parallel()
	l := newLink(t)
	crowded, wordy, infinite := backlog("crowded", 1), backlog("wordy", 1), backlog("infinite", 1)
	crowded.ListsWorkers, crowded.Workers = true, []reading.Worker{{Tag: strings.Repeat("x", maxLineBytes)}}
	wordy.Note = strings.Repeat("x", maxLineBytes)
	infinite.ArrivalsPerMinute = reading.Known(math.Inf(1))
	readings := []reading.Reading{crowded, wordy, infinite, heard("loud", []reading.Heartbeat{{Hostname: wordy.Note}})}
	// Each of these fits, but not all in one line.
	for i := range 6 {
		large := backlog(fmt.Sprint("large", i), 1)
		large.Workers = []reading.Worker{{Tag: strings.Repeat("x", 3<<20)}}
		readings = append(readings, large)
	}
	for _, r := range readings {
		l.hub.Publish(r)
		l.follower.Want(Want{Queue: r.Queue})
	}
	for _, sent := range readings {
		await(t, sent.Queue, func() bool {
			return l.ready(sent.Queue, 1) || l.problem(sent.Queue).Reason == reading.ReasonUnavailable
		})
		r, _ := l.follower.Reading(sent.Queue)
		if fails := sent.Queue == "wordy" || sent.Queue == "infinite"; r.Up() == fails || r.ListsWorkers || len(r.Heartbeats) > 0 ||
			strings.HasPrefix(r.Queue, "large") != (len(r.Workers) == 1) || strings.Contains(r.Note, "over 4 MiB") != (r.Queue == "crowded") {
			t.Errorf("%s has %d workers, the problem %q and the note %.80q", r.Queue, len(r.Workers), r.Problem, r.Note)
		}
	}
}

// FuzzStream feeds both ends. What a follower takes in must come through a hub again.
func FuzzStream(f *testing.F) {
	f.Add(`{"heartbeats":{"1":[{"hostname":"a","running":1}]}}` + "\n" + `{"readings":[{"queue":"a","roster":1,"ready":2},null]}` + "\n{}\n")
	f.Add(`{"wants":[{"queue":"a","asleep":true},{"queue":"a","namespace":"b"}]}`)
	f.Fuzz(func(t *testing.T, lines string) {
		hub := NewHub(func([]Want) {})
		s := hub.subscribe(true)
		_ = readLines(strings.NewReader(lines), func(in interest) error { return hub.setWants(s, in.Wants) })
		follow := func(from io.Reader) (reading.Reading, error) {
			follower := NewFollower("", slog.New(slog.DiscardHandler), func(string) {})
			follower.sent = map[string][]Want{"a": nil}
			err := readLines(from, follower.store)
			r, _ := follower.Reading("a")
			return r, err
		}
		first, _ := follow(strings.NewReader(lines))
		hub.Publish(first)
		var again bytes.Buffer
		if err := hub.nextFrame(s).writeTo(&again); err != nil {
			t.Fatal(err)
		}
		if second, err := follow(&again); !errors.Is(err, io.EOF) || !second.SameAs(first) && second.Problem.Reason != reading.ReasonUnavailable {
			t.Errorf("%+v became %+v, with %v", first, second, err)
		}
	})
}
