//go:build e2e

package cluster

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/e2e/internal/job"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/promlab"
)

// release is the chart as installed, with all that surrounds it.
type release struct {
	*site

	brokers    *brokers
	history    *history
	prometheus *promlab.Server
	values     string
	// video, orders and mail are on NATS, RabbitMQ and SQS. steady is never short of work.
	video, orders, mail, steady fleet
}

// TestRelease follows one release from install to uninstall.
func TestRelease(t *testing.T) {
	r := install(t)
	t.Run("running", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T){
			"NATS scales from zero and back":      r.fromZeroAndBack(r.video),
			"RabbitMQ scales from zero and back":  r.fromZeroAndBack(r.orders),
			"SQS scales from zero and back":       r.fromZeroAndBack(r.mail),
			"the default rule wakes a workload":   r.defaultRuleWakes,
			"an Idler sleeps and wakes":           r.idlerSleepsAndWakes,
			"a changed password needs no restart": r.passwordRotates,
			"explain reaches the leader":          r.explainReachesTheLeader,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	})
	t.Run("pods that do not start or do not work are reported", r.troublesShow)
	t.Run("an upgrade under load loses no replica", r.upgradeLosesNoReplica)
	t.Run("deleting the leader hands over", r.leaderHandsOver)
	t.Run("Prometheus answers every query", r.prometheusAnswers)
	t.Run("no right was missing", r.noRightWasMissing)
	t.Run("uninstalling leaves workers running", r.uninstallLeavesWorkers)
}

func install(t *testing.T) *release {
	s := newSite(t)
	b, h := s.startBrokers(t), s.recordHistory(t)
	r := &release{
		site: s, brokers: b, history: h, prometheus: s.startPrometheus(t),
		video:  s.deployWorkers(t, h, b.onNATS(t, "video"), 0),
		orders: s.deployWorkers(t, h, b.onRabbitMQ(t, "orders"), 0),
		mail:   s.deployWorkers(t, h, b.onSQS(t, "mail"), 0),
		steady: s.deployWorkers(t, h, b.onNATS(t, "steady"), 0),
		values: fill(t, "values.yaml", struct {
			*brokers
			Password string
		}{b, rabbitPassword}),
	}
	b.onRabbitMQ(t, "rotated")
	r.setRotatedPassword(t, "first")
	s.installOrUpgrade(t, r.values)
	lab.Eventually(t, "the first scrapes", answers(r.prometheus, "sum(up) == 4"))

	lab.Require(t, b.onNATS(t, "dlq").Publish(t.Context(), 1, time.Second))
	s.apply(t, "troubled.yaml", map[string]string{"stuck": "localhost/missing:e2e", "deaf": "localhost/weir-pause:e2e"})
	s.apply(t, "steady.yaml", nil)
	go func() {
		for ticks := time.Tick(200 * time.Millisecond); t.Context().Err() == nil; <-ticks {
			_ = r.steady.Publish(t.Context(), 1, 200*time.Millisecond) // if it keeps failing, the fleet shrinks and a test fails
		}
	}()
	return r
}

func (r *release) fromZeroAndBack(f fleet) func(*testing.T) {
	return func(t *testing.T) {
		lab.Require(t, f.hasSize(0)())
		before := len(f.sizes())
		lab.Require(t, f.Publish(t.Context(), 18, 2*time.Second))
		lab.Eventually(t, "every job to be finished", f.finishedAll)
		lab.Eventually(t, "the scale-down", f.hasSize(0))
		lab.Eventually(t, "the pods to go", r.hasPods(t, f.Name, 0))
		sizes := f.sizes()[before:]
		if slices.Max(sizes) != 3 || slices.Index(sizes, 0) != len(sizes)-1 {
			t.Errorf("the sizes were %v, want a rise to 3 and one fall to 0", sizes)
		}
	}
}

func (r *release) defaultRuleWakes(t *testing.T) {
	f := r.deployWorkers(t, r.history, r.brokers.onNATS(t, "reports"), 0)
	r.apply(t, "reports.yaml", nil)
	lab.Require(t, f.Publish(t.Context(), 10, time.Second))
	lab.Eventually(t, "every job to be finished", f.finishedAll)
	lab.Eventually(t, "the autoscaler to be ready", r.shows(t.Context(), "qas/reports", `{.status.conditions[?(@.type=="Ready")].status}`, "True"))
}

