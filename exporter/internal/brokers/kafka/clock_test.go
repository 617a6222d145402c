package kafka

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestAGroupIsVisitedInTimeHoweverOftenTheExporterRestarts(t *testing.T) {
	const retention, step = 7 * 24 * time.Hour, 10 * time.Second
	for i, restartEvery := range []time.Duration{time.Hour, 25 * time.Hour, 1000 * time.Hour} {
		var e expiry
		began := time.Unix(1_800_000_000, 0)
		emptySince, attended, visits := began, false, 0
		for now := began; now.Sub(began) < 4*retention; now = now.Add(step) {
			if now.Sub(began)%restartEvery == 0 {
				e = expiry{}
			}
			needed := e.check(fmt.Sprint("group", i), attended, retention, now) != ""
			if needed && !attended {
				visits++
			}
			if attended = needed; attended {
				emptySince = now
			}
			if now.Sub(emptySince) > retention*3/4 {
				t.Fatalf("with a restart every %s, the group was empty for %s", restartEvery, now.Sub(emptySince))
			}
		}
		if visits > 4*wakesPerRetention {
			t.Errorf("with a restart every %s, it was woken %d times", restartEvery, visits)
		}
	}
}

func TestLagThatMembersNeverLowerIsNamedAndStillCounts(t *testing.T) {
	clicks := &topic{name: "clicks"}
	at := place{&partition{topic: clicks, stable: 30, end: 30}, commit{8, none}, &partitionMemory{position: none}}
	q := queue{group: &group{found: true, members: []member{{}}}, topics: []*topic{clicks}, places: []place{at}, memory: &memory{}}
	for _, step := range []struct {
		minute, offset int64
		named          bool
	}{{0, 8, false}, {4, 8, false}, {6, 8, true}, {7, 9, false}} {
		q.places[0].offset = step.offset
		sample := q.measure(time.Unix(60*step.minute, 0))
		if strings.Contains(sample.Note, "has not fallen") != step.named || sample.Ready.Or(0) != 30-step.offset {
			t.Errorf("at %+v got %+v", step, sample)
		}
	}
}
