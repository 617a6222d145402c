//go:build e2e

package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirscale/weir/e2e/internal/job"
	"github.com/weirscale/weir/e2e/internal/queues"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/natslab"
)

const (
	timeToFinish = 10 * time.Minute
	// longJob outlasts the pods' own grace period of 3 s, and whatever a test does meanwhile.
	longJob = 30 * time.Second
	// booted is how long a new pod is spared.
	booted = 11 * time.Second
)

// removal is a release with the eviction guard.
type removal struct {
	*site
	nats                *natslab.Server
	natsAddress, values string
	history             *history
}

// TestRemoval judges by the workers' own logs, so by what became of the processes.
func TestRemoval(t *testing.T) {
	s := newSite(t)
	r := &removal{site: s, nats: natslab.New(t), history: s.recordHistory(t)}
	r.natsAddress = s.expose(t, r.nats.Address())
	r.values = fmt.Sprintf(`{evictionGuard: {enabled: true}, brokers: {nats: {url: "nats://%s"}}}`, r.natsAddress)
	s.installGuarded(t, r.values)

	t.Run("a cut from 24 to 4 stops only its victims", r.cutsOnlyItsVictims)
	// These mostly wait, so -parallel need not limit them.
	var running sync.WaitGroup
	for name, test := range map[string]func(*testing.T){
		"a cut waits for a rollout":           r.waitsForARollout,
		"a second writer makes no loop":       r.survivesASecondWriter,
		"ignoring SIGTERM costs once":         r.learnsOfIgnoredSIGTERM,
		"a StatefulSet grows after its pod":   r.namesABlock(workers{Name: "stateful", Kind: "StatefulSet"}),
		"Recreate goes on after its pod":      r.namesABlock(workers{Name: "recreate", Strategy: "strategy: {type: Recreate}"}),
		"a full quota grows after its pod":    r.namesABlock(workers{Name: "quota", PriorityClass: s.Namespace}),
		"a ReplicaSet and an Idler give time": r.coversReplicaSetsAndIdlers,
	} {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
	t.Run("a refused write and a crash make no loop", r.repeatsOnlyTheWrite)
	t.Run("a drain that includes Weir cuts no job", r.drainsWithWeir)
	t.Run("without the right to delete the job is killed", r.fallsBackWithoutTheRight)
}

// installGuarded uninstalls at the end, since the webhook would outlive the namespace.
func (s *site) installGuarded(t *testing.T, values string) {
	t.Helper()
	t.Cleanup(func() { _, _ = s.run(context.Background(), "helm", "", "uninstall", "weir", "--no-hooks") })
	s.installOrUpgrade(t, values)
}

// workers fills in removal.yaml.
type workers struct {
	Name, Kind, URL                  string
	Strategy, PriorityClass, Setting string
	Replicas                         int
	Deaf                             bool
}

// deploy returns once every pod consumes, and may be removed.
func (r *removal) deploy(t *testing.T, w workers) fleet {
	t.Helper()
	q, err := queues.OnNATS(t.Context(), r.nats.URL(), w.Name, 1)
	f := fleet{queue{Queue: lab.Own(t, q, err)}, r.history}
	w.Kind, w.URL = cmp.Or(w.Kind, "Deployment"), queues.NATSURL("nats://"+r.natsAddress, w.Name)
	r.apply(t, "removal.yaml", w)
	f.awaitEvents(t, job.Consuming, w.Replicas)
	time.Sleep(booted)
	return f
}

func (r *removal) applyClusterWide(t *testing.T, name string) (remove func()) {
	t.Helper()
	objects := fill(t, name, r.Namespace)
	remove = func() {
		_, _ = r.run(context.Background(), "kubectl", objects, "delete", "--ignore-not-found", "--filename=-")
	}
	t.Cleanup(remove)
	r.apply(t, name, r.Namespace)
	return remove
}

func (r *removal) resize(t *testing.T, f fleet, replicas int) {
	t.Helper()
	r.must(t, "kubectl", "", "patch", "qas", f.Name, "--type=merge", fmt.Sprintf(`--patch={"spec": {"minReplicas": %d}}`, replicas))
}

func (r *removal) awaitReason(t *testing.T, f fleet, condition, reason string) {
	t.Helper()
	lab.Eventually(t, reason, r.shows(t.Context(), "qas/"+f.Name, `{.status.conditions[?(@.type=="`+condition+`")].reason}`, reason))
}

func (f fleet) awaitEvents(t *testing.T, message string, least int) {
	t.Helper()
	lab.EventuallyWithin(t, 3*time.Minute, fmt.Sprintf("%q %d times", message, least), func() error {
		if got := len(f.events(message)); got < least {
			return fmt.Errorf("it came %d times", got)
		}
		return nil
	})
}

// occupy gives so many pods a job each.
func (f fleet) occupy(t *testing.T, pods int, takes time.Duration) {
	t.Helper()
	lab.Require(t, f.Publish(t.Context(), pods, takes))
	f.awaitEvents(t, job.Started, len(f.Published()))
}

func (f fleet) finishesEachJobOnce(t *testing.T) {
	t.Helper()
	lab.Eventually(t, "every job to be finished", f.finishedAll)
	if started, jobs := len(f.events(job.Started)), len(f.Published()); started != jobs {
		t.Errorf("%d jobs were started %d times", jobs, started)
	}
}

func (f fleet) podsWhere(keep func(life) bool) []life {
	return slices.DeleteFunc(f.history.podsOf(f.Name), func(l life) bool { return !keep(l) })
}

func isDeleted(l life) bool { return !l.deleted.IsZero() }

func gotTimeToFinish(l life) bool { return l.grace == timeToFinish }

func (f fleet) wantGivenTime(t *testing.T, want int) {
	t.Helper()
	if got := len(f.podsWhere(gotTimeToFinish)); got != want {
		t.Errorf("%d pods were deleted with time to finish, want %d; the sizes were %v", got, want, f.sizes())
	}
}

func (r *removal) cutsOnlyItsVictims(t *testing.T) {
	f := r.deploy(t, workers{Name: "cut", Replicas: 24})
	f.occupy(t, 24, longJob)
	r.resize(t, f, 4)
	f.finishesEachJobOnce(t)
	f.wantGivenTime(t, 20)
	pods := r.history.podsOf(f.Name)
	var scheduled, started int
	for i, pod := range pods {
		if original := i < 24; original && isDeleted(pod) != gotTimeToFinish(pod) || !original && pod.gone.IsZero() {
			t.Errorf("pod %d, %s, was deleted at %v with %s", i, pod.Name, pod.deleted, pod.grace)
		} else if !original && pod.Spec.NodeName != "" {
			scheduled++
			if pod.started() {
				started++
			}
		}
	}
	t.Logf("the ReplicaSet made %d replacements; %d were scheduled, and %d started", len(pods)-24, scheduled, started)
}

func (r *removal) waitsForARollout(t *testing.T) {
	f := r.deploy(t, workers{Name: "rolling", Replicas: 4, Strategy: "strategy: {rollingUpdate: {maxUnavailable: 0}}"})
	r.must(t, "kubectl", "", "set", "image", "deployment/rolling", "worker=localhost/missing:e2e")
	lab.Eventually(t, "the rollout to stall", r.shows(t.Context(), "deployment/rolling", "{.status.updatedReplicas}", "1"))
	f.occupy(t, 4, 2*longJob)
	r.resize(t, f, 1)
	lab.Eventually(t, "the wait", r.shows(t.Context(), "qas/rolling", "{.status.reason}", "BusyPods"))
	if stopped := f.podsWhere(isDeleted); len(stopped) > 0 {
		t.Errorf("%d pods were stopped in mid-rollout", len(stopped))
	}
	r.must(t, "kubectl", "", "rollout", "undo", "deployment/rolling")
	lab.Eventually(t, "the cut", f.hasSize(1))
	f.finishesEachJobOnce(t)
	f.wantGivenTime(t, 3)
}

func (r *removal) survivesASecondWriter(t *testing.T) {
	f := r.deploy(t, workers{Name: "contested", Replicas: 2})
	r.resize(t, f, 1)
	for resets := range 5 {
		lab.Eventually(t, "Weir's write", func() error {
			if sizes := f.sizes(); len(sizes) != 2+2*resets {
				return fmt.Errorf("the sizes were %v", sizes)
			}
			return nil
		})
		if resets < 4 {
			r.must(t, "kubectl", "", "scale", "deployment/contested", "--replicas=2")
		}
	}
	r.awaitReason(t, f, "TimeToFinish", "OwnGracePeriod")
	if deleted := len(f.podsWhere(gotTimeToFinish)); deleted > 3 {
		t.Errorf("Weir deleted %d pods, although the third reset showed the fight", deleted)
	}
}

func (r *removal) learnsOfIgnoredSIGTERM(t *testing.T) {
	f := r.deploy(t, workers{Name: "deaf", Replicas: 3, Deaf: true, Setting: "maxBusyWait: 30s"})
	// The kubelet removes a pod only once its process has ended.
	outlived := func(replicas int) time.Duration {
		r.resize(t, f, replicas)
		var ended []life
		lab.Eventually(t, "the pod to end", func() error {
			if ended = f.podsWhere(func(l life) bool { return !l.gone.IsZero() && l.grace > time.Second && len(l.Annotations) > 0 }); len(ended) != 3-replicas {
				return fmt.Errorf("%d have", len(ended))
			}
			return nil
		})
		last := slices.MaxFunc(ended, func(a, b life) int { return a.gone.Compare(b.gone) })
		return last.gone.Sub(last.deleted)
	}
	first := outlived(2)
	r.awaitReason(t, f, "TimeToFinish", "SIGTERMIgnored")
	if second := outlived(1); first < 28*time.Second || second >= 28*time.Second {
		t.Errorf("the pods outlived SIGTERM by %s and then by %s", first, second)
	}
}

func (r *removal) namesABlock(w workers) func(*testing.T) {
	return func(t *testing.T) {
		if w.PriorityClass != "" {
			r.applyClusterWide(t, "quota.yaml")
		}
		w.Replicas = 2
		f := r.deploy(t, w)
		f.occupy(t, 2, 2*longJob)
		r.resize(t, f, 1)
		f.awaitEvents(t, job.Terminated, 1)
		if w.Strategy == "" {
			r.resize(t, f, 2)
		} else {
			r.must(t, "kubectl", "", "rollout", "restart", "deployment/"+w.Name)
		}
		r.awaitReason(t, f, "TimeToFinish", "GrowthBlocked")
		f.wantGivenTime(t, 1)
		if w.Strategy == "" {
			f.finishesEachJobOnce(t)
		} else {
			f.awaitEvents(t, job.Finished, 1) // The rollout kills the other pod's.
		}
		f.awaitEvents(t, job.Consuming, 3)
		r.awaitReason(t, f, "TimeToFinish", "GracePeriodExtended")
	}
}

func (r *removal) coversReplicaSetsAndIdlers(t *testing.T) {
	f := r.deploy(t, workers{Name: "set", Kind: "ReplicaSet", Replicas: 3})
	f.occupy(t, 3, longJob)
	r.resize(t, f, 2)
	f.awaitEvents(t, job.Terminated, 1)
	idler := "---\n{apiVersion: weir.dev/v1alpha1, kind: Idler, metadata: {name: set}, spec: {wantIdle: true, targets: [{kind: ReplicaSet, name: set}]}}"
	r.must(t, "kubectl", idler, "apply", "--filename=-")
	f.finishesEachJobOnce(t)
	f.wantGivenTime(t, 3)
}

func (r *removal) repeatsOnlyTheWrite(t *testing.T) {
	allow := r.applyClusterWide(t, "refusal.yaml")
	f := r.deploy(t, workers{Name: "refused", Replicas: 4})
	f.occupy(t, 4, longJob)
	r.resize(t, f, 2)
	f.awaitEvents(t, job.Consuming, 6)
	r.must(t, "kubectl", "", "delete", "pods", "--selector=app.kubernetes.io/name=weir", "--grace-period=1")
	r.must(t, "kubectl", "", "rollout", "status", "deployment/weir", "--timeout=2m")
	lab.Consistently(t, 2*booted, "the replacements to stay", func() error {
		if deleted := f.podsWhere(isDeleted); len(deleted) != 2 {
			return fmt.Errorf("%d pods were deleted", len(deleted))
		}
		return nil
	})
	allow()
	lab.Eventually(t, "the write", f.hasSize(2))
	f.finishesEachJobOnce(t)
	f.wantGivenTime(t, 2)
}

func (r *removal) drainsWithWeir(t *testing.T) {
	certificate := func() string {
		return r.must(t, "kubectl", "", "get", "secret/weir-evictions", `--output=jsonpath={.data.tls\.crt}`)
	}
	before := certificate()
	r.installOrUpgrade(t, r.values)
	if before == "" || certificate() != before {
		t.Error("an upgrade did not keep the certificate")
	}
	if accounts := r.must(t, "kubectl", "", "get", "serviceaccounts,clusterrolebindings", "--output=name"); strings.Contains(accounts, "certify") {
		t.Errorf("the hook's rights outlive it:\n%s", accounts)
	}
	const probe = "busyProbe: {path: /busy, port: 8080}"
	idle := r.deploy(t, workers{Name: "idle", Replicas: 4, Setting: probe})
	probed, unseen := r.deploy(t, workers{Name: "probed", Replicas: 2, Setting: probe}), r.deploy(t, workers{Name: "unseen", Replicas: 2})
	nodes := strings.Fields(r.must(t, "kubectl", "", "get", "nodes", "--output=name"))
	uncordon := func() { _, _ = r.run(context.Background(), "kubectl", "", append([]string{"uncordon"}, nodes...)...) }
	t.Cleanup(uncordon)
	// It returns how long the last eviction took to be allowed.
	drain := func(f fleet, others ...string) time.Duration {
		began := time.Now()
		selector := "--pod-selector=app.kubernetes.io/name in (" + strings.Join(append(others, f.Name), ",") + ")"
		r.must(t, "kubectl", "", append([]string{"drain", "--timeout=2m", selector}, nodes...)...)
		uncordon()
		return slices.MaxFunc(r.history.podsOf(f.Name), func(a, b life) int { return a.deleted.Compare(b.deleted) }).deleted.Sub(began)
	}

	guarded := drain(idle)
	idle.wantGivenTime(t, 4)
	probed.occupy(t, 2, longJob)
	unseen.occupy(t, 2, longJob)
	drain(probed, unseen.Name, "weir")
	probed.finishesEachJobOnce(t)
	unseen.finishesEachJobOnce(t)
	probed.wantGivenTime(t, 2)
	unseen.wantGivenTime(t, 2)
	if slices.ContainsFunc(probed.events(job.Terminated), func(e job.Event) bool { return e.MidJob }) {
		t.Error("a pod that said that it was busy got SIGTERM")
	}

	r.must(t, "kubectl", "", "delete", "mutatingwebhookconfiguration", "weir-evictions."+r.Namespace)
	r.must(t, "kubectl", "", "rollout", "status", "deployment/weir", "--timeout=2m")
	idle.awaitEvents(t, job.Consuming, 8)
	t.Logf("four idle pods were evicted in %s with the guard, and in %s without", guarded.Round(time.Millisecond), drain(idle).Round(time.Millisecond))
}

// This also shows that the jobs of the other tests would not have ended by themselves.
func (r *removal) fallsBackWithoutTheRight(t *testing.T) {
	role := r.must(t, "kubectl", "", "get", "role/weir", "--output=yaml")
	r.must(t, "kubectl", strings.Replace(role, "  - patch\n  - delete\n", "  - patch\n", 1), "replace", "--filename=-")
	f := r.deploy(t, workers{Name: "no-right", Replicas: 2})
	f.occupy(t, 2, booted)
	r.resize(t, f, 1)
	r.awaitReason(t, f, "TimeToFinish", "DeleteRefused")
	f.awaitEvents(t, job.Started, 3)
	f.wantGivenTime(t, 0)
}
