package poll

import (
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

func TestAThousandCausesDoNotFloodTheLog(t *testing.T) {
	var (
		log changeLog
		out strings.Builder
	)
	for i := range 1000 {
		log.add(failed, strconv.Itoa(i), reading.Problem{Reason: reading.ReasonNotFound, Message: "no queue " + strconv.Itoa(i)})
	}
	log.write(t.Context(), slog.New(slog.NewTextHandler(&out, nil)))
	if got := out.String(); strings.Count(got, "\n") != maxCauses+1 || !strings.Contains(got, "other_queues=979") {
		t.Errorf("got:\n%s", got)
	}
}

// A slow broker can lose one read the figures that a note is about.
func TestANoteThatIsSoonBackIsNotLoggedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBroker("jobs")
		r := start(t, b.queue("jobs", "jobs"))
		for i, step := range []struct {
			note   string
			lasts  time.Duration
			logged int
		}{
			{"no workers", time.Hour, 1},
			{"", 20 * time.Second, 1},
			{"no workers", time.Minute, 1},
			{"no age", 20 * time.Second, 2},
			{"no workers", time.Minute, 2},
			{"", time.Hour, 2},
			{"no workers", time.Minute, 3},
		} {
			b.change(func() { b.note = step.note })
			time.Sleep(step.lasts)
			if note, logged := r.latest("jobs").Note, r.logged(incomplete.text); note != step.note || logged != step.logged {
				t.Errorf("step %d: the note is %q, and %d were logged", i, note, logged)
			}
		}
	})
}
