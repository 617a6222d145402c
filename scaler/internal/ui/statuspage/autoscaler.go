package statuspage

import (
	"net/http"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/weirscale/weir/scaler/internal/ui/history"
)

type autoscalerView struct {
	layout
	history.Explanation
	Plots    []figure
	SpecYAML string
}

func (s *site) autoscalerPage(w http.ResponseWriter, r *http.Request) {
	key := keyOf(r)
	explanation, found := s.History.Explain(key)
	if !found {
		s.missing(w, r, "autoscaler", key)
		return
	}
	page := autoscalerView{layout: s.layout(r, key.Name, detailRoot), Explanation: explanation}
	spec, _ := yaml.Marshal(explanation.Spec) // It was read from JSON or checked at start-up.
	page.SpecYAML = string(spec)

	past := s.History.Series(key, page.Now)
	smoothRates(&past)
	c := newCanvas(past, page.Now)
	wait := []trace{{name: "oldest message", measure: history.WaitSeconds, style: filled}}
	if target := explanation.TargetWait(); target > 0 {
		wait = append(wait, trace{name: "target", level: target.Seconds(), style: dashed})
	}
	var decided []trace
	if explanation.Spec.DryRun {
		decided = append(decided, trace{name: "decided", measure: history.DesiredReplicas, style: dashed})
	}
	page.Plots = []figure{
		c.backlog("messages"),
		c.replicas(decided...),
		c.plot("Rate", "a second, as counted", trace{name: "arriving", measure: history.Arrivals, style: filled}, trace{name: "completed", measure: history.Completions, style: second}),
		c.plot("Wait", "seconds"+c.onTime(), wait...),
	}
	s.render(w, http.StatusOK, "autoscaler.html", page)
}

// Dated reports whether the last decision is so old that the numbers in its sentence need their time.
func (v autoscalerView) Dated() bool { return v.Message != "" && v.Now.Sub(v.At) > 15*time.Second }
