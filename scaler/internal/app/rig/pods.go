package rig

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/weirscale/weir/internal/lab"
)

// No controller or kubelet runs, so a test makes the pods and plays their lives. The API
// server keeps a deleted pod that has a node, with its grace period, until End.

// Pod creates a pod of a Deployment. Before edits it has a node, and has not started.
func (r *Rig) Pod(deployment, name string, edits ...func(*corev1.Pod)) *corev1.Pod {
	r.T.Helper()
	_, template := PodTemplate(deployment)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.Spec.NodeName = name, "node"
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: deployment + "-5d4f", UID: "5d4f", Controller: new(true)}}
	for _, edit := range edits {
		edit(pod)
	}
	r.Create(pod)
	return pod
}

// Run makes a pod ready, at the loopback address.
func (r *Rig) Run(pod *corev1.Pod) {
	r.T.Helper()
	r.EditStatus(pod, func() {
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "127.0.0.1", Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	})
}

// RunningPods makes so many ready pods of a Deployment.
func (r *Rig) RunningPods(deployment string, count int) (pods []*corev1.Pod) {
	r.T.Helper()
	for i := range count {
		pods = append(pods, r.Pod(deployment, fmt.Sprint(deployment, "-5d4f-", i)))
		r.Run(pods[i])
	}
	return pods
}

// Exit has a deleted pod's container end, so long after SIGTERM.
func (r *Rig) Exit(pod *corev1.Pod, status int32, took time.Duration) {
	r.T.Helper()
	r.EditStatus(pod, func() {
		ended := pod.DeletionTimestamp.Add(took - time.Duration(*pod.DeletionGracePeriodSeconds)*time.Second)
		state := &corev1.ContainerStateTerminated{ExitCode: status, StartedAt: pod.CreationTimestamp, FinishedAt: metav1.NewTime(ended)}
		pod.Status.Phase = corev1.PodSucceeded
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "worker", State: corev1.ContainerState{Terminated: state}}}
	})
}

// End is Exit, after which the pod is gone.
func (r *Rig) End(pod *corev1.Pod, status int32, took time.Duration) {
	r.T.Helper()
	r.Exit(pod, status, took)
	lab.Require(r.T, r.Client.Delete(r.T.Context(), pod, client.GracePeriodSeconds(0)))
}

// Graces returns the grace period of each pod that has been deleted and is still there.
func (r *Rig) Graces() map[string]int64 {
	r.T.Helper()
	var pods corev1.PodList
	lab.Require(r.T, r.Client.List(r.T.Context(), &pods))
	graces := map[string]int64{}
	for _, pod := range pods.Items {
		if pod.DeletionGracePeriodSeconds != nil {
			graces[pod.Name] = *pod.DeletionGracePeriodSeconds
		}
	}
	return graces
}

// ReplicaSet creates one of a Deployment's.
func (r *Rig) ReplicaSet(deployment, hash string, replicas int32) {
	r.T.Helper()
	set := &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Replicas: &replicas}}
	set.Spec.Selector, set.Spec.Template = PodTemplate(deployment)
	set.Name, set.Labels = deployment+"-"+hash, set.Spec.Template.Labels
	set.OwnerReferences = r.ownedBy(&appsv1.Deployment{}, "Deployment", deployment)
	r.Create(set)
}

// StatefulSetOwner returns the owner references of a StatefulSet's pods.
func (r *Rig) StatefulSetOwner(name string) []metav1.OwnerReference {
	r.T.Helper()
	return r.ownedBy(&appsv1.StatefulSet{}, "StatefulSet", name)
}

func (r *Rig) ownedBy(owner client.Object, kind, name string) []metav1.OwnerReference {
	r.T.Helper()
	owner.SetName(name)
	lab.Require(r.T, r.Refresh(owner))
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
}
