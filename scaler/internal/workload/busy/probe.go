package busy

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/panics"
)

const (
	probeTimeout     = time.Second
	allProbesTimeout = 3 * time.Second
	concurrentProbes = 32
	maxAnswerBytes   = 4 << 10
	maxMetricsBytes  = 8 << 20

	// holdHeader asks a pod to start no job for so many
	// seconds. Kubernetes takes a moment to deliver SIGTERM, and only the worker
	// can keep a job from starting in it. The hold ends by itself, so a
	// scale-down that fails leaves nothing to undo.
	holdHeader  = "Weir-Hold"
	holdSeconds = "10"
)

// probeClient reaches the address that it is given and no other: it uses no
// proxy and follows no redirect.
var probeClient = &http.Client{
	Timeout:       probeTimeout,
	Transport:     &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: maxAnswerBytes},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Probe asks each running pod whether it is working, and sets its state.
func Probe(ctx context.Context, probe v1alpha1.BusyProbe, pods []Pod) {
	askAll(ctx, probe, pods, false)
}

// Hold is Probe, and also asks the pods to start no job for a while.
func Hold(ctx context.Context, probe v1alpha1.BusyProbe, pods []Pod) { askAll(ctx, probe, pods, true) }

func askAll(ctx context.Context, probe v1alpha1.BusyProbe, pods []Pod, hold bool) {
	ctx, cancel := context.WithTimeout(ctx, allProbesTimeout)
	defer cancel()
	asking := panics.NewGroup(concurrentProbes)
	for i := range pods {
		pod := &pods[i]
		if pod.State == NotStarted {
			continue
		}
		asking.Go(func() {
			if jobs, answered := ask(ctx, probe, pod.Pod, hold); answered {
				pod.told(jobs == 0, jobs)
			} else {
				pod.saidNothing()
			}
		})
	}
	asking.Wait()
}

func ask(ctx context.Context, probe v1alpha1.BusyProbe, pod *corev1.Pod, hold bool) (jobs float64, answered bool) {
	address, err := netip.ParseAddr(pod.Status.PodIP)
	port := portOf(probe.Port, pod)
	if err != nil || port == 0 {
		return 0, false
	}
	// The path starts with a slash, so it cannot reach into the host.
	request, err := http.NewRequestWithContext(ctx, http.MethodGet,
		"http://"+net.JoinHostPort(address.String(), strconv.Itoa(int(port)))+probe.Path, nil)
	if err != nil {
		return 0, false
	}
	if hold {
		request.Header.Set(holdHeader, holdSeconds)
	}
	response, err := probeClient.Do(request)
	if err != nil {
		return 0, false
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return 0, false
	}
	if probe.Metric != "" {
		return sumOf(probe.Metric, response.Body)
	}
	var answer struct {
		Busy *bool   `json:"busy"`
		Jobs float64 `json:"jobs"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&answer) != nil || answer.Busy == nil {
		return 0, false
	}
	if *answer.Busy {
		return max(answer.Jobs, 1), true
	}
	return 0, true
}

// sumOf adds up a metric's series. Labelled series are absent until the first
// job, but so is a misspelt metric: only a page that names it can say "idle".
func sumOf(metric string, page io.Reader) (sum float64, found bool) {
	limited := &io.LimitedReader{R: page, N: maxMetricsBytes}
	lines := bufio.NewScanner(limited)
	lines.Buffer(nil, maxMetricsBytes)
	var own bytes.Buffer
	for lines.Scan() {
		line := strings.TrimSpace(lines.Text())
		found = found || strings.HasPrefix(line, "# TYPE "+metric+" ") || strings.HasPrefix(line, "# HELP "+metric+" ")
		// A fault in another metric's lines is no reason to go blind.
		if rest, ours := strings.CutPrefix(line, metric); ours && strings.IndexAny(rest, "{ \t") == 0 {
			own.WriteString(line + "\n")
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&own)
	if err != nil || lines.Err() != nil || limited.N == 0 {
		return 0, false
	}
	for _, series := range families[metric].GetMetric() {
		sum, found = sum+series.GetUntyped().GetValue(), true
	}
	return max(sum, 0), found && !math.IsNaN(sum)
}

func portOf(port intstr.IntOrString, pod *corev1.Pod) int32 {
	if port.Type == intstr.Int {
		return port.IntVal
	}
	for _, container := range pod.Spec.Containers {
		for _, named := range container.Ports {
			if named.Name == port.StrVal {
				return named.ContainerPort
			}
		}
	}
	return 0
}
