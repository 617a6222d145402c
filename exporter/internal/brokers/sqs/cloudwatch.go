package sqs

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/weirscale/weir/exporter/internal/source"
)

const (
	// fetchEvery is as often as SQS adds a point. Each metric fetched is charged for.
	fetchEvery     = time.Minute
	lookBack       = 15 * time.Minute
	queriesPerCall = 500
	maxMetricPages = 50
	// costlyQueues is how many queues it takes to be warned of the bill.
	costlyQueues          = 100
	dollarsPerMetricMonth = 0.432
)

// metric is one of the four series that are fetched for each queue.
type metric int

const (
	sent metric = iota
	deleted
	emptyReceives
	oldestAge
	metricCount
)

var metricQueries = [metricCount]struct{ name, statistic string }{
	sent:          {"NumberOfMessagesSent", "Sum"},
	deleted:       {"NumberOfMessagesDeleted", "Sum"},
	emptyReceives: {"NumberOfEmptyReceives", "Sum"},
	oldestAge:     {"ApproximateAgeOfOldestMessage", "Maximum"},
}

// fetchIfDue starts a fetch for all the queues if a minute has passed, or else for those that are new.
// It returns a channel that closes when the fetch under way ends, or nil if there is none.
func (s *region) fetchIfDue() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	due := time.Since(s.fetchedAt) >= fetchEvery
	if s.fetching != nil || !due && !s.joined {
		return s.fetching
	}
	s.joined = false
	if due {
		s.fetchedAt = time.Now()
	}
	queues := maps.Collect(s.States)
	maps.DeleteFunc(queues, func(_ string, q *queue) bool { return q.failing || !q.paidFor || q.asked && !due })
	ids := slices.Sorted(maps.Keys(queues))
	if len(ids) == 0 {
		return nil
	}
	if len(ids) >= costlyQueues && !s.warned {
		s.warned = true
		s.Log.Warn("CloudWatch charges for each queue; _CLOUDWATCH=off saves that and loses throughput and age",
			"queues", len(ids), "dollars_a_month", int(float64(len(ids)*int(metricCount))*dollarsPerMetricMonth))
	}
	for _, q := range queues {
		q.asked = true
	}
	s.fetching = make(chan struct{})
	s.Go(func(ctx context.Context) {
		for batch := range slices.Chunk(ids, queriesPerCall/int(metricCount)) {
			s.fetch(ctx, batch, queues)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		close(s.fetching)
		s.fetching = nil
	})
	return s.fetching
}

// result is one query's answer, over all its pages.
type result struct {
	points []point
	status types.StatusCode
}

func (s *region) fetch(ctx context.Context, ids []string, queues map[string]*queue) {
	now := time.Now()
	results, err := s.getMetricData(ctx, ids, now)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, id := range ids {
		q := queues[id]
		if err != nil {
			q.cloudWatchError = source.AsProblem(err, "CloudWatch").Advice()
			continue
		}
		q.cloudWatchError = ""
		for m := range metricCount {
			// Part of a series could leave out minutes, which the counters would never get back.
			if got := results[i*int(metricCount)+int(m)]; got.status == types.StatusCodeComplete {
				q.series[m].add(got.points, now)
			} else {
				q.cloudWatchError = "CloudWatch has no complete answer for " + metricQueries[m].name + ": " + source.Quote(string(got.status))
			}
		}
	}
}

// getMetricData returns a result for each metric of each queue, in that order.
func (s *region) getMetricData(ctx context.Context, ids []string, now time.Time) ([]result, error) {
	end := now.Truncate(time.Minute)
	input := &cloudwatch.GetMetricDataInput{StartTime: aws.Time(end.Add(-lookBack)), EndTime: &end, MetricDataQueries: queries(ids, s.ownAccount(ctx))}
	results := make([]result, len(ids)*int(metricCount))
	for range maxMetricPages {
		page, err := call(ctx, s, "cloudwatch:GetMetricData", "AWS/SQS", func(ctx context.Context, c *clients) (*cloudwatch.GetMetricDataOutput, error) {
			return c.cloudWatch().GetMetricData(ctx, input)
		})
		if err != nil {
			return nil, err
		}
		for _, got := range page.MetricDataResults {
			index, err := strconv.Atoi(strings.TrimPrefix(aws.ToString(got.Id), "m"))
			if err != nil || index < 0 || index >= len(results) {
				continue
			}
			results[index].status = got.StatusCode
			for i := range min(len(got.Timestamps), len(got.Values)) {
				results[index].points = append(results[index].points, point{got.Timestamps[i], got.Values[i]})
			}
		}
		if input.NextToken = page.NextToken; aws.ToString(page.NextToken) == "" {
			break
		}
	}
	return results, nil
}

func queries(ids []string, ownAccount string) []types.MetricDataQuery {
	var all []types.MetricDataQuery
	for _, id := range ids {
		account, name := split(id)
		for _, m := range metricQueries {
			query := types.MetricDataQuery{
				Id: aws.String("m" + strconv.Itoa(len(all))),
				MetricStat: &types.MetricStat{
					Metric: &types.Metric{
						Namespace: aws.String("AWS/SQS"), MetricName: &m.name,
						Dimensions: []types.Dimension{{Name: aws.String("QueueName"), Value: &name}},
					},
					Period: aws.Int32(60), Stat: &m.statistic,
				},
			}
			// Without this, the answer would be about the caller's own queue of that name.
			if account != "" && ownAccount != "" && account != ownAccount {
				query.AccountId = &account
			}
			all = append(all, query)
		}
	}
	return all
}
