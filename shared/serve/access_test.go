package serve

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

func TestWhoIsTrusted(t *testing.T) {
	for _, c := range []struct {
		peer, web string
		tls       *tls.ConnectionState
		want      bool
	}{
		{peer: "127.0.0.1:5", want: true},
		{peer: "[::1]:5", want: true},
		{peer: "[::ffff:127.0.0.1]:5", want: true},
		{peer: "127.0.0.6:5"},
		{peer: "[::6]:5"},
		{peer: "192.0.2.1:5"},
		{peer: "192.0.2.1:5", web: "tls_server_config: {cert_file: a}", tls: &tls.ConnectionState{}},
		{peer: "192.0.2.1:5", web: "basic_auth_users: {}"},
		{peer: "192.0.2.1:5", tls: &tls.ConnectionState{PeerCertificates: []*x509.Certificate{{}}}},
		{peer: "192.0.2.1:5", tls: &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{{}}}}, want: true},
		{peer: "192.0.2.1:5", web: "basic_auth_users: {me: hash}", want: true},
	} {
		var config Config
		if c.web != "" {
			config.WebConfigFile = filepath.Join(t.TempDir(), "web.yaml")
			if err := os.WriteFile(config.WebConfigFile, []byte(c.web), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		request := &http.Request{RemoteAddr: c.peer, TLS: c.tls, Header: http.Header{"X-Forwarded-For": {"127.0.0.1"}, "Authorization": {"Basic YTpi"}}}
		if got := config.Trusts(request); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
