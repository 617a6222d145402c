package sqs_test

import (
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/weirscale/weir/exporter/internal/testbed"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/motolab"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/stream"
)

func (f *fakeAWS) export(more ...string) *testbed.Exporter {
	return testbed.Start(f.t, append([]string{"WEIR_BROKER_AWS_URL=" + f.url, "WEIR_BROKER_AWS_DISCOVER=*", "WEIR_BROKER_AWS_POLL_INTERVAL=200ms"}, more...)...)
}

func TestThroughputAgeAndIdleWorkersFromCloudWatch(t *testing.T) {
	t.Parallel()
	aws := (&fakeAWS{queues: []string{"busy", "empty"}}).start(t)
	exporter := aws.export()
	exporter.AwaitUp(2, 2)
	busy := exporter.Await("aws/busy", "rates", func(r reading.Reading) bool { return r.ArrivalsPerMinute.IsKnown() })
	// Of the four minutes over two pages, the newest is left out.
	if busy.ArrivalsPerMinute.Or(0) != 60 || busy.CompletionsPerMinute.Or(0) != 30 || busy.Arrivals.Or(0) != 180 || busy.Completions.Or(0) != 90 {
		t.Errorf("got %+v", busy)
	}
	if age := busy.At.UnixMilli() - busy.OldestUnixMilli.Or(0); age > 42_000 || age < 30_000 || busy.IdleWorkers != reading.Known[int64](0) {
		t.Errorf("want an age of about 42 s and no idle worker, got %d ms and %+v", age, busy)
	}
	if empty := exporter.Await("aws/empty", "2 idle workers", func(r reading.Reading) bool { return r.IdleWorkers.Or(0) == 2 }); empty.OldestUnixMilli.IsKnown() {
		t.Errorf("an empty queue has an oldest message: %+v", empty)
	}
}

