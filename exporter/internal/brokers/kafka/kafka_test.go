package kafka_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirscale/weir/exporter/internal/testbed"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/kafkalab"
	"github.com/weirscale/weir/shared/reading"
)

// The broker says that commits last a minute, but looks for expired ones only every ten.
var shared = lab.Share(func() (*kafkalab.Cluster, error) {
	return kafkalab.Start(kafkalab.Options{Secured: true, Settings: []string{
		"offsets.retention.minutes=1", "group.initial.rebalance.delay.ms=0",
		"group.consumer.min.heartbeat.interval.ms=200", "group.consumer.heartbeat.interval.ms=200",
		"group.share.min.heartbeat.interval.ms=200", "group.share.heartbeat.interval.ms=200",
	}})
})

func TestMain(m *testing.M) { lab.Main(m, shared) }

// fixture is a topic and a group of the test's name. Its exporter reads them as the queues "latest" and "earliest".
type fixture struct {
	*kafkalab.Cluster
	*testbed.Exporter
	t    *testing.T
	name string
}

func newFixture(t *testing.T, partitions int, settings ...string) fixture {
	t.Helper()
	f := fixture{Cluster: shared.Get(t), t: t, name: strings.ReplaceAll(t.Name(), "/", "-")}
	lab.Require(t, f.CreateTopic(f.name, partitions, 0, settings...))
	f.Exporter = testbed.Start(t, slices.Concat(queue("LATEST", f.url()), queue("EARLIEST", f.url()+"&offsetReset=earliest"))...)
	return f
}

func queue(name, url string, more ...string) []string {
	return testbed.QueueEnv(name, append(more, "URL="+url, "POLL_INTERVAL=200ms")...)
}

func (f fixture) url() string { return fmt.Sprintf("%s?topic=%s&group=%[2]s", f.URL(), f.name) }

func (f fixture) produce(partition, n int) {
	f.t.Helper()
	lab.Require(f.t, f.Produce(f.name, partition, n))
}

func (f fixture) commit(offsets ...int64) {
	f.t.Helper()
	lab.Require(f.t, f.Commit(f.name, f.name, offsets...))
}

// lag waits for the lag under each reset policy, and for whether a pod must stay for want of a commit.
func (f fixture) lag(latest, earliest int64, noCommit bool) reading.Reading {
	f.t.Helper()
	f.Await("earliest", fmt.Sprint("a lag of ", earliest), func(r reading.Reading) bool { return r.Ready == reading.Known(earliest) && r.KeepAwake == "" })
	return f.Await("latest", fmt.Sprint("a lag of ", latest, ", and no commit: ", noCommit), func(r reading.Reading) bool {
		return r.Ready == reading.Known(latest) && (r.KeepAwake == reading.NoCommit) == noCommit
	})
}

func (f fixture) members(n int64) reading.Reading {
	f.t.Helper()
	return f.Await("latest", fmt.Sprint(n, " members"), func(r reading.Reading) bool { return r.Consumers == reading.Known(n) })
}

// join returns a consumer that commits only when it is told to.
func (f fixture) join(options ...kgo.Opt) *kgo.Client {
	return f.Connect(f.t, append([]kgo.Opt{
		kgo.ConsumerGroup(f.name), kgo.ConsumeTopics(f.name), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(200 * time.Millisecond), kgo.FetchMaxWait(200 * time.Millisecond),
	}, options...)...)
}

func (f fixture) take(consumer *kgo.Client, n int) (records []*kgo.Record) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), lab.Patience)
	defer cancel()
	for len(records) < n {
		records = append(records, consumer.PollRecords(ctx, n-len(records)).Records()...)
		lab.Require(f.t, ctx.Err())
	}
	return records
}

func (f fixture) deleteBefore(offset int64) {
	f.t.Helper()
	response, err := (&kmsg.DeleteRecordsRequest{TimeoutMillis: 30_000, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: f.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}},
	}}).RequestWith(f.t.Context(), f.Client)
	lab.Require(f.t, err)
	lab.Require(f.t, kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}

