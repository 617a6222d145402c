package cli

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/promlab"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/shared/reading"
)

// follow runs the scaler's commands under a heading of the troubleshooting page, until they print a
// cause that the same section explains.
func follow(t *testing.T, scaler *rig.Scaler, heading, cause string, meanwhile func()) {
	t.Helper()
	page, err := os.ReadFile("../../../docs/troubleshooting.md")
	lab.Require(t, err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	commands := regexp.MustCompile(`(?m)^kubectl exec deploy/weir -- weir-scaler ((?:status|explain)[^#\n]*)`).FindAllStringSubmatch(section, -1)
	if len(commands) == 0 || !strings.Contains(section, "`"+cause+"`") {
		t.Fatalf("%q has %d commands, or does not explain %s", heading, len(commands), cause)
	}
	lab.Eventually(t, heading, func() error {
		meanwhile()
		var printed strings.Builder
		for _, command := range commands {
			output, err := runWithInput(t, "", askingAt(scaler.URL)(strings.Fields(command[1])...)...)
			if err != nil {
				return fmt.Errorf("%s: %w", command[0], err)
			}
			printed.WriteString(output)
		}
		if !strings.Contains(printed.String(), cause) {
			return fmt.Errorf("no %s in:\n%s", cause, &printed)
		}
		return nil
	})
}

// fromTheValues starts an autoscaler that kubectl does not know.
func fromTheValues(t *testing.T, env ...string) (*rig.Rig, *rig.Scaler) {
	t.Helper()
	r := rig.New(t)
	r.Deployment("orders", 2)
	r.Backlog("orders", 2)
	return r, r.StartScaler(append(env, "WEIR_QUEUE_ORDERS_TARGET=deployment/orders", "WEIR_QUEUE_ORDERS_MAX_REPLICAS=3", "WEIR_QUEUE_ORDERS_TARGET_WAIT=10s")...)
}

func TestTheTroubleshootingPageLeadsToTheCause(t *testing.T) {
	t.Run("late", func(t *testing.T) {
		r, scaler := fromTheValues(t)
		r.Backlog("orders", 5000)
		follow(t, scaler, "Messages are late", "MaxReplicas", func() { r.Clock.Step(5 * time.Second) })
	})
	t.Run("nothing scales", func(t *testing.T) {
		r, scaler := fromTheValues(t)
		r.Fail("orders", reading.ReasonUnreachable, "no answer")
		follow(t, scaler, "Nothing scales", string(reading.ReasonUnreachable), func() {})
	})
	t.Run("never zero", func(t *testing.T) {
		r, scaler := fromTheValues(t, "WEIR_QUEUE_ORDERS_MIN_REPLICAS=2")
		r.Backlog("orders", 0)
		follow(t, scaler, "It never reaches zero", "MinReplicas", func() { r.Clock.Step(time.Minute) })
	})
}

func TestReportReadsWhatAPrometheusScraped(t *testing.T) {
	r, scaler := fromTheValues(t, "WEIR_QUEUE_ORDERS_DRY_RUN=true")
	prometheus := promlab.New(t, strings.Replace(promlab.ScrapeConfig(strings.TrimPrefix(scaler.URL, "http://")), "job_name: lab", "job_name: lab\n    honor_labels: true", 1))
	row := regexp.MustCompile(r.Namespace + ` +env:orders .*%\n`)
	lab.Eventually(t, "a report", func() error {
		output, err := runWithInput(t, "", "report", "orders", "--since", "10s", "--step", "1s", "--prometheus", prometheus.URL())
		if err == nil && (!row.MatchString(output) || strings.Contains(output, " 0.0%\n") || !strings.Contains(output, "No data from")) {
			err = fmt.Errorf("got:\n%s", output)
		}
		return err
	})
	if _, err := runWithInput(t, "", "report", "--prometheus", "http://me:se cret@%"); err == nil || strings.Contains(err.Error(), "cret") {
		t.Errorf("a bad URL gives %v", err)
	}
}
