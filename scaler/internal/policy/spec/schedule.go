package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"github.com/robfig/cron/v3"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	maxSchedules = 16
	// cronHorizon reaches from one 29 February to the one before.
	cronHorizon = 1462 * 24 * time.Hour
)

var cronFields = regexp.MustCompile(`^ *([0-9A-Za-z*?,/-]+ +){4}[0-9A-Za-z*?,/-]+ *$`)

// schedule is on while its latest start is later than its latest end.
//
// The cron library skips a time that daylight saving leaves out and fires twice
// in a repeated hour, so it is only ever asked about wall-clock times dressed as UTC.
type schedule struct {
	start, end               cron.Schedule
	zone                     *time.Location
	minReplicas, maxReplicas *int32
}

type schedules struct {
	list []schedule
	// key identifies the times of the list, so that a spec edit voids a calendar.
	key string
}

// Calendar remembers which schedules are on, until the next edge of any.
type Calendar struct {
	key   string
	on    [maxSchedules]bool
	Until time.Time
}

func (v *validator) schedules(specs []v1alpha1.Schedule) schedules {
	v.require(len(specs) <= maxSchedules, "schedules", fmt.Sprintf("at most %d schedules", maxSchedules))
	var list []schedule
	var key strings.Builder
	for i, spec := range specs {
		field := fmt.Sprintf("schedules[%d]", i)
		zone, err := time.LoadLocation(spec.TimeZone)
		v.require(err == nil && spec.TimeZone != "Local", field+".timeZone", "an IANA time zone such as Europe/Berlin")
		v.require(spec.Start != spec.End || spec.End == "", field+".end", "a time other than start")
		v.require(spec.MinReplicas != nil || spec.MaxReplicas != nil, field, "minReplicas, maxReplicas or both")
		v.atLeast(field+".minReplicas", spec.MinReplicas, 0)
		v.atLeast(field+".maxReplicas", spec.MaxReplicas, 0)
		v.require(spec.MinReplicas == nil || spec.MaxReplicas == nil || *spec.MinReplicas <= *spec.MaxReplicas,
			field+".minReplicas", "at most the schedule's maxReplicas")
		list = append(list, schedule{
			start: v.cron(field+".start", spec.Start), end: v.cron(field+".end", spec.End),
			zone: zone, minReplicas: spec.MinReplicas, maxReplicas: spec.MaxReplicas,
		})
		fmt.Fprintf(&key, "%s|%s|%s|", spec.Start, spec.End, spec.TimeZone)
	}
	return schedules{list: list, key: key.String()}
}

func (v *validator) cron(field, text string) cron.Schedule {
	const expected = `five cron fields, such as "0 8 * * 1-5"`
	if len(text) > 128 || !cronFields.MatchString(text) {
		v.require(false, field, expected)
		return nil
	}
	parsed, err := cron.ParseStandard("TZ=UTC " + withSundayAsZero(text))
	if err != nil {
		v.require(false, field, fmt.Sprintf("%s (%v)", expected, err))
		return nil
	}
	v.require(!parsed.Next(time.Unix(0, 0).UTC()).IsZero(), field, "a date that exists")
	return parsed
}

// throughSeven matches day 7, or a range of days that ends with it, and any step.
var throughSeven = regexp.MustCompile(`^(?:([0-7])-)?7(?:/([1-9]))?$`)

// withSundayAsZero spells out the days that involve 7, which crontab reads as
// Sunday and the library refuses.
func withSundayAsZero(text string) string {
	fields := strings.Fields(text)
	var days []string
	for item := range strings.SplitSeq(fields[len(fields)-1], ",") {
		match := throughSeven.FindStringSubmatch(item)
		if match == nil {
			days = append(days, item)
			continue
		}
		first, step := cmp.Or(match[1], "7")[0]-'0', cmp.Or(match[2], "1")[0]-'0'
		for day := first; day <= 7; day += step {
			days = append(days, strconv.Itoa(int(day%7)))
		}
	}
	fields[len(fields)-1] = strings.Join(days, ",")
	return strings.Join(fields, " ")
}

// CalendarAt returns the calendar for now, which is known if that still holds.
func (p *Policy) CalendarAt(now time.Time, known Calendar) Calendar {
	s := &p.schedules
	if known.key == s.key && now.Before(known.Until) {
		return known
	}
	c := Calendar{key: s.key}
	for i, one := range s.list {
		var until time.Time
		c.on[i], until = one.at(now)
		if i == 0 || until.Before(c.Until) {
			c.Until = until
		}
	}
	return c
}

// at reports whether the schedule is on, and until when that is sure to hold.
func (s schedule) at(now time.Time) (on bool, until time.Time) {
	local := now.In(s.zone)
	zoneStart, zoneEnd := local.ZoneBounds()
	// In a repeated hour the clock waits where it was, so no edge happens twice.
	reached := wallClock(local)
	if !zoneStart.IsZero() {
		reached = step.Later(reached, wallClock(zoneStart.Add(-time.Second)))
	}
	on = latest(s.start, reached).After(latest(s.end, reached))
	edge := s.start.Next(reached)
	if on {
		edge = s.end.Next(reached)
	}
	if edge.IsZero() {
		edge = reached.Add(year)
	}
	until = now.Add(edge.Sub(wallClock(local)))
	if zoneEnd.After(now) && zoneEnd.Before(until) {
		until = zoneEnd
	}
	return on, until
}

func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// latest finds the last firing at or before t. The library only looks forward.
func latest(s cron.Schedule, t time.Time) time.Time {
	nextFrom := func(minutesAgo int) time.Time { return s.Next(t.Add(-time.Duration(minutesAgo) * time.Minute)) }
	horizon := int(cronHorizon / time.Minute)
	ago := sort.Search(horizon, func(minutesAgo int) bool {
		next := nextFrom(minutesAgo)
		return !next.IsZero() && !next.After(t)
	})
	if ago == horizon {
		return time.Time{}
	}
	return nextFrom(ago)
}

// Bound is a minimum or a maximum in force.
type Bound struct {
	Replicas  int32
	scheduled bool
}

// Bounds applies the schedules that are on. Where they overlap, the highest
// minimum and the lowest maximum hold.
func (p *Policy) Bounds(c Calendar) (lowest, highest Bound) {
	lowest, highest = Bound{Replicas: p.minReplicas}, Bound{Replicas: p.maxReplicas}
	for i, s := range p.schedules.list {
		if !c.on[i] {
			continue
		}
		if s.minReplicas != nil && (!lowest.scheduled || *s.minReplicas > lowest.Replicas) {
			lowest = Bound{Replicas: *s.minReplicas, scheduled: true}
		}
		if s.maxReplicas != nil && (!highest.scheduled || *s.maxReplicas < highest.Replicas) {
			highest = Bound{Replicas: *s.maxReplicas, scheduled: true}
		}
	}
	lowest.Replicas = min(lowest.Replicas, highest.Replicas)
	return lowest, highest
}

// Named names the field that the bound comes from.
func (b Bound) Named(field string) string {
	if b.scheduled {
		return "a schedule's " + field
	}
	return field
}
