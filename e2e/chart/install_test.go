package chart_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/kubelab"
)

const everything = `
replicas: 2
namespaces: [home, default]
queues:
  orders:
    url: amqp://rabbit:5672/shop?queue=orders
    password: in-plain-sight
    tlsCaFile: {configMapKeyRef: {name: trust, key: ca.crt}}
    target: deployment/order-worker
    maxReplicas: 50
  mail: {url: "nats://nats?stream=MAIL&consumer=a", target: elsewhere/deployment/mailer, maxReplicas: 5}
scaler: {prometheusUrl: "http://weir:in-plain-sight@prometheus", prometheusConfig: {secretName: thanos}}
webConfig: {secretName: web}
commonLabels: {team: queues}
service: {scrapeAnnotations: true}
dashboard: {enabled: true}
networkPolicy: {enabled: true, egress: [{ports: [{port: 443}]}]}
imagePullSecrets: [{name: registry}]
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
`

func TestInstallsInARestrictedNamespace(t *testing.T) {
	t.Parallel()
	program := lab.Tool(t, "helm")
	cluster := kubelab.New(t, kubelab.Options{})
	kubeconfig, err := cluster.WriteKubeconfig(cluster.Address, "home")
	lab.Require(t, err)
	_, err = cluster.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: "home", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, metav1.CreateOptions{})
	lab.Require(t, err)

	install := exec.CommandContext(t.Context(), program, "install", "weir", chartDir, "--values", "-")
	install.Env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
	install.Stdin = strings.NewReader(everything)
	notes, err := install.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, notes)
	}
	for _, want := range []string{
		"kubectl -n home rollout status deployment/weir", "can read orders.password, scaler.prometheusUrl.", "the targets in: elsewhere.",
	} {
		if !strings.Contains(string(notes), want) {
			t.Errorf("the notes lack %q:\n%s", want, notes)
		}
	}
	if strings.Contains(string(notes), "in-plain-sight") {
		t.Errorf("the notes show a password:\n%s", notes)
	}

	admit := func(deployment appsv1.Deployment) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "weir"}, Spec: deployment.Spec.Template.Spec}
		_, err := cluster.Client.CoreV1().Pods("home").Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	installed, err := cluster.Client.AppsV1().Deployments("home").Get(t.Context(), "weir", metav1.GetOptions{})
	lab.Require(t, err)
	if err := admit(*installed); err != nil {
		t.Errorf("the pod is refused: %v", err)
	}
	for _, hook := range ofKind[batchv1.Job](t, render(t, everything), "Job") {
		hook.Spec.Template.Spec.ServiceAccountName = "weir"
		if err := admit(appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: hook.Spec.Template}}); err != nil {
			t.Errorf("the pod of %s is refused: %v", hook.Name, err)
		}
	}
	loose := only[appsv1.Deployment](t, render(t, "securityContext: {allowPrivilegeEscalation: true}"), "Deployment")
	if err := admit(loose); err == nil || !strings.Contains(err.Error(), "PodSecurity") {
		t.Errorf("the namespace does not enforce its level: %v", err)
	}
}
