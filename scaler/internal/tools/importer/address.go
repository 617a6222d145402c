package importer

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// splitAddress parses a URL and takes the credentials and the query out of it.
// It refuses what could hide part of a password in the user, the host or the path.
func splitAddress(text string, schemes ...string) (address *url.URL, user *url.Userinfo, query string, err error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || !slices.Contains(schemes, parsed.Scheme) ||
		strings.Contains(text, "#") || strings.Contains(parsed.EscapedPath()+parsed.RawQuery, "@") ||
		strings.Contains(parsed.User.Username(), ":") {
		return &url.URL{}, nil, "", fmt.Errorf("expected a URL that starts with %s://, with templates filled in, a plain : before a password and any / ? # or %% in it escaped",
			strings.Join(schemes, ":// or "))
	}
	return &url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path, RawPath: parsed.RawPath}, parsed.User, parsed.RawQuery, nil
}

func (c *conversion) address(field, text string, schemes ...string) (*url.URL, *url.Userinfo) {
	address, user, query, err := splitAddress(text, schemes...)
	if err != nil && text != "" {
		c.fail("%s: %v", field, err)
	}
	if query != "" {
		c.note("%s: what follows the ? in the URL is left out", field)
	}
	c.noteShortHost(field, address.Hostname())
	return address, user
}

// noteShortHost is for a Service's bare name, which means another Service in each namespace.
func (c *conversion) noteShortHost(field, host string) {
	if host != "" && host != "localhost" && !strings.ContainsAny(host, ".:") {
		c.note("%s: the host has no namespace, so the old autoscaler looked it up in the one that it runs in, and Weir will in its own; write it as HOST.NAMESPACE.svc", field)
	}
}

var hostPort = regexp.MustCompile(`^([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?$`)

func (c *conversion) checkHostPort(field, text string) {
	if !hostPort.MatchString(text) {
		c.fail("%s: expected host:port, with templates filled in and no scheme or password", field)
	}
	c.noteShortHost(field, (&url.URL{Host: text}).Hostname())
}

// login returns the settings for the credentials of a URL, without the password itself.
func login(user *url.Userinfo, host string) map[string]setting {
	settings := map[string]setting{"username": {text: user.Username()}}
	if _, given := user.Password(); given {
		settings["password"] = setting{
			origin: fmt.Sprintf("the password of %s at %s", user.Username(), host),
			hint:   fmt.Sprintf("%s-%s-password", strings.Split(host, ".")[0], user.Username()),
		}
	}
	return settings
}
