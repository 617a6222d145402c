package promql

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/promlab"
)

// concurrency notes the most requests that were under way at once.
type concurrency struct {
	mu            sync.Mutex
	running, most int
}

func (c *concurrency) add(change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running += change
	c.most = max(c.most, c.running)
}

func (c *concurrency) RoundTrip(request *http.Request) (*http.Response, error) {
	c.add(1)
	defer c.add(-1)
	return http.DefaultTransport.RoundTrip(request)
}

func TestAHundredQueriesThatLackASumFailAloneOnPrometheus(t *testing.T) {
	// The answer to the bare metric is 3 MB.
	var page strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&page, "jobs{id=\"%03000d\"} 1\n", i)
	}
	var scraped atomic.Bool
	target := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		if !scraped.Load() {
			fmt.Fprint(out, page.String())
		}
	}))
	defer target.Close()
	prometheus := promlab.New(t, promlab.ScrapeConfig(target.Listener.Addr().String()))
	var counted concurrency
	client, err := NewClient(prometheus.URL(), &counted, everyNamespace)
	lab.Require(t, err)
	const bare = "last_over_time(jobs[5m])"
	sum := func() error {
		if p, err := client.For("shop").Query("sum("+bare+")").instant(t.Context(), url.Values{}); p.value != 1000 {
			return fmt.Errorf("got %v, error %w", p.value, err)
		}
		return nil
	}
	lab.Eventually(t, "a scrape", sum)
	scraped.Store(true)

	var asking sync.WaitGroup
	var tooLarge atomic.Int32
	for range 100 {
		asking.Go(func() {
			if _, err := client.For("greedy").Query(bare).instant(t.Context(), url.Values{}); err == nil {
				t.Error("a thousand series gave a number")
			} else if strings.Contains(err.Error(), "larger than 64 KiB") {
				tooLarge.Add(1)
			}
		})
	}
	lab.Require(t, sum())
	asking.Wait()
	if tooLarge.Load() == 0 || counted.most > maxQueries/2+1 {
		t.Errorf("%d answers were too large, and %d queries ran at once", tooLarge.Load(), counted.most)
	}
}
