package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/shared/reading"
)

var (
	cronJobKind = Kind{Name: "CronJob", Resource: batchv1.SchemeGroupVersion.WithResource("cronjobs")}
	jobResource = batchv1.SchemeGroupVersion.WithResource("jobs")
)

const (
	// watchLag is how long a Job that was created counts while the watch does not show it.
	watchLag = time.Minute
	// longestBatch is how long Jobs are created on one decision, so that a pause or a purge stops the rest.
	longestBatch = 250 * time.Millisecond
	// jobInfix stands between the CronJob's name and the Job's number. A CronJob's own Jobs have no letter there.
	jobInfix = "-w"
)

// ErrMoreJobs means that some Jobs were started, and that the rest must be decided again.
var ErrMoreJobs = errors.New("not all the Jobs have been started yet")

type jobPhase int

const (
	jobPending jobPhase = iota
	jobRunning
	jobSucceeded
	jobFailed
)

// job is what is kept of each Job in the watch.
type job struct {
	name       string
	uid, owner types.UID
	created    time.Time
	phase      jobPhase
	// failures is how many of its pods have failed.
	failures int32
}

func jobOf(object *unstructured.Unstructured) job {
	j := job{name: object.GetName(), uid: object.GetUID(), created: object.GetCreationTimestamp().Time}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		j.owner = owner.UID
	}
	var status batchv1.JobStatus
	fields, _ := object.Object["status"].(map[string]any)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status) // The API server has checked it.
	j.failures = status.Failed
	is := func(kind batchv1.JobConditionType) bool {
		return slices.ContainsFunc(status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue })
	}
	switch {
	case is(batchv1.JobComplete):
		j.phase = jobSucceeded
	case is(batchv1.JobFailed):
		j.phase = jobFailed
	case status.Active > 0 && (status.Ready == nil || *status.Ready > 0), status.Succeeded > 0:
		j.phase = jobRunning
	}
	return j
}

// jobs follows the Jobs of one CronJob.
type jobs struct {
	watch *kube.Subscription[job]
	// known has the unfinished ones. It is nil until the first list.
	known map[types.UID]*knownJob
	// over has the finished ones that the watch still shows.
	over map[types.UID]bool
	// ended has the runs that ended lately, oldest first, though their Jobs may be gone.
	ended   []jobRun
	lastRun int64
	// lastNumber is the highest in the name of any Job.
	lastNumber int
}

type knownJob struct {
	job
	// run is zero until its pod runs, and again while a failed pod is replaced.
	run jobRun
	// since is when it was made, by this clock unless the first list had it.
	since time.Time
	// expectedUntil is set for a Job that the watch has yet to show.
	expectedUntil time.Time
}

// jobRun is one pod of a Job.
type jobRun struct {
	id             int64
	started, ended time.Time
	pending        time.Duration
	failed         bool
}

func (r jobRun) asOf(now time.Time) observe.JobRun {
	seconds := func(d time.Duration) float64 { return float64(max(d, 0).Milliseconds()) / 1000 }
	run := observe.JobRun{ID: r.id, AgeSeconds: seconds(now.Sub(r.started)), PendingSeconds: seconds(r.pending), Failed: r.failed}
	if !r.ended.IsZero() {
		run.EndedSeconds = reading.Known(seconds(now.Sub(r.ended)))
	}
	return run
}

// countJobs makes the unfinished Jobs of a CronJob its replicas.
func (h *Handle) countJobs(cronJob Target) (Target, error) {
	if !cronJob.suspended {
		return Target{}, kube.Problemf(ReasonNotSuspended, "CronJob %s also starts Jobs by its schedule; set its spec.suspend to true", cronJob.Name)
	}
	if h.jobs == nil {
		h.jobs = &jobs{watch: h.client.jobs.Subscribe(jobResource, types.NamespacedName{Namespace: cronJob.Namespace}, h.changed)}
	}
	named, err := h.jobs.watch.Select(cronJob.Namespace, func(j job) bool { return j.owner == cronJob.UID || strings.HasPrefix(j.name, cronJob.Name+jobInfix) })
	if err != nil {
		return Target{}, hintAtRights(err)
	}
	h.jobs.update(cronJob, named, h.client.clock.Now())
	var running int32
	for _, k := range h.jobs.known {
		if k.run.id != 0 {
			running++
		}
	}
	cronJob.Replicas, cronJob.ReadyReplicas = int32(len(h.jobs.known)), reading.Known(running) //nolint:gosec // No cluster has that many Jobs.
	return cronJob, nil
}

// RecentJobs returns the runs that began or ended lately, as of the last Get.
func (h *Handle) RecentJobs(now time.Time) []observe.JobRun {
	if h.jobs == nil {
		return nil
	}
	var recent []observe.JobRun
	for _, run := range h.jobs.ended {
		recent = append(recent, run.asOf(now))
	}
	for _, k := range h.jobs.known {
		if k.run.id != 0 && now.Sub(k.run.started) < observe.LongestJobBoot {
			recent = append(recent, k.run.asOf(now))
		}
	}
	slices.SortFunc(recent, func(a, b observe.JobRun) int { return cmp.Compare(a.ID, b.ID) })
	return recent
}

