package busy

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/workload"
	"github.com/weirscale/weir/shared/reading"
)

func pod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: "127.0.0.1",
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
	}}
}

func ownedBy(p *corev1.Pod, kind, name string) *corev1.Pod {
	p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: name, Controller: new(true)}}
	return p
}

// survey makes a pod for each letter: i is idle, b busy, u unknown, s starting, p pending, n busy
// and not ready, k busy with the lowest cost, o idle in an older ReplicaSet, and a dash is a missing pod.
func survey(kind, letters string) Survey {
	s := Survey{Target: workload.Target{ID: workload.IDOf("", "apps/v1", kind, "w"), Replicas: int32(len(letters))}}
	for i, letter := range letters {
		p := pod(fmt.Sprint("w-", i))
		p.CreationTimestamp = metav1.Unix(int64(-i), 0)
		if kind == "Deployment" {
			ownedBy(p, "ReplicaSet", "w-new")
		}
		switch letter {
		case '-':
			continue
		case 'p':
			p.Status = corev1.PodStatus{Phase: corev1.PodPending}
		case 'n':
			p.Status.Conditions = nil
		case 'k':
			p.Annotations = map[string]string{corev1.PodDeletionCost: "-2147483648"}
		case 'o':
			ownedBy(p, "ReplicaSet", "w-old")
		}
		state := map[rune]State{'i': Idle, 'o': Idle, 'b': Busy, 'n': Busy, 'k': Busy, 'u': Unknown, 's': Starting, 'p': NotStarted}[letter]
		s.Pods = append(s.Pods, Pod{Pod: p, State: state})
	}
	return s
}

func TestRemovableStopsBeforeTheFirstPodThatShouldStay(t *testing.T) {
	const marks, deletes = false, true
	for _, c := range []struct {
		kind, pods string
		deletes    bool
		removable  int32
		victims    string
	}{
		{"Deployment", "ibib", marks, 2, "w-0 w-2"},
		{"Deployment", "iii", marks, 3, "w-0 w-1 w-2"},
		{"Deployment", "bb", deletes, 0, ""},
		{"Deployment", "bi--", marks, 3, "w-1"},
		{"Deployment", "ibp", marks, 2, "w-2 w-0"},
		{"Deployment", "iinp", marks, 1, "w-3"}, // A pod that is not ready goes first, whatever its cost.
		{"Deployment", "iinp", deletes, 3, "w-3 w-0 w-1"},
		{"Deployment", "iik", marks, 0, ""},
		{"Deployment", "iik", deletes, 2, "w-0 w-1"},
		{"Deployment", "uup", deletes, 3, "w-2 w-0 w-1"},
		{"Deployment", "uusp", deletes, 1, "w-3"},
		{"Deployment", "bio", marks, 0, ""}, // A rollout splits the scale-down.
		{"Deployment", "iio", deletes, 0, ""},
		{"StatefulSet", "ibii", deletes, 2, "w-3 w-2"},
		{"StatefulSet", "iiib", deletes, 0, ""},
		{"StatefulSet", "b-i-", deletes, 3, "w-2"},
		{"Crew", "bii", marks, 2, "w-1 w-2"},
	} {
		s := survey(c.kind, c.pods)
		s.Deletes = c.deletes
		var victims []string
		for _, victim := range s.Victims(s.Target.Replicas - s.Removable(1)) {
			victims = append(victims, victim.Name)
		}
		if got := strings.Join(victims, " "); s.Removable(1) != c.removable || got != c.victims {
			t.Errorf("%+v: %d removable, victims %q", c, s.Removable(1), got)
		}
	}
}

func TestPodsThatStoppedConsumingGoFirstUnlessTheyMayBeInAJob(t *testing.T) {
	// The first pod is the fresh one.
	for _, c := range []struct {
		name, pods    string
		edit          func(*Pod)
		most          int32
		silenceIsIdle bool
		victim        string
	}{
		{"nothing is known", "uu", func(*Pod) {}, 1, false, "w-1"},
		{"it may hold a message", "uu", func(*Pod) {}, 0, false, "w-0"},
		{"idle while messages wait", "ib", func(*Pod) {}, 2, false, "w-1"},
		{"in a long job", "ib", func(p *Pod) { p.Jobs = 1 }, 2, false, "w-0"},
		{"no heartbeat", "ib", func(p *Pod) { p.Silent = true }, 2, false, "w-0"},
		{"no consumer", "ib", func(p *Pod) { p.Silent = true }, 2, true, "w-1"},
	} {
		s := survey("Deployment", c.pods)
		c.edit(&s.Pods[1])
		s.Stall(time.Unix(0, 0), c.most, c.silenceIsIdle)
		if got := s.Victims(1)[0].Name; got != c.victim || s.Removable(1) < 1 {
			t.Errorf("%s: the victim is %s and %d can go, want %s", c.name, got, s.Removable(1), c.victim)
		}
	}
}

