package endpoint_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirscale/weir/exporter/internal/testbed"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/shared/reading"
)

const secret = "s3cr3t"

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// answer takes the header's names and values in turn.
func answer(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func queue(url, field string, more ...string) []string {
	return testbed.QueueEnv("Q", append(more, "URL="+url, "READY_FIELD="+field)...)
}

func TestACountIsReadOrUnknown(t *testing.T) {
	t.Parallel()
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	const stats = `{"queue": {"waiting": 7, "text": " 12 ", "part": 0.2, "none": null, "less": -1, "yes": true, "huge": 1e300, "nan": "NaN"},
		"all": [{"name": "a", "n": 0}, {"name": "b", "n": 4}], "a.b": 3}`
	metrics := fmt.Sprintf("# TYPE jobs gauge\r\njobs{queue=\"a\",state=\"x\"} 2\r\njobs{queue=\"a\",state=\"y\"} 3\njobs{queue=\"b\"} 1e3\njobs_total 99\n"+
		"broken{ 1\nnan NaN\nold 0 1000\nfresh 6 %d\nmixed{a=\"1\"} 5\nmixed{a=\"2\"} -5\n# TYPE t summary\nt_count 8", time.Now().UnixMilli())
	ok := func(body string, header ...string) http.HandlerFunc { return answer(http.StatusOK, body, header...) }
	hourAgo := time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat)
	tests := []struct {
		format  string
		handler http.HandlerFunc
		field   string
		ready   int64
		reason  reading.Reason
		message string
	}{
		{"json", ok(stats), "queue.waiting", 7, "", ""},
		{"json", ok(stats), "queue.text", 12, "", ""},
		{"json", ok(stats), "queue.part", 1, "", ""},
		{"json", ok(stats), "all.0.n", 0, "", ""},
		{"json", ok(stats), "all.#", 2, "", ""},
		{"json", ok(stats), `all.#(name=="b").n`, 4, "", ""},
		{"json", ok(stats), `a\.b`, 3, "", ""},
		{"json", ok("5\n", "Age", "3"), "@this", 5, "", ""},
		{"json", ok("\ufeff" + stats), "queue.waiting", 7, "", ""},
		{"metrics", ok("\xff\xfej\x00 \x005\x00"), "j", 5, "", ""},
		{"json", ok(stats), "queue.wating", 0, reading.ReasonNotFound, "has no queue.wating"},
		{"json", ok(stats), "queue.none", 0, reading.ReasonUnavailable, "not a count"},
		{"json", ok(stats), "queue.less", 0, reading.ReasonUnavailable, "not a count"},
		{"json", ok(stats), "queue.yes", 0, reading.ReasonUnavailable, "not a count"},
		{"json", ok(stats), "queue.huge", 0, reading.ReasonUnavailable, "not a count"},
		{"json", ok(stats), "queue.nan", 0, reading.ReasonUnavailable, "not a count"},
		{"json", ok(stats), "queue", 0, reading.ReasonUnavailable, "not a count"},
		{"json", ok(`{"n": 1`), "n", 0, reading.ReasonUnavailable, "not JSON"},
		{"json", ok(strings.Repeat("[", 1<<20)), "n", 0, reading.ReasonUnavailable, "not JSON"},
		{"json", ok(`{"n": 0}` + strings.Repeat(" ", 4<<20)), "n", 0, reading.ReasonUnavailable, "larger than 4 MiB"},
		{"json", ok(`{"n": 0}`, "Age", "600"), "n", 0, reading.ReasonStale, "2 minutes old"},
		{"json", ok(`{"n": 0}`, "Last-Modified", hourAgo), "n", 0, reading.ReasonStale, "2 minutes old"},
		{"json", ok(`{"n": 0}`, "Last-Modified", hourAgo, "Date", hourAgo), "n", 0, "", ""},
		{"json", answer(500, `{"n": 0}`), "n", 0, reading.ReasonUnavailable, "answered 500"},
		{"json", answer(429, `{"n": 0}`), "n", 0, reading.ReasonThrottled, "answered 429"},
		{"json", answer(401, secret), "n", 0, reading.ReasonDenied, "answered 401"},
		{"json", answer(302, "", "Location", elsewhere), "n", 0, reading.ReasonUnavailable, "answered 302"},
		{"json", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "n", 0, reading.ReasonUnreachable, "no answer in time"},
		{"metrics", ok(metrics), "jobs", 1005, "", ""},
		{"metrics", ok(metrics), `jobs{queue="a"}`, 5, "", ""},
		{"metrics", ok(metrics), `jobs{state=""}`, 1000, "", ""},
		{"metrics", ok(metrics), "t_count", 8, "", ""},
		{"metrics", ok(metrics), "fresh", 6, "", ""},
		{"metrics", ok(metrics), `jobs{queue="c"}`, 0, reading.ReasonNotFound, "has no jobs"},
		{"metrics", ok(metrics), "nan", 0, reading.ReasonUnavailable, "not a count"},
		{"metrics", ok(metrics), "mixed", 0, reading.ReasonUnavailable, "not a count"},
		{"metrics", ok(metrics), "broken", 0, reading.ReasonUnavailable, "not Prometheus text"},
		{"metrics", ok(metrics), "old", 0, reading.ReasonStale, "2 minutes old"},
		{"metrics", ok(strings.Repeat("n 0\n", 10_001)), "n", 0, reading.ReasonUnavailable, "over 10000 series"},
		{"metrics", ok("n 1", "Content-Length", "5"), "n", 0, reading.ReasonUnreachable, "closed"},
	}
	var environ []string
	for i, test := range tests {
		url := test.format + "+" + serve(t, test.handler) + "/" + secret + "?key=" + secret
		environ = append(environ, testbed.QueueEnv(fmt.Sprint("Q", i), "URL="+url, "READY_FIELD="+test.field)...)
	}
	exporter := testbed.Start(t, environ...)
	for i, test := range tests {
		name := fmt.Sprint("q", i)
		if test.reason != "" {
			exporter.AwaitProblem(name, test.reason, test.message)
		} else {
			exporter.Await(name, test.field, func(r reading.Reading) bool {
				return r.Ready == reading.Known(test.ready) && r.ReadyOnly && r.System == "http"
			})
		}
		exporter.AssertHidden(secret, name)
	}
}

