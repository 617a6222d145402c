package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

const (
	requestTimeout = 5 * time.Second
	maxAnswerBytes = 4 << 20
	maxHeaderBytes = 64 << 10
	// maxAge leaves room for a file that is written once a minute.
	maxAge = 2 * time.Minute
)

type endpoint struct {
	connector
	meter   *source.Meter
	answers source.Pacer[[]byte]
	// oauthToken is used by one fetch at a time.
	oauthToken *oauth2.Token
}

func (c connector) Open(services source.Services) source.Source {
	e := &endpoint{connector: c, meter: services.Meter}
	e.answers.Run = e.fetch
	return e
}

func (e *endpoint) Read(ctx context.Context, queue source.Request) (sample source.Sample, err error) {
	e.ReadBatch(ctx, []source.Request{queue}, func(_ string, got source.Sample, failure error) { sample, err = got, failure })
	return sample, err
}

func (e *endpoint) ReadBatch(ctx context.Context, queues []source.Request, report source.Report) {
	body, cycle, failure := e.answers.Get(ctx)
	for _, queue := range queues {
		sample, err := source.Sample{}, failure
		if err == nil {
			sample, err = e.sample(body, queue.ID)
		}
		sample.Cycle = cycle
		report(queue.ID, sample, err)
	}
}

func (e *endpoint) sample(body []byte, id string) (sample source.Sample, err error) {
	count := countInJSON
	if e.metrics {
		count = countInMetrics
	}
	ready, inFlight, _ := strings.Cut(id, fieldSeparator)
	if sample.Ready, err = count(body, ready); err != nil {
		return sample, err
	}
	if inFlight == "" {
		sample.ReadyOnly = true
	} else if sample.InFlight, err = count(body, inFlight); err != nil {
		sample.Note = source.AsProblem(err, e.host).Advice()
	}
	return sample, nil
}

func (e *endpoint) fetch(ctx context.Context) ([]byte, error) {
	access, err := e.access()
	if err != nil {
		return nil, source.Fail(reading.ReasonDenied, "check the files that _HTTP_CONFIG names", "the login cannot be loaded: %v", err)
	}
	if err := e.meter.Spend(ctx, "get"); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := e.logIn(ctx, access); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url, nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Cache-Control": {"no-cache"}, "User-Agent": {"weir-exporter"}, "Accept": {"application/json"}}
	if e.metrics {
		request.Header.Set("Accept", "text/plain; version=0.0.4")
	}
	maps.Copy(request.Header, access.header)
	response, err := access.client().Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // The client's own error repeats the URL.
	}
	if response.StatusCode == http.StatusUnauthorized {
		e.oauthToken = nil
	}
	defer response.Body.Close()
	if err := e.checkHeader(response); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(transform.NewReader(response.Body, unicode.BOMOverride(transform.Nop)), maxAnswerBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(body) > maxAnswerBytes:
		return nil, source.Fail(reading.ReasonUnavailable, "use a URL that gives less", "the answer of %s is larger than %d MiB", e.host, maxAnswerBytes>>20)
	case !e.metrics && !json.Valid(body):
		return nil, source.Fail(reading.ReasonUnavailable, "check the URL; for Prometheus text it starts with metrics+", "the answer of %s is not JSON", e.host)
	}
	return body, nil
}

// checkHeader never quotes the answer, which may repeat the login.
func (e *endpoint) checkHeader(response *http.Response) error {
	fail := func(reason reading.Reason, remedy string) error {
		return source.Fail(reason, remedy, "%s answered %d %s", e.host, response.StatusCode, http.StatusText(response.StatusCode))
	}
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fail(reading.ReasonDenied, "check the user and password, _TOKEN or _HTTP_CONFIG")
	case status == http.StatusNotFound:
		return fail(reading.ReasonNotFound, "check the URL's path")
	case status == http.StatusTooManyRequests:
		return fail(reading.ReasonThrottled, "raise _POLL_INTERVAL")
	case status/100 == 3:
		return fail(reading.ReasonUnavailable, "give the final URL, since Weir follows no redirect")
	case status != http.StatusOK:
		return fail(reading.ReasonUnavailable, "see its log")
	}
	cached, _ := strconv.ParseFloat(response.Header.Get("Age"), 64) // Only a cache sends one.
	modified, unstated := http.ParseTime(response.Header.Get("Last-Modified"))
	now, undated := http.ParseTime(response.Header.Get("Date"))
	if undated != nil {
		now = time.Now()
	}
	if cached > maxAge.Seconds() || unstated == nil && now.Sub(modified) > maxAge {
		return source.Fail(reading.ReasonStale, "check what writes it, and any cache in between", "the answer of %s is over 2 minutes old, by its Age or Last-Modified", e.host)
	}
	return nil
}
