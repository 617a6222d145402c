package importer

import (
	"cmp"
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
	case !strings.HasPrefix(cmp.Or(c.result.Spec.ScaleTargetRef.APIVersion, "apps/"), "apps/"):
		c.note("running jobs: not protected past the pods' own grace period, since this kind removes its pods itself; set that and busyProbe (docs/scale-down.md)")
	case len(seenBy) > 0 && !slices.Contains(seenBy, ""):
		c.note("running jobs: protected, since Weir sees the busy pods in %s and removes idle ones", strings.Join(distinct(seenBy), " and "))
	default:
		c.note("running jobs: protected if the worker finishes them on SIGTERM, for which a removed pod gets 10 minutes or more; otherwise set busyProbe (docs/scale-down.md)")
	}
}
