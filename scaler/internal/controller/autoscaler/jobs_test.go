package autoscaler_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/policy/diagnose"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/scaler/internal/workload"
)

func encoder(r *rig.Rig, edits ...func(*spec)) *batchv1.CronJob {
	_, pod := rig.PodTemplate("encode")
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	cronJob := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "encode"}, Spec: batchv1.CronJobSpec{
		Schedule: "@yearly", Suspend: new(true),
		JobTemplate: batchv1.JobTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"team": "video"}}, Spec: batchv1.JobSpec{Template: pod}},
	}}
	r.Create(cronJob)
	r.Autoscaler("encode", append(edits, func(s *spec) {
		s.ScaleTargetRef.APIVersion, s.ScaleTargetRef.Kind, s.TargetMessagesPerWorker, s.WarmUp = "batch/v1", "CronJob", nil, nil
	})...)
	return cronJob
}

// keepsJobs waits for so many Jobs, sees that no more come, and returns them.
func keepsJobs(r *rig.Rig, want int) []batchv1.Job {
	r.T.Helper()
	var jobs batchv1.JobList
	check := func() error {
		if err := r.Client.List(r.T.Context(), &jobs); err != nil || len(jobs.Items) != want {
			return fmt.Errorf("there are %d, want %d: %w", len(jobs.Items), want, err)
		}
		return nil
	}
	lab.Eventually(r.T, "the Jobs", check)
	lab.Consistently(r.T, rig.Quiet, "the Jobs", check)
	return jobs.Items
}

func TestJobsAreStartedOnceAndNeverDeleted(t *testing.T) {
	r := rig.New(t)
	cronJob := encoder(r)
	r.Backlog("encode", 3)
	scaler := r.StartScaler()
	job := keepsJobs(r, 3)[0]
	if !metav1.IsControlledBy(&job, cronJob) || job.Labels["team"] != "video" || job.Spec.Template.Spec.Containers[0].Image != "worker:1" {
		t.Errorf("got %+v", job)
	}
	r.Clock.Step(5 * time.Minute)
	r.AwaitCondition("encode", v1alpha1.ConditionWorkersHealthy, diagnose.PodsStuck)
	scaler.Stop()
	scaler = r.StartScaler()
	for _, job := range keepsJobs(r, 3) {
		r.EditStatus(&job, func() {
			job.Status.Active, job.Status.Ready, job.Status.StartTime = 1, new(int32(1)), new(metav1.Now())
		})
	}
	r.Backlog("encode", 0)
	r.AwaitStatus("encode", "the Jobs to run", func(s status) bool { return s.Pods == "3/3" && s.Reason == string(step.RunningJobs) })
	r.Backlog("encode", 10)
	keepsJobs(r, 13)
	r.Backlog("encode", 0)
	editSpec(r, "encode", func(s *spec) { s.MaxReplicas = 1 })
	keepsJobs(r, 13)
	if deletes := scaler.Requests("DELETE "); len(deletes) > 0 {
		t.Errorf("it sent %q", deletes)
	}
}

func TestJobsThatWereCreatedButNotSeenAreNotStartedAgain(t *testing.T) {
	r := rig.New(t)
	cronJob := encoder(r)
	r.Backlog("encode", 3)
	// The last leader's Jobs land just before this one's, so that no watch has shown them.
	r.StartScalerWith(rig.ScalerOptions{Intercept: func(request *http.Request) (*http.Response, error) {
		for i := 1; i <= 3 && createsAJob(request); i++ {
			_ = r.Client.Create(t.Context(), &batchv1.Job{Spec: cronJob.Spec.JobTemplate.Spec, ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprint("encode-w", i), OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(cronJob, batchv1.SchemeGroupVersion.WithKind("CronJob"))},
			}})
		}
		return nil, nil
	}})
	keepsJobs(r, 3)
}

