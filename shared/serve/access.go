package serve

import (
	"net/http"
	"net/netip"
	"os"

	"go.yaml.in/yaml/v2"
)

// Trusts reports whether a request came through a port-forward or from inside the
// pod, or has logged in as the web configuration asks. TLS alone is no login.
func (c Config) Trusts(request *http.Request) bool {
	return fromLocalhost(request) || request.TLS != nil && len(request.TLS.VerifiedChains) > 0 || c.asksForPassword()
}

// fromLocalhost takes no other loopback address, since Istio forwards every caller from 127.0.0.6.
func fromLocalhost(request *http.Request) bool {
	peer, err := netip.ParseAddrPort(request.RemoteAddr)
	address := peer.Addr().Unmap()
	return err == nil && (address == netip.AddrFrom4([4]byte{127, 0, 0, 1}) || address == netip.IPv6Loopback())
}

// asksForPassword means that the toolkit has checked one before any handler runs.
// It reads the file for each request, and so does this.
func (c Config) asksForPassword() bool {
	if c.WebConfigFile == "" {
		return false
	}
	text, err := os.ReadFile(c.WebConfigFile)
	var web struct {
		Users map[string]string `yaml:"basic_auth_users"`
	}
	return err == nil && yaml.Unmarshal(text, &web) == nil && len(web.Users) > 0
}
