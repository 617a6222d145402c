package kafka

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// assumedRetention is for a broker that does not tell. It is a seventh of Kafka's default.
const assumedRetention = 24 * time.Hour

// retention is the cluster's offsets.retention.minutes.
type retention struct {
	mu     sync.Mutex
	told   time.Duration
	nextAt time.Time
}

func (r *retention) get(ctx context.Context, conn client, node int32) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().After(r.nextAt) {
		text, err := describeConfig(ctx, conn, node, kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(node)), "offsets.retention.minutes")
		if r.nextAt = time.Now().Add(askAgainAfter); err != nil {
			r.nextAt = time.Now().Add(time.Minute)
		}
		// Ten years is as good as for ever, and fits in a Duration.
		if minutes, err := strconv.ParseInt(text, 10, 64); err == nil && minutes > 0 {
			r.told = time.Duration(min(minutes, 10*365*24*60)) * time.Minute
		}
	}
	if r.told == 0 {
		return assumedRetention
	}
	return r.told
}

// describeConfig returns one setting, or "" if the broker refuses to tell.
func describeConfig(ctx context.Context, conn client, node int32, of kmsg.ConfigResourceType, name, setting string) (string, error) {
	response, err := conn.ask(ctx, node, &kmsg.DescribeConfigsRequest{
		Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: of, ResourceName: name, ConfigNames: []string{setting}}},
	})
	if err != nil {
		return "", err
	}
	for _, resource := range response.(*kmsg.DescribeConfigsResponse).Resources {
		for _, config := range resource.Configs {
			if config.Name == setting && config.Value != nil {
				return *config.Value, nil
			}
		}
	}
	return "", nil
}

// noteCompaction takes a request a topic, so it is only for `check` on a queue that the settings name.
func noteCompaction(ctx context.Context, conn client, q *queue) string {
	for _, t := range q.topics {
		if policy, _ := describeConfig(ctx, conn, q.group.coordinator, kmsg.ConfigResourceTypeTopic, t.name, "cleanup.policy"); strings.Contains(policy, "compact") {
			return "topic " + t.name + " is compacted, so an old backlog has fewer records than its lag"
		}
	}
	return ""
}