func TestConsumerGroups(t *testing.T) {
	t.Parallel()
	for protocol, options := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer(), kgo.Balancers(kgo.RangeBalancer())}} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, 2)
			f.produce(0, 3)
			f.produce(1, 2)
			if r := f.lag(0, 5, true); !strings.Contains(r.Note, "does not exist yet") || r.System != "kafka" {
				t.Errorf("got %+v", r)
			}
			first := f.join(options...)
			lab.Require(t, first.CommitRecords(t.Context(), f.take(first, 5)...))
			before := f.lag(0, 0, false)
			listed, err := (&kmsg.ListGroupsRequest{TypesFilter: []string{protocol}}).RequestWith(t.Context(), f.Client)
			lab.Require(t, err)
			if !slices.ContainsFunc(listed.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return g.Group == f.name }) {
				t.Fatalf("the group is not of this kind: %+v", listed.Groups)
			}

			f.produce(0, 4)
			lab.Require(t, first.CommitRecords(t.Context(), f.take(first, 1)...))
			r := f.Await("latest", "one of four done", func(r reading.Reading) bool { return r.Ready.Or(0) == 3 && r.Arrivals.Or(0) == 9 })
			if r.Completions.Or(0) != before.Completions.Or(0)+1 || !r.OldestUnixMilli.IsKnown() || r.MaxConsumers.Or(0) != 2 || !r.ReadyUntilDone || r.Note != "" {
				t.Errorf("got %+v after %+v", r, before)
			}
			f.produce(1, 1)
			spread := func(want reading.Partitions) {
				t.Helper()
				f.Await("latest", fmt.Sprintf("%+v", want), func(r reading.Reading) bool {
					want.HottestShare = r.Partitions.HottestShare
					return r.Partitions == want && want.HottestShare > 0.5
				})
			}
			spread(reading.Partitions{Count: 2, Active: 2, HottestLag: 3, MemberLag: 4, BusyMembers: 1, Crowded: true})
			second := f.join(options...)
			spread(reading.Partitions{Count: 2, Active: 2, HottestLag: 3, MemberLag: 3, BusyMembers: 2})
			f.members(2)
			first.Close()
			second.Close()
			f.members(0)
			f.lag(4, 4, false)
		})
	}
}

func TestAJobHoldsUpARebalanceOfTopicsThatAreAssignedAlike(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	other := f.name + ".other"
	lab.Require(t, f.CreateTopic(other, 2, 0))
	exporter := testbed.Start(t, queue("Q", strings.Replace(f.url(), "topic=", "topic="+other+",", 1))...)
	await := func(partitions int32, rebalancing bool) {
		t.Helper()
		exporter.Await("q", fmt.Sprint(partitions, " partitions, rebalancing: ", rebalancing), func(r reading.Reading) bool {
			return r.Partitions.Count == partitions && r.MaxConsumers.Or(0) == int64(partitions) && r.Partitions.Rebalancing == rebalancing
		})
	}
	await(5, false)
	both := []kgo.Opt{kgo.ConsumeTopics(f.name, other), kgo.Balancers(kgo.RangeBalancer())}
	busy := f.join(append(both, kgo.BlockRebalanceOnPoll())...)
	t.Cleanup(busy.AllowRebalance)
	f.produce(0, 1)
	f.take(busy, 1)
	await(3, false)
	f.join(both...)
	await(3, true)
	busy.AllowRebalance()
	await(3, false)
}

func TestACommitThatIsMissingOrOutOfRange(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2)
	f.produce(0, 10)
	f.produce(1, 4)
	f.commit(3)
	f.lag(7, 11, true)
	f.commit(3, 4)
	f.lag(7, 7, false)
	f.commit(10, 99)
	f.lag(0, 4, true)
	f.commit(3, 4)
	f.lag(7, 7, false)
	f.deleteBefore(8)
	f.lag(0, 2, true)
}

func TestAMemberThatHasNotCommittedGetsWhatCameAfterIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.produce(0, 10)
	consumer := f.join(kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()))
	f.members(1)
	f.AwaitRequests("OffsetFetch", 10)
	f.produce(0, 3)
	f.lag(3, 13, true)
	consumer.Close()
	f.lag(0, 13, true)
}

func TestASleepingGroupGetsAMemberBeforeItsCommitsExpire(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.commit(0)
	f.Await("latest", "a call for a member", func(r reading.Reading) bool { return r.KeepAwake == reading.CommitsExpire })
	f.lag(0, 0, false)
	f.join()
	f.Await("latest", "the end of the call", func(r reading.Reading) bool { return r.Up() && r.KeepAwake == "" })
}

