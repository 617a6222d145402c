// Package sqs reads Amazon SQS queues, and their throughput from CloudWatch.
package sqs

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/settings"
)

// Driver reads a queue's URL or ARN, or sqs://REGION for a whole region.
var Driver = source.Driver{
	System:   reading.SQS,
	Schemes:  []string{"https", "http", "arn", "sqs"},
	Suffixes: []settings.Suffix{settings.CloudWatch, settings.RoleARN, settings.RoleExternalID},
	Defaults: source.Defaults{
		Interval: 10 * time.Second, Moving: 2 * time.Second, Asleep: 2 * time.Second, Waking: time.Second,
		Metered: true, RequestsPerSecond: 200, DiscoverLimit: 1000,
	},
	Configure: configure,
}

type connector struct {
	// region is empty where the URL does not tell, and the SDK's settings must.
	region string
	// endpoint is the URL's own host where that is not the region's usual one.
	endpoint string
	// emulated means that the endpoint is not Amazon's, so it is asked for everything.
	emulated         bool
	role, externalID string
	cloudWatch       cloudWatchUse
}

// cloudWatchUse is for which queues CloudWatch is asked, and paid.
type cloudWatchUse int

const (
	forNamedOrScaled cloudWatchUse = iota
	forNone
	forAll
)

func (u cloudWatchUse) covers(queue source.Request) bool {
	return u == forAll || u == forNamedOrScaled && (queue.Named || queue.Wanted)
}

// A region is known by its shape, so that a new one needs no new release.
const regionShape = `[a-z]{2,}(?:-[a-z]+)+-\d+`

var (
	regionName   = regexp.MustCompile(`^` + regionShape + `$`)
	regionalHost = regexp.MustCompile(`(?:^|\.)sqs(?:-fips)?[.-](` + regionShape + `)\.`)
	usualHost    = regexp.MustCompile(`^sqs\.` + regionShape + `\.amazonaws\.com(?:\.cn)?$`)
	legacyHost   = regexp.MustCompile(`^(?:(` + regionShape + `)\.)?queue\.amazonaws\.com(?:\.cn)?$`)
	queueName    = regexp.MustCompile(`^[A-Za-z0-9_-]{1,80}(?:\.fifo)?$`)
	accountName  = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
)

func configure(group *settings.Group, text string) (source.Target, error) {
	c, queue, err := parseAddress(text)
	switch {
	case err != nil:
	case group.Kind == settings.Queue && queue.ID == "":
		group.Reject(settings.URL, "expected a queue's ARN, or its URL: https://sqs.REGION.amazonaws.com/ACCOUNT/NAME")
	case group.Kind == settings.Broker && queue.ID != "":
		group.Reject(settings.URL, "expected sqs://REGION, with no queue; pick queues with _DISCOVER")
	}
	if setting := group.Get(settings.CloudWatch); setting.Bool(false) {
		c.cloudWatch = forAll
	} else if setting.IsSet() {
		c.cloudWatch = forNone
	}
	c.role = group.Get(settings.RoleARN).Text("")
	if role, err := arn.Parse(c.role); c.role != "" && (err != nil || !strings.HasPrefix(role.Resource, "role/")) {
		group.Get(settings.RoleARN).Expect("a role such as arn:aws:iam::123456789012:role/weir")
	}
	if c.externalID = source.ReadSecret(group, settings.RoleExternalID); c.externalID != "" && c.role == "" {
		group.Reject(settings.RoleARN, "expected a role to go with the external ID")
	}
	return source.Target{Connector: c, Queue: queue}, err
}

func parseAddress(text string) (connector, source.Queue, error) {
	if len(text) > 4 && strings.EqualFold(text[:4], "arn:") {
		return parseARN("arn:" + text[4:])
	}
	url, err := source.ParseURL(text, "region")
	if err != nil {
		return connector{}, source.Queue{}, err
	}
	if url.User != nil || len(url.Hosts) > 1 {
		return connector{}, source.Queue{}, errors.New("expected an SQS URL with one host and no user; for RabbitMQ use amqp://, and the API's address in _MANAGEMENT_URL")
	}
	c := forHost(url.Scheme, url.Hosts[0])
	c.region = cmp.Or(strings.ToLower(url.Query["region"]), c.region)
	if c.region != "" && !regionName.MatchString(c.region) {
		return connector{}, source.Queue{}, errors.New("expected a region such as eu-west-1")
	}
	path := strings.Trim(url.Path, "/")
	if path == "" {
		return c, source.Queue{}, nil
	}
	// Some emulators put more before the account.
	parts := strings.Split(path, "/")
	queue, err := c.Locate(strings.Join(parts[max(0, len(parts)-2):], "/"))
	if err != nil || len(parts) == 1 && url.Scheme != "sqs" {
		return connector{}, source.Queue{}, errors.New("expected an SQS URL's path to be /ACCOUNT/NAME; a number at any other URL takes json+ or metrics+ before it")
	}
	if url.Scheme != "sqs" {
		queue.URL = url.Scheme + "://" + url.Hosts[0] + "/" + path
	}
	return c, queue, nil
}

func forHost(scheme, host string) connector {
	if scheme == "sqs" {
		return connector{region: host}
	}
	if scheme == "https" {
		host = strings.TrimSuffix(host, ":443")
	}
	if match := legacyHost.FindStringSubmatch(host); match != nil {
		return connector{region: cmp.Or(match[1], "us-east-1")}
	}
	var c connector
	if match := regionalHost.FindStringSubmatch(host); match != nil {
		c.region = match[1]
	}
	if !usualHost.MatchString(host) {
		c.endpoint = scheme + "://" + host
		c.emulated = c.region == "" || scheme == "http" || strings.Contains(host, ":")
	}
	return c
}

func parseARN(text string) (connector, source.Queue, error) {
	name, err := arn.Parse(text)
	c := connector{region: strings.ToLower(name.Region)}
	queue, nameErr := c.Locate(name.AccountID + "/" + name.Resource)
	if err != nil || nameErr != nil || !strings.EqualFold(name.Service, "sqs") || !regionName.MatchString(c.region) {
		return connector{}, source.Queue{}, errors.New("expected an ARN such as arn:aws:sqs:eu-west-1:123456789012:mail")
	}
	return c, queue, nil
}

func (c connector) Address() string {
	if _, host, custom := strings.Cut(c.endpoint, "://"); custom {
		return host
	}
	return c.region
}

// Locate takes NAME for a queue in the caller's own account, or ACCOUNT/NAME.
func (connector) Locate(id string) (source.Queue, error) {
	account, name := split(id)
	if !queueName.MatchString(name) || name != id && !accountName.MatchString(account) {
		return source.Queue{}, source.Fail(reading.ReasonNotFound, "name it as NAME or ACCOUNT/NAME",
			"%q cannot be an SQS queue", source.Quote(id))
	}
	return source.Queue{ID: id}, nil
}

func split(id string) (account, name string) {
	if account, name, found := strings.Cut(id, "/"); found {
		return account, name
	}
	return "", id
}