func TestARolloutDoesNotHoldUpTheLastScaleDown(t *testing.T) {
	s := survey("Deployment", "iio")
	s.Deletes = true
	if got := s.Removable(0); got != 3 {
		t.Errorf("%d are removable, want all", got)
	}
}

func TestStatefulSetOrdinalsNeedNotStartAtZero(t *testing.T) {
	s := survey("StatefulSet", "--bii")
	s.Target.Replicas, s.Target.FirstOrdinal = 3, 2
	if got := s.Removable(1); got != 2 {
		t.Errorf("%d are removable, want 2", got)
	}
}

func TestTheStateThatAPodsStatusShows(t *testing.T) {
	now := time.Now()
	waiting := func(reason string) []corev1.ContainerStatus {
		return []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}
	}
	runningFor := func(length time.Duration, restarts int32) []corev1.ContainerStatus {
		running := &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now.Add(-length))}
		return []corev1.ContainerStatus{{State: corev1.ContainerState{Running: running}, RestartCount: restarts}}
	}
	for name, c := range map[string]struct {
		node       string
		age        time.Duration
		containers []corev1.ContainerStatus
		want       State
	}{
		"not scheduled":             {"", time.Second, nil, NotStarted},
		"scheduled":                 {"node", time.Second, nil, Starting},
		"being created":             {"node", time.Second, waiting("ContainerCreating"), Starting},
		"its status may lag":        {"node", time.Minute, waiting("ContainerCreating"), Unknown},
		"stuck":                     {"node", time.Hour, waiting("ContainerCreating"), NotStarted},
		"no image":                  {"node", time.Second, waiting("ImagePullBackOff"), NotStarted},
		"booting after a slow pull": {"node", time.Hour, runningFor(4*time.Second, 0), Starting},
		"restarted":                 {"node", time.Hour, runningFor(4*time.Second, 7), Unknown},
		"running":                   {"node", time.Hour, runningFor(time.Minute, 0), Unknown},
	} {
		p := pod("p")
		p.CreationTimestamp, p.Spec.NodeName = metav1.NewTime(now.Add(-c.age)), c.node
		p.Status = corev1.PodStatus{Phase: corev1.PodPending, ContainerStatuses: c.containers}
		if got := NewPod(p, now).State; got != c.want {
			t.Errorf("%s: state %d, want %d", name, got, c.want)
		}
	}
}

func TestAHeartbeatSpeaksOnlyForItsOwnPod(t *testing.T) {
	long := strings.Repeat("a", 62) + "-tail"
	for name, c := range map[string]struct {
		pod   string
		beats []reading.Heartbeat
		want  State
	}{
		"its name":           {"w-0", []reading.Heartbeat{{Hostname: "celery@w-0"}}, Idle},
		"a dot in its name":  {"shop.mail-5d-x", []reading.Heartbeat{{Hostname: "celery@shop.mail-5d-x"}}, Idle},
		"a name that is cut": {long, []reading.Heartbeat{{Hostname: "celery@" + long[:62]}}, Idle},
		"its full name":      {"w-0", []reading.Heartbeat{{Hostname: "celery@w-0.workers.shop.svc.cluster.local"}}, Idle},
		"another namespace":  {"w-0", []reading.Heartbeat{{Hostname: "celery@w-0.workers.staging.svc.cluster.local"}}, Busy},
		"a shared name":      {"w-0", []reading.Heartbeat{{Hostname: "celery@w-0", Running: 1}, {Hostname: "celery@w-0"}}, Busy},
		"one worker of two":  {"w-0", []reading.Heartbeat{{Hostname: "a@w-0"}, {Hostname: "b@w-0", Running: 1}}, Busy},
		"a name of its own":  {"w-0", []reading.Heartbeat{{Hostname: "celery@worker1"}}, Busy},
	} {
		p := pod(c.pod)
		p.Namespace, p.Spec.Subdomain = "shop", "workers"
		pods := []Pod{NewPod(p, time.Now())}
		MatchHeartbeats([]reading.Reading{{Heartbeats: c.beats, Measures: reading.Measures{Ready: reading.Known[int64](0), HearsWorkers: true}}}, pods)
		if pods[0].State != c.want {
			t.Errorf("%s: state %d, want %d", name, pods[0].State, c.want)
		}
	}
}

