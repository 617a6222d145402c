package statuspage_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

func (s *site) request(method, path string) (status int, header http.Header, body string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, nil)
	lab.Require(s.t, err)
	response, err := http.DefaultClient.Do(request)
	lab.Require(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	lab.Require(s.t, err)
	return response.StatusCode, response.Header, string(text)
}

func TestAnswers(t *testing.T) {
	t.Parallel()
	s := newSite(t, idler("staging", v1alpha1.PhaseIdle, "wantIdle is true."))
	s.workload("orders", "main/orders.eu").wave(100)
	s.workload("mail", "mail").fail(time.Now(), "connection refused")
	for _, c := range []struct {
		path         string
		status       int
		holds, lacks string
	}{
		{"", 200, `<td class="backlog"><span class="faint">unknown</span>`, "standby"},
		{"?q=orders.EU", 200, ">orders</a>", ">mail</a>"},
		{"?q=refused+shop", 200, ">mail</a>", ">orders</a>"},
		{"?q=is:idle", 200, ">staging</a>", ">orders</a>"},
		{"?q=" + url.QueryEscape(`"><b>`), 200, "Nothing matches", `"><b><`},
		{"?q=" + strings.Repeat("a", 201), 400, "longer than 200", "<html"},
		{"autoscalers/shop/orders", 200, " in flight) / 10 a worker)", "NaN"},
		{"autoscalers/shop/mail", 200, "Not known", "NaN"},
		{"autoscalers/shop/%3Cb%3E", 404, ">shop/&lt;b&gt;</strong>", "<b>"},
		{"idlers/shop/staging", 200, "replicas: 4", "trouble"},
		{"idlers/other/staging", 404, "no Idler", "replicas"},
		{"api/autoscalers", 200, `"state":"Failing"`, `"backlog":0`},
		{"api/autoscalers/shop/none", 404, "no autoscaler", "{"},
		{"api/autoscalers/shop/none/observations", 404, "no autoscaler", "{"},
		{"assets/..%2Ftemplates%2Flayout.html", 404, "not found", "define"},
	} {
		status, header, body := s.request(http.MethodGet, c.path)
		if status != c.status || !strings.Contains(body, c.holds) || strings.Contains(body, c.lacks) {
			t.Errorf("%.60s: want %d with %q and without %q, got %d:\n%s", c.path, c.status, c.holds, c.lacks, status, body)
		}
		if policy := header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%.60s has the policy %q", c.path, policy)
		}
		if status, _, _ := s.request(http.MethodPost, c.path); status != http.StatusMethodNotAllowed {
			t.Errorf("a POST to %.60s got %d", c.path, status)
		}
	}
}

func TestAnIdlerInTroubleComesBeforeHealthyAutoscalers(t *testing.T) {
	t.Parallel()
	s := newSite(t, idler("a", v1alpha1.PhaseAwake, ""),
		idler("z", v1alpha1.PhaseAwake, "", metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Message: "forbidden"}))
	s.workers(20)[7].fail(time.Now(), "refused")
	_, _, body := s.request(http.MethodGet, "")
	failing, well, other := strings.Index(body, "forbidden"), strings.Index(body, "idler/shop/a"), strings.Index(body, "worker-000")
	if alsoFailing := strings.Index(body, "worker-007"); failing < 0 || max(failing, alsoFailing) > well || well > other {
		t.Errorf("the order is wrong:\n%s", body)
	}
}

func TestTheOverviewShowsWhoHoldsWhatOfABudget(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.budgets = []v1alpha1.ReplicaBudget{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders-db"}, Spec: v1alpha1.ReplicaBudgetSpec{Limit: 80},
		Status: v1alpha1.ReplicaBudgetStatus{Used: 40, Members: []v1alpha1.BudgetMember{{Name: "mail", Cost: 4, Held: 10, Wanted: 30, Share: 20}}},
	}}
	if _, _, body := s.request(http.MethodGet, "?q=mail"); !strings.Contains(body, "40 of 80") || !strings.Contains(body, "holds 10 × 4, wants 30 and has a share of 20") {
		t.Errorf("the page is:\n%s", body)
	}
	if _, _, body := s.request(http.MethodGet, "?q=other"); strings.Contains(body, "orders-db") {
		t.Error("the filter lets the budget through")
	}
}

func BenchmarkOverviewOfAThousand(b *testing.B) {
	s := newSite(b)
	s.workers(1000)
	for name, path := range map[string]string{"first": "", "all": "?all"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				s.request(http.MethodGet, path)
			}
		})
	}
}
