package main

// mechanism is one part of the wait rule, and the edit that turns it off.
type mechanism struct {
	name string
	// kind is the start of the name of the worlds that it is for.
	kind string
	// In file, under the policy's folder, off takes the place of on.
	file, on, off string
}

var mechanisms = []mechanism{
	{"The hold on idle pods", "Plain", "learn/flow.go", " * s.weight(known.Hold)", ""},
	{"A longer hold beside very long jobs", "Plain", "learn/flow.go", "holdLongJobs*longJobs", "0"},
	{"Spotting early acknowledgement in new pods", "Plain", "learn/workerlearner.go", "l.acks.observe(s)", ""},
	{"Allowing for the running jobs' age", "Plain", "learn/candidate.go", "ageShare =", "ageShare = 0 *"},
	{"Giving no edge to pods that run more", "Plain", "learn/candidate.go", "edgeRemoved =", "edgeRemoved = 0 *"},
	{"The allowance for a hidden wait", "Plain", "size/deadlines.go", "w.Allowance(seconds)", "0"},
	{"The margin for a pod's luck", "Plain", "size/deadlines.go", "spreadMargin*", "0*"},
	{"The reserve and the tighter aim after lateness", "Plain", "learn/lateness.go", "Caution: l.caution", "Caution: 0"},
	{"No more pods than there is work for", "Plain", "size/wait.go", "s.keepToWork(d)", ""},
	{"Counting a slow pod's waits as late", "Prefetch", "learn/lateness.go", "slowPod*inPod", "0"},
	{"Running lightly", "Prefetch", "learn/flow.go", "known.TrialPods =", "_ ="},
	{"Keeping prefetching pods from filling", "Prefetch", "size/prefetch.go", "lightLoad*busy", "0*busy"},
	{"Allowing for long jobs that linger", "Prefetch", "learn/candidate.go", "longShare*", "0*"},
	{"Allowing for pods that hold unequal shares", "Prefetch", "learn/fleet.go", "near > 0 &&", "false &&"},
	{"Pods for the next rush", "Prefetch", "size/prefetch.go", "worth * rushMargin", "0"},
	{"Trying fuller pods", "Parked", "learn/flow.go", "known.Room *= untriedRoom", ""},
	{"Finding a floor of parked messages", "Parked", "learn/surplus.go", "u.floor.observe(s, t, &l.Worker)", "0.0"},
	{"Parking what the pods have no room for", "Messages that are parked", "learn/surplus.go", "case u.overFor >", "case false && u.overFor >"},
	{"Doubting slower jobs until there is a backlog", "Messages that are parked", "learn/surplus.go", "if !u.settled ||", "if true ||"},
	{"Letting go of pods that a guess ordered", "Slow nodes", "size/wait.go", "useful < kept", "useful < 0"},
	{"Timing starts on new nodes apart", "Slow nodes", "learn/podstart.go", "t.warm > 0 &&", "false &&"},
	{"Sizing for a queue that drops", "A queue of limited", "size/wait.go", "s.keepUpWithDrops(d)", ""},
	{"A reserve after drops", "A queue of limited", "learn/lateness.go", "l.avoidable.Late += messages", ""},
	{"The cap on a fleet that gains nothing", "A shared bottleneck", "size/wait.go", "limit.Replicas > 0", "false"},
	{"Following a shift in job time", "Workers that hang", "learn/jobtime.go", "(backlog || seen > due)", "false"},
	{"A job time from late rates", "Rates", "learn/workerlearner.go", "l.jobs.countLate(s, busy)", ""},
	{"Taking unseen jobs to end", "A plain list", "learn/placement.go", "-c.calm/", "0/"},
	{"Discounting new pods' first messages", "A plain list", "learn/jobbound.go", "added > 0 || early", "false && early"},
	{"Lengthening a job only beside a lasting backlog", "A plain list", "learn/jobbound.go", "b.backlogFor >= reaction", "s.saturated()"},
	{"Doubling until a job is timed", "A plain list", "size/wait.go", "s.growInSteps(d)", ""},
	{"Taking the jobs at a restart to be under way", "Restarts", "learn/workerlearner.go", "(unparked || !s.comparable)", "unparked"},
	{"Dating the backlog at a restart", "Restarts", "learn/waiting.go", "usual.perSecond == 0 || pods(s.in) == 0", "true"},
	{"Doubting completions that may be early acknowledgements", "Workers that hang", "learn/health.go", "cmp.Or(holds, manyJobs)", "0*cmp.Or(holds, manyJobs)"},
	{"A fresh pod beside unfed ones", "Workers that stop", "size/feed.go", "s.Untried", "false"},
	{"Setting starting pods' messages aside", "Pods that consume", "learn/intake.go", "n + at.starting", "n"},
	{"Measuring over the producers' beat", "Arrivals in", "learn/flow.go", "f.beat.observe(&s)", "s.beat = 1"},
	{"Learning a sleep between polls", "Workers that sleep", "learn/sleep.go", "if allTaken && hadRoom", "if false && hadRoom"},
	{"Carrying the counters across a gap", "Gaps", "learn/memory.go", "m.gaps.observe(&s)", ""},
	{"A guess for the first order", "A few minutes", "size/wait.go", "s.guessFirstOrder(d)", ""},
}
