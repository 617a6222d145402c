package statuspage_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

const rowNames = `$$("tbody .name a").map((a) => a.textContent)`

func TestInChromium(t *testing.T) {
	t.Parallel()
	b := openChromium(t)
	for _, c := range []struct {
		name string
		test func(*testing.T, *tab)
	}{
		{"every page fits and shows text as text", testLooks},
		{"an Idler has plots and its phases", testIdler},
		{"a refresh keeps the reader's place", testRefresh},
		{"a thousand rows can be filtered", testFilter},
		{"trouble hides neither a pause nor a dry run", testModes},
		{"plots have a readout, and stand still on a phone", testPlots},
		{"the keyboard moves the readout", testKeys},
		{"old numbers have their date", testDated},
		{"long names are told apart, and wrap between their parts", testLongNames},
		{"the filter knows Idlers, and chips keep its words", testSearch},
		{"a standby and a deletion are shown as such", testStandbyAndDeletion},
		{"a lost scaler is not shown as well", testLost},
	} {
		t.Run(c.name, func(t *testing.T) {
			b.t = t
			b.emulate(1280, "light")
			c.test(t, b)
			b.visit("about:blank")
			if logged := b.consoleErrors(); len(logged) > 0 {
				t.Errorf("the console has %s", strings.Join(logged, "\n"))
			}
		})
	}
}

func testLooks(t *testing.T, b *tab) {
	late := metav1.Condition{Type: v1alpha1.ConditionOnTime, Status: metav1.ConditionFalse, Reason: "Late", Message: hostile}
	s := newSite(t, idler("staging", v1alpha1.PhaseIdle, "wantIdle is true."), idler("preview", v1alpha1.PhaseWaking, "Waiting for api.", late))
	s.workload("env:orders", "orders").wave(150)
	s.workload("video", "video").wave(2_000_000)
	s.workload("mail", "mail").backlog(time.Now(), 0)
	s.sleepAndWake("preview", hostile)
	long := strings.Repeat("x", 253)
	s.workload(long, hostile).fail(time.Now(), hostile)

	backgrounds := map[string]bool{}
	for name, page := range map[string]struct{ path, holds, text string }{
		"overview":   {"", "#rows .why", hostile},
		"autoscaler": {"autoscalers/shop/env:orders", "#latest .steps .tag", "Backlog"},
		"hostile":    {"autoscalers/shop/" + long, "#trouble", hostile},
		"idler":      {"idlers/shop/preview", "#trouble", hostile},
	} {
		b.visit(s.URL + page.path)
		b.expect(fmt.Sprintf("$(%q).textContent", page.holds), page.text)
		b.expect(`[window.broken, $$("main script, main img").length]`, ",0")
		for _, look := range []struct {
			width  int64
			scheme string
		}{{1280, "light"}, {900, "dark"}, {360, "light"}, {320, "dark"}} {
			b.emulate(look.width, look.scheme)
			b.expect("document.documentElement.scrollWidth <= document.documentElement.clientWidth", "true")
			backgrounds[b.run("getComputedStyle(document.body).backgroundColor")] = true
			b.screenshot(fmt.Sprintf("%s-%d-%s", name, look.width, look.scheme))
		}
	}
	if len(backgrounds) != 2 {
		t.Errorf("light and dark give the backgrounds %v", backgrounds)
	}

	b.visit(s.URL)
	b.run(`$("[id='autoscaler/shop/env:orders'] a").click()`)
	b.await(`$$("figure").map((f) => f.querySelector("path.filled").getTotalLength() > 500)`, "true,true,true,true")
}

