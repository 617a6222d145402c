package pair

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/e2e/internal/queues"
	"github.com/weirscale/weir/e2e/internal/rig"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/shared/settings"
)

// TestTheMigrationPageLeadsFromKEDAToAScaledDeployment runs the page's own
// manifest and commands. KEDA, the kubelet and the garbage collector do not run
// here, so the test makes and deletes the HPA and starts the pod's programs.
func TestTheMigrationPageLeadsFromKEDAToAScaledDeployment(t *testing.T) {
	t.Parallel()
	site, broker, ctx := newSite(t, withCRDs), rabbit.Get(t), t.Context()
	page := openPage(t, site, "docs/migration.md")

	queue, err := queues.OnRabbitMQ(broker, "orders", "classic")
	lab.Own(t, queue, err)
	deployment := site.deployment("order-worker", 1)
	_, err = site.cluster.Client.CoreV1().Secrets(site.namespace).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "rabbit"}, StringData: map[string]string{"url": broker.URL("/")},
	}, metav1.CreateOptions{})
	lab.Require(t, err)
	page.run("kubectl apply -f - && kubectl wait --for condition=Established crd/scaledobjects.keda.sh crd/triggerauthentications.keda.sh",
		kedaCRD("ScaledObject")+kedaCRD("TriggerAuthentication"))
	page.run("kubectl apply -f -", page.next("yaml"))
	hpas := site.cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(site.namespace)
	hpa, err := hpas.Create(ctx, &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Name: "keda-hpa-orders"},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "order-worker"},
			MaxReplicas:    20,
		},
	}, metav1.CreateOptions{})
	lab.Require(t, err)

	// 1. Convert
	if _, notes := page.run(page.next("sh"), ""); notes != page.next("text") {
		t.Errorf("the page does not show the notes, which were:\n%s", notes)
	}
	if written, _ := page.run("cat autoscalers.yaml", ""); written != page.next("yaml") {
		t.Errorf("the page does not show the autoscaler, which was:\n%s", written)
	}

	// 2. Watch beside KEDA
	page.run(page.next("sh"), "")
	scaler := site.startPod("weir", "WEIR_BROKER_RABBIT_MANAGEMENT_URL="+broker.ManagementURL())
	lab.Require(t, queue.Publish(ctx, 35, 100*time.Millisecond))
	// With no kubelet there is no exec, so the command runs here and is told the scaler's address.
	list, found := strings.CutPrefix(strings.TrimSpace(page.next("sh")), "kubectl exec -n "+site.namespace+" deploy/weir -- ")
	if !found {
		t.Fatalf("the page does not run %q in Weir's pod", list)
	}
	list += " --address " + scaler.Address
	shows := func(row string) func() error {
		return func() error {
			if table, _ := page.run(list, ""); !regexp.MustCompile(strings.ReplaceAll(row, " ", " +")).MatchString(table) {
				return fmt.Errorf("no row is like %q in:\n%s", row, table)
			}
			return nil
		}
	}
	lab.Eventually(t, "the dry run to want four replicas", shows("orders Dry run 35 1 -> 4"))

	// 3. Take over
	page.run(page.next("sh"), "")
	lab.Eventually(t, "Weir to wait for the HPA", shows("orders Failing .*keda-hpa-orders"))
	if sizes := deployment.Sizes(); len(sizes) > 1 {
		t.Fatalf("the sizes were %v while the HPA was there", sizes)
	}
	lab.Require(t, hpas.Delete(ctx, hpa.Name, metav1.DeleteOptions{}))
	lab.Eventually(t, "the scale-up", deployment.HasReplicas(4))
	if len(page.blocks) > 0 {
		t.Errorf("the page has %d blocks that were not followed", len(page.blocks))
	}
}

func kedaCRD(kind string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.keda.sh}
spec:
  group: keda.sh
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]ss}
  versions:
    - {name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, kind, strings.ToLower(kind))
}

// docPage is a page's code blocks, in order, and a shell to run them in.
type docPage struct {
	t      *testing.T
	blocks [][]string
	dir    string
	env    []string
}

