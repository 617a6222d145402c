package statuspage

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/yaml"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/ui/history"
)

type idlerRow struct {
	Namespace, Name string
	// State is the phase, unless there is trouble.
	State   history.State
	Targets string
	// Searchable is its queues, and its targets as kind/name.
	Searchable      string
	Since           time.Time
	Reason, Message string
}

func idlerRows(idlers []v1alpha1.Idler) []idlerRow {
	rows := make([]idlerRow, len(idlers))
	for i := range idlers {
		rows[i] = newIdlerRow(&idlers[i])
	}
	slices.SortFunc(rows, func(a, b idlerRow) int {
		return cmp.Or(cmp.Compare(b.State.Severity(), a.State.Severity()), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return rows
}

func newIdlerRow(idler *v1alpha1.Idler) idlerRow {
	status := &idler.Status
	row := idlerRow{
		Namespace: idler.Namespace, Name: idler.Name,
		State: cmp.Or(history.State(status.Phase), history.Starting), Reason: status.Reason, Message: status.Message,
	}
	if status.PhaseSince != nil {
		row.Since = status.PhaseSince.Time
	}
	names := make([]string, len(idler.Spec.Targets))
	for i, target := range idler.Spec.Targets {
		names[i] = target.Name
		row.Searchable += cmp.Or(target.Kind, "Deployment") + "/" + target.Name + "\n"
	}
	row.Searchable += queueNames(idler.Spec.WakeOn)
	row.Targets = strings.Join(names, ", ")
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil && runtime.Troubled(*ready) {
		row.State, row.Message = history.Failing, ready.Message
	} else if at := slices.IndexFunc(status.Conditions, runtime.Troubled); at >= 0 {
		row.State, row.Message = history.Warning, status.Conditions[at].Message
	}
	return row
}

type idlerView struct {
	layout
	idlerRow
	Status   v1alpha1.IdlerStatus
	Members  []history.Fact
	SpecYAML string
	// Plots and Phases are empty for an Idler that another scaler runs.
	Plots  []figure
	Phases []history.Change
}

func (s *site) idlerPage(w http.ResponseWriter, r *http.Request) {
	key, idlers := keyOf(r), s.Idlers()
	at := slices.IndexFunc(idlers, func(idler v1alpha1.Idler) bool { return idler.Namespace == key.Namespace && idler.Name == key.Name })
	if at < 0 {
		s.missing(w, r, "Idler", key)
		return
	}
	idler := &idlers[at]
	spec, _ := yaml.Marshal(idler.Spec) // It was read from JSON.
	page := idlerView{layout: s.layout(r, key.Name, detailRoot), idlerRow: newIdlerRow(idler), Status: idler.Status, SpecYAML: string(spec)}
	for _, target := range idler.Spec.Targets {
		page.Members = append(page.Members, member(target, idler.Status.Records))
	}
	if past, phases, found := s.History.IdlerSeries(key, page.Now); found {
		c := newCanvas(past, page.Now)
		if len(idler.Spec.WakeOn) > 0 {
			page.Plots = append(page.Plots, c.backlog("messages on wakeOn queues"))
		}
		page.Plots, page.Phases = append(page.Plots, c.replicas(trace{name: "recorded", measure: history.RecordedReplicas, style: dashed})), phases
	}
	s.render(w, http.StatusOK, "idler.html", page)
}

// member says what waking gives back to a target.
func member(target v1alpha1.IdlerTarget, records []v1alpha1.IdlerRecord) history.Fact {
	fact := history.Fact{Name: strings.ToLower(target.Kind) + "/" + target.Name}
	for _, record := range records {
		switch field := record.Field; {
		case record.TargetRef != target.TargetRef:
		case field == nil && target.Field == nil:
			fact.Text = fmt.Sprintf("replicas: %d", record.Replicas)
		case field == nil || target.Field == nil || field.Path != target.Field.Path:
		case field.Value == nil:
			fact.Text = field.Path + " unset"
		default:
			fact.Text = fmt.Sprintf("%s: %s", field.Path, field.Value.Raw)
		}
	}
	return fact
}
