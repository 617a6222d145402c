package promql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/shared/reading"
)

// server answers in the process, so that a test can run on a clock of its own.
type server func(ctx context.Context, query string) (body string)

func (s server) RoundTrip(request *http.Request) (*http.Response, error) {
	body := s(request.Context(), request.FormValue("query"))
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func everyNamespace(string) bool { return true }

func (s server) client(tb testing.TB) *Client {
	client, err := NewClient("http://127.0.0.1", s, everyNamespace)
	lab.Require(tb, err)
	return client
}

func answering(tb testing.TB, body string) Tenant {
	return server(func(context.Context, string) string { return body }).client(tb).For("shop")
}

func success(kind, result string) string {
	return fmt.Sprintf(`{"status":"success","data":{"resultType":%q,"result":%s}}`, kind, result)
}

func scalar(value int) string { return success("scalar", fmt.Sprintf(`[1,"%d"]`, value)) }

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

var badAnswers = map[string]string{
	`{"status":"success"}`:                      "not in the format",
	`{"status":"success","data":null}`:          "not in the format",
	`null`:                                      "not in the format",
	`<html>Sign in</html>`:                      "not in the format",
	scalar(0)[:40]:                              "not in the format",
	success("vector", `null`):                   "not in the format",
	success("vector", `[null]`):                 "not in the format",
	success("vector", `[{"metric":{}}]`):        "not in the format",
	success("vector", `[{"value":[1]}]`):        "not in the format",
	success("vector", `[{"value":[1,null]}]`):   "not in the format",
	success("vector", `[{"value":[1,"zero"]}]`): "not in the format",
	success("scalar", `[]`):                     "not in the format",
	success("matrix", `[null]`):                 "gives a matrix",
	success("matrix", `[{"values":[null]}]`):    "gives a matrix",
	success("string", `[1,"0"]`):                "gives a string",
	`{"status":"error","error":"too many"}`:     "too many",
	`{"isPartial":true,` + scalar(0)[1:]:        "isPartial",
	`{"warnings":["no store"],` + scalar(0)[1:]: "no store",
	`{"isPartial":true,` + success("matrix", `[{"values":[[1,"0"]]}]`)[1:]: "isPartial",
}

func TestABadAnswerIsNeverANumber(t *testing.T) {
	for body, want := range badAnswers {
		tenant := answering(t, body)
		r := (&Queue{ready: tenant.Query("q")}).read(t.Context())
		if r.Problem.Reason != reading.ReasonQueryFailed || !strings.Contains(r.Problem.Message, want) {
			t.Errorf("%s gives %+v, want %q", body, r, want)
		}
		if _, err := tenant.Query("q").Range(t.Context(), time.Minute, time.Unix(1, 0)); err == nil {
			t.Errorf("%s passes for the answer to a range query", body)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	for body := range badAnswers {
		f.Add(body)
	}
	f.Add(success("vector", `[{"metric":{"a":"b"},"value":[1.5,"7"]}]`))
	f.Add(success("matrix", `[{"values":[[1,"7"],[1e300,"NaN"]]},{"histograms":[]}]`))
	// It goes past ask, which would catch a panic.
	f.Fuzz(func(t *testing.T, body string) {
		a, err := decodeAnswer(http.StatusOK, []byte(body))
		if err != nil {
			return
		}
		if p, err := a.single(); err == nil && (math.IsNaN(p.value) || math.IsInf(p.value, 0) || !strings.ContainsAny(body, "0123456789")) {
			t.Errorf("it gives %v", p.value)
		}
		_ = a.eachPoint(Span{Start: time.Unix(0, 0), Step: time.Second, Values: make([]float64, 3)}.keepHighest)
	})
}

type endless struct{ read int }

func (e *endless) Read(into []byte) (int, error) {
	e.read += len(into)
	return len(into), nil
}

func (e *endless) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(e)}, nil
}

func TestALargeAnswerIsNotRead(t *testing.T) {
	body := &endless{}
	client, err := NewClient("http://127.0.0.1", body, everyNamespace)
	lab.Require(t, err)
	query := client.For("shop").Query("q")
	if _, err := query.instant(t.Context(), url.Values{}); err == nil || !strings.Contains(err.Error(), "sum()") || body.read > maxInstantBytes+1 {
		t.Errorf("it read %d bytes: %v", body.read, err)
	}
	body.read = 0
	if _, err := query.Range(t.Context(), time.Hour, time.Now()); err == nil || body.read > maxRangeBytes+1 {
		t.Errorf("it read %d bytes of a range: %v", body.read, err)
	}
}

func TestAThousandSlowQueriesHoldUpNoOther(t *testing.T) {
	// The race detector can crash when two threads run the timers of one synctest bubble, and here many fall due at once.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var running, most int
		client := server(func(ctx context.Context, query string) string {
			mu.Lock()
			running++
			most = max(most, running)
			mu.Unlock()
			if query == "slow" {
				sleep(ctx, time.Hour)
			}
			mu.Lock()
			defer mu.Unlock()
			running--
			return scalar(7)
		}).client(t)
		poll := func(namespace, query string) *Queue {
			queue := client.For(namespace).PollQueue("q", v1alpha1.QueueQueries{Ready: query}, func() {})
			t.Cleanup(queue.Stop)
			return queue
		}
		neighbour := poll("greedy", "quick")
		synctest.Wait()
		var last *Queue
		for range 1000 {
			last = poll("greedy", "slow")
			synctest.Wait()
		}
		stranger := poll("shop", "quick")
		for range 30 {
			time.Sleep(time.Second)
			synctest.Wait()
			for _, r := range []reading.Reading{neighbour.Reading(), stranger.Reading()} {
				if r.Ready.Or(0) != 7 || time.Since(r.At) > queueInterval {
					t.Fatalf("a quick query was held up: %+v", r)
				}
			}
		}
		if r := last.Reading(); r.Problem.Reason != reading.ReasonQueryFailed {
			t.Errorf("a slow one gives %+v", r)
		}
		mu.Lock()
		if most > maxQueries/2+2 {
			t.Errorf("one namespace ran %d at once", most)
		}
		mu.Unlock()

		for i := range 100 {
			poll(fmt.Sprint("team-", i), "slow")
		}
		time.Sleep(time.Minute)
		mu.Lock()
		defer mu.Unlock()
		if most != maxQueries {
			t.Errorf("many namespaces ran %d at once", most)
		}
	})
}