func TestJobsThatAllFailBackOff(t *testing.T) {
	r := rig.New(t)
	encoder(r)
	r.Backlog("encode", 2)
	r.StartScaler()
	for _, job := range keepsJobs(r, 2) {
		r.EditStatus(&job, func() {
			job.Status = batchv1.JobStatus{Failed: 1, StartTime: new(metav1.Now()), Conditions: []batchv1.JobCondition{
				{Type: batchv1.JobFailureTarget, Status: corev1.ConditionTrue}, {Type: batchv1.JobFailed, Status: corev1.ConditionTrue},
			}}
		})
	}
	r.AwaitCondition("encode", v1alpha1.ConditionWorkersHealthy, string(step.JobsFailing))
	keepsJobs(r, 2)
	r.Clock.Step(10 * time.Second)
	keepsJobs(r, 4)
}

func TestNoJobIsStartedInADryRunOrFromACronJobThatRunsByItself(t *testing.T) {
	r := rig.New(t)
	cronJob := encoder(r, func(s *spec) { s.DryRun = true })
	r.Backlog("encode", 2)
	r.StartScaler()
	r.AwaitEvent("encode", "WouldScale", "to 2 Jobs")
	r.Edit(cronJob, func() { cronJob.Spec.Suspend = new(false) })
	r.AwaitCondition("encode", ready, workload.ReasonNotSuspended, "spec.suspend")
	editSpec(r, "encode", func(s *spec) { s.DryRun = false })
	keepsJobs(r, 0)
}

func TestMakingManyJobsStopsWithinASecond(t *testing.T) {
	for name, stop := range map[string]func(*rig.Rig){
		"a pause":  func(r *rig.Rig) { editSpec(r, "encode", func(s *spec) { s.Paused = true }) },
		"a delete": func(r *rig.Rig) { r.Delete(&v1alpha1.QueueAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: "encode"}}) },
		"a purge":  func(r *rig.Rig) { r.Backlog("encode", 0) },
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			encoder(r, func(s *spec) { s.MaxReplicas = 10_000 })
			r.Backlog("encode", 10_000)
			// Each Job takes at least this long, so that a number of Jobs stands for a time.
			const perJob = 20 * time.Millisecond
			scaler := r.StartScalerWith(rig.ScalerOptions{Intercept: func(request *http.Request) (*http.Response, error) {
				if createsAJob(request) {
					time.Sleep(perJob)
				}
				return nil, nil
			}})
			r.AwaitStatus("encode", "the Jobs so far", func(s status) bool { return ptr.Deref(s.CurrentReplicas, 0) >= 20 })
			stop(r)
			most := len(scaler.Requests("POST ", "/jobs")) + int(time.Second/perJob)
			lab.Consistently(t, 3*time.Second, "no more Jobs", func() error {
				if made := len(scaler.Requests("POST ", "/jobs")); made > most {
					return fmt.Errorf("%d were made, want at most %d", made, most)
				}
				return nil
			})
			if announced := strings.Count(scaler.Logs(), "Up from"); announced != 1 {
				t.Errorf("the Jobs were announced %d times", announced)
			}
		})
	}
}

func createsAJob(request *http.Request) bool {
	return request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, "/jobs")
}

func TestAQuotaThatRefusesAJobIsNamed(t *testing.T) {
	r := rig.New(t)
	encoder(r)
	two := corev1.ResourceList{"count/jobs.batch": resource.MustParse("2")}
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "few-jobs"}, Spec: corev1.ResourceQuotaSpec{Hard: two}}
	r.Create(quota)
	r.EditStatus(quota, func() { quota.Status = corev1.ResourceQuotaStatus{Hard: two, Used: two} })
	r.Backlog("encode", 3)
	r.StartScaler()
	if got := r.AwaitCondition("encode", ready, workload.ReasonJobRefused, "exceeded quota: few-jobs"); strings.Contains(got.Message, "scaler.jobs") {
		t.Errorf("it blames the chart: %s", got.Message)
	}
	r.Delete(quota)
	r.Clock.Step(time.Minute)
	keepsJobs(r, 3)
}
