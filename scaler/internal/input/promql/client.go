// Package promql asks the one configured Prometheus for single values, within
// bounds that hold for any query and any answer.
package promql

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirscale/weir/scaler/internal/panics"
)

const (
	// A query waits for a slot for at most slotTimeout, and then has queryTimeout by default.
	slotTimeout  = 5 * time.Second
	queryTimeout = 10 * time.Second
	quickAnswer  = time.Second

	// maxInstantBytes is ample for one series, and maxRangeBytes for about 16 of maxSteps each.
	maxInstantBytes = 64 << 10
	maxRangeBytes   = 4 << 20
)

var (
	// ErrNoData means that a query worked and gave no number.
	ErrNoData = errors.New("the query has no data")
	// ErrNotConfigured is the answer of a nil Client.
	ErrNotConfigured = errors.New("WEIR_PROMETHEUS_URL is not set")
	// ErrNotAllowed is the answer to a namespace that may run no query.
	ErrNotAllowed = errors.New("this namespace may not query Prometheus: add it to WEIR_PROMETHEUS_NAMESPACES (the chart's scaler.prometheusNamespaces)")

	errNoSlot = fmt.Errorf("the query did not get its turn: a scaler runs %d at once, and slow ones fill this namespace's share", maxQueries)
)

// Client reaches one Prometheus. It may be nil.
type Client struct {
	// Timeout is how long a query may take. It is set before the first.
	Timeout time.Duration

	address *url.URL
	http    *http.Client
	allows  func(namespace string) bool
	slots   *slots
	// decoding lets one large answer at a time take the memory of its decoded form.
	decoding sync.Mutex
}

// NewClient returns a Client of the Prometheus at address. Transport may be nil.
// Its errors never quote the address, which may hold a password.
func NewClient(address string, transport http.RoundTripper, allows func(namespace string) bool) (*Client, error) {
	parsed, err := url.Parse(address)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Host == "" {
		return nil, errors.New("expected a URL such as http://prometheus:9090")
	}
	if transport == nil {
		transport = &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: maxQueries, MaxResponseHeaderBytes: maxInstantBytes}
	}
	return &Client{Timeout: queryTimeout, address: parsed, allows: allows, slots: newSlots(), http: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Tenant is a Client as one namespace may use it.
type Tenant struct {
	client    *Client
	namespace string
}

// For returns the Tenant of a namespace.
func (c *Client) For(namespace string) Tenant { return Tenant{c, namespace} }

// Query is one query that is asked again and again, by one goroutine at a time.
type Query struct {
	tenant Tenant
	text   string
	quick  bool
}

// Query returns a Query that has not been asked yet.
func (t Tenant) Query(text string) *Query { return &Query{tenant: t, text: text} }

// instant returns the value of a query that gives one series or a scalar.
func (q *Query) instant(ctx context.Context, form url.Values) (p point, err error) {
	err = q.ask(ctx, "query", form, maxInstantBytes, func(status int, body []byte) error {
		a, err := decodeAnswer(status, body)
		if err == nil {
			p, err = a.single()
		}
		return err
	})
	return p, err
}

// ask holds a slot until decode is done with the answer, so the slots bound the bytes too.
func (q *Query) ask(ctx context.Context, endpoint string, form url.Values, limit int64, decode func(status int, body []byte) error) error {
	c := q.tenant.client
	if c == nil {
		return ErrNotConfigured
	}
	if !c.allows(q.tenant.namespace) {
		return ErrNotAllowed
	}
	who := share{q.tenant.namespace, q.quick}
	waiting, cancel := context.WithTimeout(ctx, slotTimeout)
	defer cancel()
	if !c.slots.acquire(waiting, who) {
		return errNoSlot
	}
	defer c.slots.release(who)

	form.Set("query", q.text)
	began := time.Now()
	var err error
	if caught := panics.Catch(func() { err = c.exchange(ctx, endpoint, form, limit, decode) }); caught != nil {
		err = caught
	}
	q.quick = (err == nil || errors.Is(err, ErrNoData)) && time.Since(began) < quickAnswer
	return err
}

func (c *Client) exchange(ctx context.Context, endpoint string, form url.Values, limit int64, decode func(status int, body []byte) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	// Behind a proxy, the server may not notice that its caller has given up.
	form.Set("timeout", c.Timeout.String())
	response, err := c.send(ctx, endpoint, form)
	if err != nil {
		return plainError(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if err != nil {
		return plainError(err)
	}
	if int64(len(body)) > limit && response.StatusCode == http.StatusOK {
		return fmt.Errorf("the answer is larger than %d KiB: wrap the query in sum() or max()", limit>>10)
	}
	return decode(response.StatusCode, body)
}

// send falls back to GET for a proxy that takes no POST, as Prometheus's own client does.
func (c *Client) send(ctx context.Context, endpoint string, form url.Values) (*http.Response, error) {
	address := c.address.JoinPath("api/v1", endpoint)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	// This lets the transport send it again on a connection that the server has just closed.
	request.Header.Set("Idempotency-Key", rand.Text())
	response, err := c.http.Do(request)
	if err != nil || !slices.Contains([]int{http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusNotImplemented}, response.StatusCode) {
		return response, err
	}
	_ = response.Body.Close()
	address.RawQuery = strings.TrimPrefix(address.RawQuery+"&"+form.Encode(), "&")
	if request, err = http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil); err != nil {
		return nil, err
	}
	return c.http.Do(request)
}

// plainError drops the URL, and whatever else differs from one try to the next.
func plainError(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("no answer in time")
	} else if network, ok := errors.AsType[*net.OpError](err); ok {
		err = network.Err
	} else if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return fmt.Errorf("asking Prometheus: %w", err)
}
