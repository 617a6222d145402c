package kubelab_test

import (
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/kubelab"
)

func TestAUserHasOnlyItsRights(t *testing.T) {
	cluster := kubelab.New(t, kubelab.Options{CRDs: true})
	namespace := cluster.NewNamespace(t)
	user, err := cluster.AddUser("reader")
	lab.Require(t, err)
	lab.Require(t, cluster.Grant(t.Context(), user, namespace,
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list"}}))

	config, err := clientcmd.BuildConfigFromFlags("", user.Kubeconfig)
	lab.Require(t, err)
	client, err := kubernetes.NewForConfig(config)
	lab.Require(t, err)
	if _, err := client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{}); err != nil {
		t.Errorf("listing pods in its namespace: %v", err)
	}
	if _, err := client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing pods elsewhere: got %v, want Forbidden", err)
	}
	if _, err := client.Discovery().ServerResourcesForGroupVersion("weir.dev/v1alpha1"); err != nil {
		t.Errorf("discovering the CRDs: %v", err)
	}
}