func TestAReadingIsAsOldAsItsOldestPart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		// Each answer is the second at which it was asked for.
		client := server(func(ctx context.Context, _ string) string {
			defer sleep(ctx, 9*time.Second)
			return scalar(int(time.Since(began).Seconds()))
		}).client(t)
		told := make(chan struct{}, 1)
		queue := client.For("shop").PollQueue("q", v1alpha1.QueueQueries{Ready: "a", InFlight: "b", Arrivals: "c", Completions: "d"}, func() {
			select {
			case told <- struct{}{}:
			default:
			}
		})
		defer queue.Stop()
		var known reading.Reading
		seen := map[reading.Reason]bool{}
		for second := range int64(120) {
			synctest.Wait()
			select {
			case <-told:
				known = queue.Reading()
			default:
			}
			seen[known.Problem.Reason] = true
			if asked, up := known.Ready.Get(); up && second-asked >= 15 {
				t.Fatalf("at %d s its subscriber still has the count of %d s", second, asked)
			}
			time.Sleep(time.Second)
		}
		if !seen[reading.ReasonStale] {
			t.Errorf("it had only the problems %v", seen)
		}
	})
}

func TestAPanicFailsOneQuery(t *testing.T) {
	client := server(func(context.Context, string) string { panic("oops") }).client(t)
	for range 2 * maxQueries {
		if _, err := client.For("shop").Query("q").instant(t.Context(), url.Values{}); err == nil || !strings.Contains(err.Error(), "oops") {
			t.Fatalf("got %v", err)
		}
	}
}

func TestAProxyThatTakesOnlyGET(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		if in.Method != http.MethodGet || in.URL.Path != "/prefix/api/v1/query" || in.FormValue("query") != "a&b" || in.FormValue("tenant") != "1" {
			out.WriteHeader(http.StatusMethodNotAllowed)
		}
		fmt.Fprint(out, scalar(7))
	}))
	defer proxy.Close()
	client, err := NewClient(proxy.URL+"/prefix/?tenant=1", nil, func(namespace string) bool { return namespace == "shop" })
	lab.Require(t, err)
	if p, err := client.For("shop").Query("a&b").instant(t.Context(), url.Values{}); p.value != 7 {
		t.Errorf("got %v, %v", p, err)
	}
	if _, err := client.For("other").Query("a&b").instant(t.Context(), url.Values{}); !errors.Is(err, ErrNotAllowed) {
		t.Errorf("another namespace got %v", err)
	}
}

// The stand-in plays both STS and Amazon's Prometheus. It shows who signed, and does not check the signature.
func TestSigV4LogsInOnceSTSAnswers(t *testing.T) {
	var stsWorks atomic.Bool
	aws := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		login := in.Header.Get("Authorization")
		switch {
		case in.FormValue("Action") == "AssumeRoleWithWebIdentity" && stsWorks.Load():
			fmt.Fprint(out, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>ROLE</AccessKeyId>
<SecretAccessKey>dummy</SecretAccessKey><SessionToken>session</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>
</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
		case strings.HasPrefix(login, "AWS4-HMAC-SHA256 Credential=ROLE/") && strings.Contains(login, "/eu-west-1/aps/aws4_request") &&
			in.Header.Get("X-Amz-Security-Token") == "session" && in.FormValue("query") == "up":
			fmt.Fprint(out, scalar(7))
		default:
			out.WriteHeader(http.StatusForbidden)
		}
	}))
	defer aws.Close()
	dir := t.TempDir()
	file := func(name, text string) string {
		lab.Require(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": aws.URL, "AWS_ENDPOINT_URL_STS": aws.URL,
		"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/weir", "AWS_WEB_IDENTITY_TOKEN_FILE": file("token", "dummy"),
	} {
		t.Setenv(name, value)
	}
	transport, err := LoadTransport(file("http-config.yaml", "sigv4: {region: eu-west-1}"))
	lab.Require(t, err)
	client, err := NewClient(aws.URL+"/workspaces/ws-1", transport, everyNamespace)
	lab.Require(t, err)
	query := client.For("shop").Query("up")
	if _, err := query.instant(t.Context(), url.Values{}); err == nil || !strings.Contains(err.Error(), "SigV4 credentials") {
		t.Errorf("with STS refusing, got %v", err)
	}
	stsWorks.Store(true)
	if p, err := query.instant(t.Context(), url.Values{}); p.value != 7 {
		t.Errorf("got %v, %v", p, err)
	}
}