// openPage reads a page with the site's namespace in place of shop.
func openPage(t *testing.T, site site, path string) *docPage {
	t.Helper()
	root, err := lab.Root()
	lab.Require(t, err)
	text, err := os.ReadFile(filepath.Join(root, path))
	lab.Require(t, err)
	dir, bin := t.TempDir(), t.TempDir()
	lab.Require(t, os.Symlink(filepath.Join(root, "charts"), filepath.Join(dir, "charts")))
	for _, program := range []string{lab.Tool(t, "kubectl"), lab.Tool(t, "helm"), binaries.Get(t).Scaler()} {
		lab.Require(t, os.Symlink(program, filepath.Join(bin, filepath.Base(program))))
	}
	return &docPage{
		t:      t,
		blocks: regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(strings.ReplaceAll(string(text), "shop", site.namespace), -1),
		dir:    dir,
		env:    []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + dir, "KUBECONFIG=" + site.cluster.Kubeconfig},
	}
}

func (p *docPage) next(language string) string {
	p.t.Helper()
	if len(p.blocks) == 0 || p.blocks[0][1] != language {
		p.t.Fatalf("the page's next block is not %s", language)
	}
	block := p.blocks[0][2]
	p.blocks = p.blocks[1:]
	return block
}

func (p *docPage) run(script, input string) (stdout, stderr string) {
	p.t.Helper()
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(p.t.Context(), "bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = p.dir, p.env, strings.NewReader(input), &out, &errs
	if err := cmd.Run(); err != nil {
		p.t.Fatalf("%s: %v\n%s", script, err, &errs)
	}
	return out.String(), errs.String()
}

// startPod runs the containers of an installed release as a kubelet would: with
// their variables, the Secrets that they mount, and the service account's rights. It returns the scaler.
func (s site) startPod(name string, moreEnv ...string) (scaler *rig.Program) {
	t := s.t
	t.Helper()
	deployment, err := s.cluster.Client.AppsV1().Deployments(s.namespace).Get(t.Context(), name, metav1.GetOptions{})
	lab.Require(t, err)
	pod := deployment.Spec.Template.Spec
	account, err := s.cluster.AddUser(fmt.Sprintf("system:serviceaccount:%s:%s", s.namespace, pod.ServiceAccountName))
	lab.Require(t, err)
	moreEnv = append(moreEnv, "KUBECONFIG="+account.Kubeconfig, settings.WatchAddress+"="+lab.FreeAddress(t))

	programs := map[string]string{"exporter": binaries.Get(t).Exporter(), "scaler": binaries.Get(t).Scaler()}
	for _, container := range pod.Containers {
		files := s.mountSecrets(pod, container)
		var env []string
		for _, variable := range container.Env {
			// The rig gives each program a free port on loopback.
			if variable.Name != settings.MetricsAddress {
				env = append(env, variable.Name+"="+cmp.Or(files[variable.Value], variable.Value))
			}
		}
		if program := rig.NewProgram(t, programs[container.Name], slices.Concat(env, moreEnv)...); container.Name == "scaler" {
			scaler = program
		}
	}
	return scaler
}

// mountSecrets returns a local file for each path at which the container has a Secret's key.
func (s site) mountSecrets(pod corev1.PodSpec, container corev1.Container) map[string]string {
	s.t.Helper()
	files, dir := map[string]string{}, s.t.TempDir()
	for _, mount := range container.VolumeMounts {
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		for _, source := range volume.Projected.Sources {
			if source.Secret == nil {
				continue
			}
			secret, err := s.cluster.Client.CoreV1().Secrets(s.namespace).Get(s.t.Context(), source.Secret.Name, metav1.GetOptions{})
			lab.Require(s.t, err)
			for _, item := range source.Secret.Items {
				local := filepath.Join(dir, item.Path)
				lab.Require(s.t, os.WriteFile(local, secret.Data[item.Key], 0o600))
				files[filepath.Join(mount.MountPath, item.Path)] = local
			}
		}
	}
	return files
}