func TestTransactions(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.commit(0)
	producer := f.Connect(t, kgo.TransactionalID(f.name))
	begin := func(n int) {
		lab.Require(t, producer.BeginTransaction())
		for range n {
			lab.Require(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: f.name}).FirstErr())
		}
	}
	arrived := func(n int64) {
		t.Helper()
		f.Await("latest", fmt.Sprint(n, " arrivals"), func(r reading.Reading) bool { return r.Arrivals.Or(0) == n })
	}
	f.produce(0, 1)
	begin(3)
	f.AwaitRequests("ListOffsets", 10)
	f.lag(1, 1, false)
	f.commit(2) // A consumer that reads open transactions.
	f.lag(2, 2, false)

	lab.Require(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
	arrived(5)
	f.commit(3)
	f.lag(2, 2, false)
	f.commit(4)
	f.lag(0, 0, false)

	// One plain message after the marker is no marker.
	f.commit(5)
	f.produce(0, 1)
	arrived(6)
	f.AwaitRequests("ListOffsets", 10)
	f.lag(1, 1, false)
}

func TestShareGroup(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.produce(0, 10)
	f.lag(0, 10, true)
	earliest := "earliest"
	changed, err := (&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: f.name,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: &earliest}},
	}}}).RequestWith(t.Context(), f.Client)
	lab.Require(t, err)
	lab.Require(t, kerr.ErrorForCode(changed.Resources[0].ErrorCode))

	consumer := f.Connect(t, kgo.ShareGroup(f.name), kgo.ConsumeTopics(f.name), kgo.ShareMaxRecords(3), kgo.ShareMaxRecordsStrict())
	held := f.take(consumer, 3)
	if r := f.members(1); r.MaxConsumers.IsKnown() {
		t.Errorf("partitions limit a share group: %+v", r)
	}
	// The broker's own lag is -1 by now.
	f.Await("earliest", "all ten", func(r reading.Reading) bool { return r.Consumers.Or(0) == 1 && r.Ready.Or(0) == 10 })
	held[0].Ack(kgo.AckRelease)
	held[1].Ack(kgo.AckAccept)
	held[2].Ack(kgo.AckAccept)
	lab.Require(t, consumer.FlushAcks(t.Context()))
	consumer.Close()
	f.lag(8, 8, false)
	f.deleteBefore(7)
	f.lag(3, 3, false)

	share := strings.Replace(f.url(), "&group=", "&shareGroup=", 1)
	_, table, _ := testbed.Command(t, append(queue("Q", share), "WEIR_BROKER_B_URL="+f.URL(), "WEIR_BROKER_B_DISCOVER="+f.name+"/*"), "check")
	if len(regexp.MustCompile(`kafka +ok +3`).FindAllString(table, -1)) != 2 {
		t.Errorf("check gave:\n%s", table)
	}
}

func TestManyGroupsTakeFewRequestsAndFailAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, "cleanup.policy=compact")
	f.produce(0, 50)
	other := f.name + ".other"
	lab.Require(t, f.CreateTopic(other, 1, 0))
	lab.Require(t, f.Produce(other, 0, 7))
	const groups = 40
	for i := range int64(groups) {
		lab.Require(t, f.Commit(fmt.Sprint("many/", i), f.name, i, 0))
	}
	exporter := testbed.Start(t, "WEIR_BROKER_B_URL="+f.URL()+"?offsetReset=earliest", "WEIR_BROKER_B_DISCOVER=many/*")
	exporter.AwaitUp(groups, groups)
	if requests, _ := exporter.Sum("weir_broker_requests_total"); requests >= groups {
		t.Errorf("%d groups took %v requests", groups, requests)
	}
	for name, lag := range map[string]int64{"many/30/" + f.name: 20, "many/30/" + other + ", " + f.name: 27} {
		exporter.Await("b/"+name, "its lag", func(r reading.Reading) bool { return r.Ready == reading.Known(lag) })
	}
	exporter.AwaitProblem("b/many/30/"+f.name+",absent", reading.ReasonNotFound, "topic absent does not exist")
	exporter.AwaitProblem("b/"+f.name, reading.ReasonNotFound, "cannot be a queue")
	if _, err := f.Leaders(t.Context(), "absent"); err == nil {
		t.Error("reading made the topic")
	}
	if _, table, _ := testbed.Command(t, queue("Q", f.url()), "check"); !strings.Contains(table, "is compacted") {
		t.Errorf("check gave:\n%s", table)
	}
}
