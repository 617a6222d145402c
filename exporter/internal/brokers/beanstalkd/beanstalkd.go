// Package beanstalkd reads tubes by their statistics. It never uses or watches one, which would keep it alive.
package beanstalkd

import (
	"cmp"
	"context"
	"errors"
	"net"
	neturl "net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/settings"
)

// Driver reads beanstalk://host:11300/tube.
var Driver = source.Driver{
	System:    reading.Beanstalkd,
	Schemes:   []string{"beanstalk", "beanstalkd"},
	Defaults:  source.Unmetered,
	Configure: configure,
}

const requestTimeout = 5 * time.Second

// server is a host:port.
type server string

func configure(group *settings.Group, text string) (source.Target, error) {
	url, err := source.ParseURL(text)
	if err != nil {
		return source.Target{}, err
	}
	if url.User != nil || len(url.Hosts) > 1 {
		return source.Target{}, errors.New("expected one host and no user, since beanstalkd has neither clusters nor logins")
	}
	target := source.Target{Connector: server(source.WithPort(url.Hosts[0], "11300"))}
	tube, _ := neturl.PathUnescape(strings.Trim(url.Path, "/"))
	if group.Kind == settings.Broker {
		if tube != "" {
			err = errors.New("expected no tube in a broker's URL; pick tubes with _DISCOVER")
		}
	} else if target.Queue, err = target.Connector.Locate(tube); err != nil {
		err = errors.New("expected the URL to end in /TUBE, with a name of " + nameRule)
	}
	return target, err
}

func (s server) Address() string { return string(s) }

const nameRule = "1 to 199 letters, digits and any of -+/;.$_() that does not start with -"

var tubeName = regexp.MustCompile(`^[\w+/;.$()][-\w+/;.$()]{0,198}$`)

func (server) Locate(name string) (source.Queue, error) {
	if !tubeName.MatchString(name) {
		return source.Queue{}, source.Fail(reading.ReasonNotFound, "use "+nameRule, "%q cannot be a tube", source.Quote(name))
	}
	return source.Queue{ID: name}, nil
}

func (s server) Open(services source.Services) source.Source {
	t := &tubes{server: s, meter: services.Meter}
	t.conn.Dial = func(ctx context.Context) (*connection, error) {
		socket, err := (&net.Dialer{Timeout: requestTimeout}).DialContext(ctx, "tcp", string(s))
		if err != nil {
			return nil, err
		}
		return newConnection(socket), nil
	}
	return t
}

type tubes struct {
	server
	// The state of a tube is whether it has ever been there.
	source.PerQueue[bool]
	meter *source.Meter
	conn  source.Redialer[*connection]
}

func (t *tubes) Close() { t.conn.Close() }

// ask makes one request, and returns the lines of its answer. Answers come in order, so a slow one costs the connection.
func (t *tubes) ask(ctx context.Context, words ...string) ([]string, error) {
	if err := t.meter.Spend(ctx, words[0]); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	conn, err := t.conn.Get(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, conn.Close)()
	body, err := conn.request(strings.Join(words, " "))
	if err == nil || errors.Is(err, errNotFound) {
		return strings.Split(body, "\n"), err
	}
	return nil, cmp.Or(ctx.Err(), err)
}

func (t *tubes) Read(ctx context.Context, tube source.Request) (source.Sample, error) {
	lines, err := t.ask(ctx, "stats-tube", tube.ID)
	stats := map[string]string{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		stats[name] = value
	}
	// The server drops a tube that has no job and no client, so every count of a missing one is 0.
	absent, seen := errors.Is(err, errNotFound), t.State(tube.ID)
	if err != nil && !absent {
		return source.Sample{}, err
	}
	err, *seen = nil, *seen || !absent
	count := func(name string) int64 {
		number, unreadable := strconv.ParseInt(stats[name], 10, 64)
		if unreadable != nil && !absent {
			err = source.Fail(reading.ReasonUnavailable, "check that the URL points to beanstalkd", "the statistics of tube %q lack %s", tube.ID, name)
		}
		return number
	}
	delayed := count("current-jobs-delayed")
	sample := source.Sample{Measures: reading.Measures{
		Ready: reading.Known(count("current-jobs-ready")), InFlight: reading.Known(count("current-jobs-reserved")),
		Delayed: reading.Known(delayed), LongDelays: true,
		Arrivals:    reading.Known(count("total-jobs") - delayed),
		Completions: reading.Known(count("cmd-delete") + count("current-jobs-buried")),
		IdleWorkers: reading.Known(count("current-waiting")), Paused: count("pause-time-left") > 0,
	}}
	// Every client starts out watching the default tube, producers and Weir too.
	if tube.ID != "default" {
		sample.Consumers = reading.Known(count("current-watching"))
	}
	if !*seen {
		sample.Note = "tube " + tube.ID + " has not been seen yet, and counts as empty; if it should have jobs or workers, check its name"
	}
	return sample, err
}

func (t *tubes) Ping(ctx context.Context) error {
	return t.Discover(ctx, source.Pattern{}, nil)
}

func (t *tubes) Discover(ctx context.Context, pattern source.Pattern, found func(string, source.Queue)) error {
	lines, err := t.ask(ctx, "list-tubes")
	for _, line := range lines {
		if name, listed := strings.CutPrefix(line, "- "); listed && pattern.Match(name) {
			found(name, source.Queue{ID: name})
		}
	}
	return err
}
