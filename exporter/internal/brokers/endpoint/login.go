package endpoint

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v2"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/settings"
)

// httpConfig is the logins of Prometheus's http_config. Its own package would make the exporter
// half as large again: it links in templates, and with those the linker can drop no method.
type httpConfig struct {
	BasicAuth     *basicAuth     `yaml:"basic_auth"`
	Authorization *authorization `yaml:"authorization"`
	OAuth2        *struct {
		ClientID         string            `yaml:"client_id"`
		ClientSecret     string            `yaml:"client_secret"`
		ClientSecretFile string            `yaml:"client_secret_file"`
		TokenURL         string            `yaml:"token_url"`
		Scopes           []string          `yaml:"scopes"`
		EndpointParams   map[string]string `yaml:"endpoint_params"`
	} `yaml:"oauth2"`
	Headers  map[string]struct{ Values, Secrets, Files []string } `yaml:"http_headers"`
	TLS      tlsConfig                                            `yaml:"tls_config"`
	ProxyURL string                                               `yaml:"proxy_url"`
	// These two are ignored.
	FollowRedirects bool `yaml:"follow_redirects"`
	EnableHTTP2     bool `yaml:"enable_http2"`
}

type basicAuth struct {
	Username, Password string
	UsernameFile       string `yaml:"username_file"`
	PasswordFile       string `yaml:"password_file"`
}

type authorization struct {
	Type, Credentials string
	CredentialsFile   string `yaml:"credentials_file"`
}

type tlsConfig struct {
	CA, Cert, Key string
	CAFile        string `yaml:"ca_file"`
	CertFile      string `yaml:"cert_file"`
	KeyFile       string `yaml:"key_file"`
	ServerName    string `yaml:"server_name"`
	SkipVerify    bool   `yaml:"insecure_skip_verify"`
}

// access is a login with its files read.
type access struct {
	header http.Header
	oauth  *clientcredentials.Config
	tls    *tls.Config
	proxy  *url.URL
}

var quotedValue = regexp.MustCompile("`[^`]*`")

// config joins _HTTP_CONFIG with the login settings that every source has.
func (c connector) config() (config httpConfig, err error) {
	if err := yaml.UnmarshalStrict([]byte(c.httpConfig), &config); err != nil {
		// The parser quotes the start of a value that it cannot take, and that may be a secret.
		return config, errors.New("expected Prometheus's http_config, with basic_auth, authorization, oauth2, http_headers, tls_config or proxy_url: " +
			source.Quote(quotedValue.ReplaceAllString(err.Error(), "a value")))
	}
	logins := []bool{c.login.Username != "", c.token != "", config.BasicAuth != nil, config.Authorization != nil, config.OAuth2 != nil}
	if len(slices.DeleteFunc(logins, func(given bool) bool { return !given })) > 1 || c.tls != (source.TLS{}) && config.TLS != (tlsConfig{}) {
		return config, errors.New("expected only one login among a user, _TOKEN and this setting, and TLS settings in only one place")
	}
	if o := config.OAuth2; o != nil && (o.ClientID == "" || o.TokenURL == "") {
		return config, errors.New("expected oauth2 to have a client_id and a token_url")
	}
	if c.login.Username != "" {
		config.BasicAuth = &basicAuth{Username: c.login.Username, Password: c.login.Password}
	}
	if c.token != "" {
		config.Authorization = &authorization{Credentials: c.token}
	}
	if t := c.tls; t != (source.TLS{}) {
		config.TLS = tlsConfig{CA: t.CA, Cert: t.Cert, Key: t.Key, ServerName: t.ServerName, SkipVerify: t.SkipVerify}
	}
	return config, nil
}

// access reads the files anew, since they may have been rotated.
func (c connector) access() (access, error) {
	config, err := c.config()
	if err != nil {
		return access{}, err
	}
	textOr := func(text, path string) string {
		if path == "" {
			return text
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(c.configDir, path)
		}
		text, unreadable := settings.SecretFile(path).Read()
		err = cmp.Or(err, unreadable)
		return text
	}
	request := http.Request{Header: http.Header{}}
	for name, given := range config.Headers {
		for _, value := range slices.Concat(given.Values, given.Secrets) {
			request.Header.Add(name, value)
		}
		for _, path := range given.Files {
			request.Header.Add(name, textOr("", path))
		}
	}
	a := access{header: request.Header}
	if b := config.BasicAuth; b != nil {
		request.SetBasicAuth(textOr(b.Username, b.UsernameFile), textOr(b.Password, b.PasswordFile))
	}
	if given := config.Authorization; given != nil {
		a.header.Set("Authorization", cmp.Or(given.Type, "Bearer")+" "+textOr(given.Credentials, given.CredentialsFile))
	}
	if o := config.OAuth2; o != nil {
		a.oauth = &clientcredentials.Config{
			ClientID: o.ClientID, ClientSecret: textOr(o.ClientSecret, o.ClientSecretFile), TokenURL: o.TokenURL, Scopes: o.Scopes, EndpointParams: url.Values{},
		}
		for name, value := range o.EndpointParams {
			a.oauth.EndpointParams.Set(name, value)
		}
	}
	t := config.TLS
	pem := source.TLS{CA: textOr(t.CA, t.CAFile), Cert: textOr(t.Cert, t.CertFile), Key: textOr(t.Key, t.KeyFile), ServerName: t.ServerName, SkipVerify: t.SkipVerify}
	if a.tls = pem.Config(); err == nil && pem.Cert+pem.Key != "" && len(a.tls.Certificates) == 0 {
		err = errors.New("expected tls_config to have a certificate and its unencrypted key in PEM form")
	}
	if config.ProxyURL != "" {
		if a.proxy, _ = url.Parse(config.ProxyURL); a.proxy == nil || a.proxy.Host == "" {
			err = errors.New("expected a proxy_url such as http://proxy:3128")
		}
	}
	return a, err
}

// client follows no redirect, which could hand the login to another host. It keeps no connection, so it needs no closing.
func (a access) client() *http.Client {
	return &http.Client{
		Transport:     &http.Transport{TLSClientConfig: a.tls, Proxy: http.ProxyURL(a.proxy), DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// logIn puts an OAuth token in the header, if the login is of that kind.
func (e *endpoint) logIn(ctx context.Context, a access) (err error) {
	if a.oauth == nil {
		return nil
	}
	if !e.oauthToken.Valid() {
		e.meter.Count("token")
		if e.oauthToken, err = a.oauth.Token(context.WithValue(ctx, oauth2.HTTPClient, a.client())); err != nil {
			return source.Fail(reading.ReasonDenied, "check oauth2 in _HTTP_CONFIG, and that its server can be reached", "the OAuth server gave no token for %s", e.host)
		}
	}
	e.oauthToken.SetAuthHeader(&http.Request{Header: a.header})
	return nil
}
