package busy

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/weirscale/weir/shared/reading"
)

// MatchWorkers sets the state of each pod by whether its consumers hold a message. If no
// consumer can be matched to a pod, it changes nothing and returns false.
func MatchWorkers(readings []reading.Reading, pods []Pod) (matched bool) {
	var unlisted []*Pod
	for i := range pods {
		pod := &pods[i]
		if pod.State == NotStarted {
			continue
		}
		consumes, working, held := false, false, int64(0)
		for _, queue := range readings {
			for _, worker := range queue.Workers {
				if runs(pod.Pod, worker) {
					consumes, held = true, max(held, worker.Held)
					if !worker.Idle {
						held = max(held, 1)
					}
					// The broker's view of channels is seconds old. With messages
					// waiting now, a consumer that was idle then has one by now.
					working = working || !worker.Idle || queue.Ready.Or(0) > 0
				}
			}
		}
		if consumes {
			pod.told(!working, float64(held))
			matched = true
		} else {
			unlisted = append(unlisted, pod)
		}
	}
	if !matched {
		return false
	}
	// Where every running job is listed under a pod's name, a pod that is not listed has none.
	idle := ListJobs(readings) && !waiting(readings)
	for _, pod := range unlisted {
		if idle && pod.State != Starting {
			pod.told(true, 0)
		} else {
			pod.saidNothing()
		}
	}
	return true
}

func waiting(readings []reading.Reading) bool {
	return slices.ContainsFunc(readings, func(r reading.Reading) bool { return r.Waiting() > 0 })
}

// ListJobs reports whether every reading's workers come from a record of running jobs.
func ListJobs(readings []reading.Reading) bool {
	return !slices.ContainsFunc(readings, func(r reading.Reading) bool { return !r.ListsJobs })
}

func runs(pod *corev1.Pod, worker reading.Worker) bool {
	if mentions(worker.Tag, pod.Name) || mentions(worker.ConnectionName, pod.Name) {
		return true
	}
	host, err := netip.ParseAddr(worker.Host)
	if err != nil || pod.Spec.HostNetwork {
		return false // A node's address is shared with whatever else runs there.
	}
	address := host.Unmap().String()
	return pod.Status.PodIP == address || slices.Contains(pod.Status.PodIPs, corev1.PodIP{IP: address})
}

// mentions reports whether text holds name whole: worker-1 is not in worker-10.
func mentions(text, name string) bool {
	inWord := func(at int) bool {
		return at >= 0 && at < len(text) && (text[at] >= 'a' && text[at] <= 'z' || text[at] >= '0' && text[at] <= '9')
	}
	for from := 0; ; {
		found := strings.Index(text[from:], name)
		if found < 0 {
			return false
		}
		from += found + 1
		if !inWord(from-2) && !inWord(from-1+len(name)) {
			return true
		}
	}
}