func (s *jobs) update(cronJob Target, named []job, now time.Time) {
	before, wasOver, first := s.known, s.over, s.known == nil
	s.known, s.over, s.lastNumber = map[types.UID]*knownJob{}, map[types.UID]bool{}, 0
	s.ended = slices.DeleteFunc(s.ended, func(run jobRun) bool { return now.Sub(run.ended) >= observe.LongestJobBoot })
	for _, j := range named {
		s.noteNumber(cronJob, j.name)
		if j.owner != cronJob.UID {
			continue
		}
		k := cmp.Or(before[j.uid], &knownJob{job: j, since: now})
		if first {
			k.since = j.created
		}
		if j.phase > jobRunning {
			if !first && !wasOver[j.uid] {
				s.end(k, j.phase == jobFailed, now)
			}
			s.over[j.uid] = true
			continue
		}
		if j.failures > k.failures {
			s.end(k, true, now)
		}
		// A pod that has ended is not ready either, so a Job that ran does not go back to pending.
		switch {
		case j.phase != jobRunning || k.run.id != 0:
		case first:
			s.begin(k, j.created)
		default:
			s.begin(k, now)
		}
		k.job, k.expectedUntil, s.known[j.uid] = j, time.Time{}, k
	}
	for uid, k := range before {
		switch {
		case s.known[uid] != nil || s.over[uid]:
		case now.Before(k.expectedUntil):
			s.known[uid] = k
			s.noteNumber(cronJob, k.name)
		default:
			s.end(k, cronJob.keepsSucceeded, now) // It was deleted, or it ended and was cleaned up unseen.
		}
	}
}

func (s *jobs) begin(k *knownJob, at time.Time) {
	s.lastRun++
	k.run = jobRun{id: s.lastRun, started: at, pending: max(at.Sub(k.since), 0)}
}

func (s *jobs) end(k *knownJob, failed bool, now time.Time) {
	if k.run.id == 0 {
		if failed && k.failures > 0 && k.phase == jobPending {
			return // The failure of its last pod has been noted.
		}
		s.begin(k, now) // It was too short to be seen running.
	}
	k.run.ended, k.run.failed = now, failed
	s.ended, k.run = append(s.ended, k.run), jobRun{}
}

func (s *jobs) noteNumber(cronJob Target, name string) {
	if number, err := strconv.ParseUint(strings.TrimPrefix(name, cronJob.Name+jobInfix), 10, 29); err == nil {
		s.lastNumber = max(s.lastNumber, int(number))
	}
}

// startJobs creates Jobs as `kubectl create job --from` does. They are numbered on from the
// last, so a scaler that has not yet seen its predecessor's Jobs is refused and makes no second set.
func (h *Handle) startJobs(ctx context.Context, cronJob Target, count int32) error {
	template, err := h.jobTemplate(ctx, cronJob)
	for began := h.client.clock.Now(); count > 0 && err == nil; count-- {
		if h.client.clock.Since(began) >= longestBatch {
			return ErrMoreJobs
		}
		template.SetName(cronJob.Name + jobInfix + strconv.Itoa(h.jobs.lastNumber+1))
		err = h.createJob(ctx, template)
	}
	return err
}

func (h *Handle) createJob(ctx context.Context, template *unstructured.Unstructured) error {
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	created, err := h.client.dynamic.Resource(jobResource).Namespace(template.GetNamespace()).Create(ctx, template, metav1.CreateOptions{FieldManager: kube.FieldManager})
	switch {
	case apierrors.IsAlreadyExists(err):
		return ErrMoved
	case apierrors.IsForbidden(err) && !lacksRights(err):
		return &kube.Problem{Reason: ReasonJobRefused, Message: fmt.Sprintf("the cluster refuses the Job: %v", err), Cause: err}
	case err != nil:
		return hintAtRights(kube.Call{Verb: "create", Resource: jobResource.GroupResource(), Namespace: template.GetNamespace()}.Explain(err))
	}
	h.jobs.known[created.GetUID()] = &knownJob{job: jobOf(created), since: h.client.clock.Now(), expectedUntil: h.client.clock.Now().Add(watchLag)}
	h.jobs.lastNumber++
	return nil
}

// jobTemplate stays unstructured, so that fields newer than this program are kept.
func (h *Handle) jobTemplate(ctx context.Context, cronJob Target) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	object, err := h.client.dynamic.Resource(cronJobKind.Resource).Namespace(cronJob.Namespace).Get(ctx, cronJob.Name, metav1.GetOptions{})
	if err != nil {
		return nil, kube.Call{Verb: "get", Resource: cronJobKind.Resource.GroupResource(), Namespace: cronJob.Namespace}.Explain(err)
	}
	fields, _, err := unstructured.NestedMap(object.Object, "spec", "jobTemplate")
	if err != nil || object.GetUID() != cronJob.UID {
		return nil, ErrMoved
	}
	from, template := unstructured.Unstructured{Object: fields}, &unstructured.Unstructured{Object: map[string]any{"spec": fields["spec"]}}
	annotations := map[string]string{"cronjob.kubernetes.io/instantiate": "manual"}
	maps.Copy(annotations, from.GetAnnotations())
	template.SetGroupVersionKind(batchv1.SchemeGroupVersion.WithKind("Job"))
	template.SetNamespace(cronJob.Namespace)
	template.SetLabels(from.GetLabels())
	template.SetAnnotations(annotations)
	template.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: cronJob.APIVersion, Kind: cronJob.Kind, Name: cronJob.Name, UID: cronJob.UID, Controller: new(true)}})
	return template, nil
}

// lacksRights tells the authorizer's refusal from that of a quota or an admission policy, which has the same status.
func lacksRights(err error) bool {
	return strings.Contains(err.Error(), `cannot create resource "jobs"`)
}

func hintAtRights(err error) error {
	if problem := kube.AsProblem(err); problem.Reason == kube.ReasonForbidden {
		return &kube.Problem{Reason: problem.Reason, Message: fmt.Sprintf("%v (the chart grants the rights for Jobs with scaler.jobs: true)", err), Cause: err}
	}
	return err
}