func TestABadCloudWatchLeavesTheCountsWorking(t *testing.T) {
	t.Parallel()
	refusing := func(code string) *fakeAWS {
		return &fakeAWS{refuse: func(action, _ string) string { return map[string]string{"GetMetricData": code}[action] }}
	}
	for logged, aws := range map[string]*fakeAWS{
		"cloudwatch:GetMetricData on AWS/SQS is denied": refusing("AccessDenied"),
		"asks for fewer requests":                       refusing("Throttling"),
		"ApproximateAgeOfOldestMessage: Forbidden":      {status: func(string) string { return "Forbidden" }},
	} {
		t.Run(logged, func(t *testing.T) {
			aws.queues = []string{"mail"}
			exporter := aws.start(t).export()
			exporter.AwaitUp(1, 1)
			exporter.Want(stream.Want{Queue: "aws/mail"})
			exporter.AwaitLog(logged)
			if r := exporter.AwaitBacklog("aws/mail", 7, 0); r.Arrivals.IsKnown() || r.ArrivalsPerMinute.IsKnown() || r.OldestUnixMilli.IsKnown() {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestPartialDataIsNotUsed(t *testing.T) {
	t.Parallel()
	exporter := (&fakeAWS{queues: []string{"mail"}, status: func(metric string) string {
		if metric == "NumberOfMessagesDeleted" {
			return "PartialData"
		}
		return "Complete"
	}}).start(t).export()
	exporter.AwaitUp(1, 1)
	if r := exporter.Await("aws/mail", "arrivals", func(r reading.Reading) bool { return r.Arrivals.IsKnown() }); r.Completions.IsKnown() {
		t.Errorf("got %+v", r)
	}
}

func TestALateCloudWatchDelaysNoCount(t *testing.T) {
	t.Parallel()
	aws := (&fakeAWS{queues: []string{"mail"}, refuse: func(action, _ string) string {
		if action == "GetMetricData" {
			<-t.Context().Done()
		}
		return ""
	}}).start(t)
	exporter := aws.export()
	exporter.AwaitUp(1, 1)
	exporter.AwaitBacklog("aws/mail", 7, 0)
	exporter.AwaitRequests("GetQueueAttributes", 3)
	if r := exporter.AwaitBacklog("aws/mail", 7, 0); r.Arrivals.IsKnown() || exporter.Requests("GetMetricData") != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestCloudWatchOffMakesNoCall(t *testing.T) {
	t.Parallel()
	exporter := (&fakeAWS{queues: []string{"mail"}}).start(t).export("WEIR_BROKER_AWS_CLOUDWATCH=off")
	exporter.AwaitUp(1, 1)
	exporter.AwaitBacklog("aws/mail", 7, 0)
	exporter.AwaitRequests("GetQueueAttributes", 3)
	if calls := exporter.Requests("GetMetricData"); calls != 0 {
		t.Errorf("%d calls", calls)
	}
}

func TestCloudWatchIsPaidOnlyForQueuesThatAreNamedOrScaled(t *testing.T) {
	t.Parallel()
	aws := (&fakeAWS{queues: []string{"named", "scaled", "found", "found-too"}}).start(t)
	exporter := aws.export("WEIR_QUEUE_N_URL=" + aws.queueURL("named"))
	exporter.AwaitUp(5, 5)
	hasRates := func(r reading.Reading) bool { return r.ArrivalsPerMinute.IsKnown() }
	exporter.Await("aws/scaled", "rates", hasRates)
	lab.Eventually(t, "the named queue has throughput", func() error {
		if _, series := exporter.Sum("weir_queue_arrivals_total", `queue="n"`); series != 1 {
			return fmt.Errorf("%d series", series)
		}
		return nil
	})
	exporter.AwaitRequests("GetQueueAttributes", 12)
	_, found := exporter.Sum("weir_queue_arrivals_total", `queue="aws/found`)
	aws.mu.Lock()
	defer aws.mu.Unlock()
	if found > 0 || !slices.Equal(aws.batches, []int{4, 4}) && !slices.Equal(aws.batches, []int{8}) {
		t.Errorf("%d discovered queues have throughput, after batches of %v", found, aws.batches)
	}
}

func TestPlainKeysGetAnotherAccountsMetrics(t *testing.T) {
	aws := new(fakeAWS).start(t)
	motolab.Setenv(t, aws.url)
	t.Setenv("AWS_ENDPOINT_URL_STS", moto.Get(t).URL())
	exporter := testbed.Start(t, "WEIR_QUEUE_A_URL=https://sqs.us-east-1.amazonaws.com/999999999999/mail")
	exporter.Await("a", "rates", func(r reading.Reading) bool { return r.ArrivalsPerMinute.IsKnown() })
	aws.mu.Lock()
	defer aws.mu.Unlock()
	if aws.accounts[0] != "999999999999" {
		t.Errorf("asked about the accounts %q", aws.accounts)
	}
}

func TestDiscoveryPagesByPrefixAndCloudWatchIsBatched(t *testing.T) {
	t.Parallel()
	aws := &fakeAWS{queues: []string{"other", "jobs-dead"}}
	for i := range 140 {
		aws.queues = append(aws.queues, "jobs-"+strconv.Itoa(i))
	}
	exporter := aws.start(t).export("WEIR_BROKER_AWS_DISCOVER=jobs-[0-9]*", "WEIR_BROKER_AWS_DISCOVER_LIMIT=130", "WEIR_BROKER_AWS_CLOUDWATCH=true")
	exporter.AwaitUp(130, 130)
	lab.Eventually(t, "every queue has throughput", func() error {
		if _, series := exporter.Sum("weir_queue_arrivals_total"); series != 130 {
			return fmt.Errorf("%d have", series)
		}
		return nil
	})
	if dropped, _ := exporter.Sum("weir_broker_dropped_queues"); dropped != 10 {
		t.Errorf("%v dropped, want 10", dropped)
	}
	exporter.AwaitLog("dollars_a_month=224")
	aws.mu.Lock()
	defer aws.mu.Unlock()
	if aws.prefixes[0] != "jobs-" || !slices.Equal(aws.batches[:2], []int{500, 20}) {
		t.Errorf("listed by %q, and fetched batches of %v", aws.prefixes[0], aws.batches)
	}
}

func TestOneForbiddenQueueFailsAlone(t *testing.T) {
	t.Parallel()
	aws := (&fakeAWS{queues: []string{"q1", "q2", "q3", "q4", "q5"}, refuse: func(_, queue string) string {
		return map[string]string{"q4": "AccessDenied"}[queue]
	}}).start(t)
	exporter := aws.export()
	exporter.AwaitUp(4, 5)
	exporter.AwaitProblem("aws/q4", reading.ReasonDenied, "sqs:GetQueueAttributes on 123456789012/q4 is denied")
	first := exporter.Latest("aws/q4").Problem
	exporter.AwaitRequests("GetQueueAttributes", 60)
	if later := exporter.Latest("aws/q4").Problem; later != first {
		t.Errorf("the problem changed from %+v to %+v", first, later)
	}
	exporter.AssertHidden("with a token", "aws/q4")
}

func TestThrottlingPasses(t *testing.T) {
	t.Parallel()
	var calm atomic.Bool
	exporter := (&fakeAWS{queues: []string{"mail"}, refuse: func(action, _ string) string {
		if action == "GetQueueAttributes" && !calm.Load() {
			return "RequestThrottled"
		}
		return ""
	}}).start(t).export()
	exporter.AwaitUp(0, 1)
	exporter.AwaitProblem("aws/mail", reading.ReasonThrottled, "asks for fewer requests")
	calm.Store(true)
	exporter.AwaitBacklog("aws/mail", 7, 0)
}

func TestWithoutCredentials(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	aws := new(fakeAWS).start(t)
	testbed.Start(t, "WEIR_QUEUE_A_URL="+aws.queueURL("mail")).AwaitProblem("a", reading.ReasonDenied, "no AWS credentials")
}
