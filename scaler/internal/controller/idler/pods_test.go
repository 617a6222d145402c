package idler_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
)

func wantGraces(r *rig.Rig, want ...int64) {
	r.T.Helper()
	if got := slices.Sorted(maps.Values(r.Graces())); !slices.Equal(got, want) {
		r.T.Fatalf("the deleted pods have the grace periods %v, want %v", got, want)
	}
}

func TestPodsGetTimeToFinishUntilTheyAreSeenToIgnoreSIGTERM(t *testing.T) {
	r := newRig(t)
	r.Deployment("web", 2)
	r.RunningPods("web", 2)
	scaler := r.StartScaler()
	g := newGroup(r, "shop", spec{WantIdle: new(true), Targets: deployments("web")})
	r.AwaitReplicas("web", 0)
	wantGraces(r, 600, 600)
	g.awaitCondition(v1alpha1.ConditionTimeToFinish, busy.ReasonGraceExtended, "deployment/web", "10m")
	r.Clock.Step(10 * time.Minute)
	g.awaitCondition(v1alpha1.ConditionTimeToFinish, busy.ReasonSIGTERMIgnored)

	scaler.Stop()
	r.StartScaler()
	g.want(false)
	g.awaitPhase(v1alpha1.PhaseAwake)
	r.Run(r.Pod("web", "web-next"))
	g.want(true)
	r.AwaitReplicas("web", 0)
	wantGraces(r, 30, 600, 600)
}

func TestAFailedSleepRepeatsOnlyTheWrite(t *testing.T) {
	r := newRig(t)
	r.Deployment("web", 1)
	r.RunningPods("web", 1)
	failing := func(request *http.Request) (*http.Response, error) {
		if request.Method == http.MethodPut && strings.HasSuffix(request.URL.Path, "/scale") && !request.URL.Query().Has("dryRun") {
			return rig.Refusal(request, http.StatusServiceUnavailable), nil
		}
		return nil, nil
	}
	scaler := r.StartScalerWith(rig.ScalerOptions{Intercept: failing})
	newGroup(r, "shop", spec{WantIdle: new(true), Targets: deployments("web")})
	// The pauses before the seventh try add up to over a second, which is what creation times can tell apart.
	lab.Eventually(t, "seven tries", func() error {
		if writes := scaler.Requests("PUT", "/scale"); len(writes) < 8 {
			return fmt.Errorf("the writes are %q", writes)
		}
		return nil
	})
	r.Run(r.Pod("web", "web-replacement"))
	scaler.Stop()
	r.StartScaler()
	r.AwaitReplicas("web", 0)
	wantGraces(r, 600)
}

func TestWithoutTheRightToDeletePodsTheGroupStillSleeps(t *testing.T) {
	r := newRig(t)
	r.Deployment("web", 1)
	r.RunningPods("web", 1)
	r.StartScalerWith(rig.ScalerOptions{Intercept: func(request *http.Request) (*http.Response, error) {
		if request.Method == http.MethodDelete {
			return rig.Refusal(request, http.StatusForbidden), nil
		}
		return nil, nil
	}})
	g := newGroup(r, "shop", spec{WantIdle: new(true), Targets: deployments("web")})
	g.awaitPhase(v1alpha1.PhaseIdle)
	g.awaitCondition(v1alpha1.ConditionTimeToFinish, busy.ReasonDeleteRefused)
}

func TestAStatefulSetWithVolumesKeepsItsOrder(t *testing.T) {
	r := newRig(t)
	volume := corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
	volume.Name = "data"
	var targets []v1alpha1.IdlerTarget
	for name, volumes := range map[string][]corev1.PersistentVolumeClaim{"database": {volume}, "worker": nil} {
		set := &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Replicas: new(int32(2)), VolumeClaimTemplates: volumes}}
		set.Name = name
		set.Spec.Selector, set.Spec.Template = rig.PodTemplate(name)
		r.Create(set)
		for i := range 2 {
			r.Run(r.Pod(name, fmt.Sprint(name, "-", i), func(pod *corev1.Pod) { pod.OwnerReferences = r.StatefulSetOwner(name) }))
		}
		targets = append(targets, v1alpha1.IdlerTarget{TargetRef: v1alpha1.TargetRef{Kind: "StatefulSet", Name: name}})
	}
	r.StartScaler()
	newGroup(r, "shop", spec{WantIdle: new(true), Targets: targets}).awaitPhase(v1alpha1.PhaseIdle)
	if got := r.Graces(); !maps.Equal(got, map[string]int64{"worker-0": 600, "worker-1": 600}) {
		t.Errorf("the deleted pods are %v", got)
	}
}
