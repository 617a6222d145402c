package statuspage

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/weirscale/weir/scaler/internal/ui/history"
	"github.com/weirscale/weir/scaler/internal/ui/plot"
)

const (
	// maxRows keeps a refresh cheap. The filter still looks at every row.
	maxRows         = 200
	maxFilterLength = 200
)

type overview struct {
	layout
	All bool
	// States and Total count what holds the typed words, whatever state the filter asks for.
	States []stateCount
	Total  int
	// Rows are those that are shown, out of Matching.
	Rows     []row
	Matching int
	// Empty means that there is nothing to filter.
	Empty bool
}

type stateCount struct {
	State history.State
	Count int
}

// row is an autoscaler, an Idler or a budget.
type row struct {
	Autoscaler *history.Summary
	Trend      plot.Shape
	Idler      *idlerRow
	Budget     *budgetRow

	// states has the main one first. The filter looks in text.
	states []history.State
	text   []string
}

// rows returns everything, trouble first. Among equals the few Idlers and budgets come before the many autoscalers.
func (s *site) rows() (rows []row) {
	for _, idler := range idlerRows(s.Idlers()) {
		rows = append(rows, row{Idler: &idler, states: []history.State{idler.State},
			text: []string{"idler", idler.Namespace + "/" + idler.Name, idler.Searchable, idler.Reason, idler.Message}})
	}
	for _, stored := range s.Budgets() {
		budget := budgetRowOf(stored)
		rows = append(rows, row{Budget: &budget, states: []history.State{budget.State},
			text: []string{"budget", budget.Namespace + "/" + budget.Name, budget.Searchable, budget.Message}})
	}
	for _, a := range s.History.List() {
		rows = append(rows, row{Autoscaler: &a, states: a.States(), text: []string{a.Key().String(), a.Target, queueNames(a.Queues), a.Reason, a.Message, a.Trouble}})
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(b.states[0].Severity(), a.states[0].Severity()) })
	return rows
}

func (s *site) overviewPage(w http.ResponseWriter, r *http.Request) {
	page := overview{layout: s.layout(r, "Status", "./"), All: r.URL.Query().Has("all")}
	if len([]rune(page.Filter)) > maxFilterLength {
		http.Error(w, fmt.Sprintf("the filter is longer than %d characters", maxFilterLength), http.StatusBadRequest)
		return
	}
	filter, typed := strings.Fields(strings.ToLower(page.Filter)), strings.Fields(strings.ToLower(page.With("")))
	rows := s.rows()
	for _, row := range rows {
		if !row.matches(typed) {
			continue
		}
		page.count(row.states...)
		if !row.matches(filter) {
			continue
		}
		page.Matching++
		if page.All || len(page.Rows) < maxRows {
			if row.Autoscaler != nil {
				row.Trend = trend(s.History.Series(row.Autoscaler.Key(), page.Now))
			}
			page.Rows = append(page.Rows, row)
		}
	}
	page.Empty = len(rows) == 0

	slices.SortFunc(page.States, func(a, b stateCount) int {
		return cmp.Or(cmp.Compare(b.State.Severity(), a.State.Severity()), cmp.Compare(a.State, b.State))
	})
	if page.Total > 0 && page.States[0].State.Severity() > 0 {
		page.Title = fmt.Sprintf("%d %s", page.States[0].Count, strings.ToLower(string(page.States[0].State)))
	}
	s.render(w, http.StatusOK, "overview.html", page)
}

// count takes in one row, which may be in several states.
func (o *overview) count(states ...history.State) {
	for _, state := range states {
		at := slices.IndexFunc(o.States, func(t stateCount) bool { return t.State == state })
		if at < 0 {
			at, o.States = len(o.States), append(o.States, stateCount{State: state})
		}
		o.States[at].Count++
	}
	o.Total++
}

// With returns the filter with its states replaced by this one, if any. The typed words stay.
func (o overview) With(state string) string {
	words := slices.DeleteFunc(strings.Fields(o.Filter), func(word string) bool { return strings.HasPrefix(strings.ToLower(word), "is:") })
	if state != "" {
		words = append(words, "is:"+state)
	}
	return strings.Join(words, " ")
}

// matches reports whether a row holds every word. "is:failing" asks for a state.
func (r row) matches(words []string) bool {
	if len(words) == 0 {
		return true
	}
	text := strings.Join(r.text, "\n")
	for _, state := range r.states {
		text += "\n" + slug(state)
	}
	text = strings.ToLower(text)
	return !slices.ContainsFunc(words, func(word string) bool {
		if wanted, byState := strings.CutPrefix(word, "is:"); byState {
			return !slices.ContainsFunc(r.states, func(state history.State) bool { return strings.HasPrefix(slug(state), wanted) })
		}
		return !strings.Contains(text, word)
	})
}
