package rabbitmq

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

const (
	requestTimeout = 10 * time.Second
	httpWidth      = 4
	maxHTTPConns   = 16
	pageSize       = 500 // The most that the API allows.
	// maxPages is where paging stops paying. The broker goes through every queue for
	// each page, so its work would grow with the square of their number.
	maxPages = 4
	// maxListed is the most items that are asked for at once.
	maxListed = 100_000
)

var (
	errAbsent      = errors.New("404 from the management API")
	errLongListing = source.Fail(reading.ReasonUnavailable, "split the virtual host", "a listing has over %d items, the most that Weir asks for", maxListed)
	errBadRequest  = source.Fail(reading.ReasonUnavailable, "check _MANAGEMENT_URL", "the management API answered 400 Bad Request")
)

// management is a client of the HTTP API for one virtual host.
type management struct {
	connector
	meter  *source.Meter
	client *http.Client
	nodes  inTurn
	// hasServed means that it has let this user in.
	hasServed atomic.Bool
}

func newManagement(c connector, meter *source.Meter) *management {
	return &management{connector: c, meter: meter, client: &http.Client{
		Timeout: requestTimeout,
		// Following a redirect could hand the password to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:           http.ProxyFromEnvironment,
			TLSClientConfig: c.tls.Config(),
			MaxConnsPerHost: maxHTTPConns,
			// One for each view. More, once opened for a recovery, would be kept in use for good.
			MaxIdleConnsPerHost: len(views),
			// Shorter than the server's, or a request could meet a closing connection.
			IdleConnTimeout:        45 * time.Second,
			MaxResponseHeaderBytes: 64 << 10,
			DisableCompression:     true,
		},
	}}
}

func (m *management) peer() string { return "the RabbitMQ management API at " + m.management }

func (m *management) vhostPath() string { return url.PathEscape(m.vhost) }

// get decodes the answer to /api/path. The call is its name in the request counter.
func (m *management) get(ctx context.Context, call, path string, into any) error {
	if err := m.meter.Spend(ctx, call); err != nil {
		return err
	}
	var response *http.Response
	err := m.nodes.try(strings.Split(m.management, separator), func(base string) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/api/"+path, http.NoBody)
		if err == nil {
			request.SetBasicAuth(m.managementLogin.Username, m.managementLogin.Password)
			response, err = m.client.Do(request) //nolint:bodyclose // It is closed below.
		}
		return err
	})
	if err != nil {
		return m.unreachable(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(source.LimitReply(response.Body))
	if err != nil {
		return m.unreachable(err)
	}
	if response.StatusCode != http.StatusOK {
		err = m.explainStatus(response.StatusCode, body)
	} else if json.Unmarshal(body, into) != nil {
		err = m.notTheAPI()
	}
	if err == nil || errors.Is(err, errAbsent) {
		m.hasServed.Store(true)
	}
	return err
}

func (m *management) unreachable(err error) error {
	problem := source.AsProblem(err, m.peer())
	if problem.Reason == reading.ReasonUnreachable {
		problem.Remedy += "; _MANAGEMENT_URL sets the API's address, or turns it off"
	}
	return problem
}

func (m *management) notTheAPI() error {
	return source.Fail(reading.ReasonUnavailable, "check _MANAGEMENT_URL, with any path prefix",
		"%s does not answer as RabbitMQ's management API does", m.management)
}

// explainStatus never quotes the body, which a proxy may have filled with the request's headers.
func (m *management) explainStatus(status int, body []byte) error {
	switch denied := status == http.StatusUnauthorized || status == http.StatusForbidden; {
	case denied && bytes.Contains(body, []byte("virtual host")):
		return source.Fail(reading.ReasonDenied, "give the user a permissions entry there; ^$ for all three is enough",
			"the user may not use virtual host %q", m.vhost)
	case denied && bytes.Contains(body, []byte("Not management user")):
		return source.Fail(reading.ReasonDenied, "give the user the monitoring tag", "the user may not use %s", m.peer())
	case denied:
		return source.Fail(reading.ReasonDenied, loginAdvice(m.managementLogin),
			"%s refused the login (%d)", m.peer(), status)
	case status == http.StatusNotFound && bytes.Contains(body, []byte("Object Not Found")):
		return errAbsent
	case status == http.StatusBadRequest:
		return errBadRequest
	case status == http.StatusTooManyRequests:
		return source.Fail(reading.ReasonThrottled, "lower _REQUESTS_PER_SECOND", "%s asks for fewer requests", m.peer())
	case status < http.StatusInternalServerError:
		return m.notTheAPI()
	}
	return source.Fail(reading.ReasonUnavailable, "check the broker's health and its log", "%s answered %d", m.peer(), status)
}

// page is one page of a listing. Some listings ignore paging and come as a bare array.
type page[T any] struct {
	Items []T `json:"items"`
	Pages int `json:"page_count"`
}

func (p *page[T]) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, &p.Items)
	}
	if !bytes.Contains(data, []byte(`"page_count"`)) {
		return errors.New("not a listing")
	}
	type plain page[T] // It lacks this method.
	return json.Unmarshal(data, (*plain)(p))
}

// list hands each page of /api/path?query to visit, or a long listing all at once.
func list[T any](ctx context.Context, m *management, call, path, query string, visit func([]T)) error {
	for number, pages := 1, 1; number <= min(pages, maxPages); number++ {
		var next page[T]
		err := m.get(ctx, call, fmt.Sprintf("%s?%s&page=%d&page_size=%d", path, query, number, pageSize), &next)
		if err == nil && next.Pages > maxListed/pageSize {
			return errLongListing
		}
		if err == nil && next.Pages > maxPages {
			next = page[T]{}
			err = m.get(ctx, call, path+"?"+query, &next)
		}
		switch {
		case number > 1 && errors.Is(err, errBadRequest):
			return nil // The listing has shrunk since the page before.
		case errors.Is(err, errAbsent):
			return source.Fail(reading.ReasonNotFound, "check the URL's path", "virtual host %q does not exist", m.vhost)
		case err != nil:
			return err
		}
		visit(next.Items)
		pages = next.Pages
	}
	return nil
}

// object is a JSON object that the API writes as [] when it is empty.
type object[T any] struct {
	value   T
	present bool
}

func (o *object[T]) UnmarshalJSON(data []byte) error {
	o.present = data[0] == '{' || data[0] == '['
	if data[0] != '{' {
		return nil
	}
	return json.Unmarshal(data, &o.value)
}

// count is a number that the API may leave out, or write as null or "".
type count struct{ reading.Value[int64] }

func (c *count) UnmarshalJSON(data []byte) error {
	if number, err := json.Number(data).Int64(); err == nil && number >= 0 {
		c.Value = reading.Known(number)
	}
	return nil
}
