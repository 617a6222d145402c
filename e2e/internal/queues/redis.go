package queues

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/weirscale/weir/e2e/internal/job"
	"github.com/weirscale/weir/internal/lab/beanstalklab"
	"github.com/weirscale/weir/internal/lab/redislab"
	"github.com/weirscale/weir/internal/lab/worklab"
)

// OnRedis makes a stream and its group, on one server, under Sentinels or in a cluster.
func OnRedis(ctx context.Context, serverURL, name string) (*Queue, error) {
	address, err := url.Parse(serverURL)
	if err != nil {
		return nil, err
	}
	query, options := address.Query(), redislab.Options(strings.Split(address.Host, ",")...)
	options.Sentinel.MasterSet = query.Get("sentinel")
	client, err := valkey.NewClient(options)
	if err != nil {
		return nil, err
	}
	if err := client.Do(ctx, client.B().XgroupCreate().Key(name).Group(Consumer).Id("0").Mkstream().Build()).Error(); err != nil {
		client.Close()
		return nil, err
	}
	query.Set("stream", name)
	query.Set("group", Consumer)
	address.RawQuery = query.Encode()
	return &Queue{Name: name, URL: address.String(), close: client.Close, send: func(ctx context.Context, body []byte) error {
		add := client.B().Xadd().Key(name).Id("*").FieldValue().FieldValue("job", string(body)).Build()
		if options.Sentinel.MasterSet == "" {
			return client.Do(ctx, add).Error()
		}
		// Only what the replica has outlasts a failover.
		results := client.DoMulti(ctx, add, client.B().Arbitrary("WAIT", "1", "2000").Build())
		copies, err := results[1].AsInt64()
		if err == nil && copies == 0 {
			err = errors.New("no replica has the job")
		}
		return errors.Join(results[0].Error(), err)
	}}, nil
}

// OnRedisList uses the plain list of this name, on one server.
func OnRedisList(address, name string) (*Queue, error) {
	client, err := valkey.NewClient(redislab.Options(address))
	if err != nil {
		return nil, err
	}
	return &Queue{Name: name, URL: "redis://" + address + "/0?queue=" + name, close: client.Close, send: func(ctx context.Context, body []byte) error {
		return client.Do(ctx, client.B().Rpush().Key(name).Element(string(body)).Build()).Error()
	}}, nil
}

// OnFramework publishes through a job framework's own client.
func OnFramework(t testing.TB, app worklab.App) *Queue {
	t.Helper()
	producer := app.Producer(t)
	return &Queue{Name: app.Queue, close: func() {}, send: func(_ context.Context, body []byte) error {
		j, err := job.Parse(body)
		if err != nil {
			return err
		}
		return producer.Send(worklab.Job{ID: j.ID, Takes: j.Takes})
	}}
}

// OnBeanstalkd uses the tube of this name.
func OnBeanstalkd(t testing.TB, server *beanstalklab.Server, name string) *Queue {
	t.Helper()
	conn := server.Connect(t, name)
	return &Queue{Name: name, URL: server.URL() + "/" + name, close: func() {}, send: func(_ context.Context, body []byte) error {
		_, err := conn.Put(body, 1, 0, time.Minute)
		return err
	}}
}
