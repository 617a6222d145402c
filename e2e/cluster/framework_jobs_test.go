//go:build e2e && frameworks

package cluster

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/e2e/internal/job"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/worklab"
)

// followsADeadBullMQJobWithAnother kills a Job in mid-job. BullMQ keeps its job active until another worker finds it stalled.
func (y *yard) followsADeadBullMQJobWithAnother(t *testing.T) {
	const name = "bullmq-jobs"
	f := y.deploy(t, shipped{name: name, start: onRedis(worklab.BullMQ)}, 0)
	workers, err := y.client.AppsV1().Deployments(y.Namespace).Get(t.Context(), name, metav1.GetOptions{})
	lab.Require(t, err)
	template := batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: workers.Spec.Template}
	template.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	_, err = y.client.BatchV1().CronJobs(y.Namespace).Create(t.Context(), &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       batchv1.CronJobSpec{Schedule: "@yearly", Suspend: new(true), JobTemplate: batchv1.JobTemplateSpec{Spec: template}},
	}, metav1.CreateOptions{})
	lab.Require(t, err)
	y.must(t, "kubectl", `{apiVersion: weir.dev/v1alpha1, kind: QueueAutoscaler, metadata: {name: `+name+`}, spec: {maxReplicas: 5, `+
		`scaleTargetRef: {apiVersion: batch/v1, kind: CronJob, name: `+name+`}, queues: [{broker: redis-bullmq, name: `+name+`}]}}`, "apply", "--filename=-")

	lab.Require(t, f.Publish(t.Context(), 1, 20*time.Second))
	f.await(t, "the job to start", func() bool { return len(y.history.podsInAJob(name)) == 1 })
	lab.Require(t, y.client.CoreV1().Pods(y.Namespace).Delete(t.Context(), y.history.podsInAJob(name)[0], *metav1.NewDeleteOptions(1)))
	lab.EventuallyWithin(t, 4*time.Minute, "the job to be done", f.finishedAll)
	if pods, starts := len(y.history.podsOf(name)), len(f.events(job.Started)); pods != 2 || starts != 2 {
		t.Errorf("the job had %d pods and %d starts, want two of each", pods, starts)
	}
}
