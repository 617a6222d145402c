package lab

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	shortestPause = 5 * time.Millisecond
	longestPause  = 100 * time.Millisecond
)

// Wait calls check until it returns nil. If ctx ends first, it returns the
// last error of check.
func Wait(ctx context.Context, check func() error) error {
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// HTTPClient ignores proxy settings and keeps no connection open, so it leaves
// nothing for a leak check to find.
var HTTPClient = &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Get returns the body at url. Any status but 2xx is an error.
func Get(url string) (string, error) {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	body, err := Do(HTTPClient, request)
	return string(body), err
}

// Do sends a request and returns the body. Any status but 2xx is an error.
func Do(client *http.Client, request *http.Request) ([]byte, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", request.Method, request.URL.Redacted(), response.Status, body)
	}
	return body, err
}

// Answers returns a check that passes when url answers with 2xx.
func Answers(url string) func() error {
	return func() error {
		_, err := Get(url)
		return err
	}
}