func TestWithoutItsInFlightFieldAReadingIsPartial(t *testing.T) {
	t.Parallel()
	var body atomic.Value
	body.Store(`{"waiting": 2, "active": 1}`)
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body.Load()) })
	exporter := testbed.Start(t, queue("json+"+url, "waiting", "IN_FLIGHT_FIELD=active")...)
	exporter.AwaitBacklog("q", 2, 1)
	body.Store(`{"waiting": 0}`)
	exporter.Await("q", "a part", func(r reading.Reading) bool {
		return r.Ready == reading.Known[int64](0) && !r.Whole() && strings.Contains(r.Note, "has no active")
	})
}

func TestQueuesAtOneURLShareARequest(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, "[0, 1, 2]")
	})
	var environ []string
	for i := range 3 {
		environ = append(environ, testbed.QueueEnv(fmt.Sprint("Q", i), "URL=json+"+url, fmt.Sprint("READY_FIELD=", i))...)
	}
	if status, table, _ := testbed.Command(t, environ, "check"); status != 0 || requests.Load() != 1 {
		t.Errorf("check exited with %d after %d requests:\n%s", status, requests.Load(), table)
	}
}

func TestLogins(t *testing.T) {
	t.Parallel()
	certs := lab.NewCertificates(t)
	tokens := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != secret {
			http.Error(w, "", http.StatusUnauthorized)
			return
		}
		answer(http.StatusOK, `{"access_token": "`+secret+`"}`, "Content-Type", "application/json")(w, r)
	})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if password != secret && r.Header.Get("Authorization") != "Bearer "+secret && r.Header.Get("X-Key") != secret && len(r.TLS.PeerCertificates) == 0 {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, `{"n": 1}`)
	}))
	server.TLS = certs.ServerConfig()
	server.TLS.MinVersion = tls.VersionTLS13
	server.StartTLS()
	t.Cleanup(server.Close)
	ca, oauth := "TLS_CA_FILE="+certs.CA.CertFile, "HTTP_CONFIG=oauth2: {client_id: weir, token_url: '"+tokens+"', client_secret: "
	for _, test := range []struct {
		settings []string
		want     string
	}{
		{[]string{ca, "USERNAME=weir", "PASSWORD=" + secret}, " ok "},
		{[]string{ca, "TOKEN=" + secret}, " ok "},
		{[]string{ca, "TLS_CERT_FILE=" + certs.Client.CertFile, "TLS_KEY_FILE=" + certs.Client.KeyFile}, " ok "},
		{[]string{"HTTP_CONFIG_FILE=" + testbed.File(t, "tls_config: {ca_file: "+certs.CA.CertFile+"}\r\nhttp_headers: {X-Key: {secrets: ["+secret+"]}}")}, " ok "},
		{[]string{ca, "HTTP_CONFIG=basic_auth: {username: weir, password_file: " + testbed.File(t, secret+"\n") + "}"}, " ok "},
		{[]string{ca, "HTTP_CONFIG={authorization: {credentials: " + secret + "}, follow_redirects: true}"}, " ok "},
		{[]string{ca, "HTTP_CONFIG=proxy_url: " + serve(t, answer(http.StatusBadGateway, ""))}, "Bad Gateway"},
		{[]string{ca, oauth + secret + "}"}, " ok "},
		{[]string{ca, oauth + "wrong}"}, "gave no token"},
		{[]string{ca}, "answered 403"},
		{[]string{"TOKEN=" + secret}, "unknown authority"},
	} {
		_, table, mistakes := testbed.Command(t, queue("json+"+server.URL, "n", test.settings...), "check")
		if !strings.Contains(table, test.want) || strings.Contains(table, secret) {
			t.Errorf("%q gave:\n%s%s", test.settings, table, mistakes)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	host := lab.FreeAddress(t)
	for want, environ := range map[string][]string{
		"READY_FIELD: expected where": queue("json+http://"+host, ""),
		"only = between":              queue("metrics+http://"+host, `jobs{queue=~"a"}`),
		"expected a series":           queue("metrics+http://"+host, "sum(jobs)"),
		"%40":                         queue("json+http://localhost:1?"+secret+"@"+host, "n"),
		"only one login":              queue("json+http://u:p@"+host, "n", "TOKEN="+secret),
		"http_config":                 queue("json+http://"+host, "n", "HTTP_CONFIG=basic_auth: "+secret),
		"readable file":               queue("json+http://"+host, "n", "HTTP_CONFIG=authorization: {credentials_file: "+secret+"}"),
		"expected a WEIR_QUEUE_":      {"WEIR_BROKER_B_URL=json+http://" + host},
	} {
		if status, _, mistakes := testbed.Command(t, environ, "check"); status != 2 || !strings.Contains(mistakes, want) || strings.Contains(mistakes, secret) {
			t.Errorf("%q: status %d, and %s", environ, status, mistakes)
		}
	}
}
