package promql

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"

	"github.com/prometheus/common/config"
	"github.com/prometheus/sigv4"
	"go.yaml.in/yaml/v2"
)

var quotedValue = regexp.MustCompile("`[^`]*`")

// LoadTransport reads a file in the format of Prometheus's own http_config, with the sigv4 block of its remote_write.
func LoadTransport(path string) (http.RoundTripper, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file struct {
		HTTP  config.HTTPClientConfig `yaml:",inline"`
		SigV4 *sigv4.SigV4Config      `yaml:"sigv4"`
	}
	file.HTTP = config.DefaultHTTPClientConfig
	if err = yaml.UnmarshalStrict(text, &file); err == nil {
		err = file.HTTP.Validate()
	}
	if err != nil {
		// The parser quotes the start of a value that it cannot take, and that may be a secret.
		return nil, errors.New(quotedValue.ReplaceAllString(err.Error(), "a value"))
	}
	if file.SigV4 != nil && (file.HTTP.BasicAuth != nil || file.HTTP.Authorization != nil || file.HTTP.OAuth2 != nil) {
		return nil, errors.New("expected at most one of sigv4, basic_auth, authorization and oauth2")
	}
	file.HTTP.SetDirectory(filepath.Dir(path))
	transport, err := config.NewRoundTripperFromConfig(file.HTTP, "weir")
	if err != nil || file.SigV4 == nil {
		return transport, err
	}
	signing := &signingTransport{config: file.SigV4, next: transport, signer: make(chan http.RoundTripper, 1)}
	signing.signer <- nil
	return signing, nil
}

// signingTransport makes its signer at the first query. That asks AWS for
// credentials, which must not keep the scaler from starting.
type signingTransport struct {
	config *sigv4.SigV4Config
	next   http.RoundTripper
	// signer holds nil until one has been made. Whoever takes the value out may make it.
	signer chan http.RoundTripper
}

func (t *signingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	signer, err := t.get(request.Context())
	if err != nil {
		return nil, err
	}
	return signer.RoundTrip(request)
}

func (t *signingTransport) get(ctx context.Context) (signer http.RoundTripper, err error) {
	select {
	case signer = <-t.signer:
		defer func() { t.signer <- signer }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if signer != nil {
		return signer, nil
	}
	return sigv4.NewSigV4RoundTripper(t.config, t.next, sigv4.WithContext(ctx))
}