func (r *release) troublesShow(t *testing.T) {
	for name, row := range map[string]string{"stuck": "0/1 PodsStuck", "deaf": "1/1 Stalled"} {
		// Pods count as stuck after two minutes.
		lab.EventuallyWithin(t, 4*time.Minute, row, r.shows(t.Context(), "qas/"+name, "{.status.pods} {.status.trouble}", row))
	}
	lab.Eventually(t, "a scrape", answers(r.prometheus, `weir_autoscaler_condition_reason{reason="PodsStuck"}`))
}

// hasPods counts an app's pods, those that are stopping too.
func (r *release) hasPods(t *testing.T, app string, want int) func() error {
	return func() error {
		pods, err := r.client.CoreV1().Pods(r.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=" + app})
		if err == nil && len(pods.Items) != want {
			err = fmt.Errorf("%s has %d pods, want %d", app, len(pods.Items), want)
		}
		return err
	}
}

func (r *release) idlerSleepsAndWakes(t *testing.T) {
	r.deployWorkers(t, r.history, r.brokers.onNATS(t, "staging"), 2)
	lab.Eventually(t, "two pods", r.shows(t.Context(), "deployment/staging", "{.status.readyReplicas}", "2"))

	r.apply(t, "idler.yaml", true)
	lab.Eventually(t, "sleep", r.shows(t.Context(), "idler/staging", "{.status.phase}", "Idle"))
	lab.Eventually(t, "the pods to go", r.hasPods(t, "staging", 0))
	lab.Require(t, r.shows(t.Context(), "cronjob/sync", "{.spec.suspend}", "true")())

	r.apply(t, "idler.yaml", false)
	lab.Eventually(t, "waking", r.shows(t.Context(), "idler/staging", "{.status.phase}", "Awake"))
	lab.Eventually(t, "two pods again", r.shows(t.Context(), "deployment/staging", "{.status.readyReplicas}", "2"))
	lab.Require(t, r.shows(t.Context(), "cronjob/sync", "{.spec.suspend}", "false")())
}

func (r *release) setRotatedPassword(t *testing.T, password string) {
	r.brokers.setRabbitUser(t, "rotated", password)
	secret := "{apiVersion: v1, kind: Secret, metadata: {name: rotated}, stringData: {password: " + password + "}}"
	r.must(t, "kubectl", "---\n"+secret, "apply", "--filename=-")
}

func (r *release) passwordRotates(t *testing.T) {
	readers := func(count int) func() error {
		return answers(r.prometheus, fmt.Sprintf(`sum(weir_queue_up{queue="rotated"}) == %d`, count))
	}
	lab.Eventually(t, "both exporters to read the queue", readers(2))
	r.brokers.setRabbitUser(t, "rotated", "second")
	lab.Require(t, r.brokers.rabbit.API("DELETE", "connections/username/rotated", nil, nil))
	lab.Eventually(t, "the old password to be refused", readers(0))
	r.setRotatedPassword(t, "second")
	// With its default settings, a kubelet takes up to two minutes to refresh a file.
	lab.EventuallyWithin(t, 4*time.Minute, "the new password to be used", readers(2))

	restarts := r.must(t, "kubectl", "", "get", "pods", "--selector=app.kubernetes.io/name=weir", "--output=jsonpath={..restartCount}")
	if restarts != "0 0 0 0" {
		t.Errorf("the containers' restart counts are %s", restarts)
	}
	// This is the command that the chart's notes give.
	if report := r.must(t, "kubectl", "", "exec", "deployment/weir", "-c", "exporter", "--", "weir-exporter", "check"); !strings.Contains(report, "rotated") {
		t.Errorf("the check says:\n%s", report)
	}
}

// explainReachesTheLeader asks in each pod, so in the standby too, and through the API server.
func (r *release) explainReachesTheLeader(t *testing.T) {
	explains := func(tool string, args ...string) func() error {
		return func() error {
			text, err := r.run(t.Context(), tool, "", args...)
			if err == nil && !strings.Contains(text, "/ 1000 a worker") {
				err = fmt.Errorf("it lacks the arithmetic:\n%s", text)
			}
			return err
		}
	}
	for _, pod := range r.weirPods(t) {
		lab.Eventually(t, "explain in "+pod, explains("kubectl", "exec", pod, "-c", "scaler", "--", "weir-scaler", "explain", "steady"))
	}
	lab.Eventually(t, "explain from outside", explains(inRepository(t, "bin/e2e/weir-scaler"), "explain", "steady", "--scaler", r.Namespace))
}

// leader returns the pod that holds the Lease, if any does.
func (r *release) leader(t *testing.T) string {
	holder := r.must(t, "kubectl", "", "get", "lease/weir", "--ignore-not-found", "--output=jsonpath={.spec.holderIdentity}")
	pod, _, _ := strings.Cut(holder, "_")
	return pod
}

func (r *release) awaitLeaderOtherThan(t *testing.T, former ...string) {
	lab.Eventually(t, "a new leader", func() error {
		if leader := r.leader(t); leader == "" || slices.Contains(former, leader) {
			return fmt.Errorf("the Lease is held by %q", leader)
		}
		return nil
	})
}

// keepsSteadyWorkers fails if disturb, or a new leader after its start-up hold, removes one.
func (r *release) keepsSteadyWorkers(t *testing.T, disturb func()) {
	lab.Eventually(t, "four steady workers", r.shows(t.Context(), "deployment/steady", "{.status.readyReplicas}", "4"))
	sizes, removed := r.steady.sizes(), len(r.steady.events(job.Terminated))
	disturb()
	const twiceTheScaleDownDelay = 20 * time.Second
	lab.Consistently(t, twiceTheScaleDownDelay, "the steady workers to stay", func() error {
		if now := r.steady.sizes(); !slices.Equal(now, sizes) || len(r.steady.events(job.Terminated)) != removed {
			return fmt.Errorf("a worker was removed; the sizes were %v, and before %v", now, sizes)
		}
		return nil
	})
}

func (r *release) weirPods(t *testing.T) []string {
	return strings.Fields(r.must(t, "kubectl", "", "get", "pods", "--selector=app.kubernetes.io/name=weir", "--output=jsonpath={.items[*].metadata.name}"))
}

func (r *release) upgradeLosesNoReplica(t *testing.T) {
	r.keepsSteadyWorkers(t, func() {
		old := r.weirPods(t)
		r.installOrUpgrade(t, r.values, "--set=logFormat=json")
		r.awaitLeaderOtherThan(t, old...)
	})
	lab.Eventually(t, "the new leader to hold the size by the arrival rate",
		answers(r.prometheus, `weir_autoscaler_velocity_minimum_replicas{name="steady"} >= 4`))
}

func (r *release) leaderHandsOver(t *testing.T) {
	r.keepsSteadyWorkers(t, func() {
		leader := r.leader(t)
		r.must(t, "kubectl", "", "delete", "pod", leader, "--wait=false")
		r.awaitLeaderOtherThan(t, leader)
		r.fromZeroAndBack(r.video)(t)
	})
}

func (r *release) noRightWasMissing(t *testing.T) {
	log := r.history.logOf("weir")
	if !strings.Contains(log, "steady") {
		t.Fatalf("the scaler's log is missing:\n%s", log)
	}
	for _, line := range regexp.MustCompile(`(?m)^.*is forbidden.*$`).FindAllString(log, 5) {
		t.Error(line)
	}
}

func (r *release) uninstallLeavesWorkers(t *testing.T) {
	r.must(t, "kubectl", "", "delete", "idlers", "--all", "--timeout=90s")
	r.keepsSteadyWorkers(t, func() {
		r.must(t, "helm", "", "uninstall", "weir")
		lab.Eventually(t, "Weir's pods to go", r.hasPods(t, "weir", 0))
	})
	finished := len(r.steady.events(job.Finished))
	lab.Eventually(t, "the workers to finish more jobs", func() error {
		if len(r.steady.events(job.Finished)) == finished {
			return fmt.Errorf("they stay at %d", finished)
		}
		return nil
	})
}
