package size

import (
	"math"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/learn"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// In a burst a slot starts burstFirstJob more than the job time suggests.
// Its pods are sized for burstAimShare of the aim, as none can be added in time.
const burstFirstJob, burstAimShare = 0.4, 0.9

// Forecast is a burst that has recurred and is expected again.
type Forecast struct {
	At            time.Time `json:"at"`
	PeriodSeconds float64   `json:"periodSeconds"`
	Messages      int64     `json:"messages"`
	// Replicas is the size that will be ready by then.
	Replicas int32 `json:"replicas"`
}

// prepareForBursts has the pods for a recurring burst ready as it lands.
func (s sizing) prepareForBursts(d *Demand, usualRate float64, clock *step.Clock) {
	now, job := learn.UnixSeconds(clock.Now), s.worker.JobSeconds
	usual, wanted, messages := usualRate*job, 0.0, 0.0
	for _, k := range s.flow.Patterns {
		slots := k.Messages / max(burstAimShare*(s.aim(s.p.Wait)+k.Seconds)/job+burstFirstJob, 1)
		if at := learn.UnixTime(math.Round(k.At)); d.Forecast == nil || at.Before(d.Forecast.At) {
			d.Forecast = &Forecast{At: at, PeriodSeconds: math.Round(k.Period), Messages: int64(step.RoundUp(k.Messages)), Replicas: s.podsFor(usual + slots)}
		}
		from := k.At - s.flow.PodStart - k.Lead()
		clock.RecheckAt(learn.UnixTime(from))
		if now >= from {
			clock.RecheckIn(step.Duration(k.At+k.Slack()-now) + time.Second)
			wanted, messages = wanted+slots, messages+k.Messages
		}
	}
	if wanted > 0 {
		// The usual load may have ebbed, and no pod is ordered without a message to work on.
		size := min(s.podsFor(usual+wanted), step.RoundUp(float64(s.in.Unfinished())+messages))
		// Bursts that are due together are one forecast.
		due := step.RoundUp(messages)
		d.Forecast.Messages, d.Forecast.Replicas = max(d.Forecast.Messages, int64(due)), max(d.Forecast.Replicas, size)
		d.Raise(size, step.Forecast, "a burst of about %s is due at %s, as one has come every %s",
			step.Count(due, "message"), d.Forecast.At.Format("15:04:05 UTC"), step.Span(step.Duration(d.Forecast.PeriodSeconds)))
	}
}
