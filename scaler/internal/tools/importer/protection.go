package importer

import (
	"slices"
	"strings"
)

// noteProtection says what a scale-down will do to the jobs that are running.
func (c *conversion) noteProtection() {
	var seenBy []string
	for _, q := range c.queues {
		seenBy = append(seenBy, q.busyBy)
	}
	switch {
	case c.cronJob != nil:
		c.note("running jobs: protected, since Weir never stops a Job")
	case len(seenBy) > 0 && !slices.Contains(seenBy, ""):
		c.note("running jobs: protected, since Weir sees the busy pods in %s and removes idle ones", strings.Join(distinct(seenBy), " and "))
	default:
		c.note("running jobs: protected only if the worker finishes them on SIGTERM; set busyProbe so that Weir can spare the busy pods (docs/scale-down.md)")
	}
}
