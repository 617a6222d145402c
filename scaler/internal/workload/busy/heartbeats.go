package busy

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/weirscale/weir/shared/reading"
)

// Host is the name that a pod's processes know themselves by.
type Host struct {
	Name string
	// Domain is SUBDOMAIN.NAMESPACE, for a pod that has a subdomain.
	Domain string
}

func hostOf(pod *corev1.Pod) Host {
	name := cmp.Or(pod.Spec.Hostname, pod.Name)
	// The kubelet cuts a long name so.
	host := Host{Name: strings.TrimRight(name[:min(len(name), validation.DNS1123LabelMaxLength)], "-.")}
	if pod.Spec.Subdomain != "" {
		host.Domain = pod.Spec.Subdomain + "." + pod.Namespace
	}
	return host
}

// Heartbeats are the jobs that the workers on each host say that they run.
type Heartbeats map[string]int64

// HeartbeatsOf gathers those of all readings. It returns nil if no source listens for any.
func HeartbeatsOf(readings []reading.Reading) Heartbeats {
	var workers map[string]int64
	for _, r := range readings {
		if r.HearsWorkers && workers == nil {
			workers = map[string]int64{}
		}
		if workers == nil {
			continue
		}
		// Each queue of a broker repeats a worker. Where two share a name, the busier one counts.
		for _, beat := range r.Heartbeats {
			workers[beat.Hostname] = max(workers[beat.Hostname], beat.Running)
		}
	}
	if workers == nil {
		return nil
	}
	hosts := Heartbeats{}
	for worker, jobs := range workers {
		host := worker[strings.LastIndexByte(worker, '@')+1:]
		host, _, _ = strings.Cut(host+".", ".svc.")
		hosts[strings.TrimSuffix(host, ".")] += jobs
	}
	return hosts
}

// Of returns the jobs of a pod, and whether any worker of it was heard. A full name
// such as celery@worker-0.workers.shop.svc speaks only for the pod of that namespace.
func (h Heartbeats) Of(host Host) (jobs int64, heard bool) {
	jobs, heard = h[host.Name]
	more, qualified := h[host.Name+"."+host.Domain]
	return jobs + more, heard || qualified
}

// MatchHeartbeats sets the state of each pod by what its workers say that they run.
func MatchHeartbeats(readings []reading.Reading, pods []Pod) {
	beats := HeartbeatsOf(readings)
	for i := range pods {
		pod := &pods[i]
		jobs, heard := beats.Of(hostOf(pod.Pod))
		switch {
		case pod.State == NotStarted:
		case heard:
			// A heartbeat is seconds old. With messages waiting, a worker that was idle has one by now.
			pod.told(jobs == 0 && !waiting(readings), float64(jobs))
		default:
			pod.saidNothing()
			// A worker takes a while to send its first.
			pod.Silent = pod.Silent && !pod.young
		}
	}
}