func testIdler(t *testing.T, b *tab) {
	queueless := idler("manual", v1alpha1.PhaseIdle, "wantIdle is true.")
	queueless.Spec.WakeOn = nil
	s := newSite(t, idler("staging", v1alpha1.PhaseWaking, "Queue orders holds work."), queueless)
	const figures = `$$("figure").map((f) => f.id)`
	b.visit(s.URL + "idlers/shop/staging")
	b.expect(figures+`.length + $("#changes b").textContent`, "0Idling") // With no history, status still has a decision.

	s.sleepAndWake("staging", "Queue orders holds work.")
	b.await(figures, "plot-Backlog,plot-Replicas")
	b.expect(`$$(".key").map((k) => k.textContent)`, "all 7,set 4,ready 0,recorded 0")
	b.expect(`$$("#changes b").map((b) => b.textContent)`, "Waking,Idle,Idling,Awake")
	b.expect(`$("#changes .why").textContent`, "Queue orders holds work.")
	// The outage is a twelfth of the plot, and only the backlog is unknown in it.
	b.expect(`$$("path.gap").map((p) => Math.round(p.getBBox().width / 10))`, "8,0")
	b.expect(`$("#plot-Replicas path.dashed").getBBox().height`, "100")
	b.screenshot("idler")

	s.sleepAndWake("manual", "wantIdle is false.")
	b.visit(s.URL + "idlers/shop/manual")
	b.expect(figures, "plot-Replicas")
}

func testRefresh(t *testing.T, b *tab) {
	s := newSite(t)
	workers := s.workers(60)
	b.visit(s.URL + "?q=worker")
	const link, top = `$("[id='autoscaler/shop/worker-030'] a")`, ".getBoundingClientRect().top"
	b.run(link + ".focus(), scrollTo(0, 1300)")
	place := b.run(link + top)

	workers[50].fail(time.Now(), "refused") // Its row jumps to the top, past the reader.
	b.await(rowNames+"[0]", "worker-050")
	b.expect("document.activeElement === "+link, "true")
	b.expect(link+top, place)
	b.expect(`[$("#filter").value, document.title]`, "worker,1 failing · Weir")

	scrolled := b.run("scrollY")
	workers[30].fail(time.Now(), "refused") // Now the reader's own row does.
	b.await(rowNames+"[0]", "worker-030")
	b.expect("document.activeElement === "+link, "true")
	b.expect("Math.abs(scrollY - "+scrolled+") < 60", "true")

	b.visit(s.URL + "autoscalers/shop/worker-001")
	b.run(`$("summary").click()`)
	workers[1].backlog(time.Now(), 4000)
	b.await(`$("#queues td.count").textContent`, "4,000")
	b.expect(`$("details").open`, "true")

	b.run(`$("#pause").click(), request.abort()`)
	workers[1].backlog(time.Now(), 5000)
	lab.Consistently(t, 3*time.Second, "the pause", func() error {
		if got := b.run(`$("#queues td.count").textContent`); got != "4,000" {
			return fmt.Errorf("the page shows %s", got)
		}
		return nil
	})
	b.run(`$("#pause").click()`)
	b.await(`$("#queues td.count").textContent`, "5,000")
}