func TestPodsOfANeighbourWithTheSameLabelsAreLeftOut(t *testing.T) {
	target := workload.Target{ID: workload.IDOf("", "apps/v1", "Deployment", "mail"), UID: "mail"}
	for owner, want := range map[string]bool{"mail-5d4f": true, "mail-bulk-5d4f": false, "other-5d4f": false} {
		if got := target.Selects(ownedBy(pod("p"), "ReplicaSet", owner)); got != want {
			t.Errorf("a pod of %s belongs: %t, want %t", owner, got, want)
		}
	}
}

func TestOnlyAClearNoMakesAPodIdle(t *testing.T) {
	var redirected atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		const idle = `{"busy": false}`
		switch request.URL.Path {
		case "/idle":
			fmt.Fprint(out, idle)
		case "/busy":
			fmt.Fprint(out, `{"busy": true}`)
		case "/empty":
			fmt.Fprint(out, `{}`)
		case "/text":
			fmt.Fprint(out, `{"busy": "no"}`)
		case "/error":
			http.Error(out, idle, http.StatusInternalServerError)
		case "/huge":
			fmt.Fprint(out, strings.Repeat(" ", 2*maxAnswerBytes), idle)
		case "/slow":
			<-request.Context().Done()
		case "/moved":
			http.Redirect(out, request, "/followed", http.StatusFound)
		case "/followed":
			redirected.Store(true)
		}
	}))
	defer server.Close()
	port := intstr.FromInt(server.Listener.Addr().(*net.TCPAddr).Port)
	for _, path := range []string{"/idle", "/busy", "/empty", "/text", "/error", "/huge", "/slow", "/moved"} {
		pods := []Pod{NewPod(pod("p"), time.Now())}
		Probe(t.Context(), v1alpha1.BusyProbe{Path: path, Port: port}, pods)
		if (pods[0].State == Idle) != (path == "/idle") || pods[0].Silent != (path != "/idle" && path != "/busy") {
			t.Errorf("%s: state %d, silent %t", path, pods[0].State, pods[0].Silent)
		}
	}
	if redirected.Load() {
		t.Error("a redirect was followed")
	}
}

func TestMatchWorkers(t *testing.T) {
	for name, c := range map[string]struct {
		workers       []reading.Worker
		ready         int64
		idle, matched bool
	}{
		"by address":               {[]reading.Worker{{Host: "::ffff:127.0.0.1", Idle: true}}, 0, true, true},
		"by tag":                   {[]reading.Worker{{Tag: "ctag-w-1.7", Idle: true}}, 0, true, true},
		"not by a longer name":     {[]reading.Worker{{Tag: "w-10", Idle: true}, {ConnectionName: "new-1", Idle: true}}, 0, false, false},
		"one busy channel of two":  {[]reading.Worker{{Tag: "w-1", Idle: true}, {Tag: "w-1"}}, 0, false, true},
		"idle while messages wait": {[]reading.Worker{{Tag: "w-1", Idle: true}}, 3, false, true},
	} {
		pods := []Pod{NewPod(pod("w-1"), time.Now())}
		matched := MatchWorkers([]reading.Reading{{Workers: c.workers, Measures: reading.Measures{Ready: reading.Known(c.ready)}}}, pods)
		if matched != c.matched || (pods[0].State == Idle) != c.idle {
			t.Errorf("%s: matched %t, state %d", name, matched, pods[0].State)
		}
	}
}

func TestACloneSetHonoursTheCostExceptInARollout(t *testing.T) {
	s := survey("CloneSet", "bii")
	if s.Order() != ByCost || s.Removable(1) != 2 {
		t.Errorf("the order is %v, and %d can go", s.Order(), s.Removable(1))
	}
	for i, revision := range []string{"new", "new", "old"} {
		ownedBy(s.Pods[i].Pod, "CloneSet", "w").Labels = map[string]string{"controller-revision-hash": revision}
		s.Pods[i].Pod = trimmed(s.Pods[i].Pod)
	}
	if s.Removable(1) != 0 {
		t.Errorf("%d can go in a rollout", s.Removable(1))
	}
}
