// Package explain asks running scalers why an autoscaler has its size.
package explain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/internal/ui/statuspage"
)

const (
	listTimeout    = 10 * time.Second
	answerTimeout  = time.Minute
	maxAnswerBytes = 64 << 20
	maxErrorBytes  = 1024
)

var errTurnedOff = errors.New("it keeps no history, since WEIR_STATUS_PAGE (the chart's scaler.statusPage) is false. " +
	"Turn that on, or read the last reason with `kubectl describe` on the QueueAutoscaler or its target")

// Scaler is a way to reach one running scaler.
type Scaler struct {
	// name identifies it in errors, and holds no password.
	name   string
	client *http.Client
	// base is its URL. secure, if set, is the one to use where the port turns out to speak TLS.
	base, secure string
	// remedy says what to do if it cannot be reached.
	remedy string
	// peer, if set, reaches another pod of the same release.
	peer func(ctx context.Context, namespace, pod string) (*Scaler, error)
	// readKey, if set, reads the key on its Lease. That is done only once a request has been refused.
	readKey func(ctx context.Context) (string, error)
	key     string
}

// get returns the body of a good answer, or an error that says what to do.
func (s *Scaler) get(ctx context.Context, path string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.base+path, nil)
	if err != nil {
		return nil, s.unreachable(err)
	}
	if s.key != "" {
		request.Header.Set(statuspage.KeyHeader, s.key)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, s.unreachable(err)
	}
	if response.StatusCode == http.StatusOK {
		return http.MaxBytesReader(nil, response.Body, maxAnswerBytes), nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	said := strings.TrimSpace(string(body))
	var status metav1.Status
	switch {
	case json.Unmarshal(body, &status) == nil && status.Message != "":
		return nil, s.unreachable(errors.New(status.Message)) // This error is from the API server's proxy.
	case said == statuspage.TurnedOff:
		return nil, fmt.Errorf("%s cannot explain: %w", s.name, errTurnedOff)
	case said == statuspage.Refused && s.readKey != nil && s.key == "":
		if s.key, err = s.readKey(ctx); err != nil {
			return nil, s.unreachable(err)
		}
		return s.get(ctx, path)
	case said == statuspage.Refused && s.key != "":
		return nil, fmt.Errorf("%s does not know the key on its Lease: the leader may have just changed, so try again", s.name)
	case said == statuspage.Refused:
		return nil, fmt.Errorf("%s refused: %s", s.name, said)
	case response.StatusCode == http.StatusBadRequest && s.secure != "":
		s.base, s.secure = s.secure, ""
		return s.get(ctx, path)
	case response.StatusCode == http.StatusUnauthorized:
		return nil, fmt.Errorf("%s wants a user and password that it knows: reach its port directly, as with `kubectl port-forward`, and pass --address http[s]://USER:PASSWORD@HOST:PORT", s.name)
	}
	return nil, fmt.Errorf("%s answered %s: %.200q", s.name, response.Status, said)
}

func (s *Scaler) unreachable(cause error) error {
	if wrapped, ok := errors.AsType[*url.Error](cause); ok {
		cause = wrapped.Err // The URL may hold a password.
	}
	return fmt.Errorf("cannot reach %s: %w\n%s", s.name, cause, s.remedy)
}

func getJSON[T any](ctx context.Context, s *Scaler, path string) (answer T, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	body, err := s.get(ctx, path)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&answer); err != nil {
		return answer, fmt.Errorf("%s did not answer as a weir-scaler does: %w", s.name, err)
	}
	return answer, nil
}