func testFilter(t *testing.T, b *tab) {
	s := newSite(t)
	workers := s.workers(1000)
	workers[998].fail(time.Now(), "queue worker-998: connection refused")
	b.visit(s.URL)
	b.expect(rowNames+".slice(0, 2)", "worker-998,worker-000")
	b.expect(`$(".more").textContent`, "The first 200 of 1,000, trouble first. Show all")
	b.screenshot("thousand")

	// KeyEvent would type the slash even though the page prevents that.
	b.do(command(input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"}), chromedp.KeyEvent("WORKER-99 active"))
	b.run(`$("#filter").setSelectionRange(2, 4)`)
	b.await(rowNames+".length", "9")
	s.Forget(workers[990].report.Key)
	b.await(rowNames+".length", "8")
	b.expect(`[document.activeElement.id, $("#filter").value, $("#filter").selectionStart, location.search]`, "filter,WORKER-99 active,2,?q=WORKER-99+active")

	b.visit(s.URL + "?q=WORKER-99")
	b.run(`$("#is-failing").click()`)
	b.await(rowNames, "worker-998")
	b.visit(s.URL)
	b.run(`$(".more a").click()`)
	b.await(rowNames+".length", "999")
}

func testLost(t *testing.T, b *tab) {
	s := newSite(t)
	s.workers(3)
	b.visit(s.URL)
	s.down.Store(true)
	b.await(`$("#lost").checkVisibility()`, "true")
	b.expect(rowNames+".length", "3")
	b.screenshot("lost")

	s.follow.Store(true)
	s.down.Store(false)
	b.await(`[$("#lost").checkVisibility(), $("#standby").textContent.includes("weir-7d9c-abcde")]`, "false,true")
	b.screenshot("standby")
	b.consoleErrors() // The failed requests are among them.
}

func testModes(t *testing.T, b *tab) {
	s := newSite(t)
	w := s.workload("orders", "orders")
	w.report.Spec.Paused, w.report.Spec.DryRun, w.report.PausedBy = true, true, "kubectl-edit"
	w.fail(time.Now(), strings.Repeat("A long remedy. ", 40))
	s.workload("mail", "mail").backlog(time.Now(), 5)
	for _, mode := range []string{"is:dry-run", "is:paused", "is:failing", "dry-run", "dry+run"} {
		b.visit(s.URL + "?q=" + mode)
		b.expect(rowNames, "orders")
	}
	b.expect(`$$("tbody .state").map((s) => s.textContent)`, "Failing,Paused,Dry run")
	b.expect(`$(".why p").scrollHeight <= $(".why p").clientHeight`, "true")

	b.visit(s.URL + "autoscalers/shop/orders/")
	b.expect("location.pathname.endsWith('/orders')", "true")
	b.expect(`$(".mode").textContent`, `Paused by kubectl-edit, so the size stays as it is. To resume, run: kubectl -n shop patch qas orders --type merge -p '{"spec":{"paused":null}}'`)
	b.expect(`$$(".mode")[1].textContent.includes('"dryRun":null')`, "true")
}

func testPlots(t *testing.T, b *tab) {
	s := newSite(t)
	w := s.workload("orders", "orders")
	w.backlog(time.Now().Add(-50*time.Second), 7)
	w.backlog(time.Now(), 7)
	b.emulate(320, "light")
	b.visit(s.URL + "autoscalers/shop/orders")
	b.expect(`/^\d\d:\d\d/.test($(".tick").textContent)`, "true")
	b.run(`$(".plot").dispatchEvent(new PointerEvent("pointerdown", {bubbles: true, clientX: 200, pointerType: "touch"}))`)
	b.expect(`[$("#readout").checkVisibility(), /^Highest from [\d:]{8} to [\d:]{8}: all 7 · in flight 0$/.test($("#readout").textContent)]`, "true,true")

	const places = `$$(".plot").map((plot) => plot.getBoundingClientRect().top + scrollY)`
	before := b.run(places)
	w.backlog(time.Now(), 123_456_789)
	b.await(`$("#queues td.count").textContent`, "123,456,789")
	b.expect(places, before)
	w.fail(time.Now(), strings.Repeat("A long remedy. ", 40))
	b.await(`$$("#trouble").length`, "1")
	b.expect(places, before)
}

func testKeys(t *testing.T, b *tab) {
	s := newSite(t)
	w := s.workload("orders", "orders")
	began := time.Now().Add(-5 * time.Minute)
	w.backlog(began, 7)
	w.backlog(began.Add(5*time.Second), 900)
	w.backlog(began.Add(6*time.Second), 3)
	b.visit(s.URL + "autoscalers/shop/orders")
	press := func(key string) {
		b.do(command(input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: key, Code: key}))
	}
	// A column of this plot is four seconds.
	column := func(index, all int) string {
		at := began.Add(time.Duration(4*index) * time.Second).UTC()
		return fmt.Sprintf("Highest from %s to %s: all %d", at.Format(time.TimeOnly), at.Add(4*time.Second).Format(time.TimeOnly), all)
	}
	const readout = `$("#readout").checkVisibility() && $("#readout").textContent.split(" · ")[0]`
	b.run(`$("#status").focus()`)
	b.do(chromedp.KeyEvent("\t"))
	b.expect("document.activeElement.parentElement.id", "plot-Backlog")
	b.expect("("+readout+`).endsWith("all 6")`, "true")
	press("Home")
	b.expect(readout, column(0, 7))
	press("ArrowRight")
	b.expect(readout, column(1, 901))
	b.screenshot("readout")
	press("Escape")
	b.expect(readout, "false")
}

func testDated(t *testing.T, b *tab) {
	s := newSite(t)
	at := time.Now().Add(-15 * time.Minute)
	s.workload("orders", "orders").backlog(at, 998)
	b.visit(s.URL + "autoscalers/shop/orders")
	clock := at.UTC().Format(time.TimeOnly)
	b.expect(`$$("#latest dd").some((fact) => fact.textContent == "had waited 49.9s at `+clock+`")`, "true")
	b.expect(`$("#dated time").textContent`, clock)
}

func testLongNames(t *testing.T, b *tab) {
	s := newSite(t)
	const long = "notifications.transactional.delivery-worker-production-europe-west-"
	for _, name := range []string{long + "1", long + "2"} {
		s.workload(name, name).backlog(time.Now(), 5)
	}
	// No part is cut off, and every word lies on one line.
	const whole = `.every((name) => name.scrollWidth <= name.clientWidth && [...name.childNodes].every((node) => [...node.textContent.matchAll(/\w+/g)].every((word) => {
		const range = new Range(); range.setStart(node, word.index); range.setEnd(node, word.index + word[0].length);
		return range.getClientRects().length == 1 && range.getBoundingClientRect().right <= name.closest("th, td").getBoundingClientRect().right;
	})))`
	for _, width := range []int64{1280, 320} {
		b.emulate(width, "light")
		b.visit(s.URL)
		b.expect(`$$(".name a").length + " " + $$(".name a")`+whole, "2 true")
		b.visit(s.URL + "autoscalers/shop/" + long + "1")
		b.expect(`[$("#queues bdi")]`+whole, "true")
	}
}

func testSearch(t *testing.T, b *tab) {
	s := newSite(t, idler("staging", v1alpha1.PhaseIdle, "wantIdle is true."))
	for _, words := range []string{"orders", "deployment/api"} {
		b.visit(s.URL + "?q=" + words)
		b.expect(rowNames, "staging")
	}
	s.workers(100)[42].fail(time.Now(), "refused")
	b.visit(s.URL + "?q=worker-04+is:active")
	b.run(`$("#is-failing").click()`)
	b.await(`$("#filter").value + ": " + `+rowNames, "worker-04 is:failing: worker-042")
	b.expect(`$$(".chip").map((chip) => chip.textContent)`, "10 in all,1 Failing,9 Active")
	b.run(`$(".name a").click()`)
	b.await(`$$("figure").length`, "4")
	b.run(`$("#home").click()`)
	b.await(`$("#filter").value`, "worker-04 is:failing")

	b.visit(s.URL)
	b.run(`scrollTo(0, 3000), scrollBy(0, $$("tbody .name a")[50].getBoundingClientRect().top - 5), $$("tbody .name a")[50].focus()`)
	b.await(`document.activeElement.getBoundingClientRect().top >= $("thead th").getBoundingClientRect().bottom`, "true")
}

func testStandbyAndDeletion(t *testing.T, b *tab) {
	s := newSite(t)
	w := s.workload("orders", "orders")
	w.backlog(time.Now(), 30)
	b.visit(s.URL + "autoscalers/shop/orders")
	s.follow.Store(true)
	b.await(`[$("#as-of").textContent.startsWith("Standby"), $$("#standby").length]`, "true,1")

	s.Forget(w.report.Key)
	b.await(`[$$("#missing").length, $$("figure").length, $("#lost").checkVisibility()]`, "1,0,false")
	w.backlog(time.Now(), 30)
	b.await(`$$("figure").length`, "4")
	b.consoleErrors() // The 404s are among them.
}
