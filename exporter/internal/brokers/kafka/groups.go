package kafka

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// kind is the protocol of a group. Each has its own request, which knows no group of the others.
type kind int

const (
	classicGroup kind = iota
	consumerGroup
	shareGroup
	kindCount
)

// address is where a group was last found.
type address struct {
	coordinator int32
	located     bool
	kind        kind
}

// group is what one round learns of a group.
type group struct {
	name string
	address
	topics []*topic
	err    error

	// found is false for a group that no request describes. It may have commits all the same.
	found       bool
	rebalancing bool
	assignor    string
	members     []member
	commits     map[partitionID]commit
}

type member struct {
	// topics is nil where the broker does not say what it subscribes to.
	topics     []string
	partitions []partitionID
}

// commit is a group's place in a partition. Only a share group has a lag, and not always.
type commit struct{ offset, lag int64 }

// none is Kafka's value for a commit or a lag that is not there.
const none = -1

func healthy(groups map[string]*group, keep func(*group) bool) (some []*group) {
	for _, g := range groups {
		if g.err == nil && keep(g) {
			some = append(some, g)
		}
	}
	return some
}

func names(groups []*group) []string {
	all := make([]string, len(groups))
	for i, g := range groups {
		all[i] = g.name
	}
	return all
}

// askCoordinators takes each group to be left out, until answer says otherwise.
func askCoordinators[R kmsg.Response](ctx context.Context, conn client, groups []*group, request func([]*group) kmsg.Request, answer func(R)) {
	for _, g := range groups {
		g.err = errLeftOut
	}
	question[*group, R]{
		node: func(g *group) int32 { return g.coordinator }, most: namesPerRequest, request: request,
		answer: func(_ []*group, response R) { answer(response) },
		fail:   func(g *group, err error) { g.err = err },
	}.put(ctx, conn, groups)
}

func findCoordinators(ctx context.Context, conn client, groups map[string]*group) {
	lost := healthy(groups, func(g *group) bool { return !g.located })
	for _, g := range lost {
		g.coordinator = anyBroker
	}
	askCoordinators(ctx, conn, lost, func(some []*group) kmsg.Request {
		return &kmsg.FindCoordinatorRequest{CoordinatorKeys: names(some)}
	}, func(response *kmsg.FindCoordinatorResponse) {
		for _, told := range response.Coordinators {
			if g := groups[told.Key]; g != nil {
				g.coordinator, g.err = told.NodeID, kerr.ErrorForCode(told.ErrorCode)
				g.located = g.err == nil
			}
		}
	})
}

// describeGroups tries the kind that each group last had, and then the others.
func describeGroups(ctx context.Context, conn client, groups map[string]*group) {
	describers := [kindCount]func(context.Context, client, []*group, map[string]*group){describeClassic, describeConsumer, describeShare}
	for range kindCount {
		left := healthy(groups, func(g *group) bool { return !g.found })
		for k, describe := range describers {
			describe(ctx, conn, slices.DeleteFunc(slices.Clone(left), func(g *group) bool { return g.kind != kind(k) }), groups)
		}
		for _, g := range left {
			if g.found = g.err == nil; errors.Is(g.err, kerr.GroupIDNotFound) || isTooOld(g.err) {
				g.err, g.kind = nil, (g.kind+1)%kindCount
			}
		}
	}
}

func (g *group) described(code int16, state string) {
	g.err, g.members = kerr.ErrorForCode(code), nil
	if g.err == nil && state == "Dead" {
		g.err = kerr.GroupIDNotFound // Brokers before 4.0 say it so.
	}
	g.rebalancing = slices.Contains([]string{"PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling"}, state)
}

func (m *member) assign(topic string, indexes []int32) {
	for _, index := range indexes {
		m.partitions = append(m.partitions, partitionID{topic, index})
	}
}

func describeClassic(ctx context.Context, conn client, some []*group, groups map[string]*group) {
	askCoordinators(ctx, conn, some, func(some []*group) kmsg.Request {
		return &kmsg.DescribeGroupsRequest{Groups: names(some)}
	}, func(response *kmsg.DescribeGroupsResponse) {
		for _, told := range response.Groups {
			g := groups[told.Group]
			if g == nil {
				continue
			}
			g.described(told.ErrorCode, told.State)
			g.assignor = told.Protocol
			for _, one := range told.Members {
				// The members write these bytes themselves, and during a rebalance there are none.
				var m member
				var subscribed kmsg.ConsumerMemberMetadata
				var assigned kmsg.ConsumerMemberAssignment
				if subscribed.ReadFrom(one.ProtocolMetadata) == nil {
					m.topics = subscribed.Topics
				}
				if assigned.ReadFrom(one.MemberAssignment) == nil {
					for _, t := range assigned.Topics {
						m.assign(t.Topic, t.Partitions)
					}
				}
				g.members = append(g.members, m)
			}
		}
	})
}

func describeConsumer(ctx context.Context, conn client, some []*group, groups map[string]*group) {
	askCoordinators(ctx, conn, some, func(some []*group) kmsg.Request {
		return &kmsg.ConsumerGroupDescribeRequest{Groups: names(some)}
	}, func(response *kmsg.ConsumerGroupDescribeResponse) {
		for _, told := range response.Groups {
			g := groups[told.Group]
			if g == nil {
				continue
			}
			g.described(told.ErrorCode, told.State)
			g.assignor = told.AssignorName
			for _, one := range told.Members {
				var m member
				if one.SubscribedTopicRegex == nil || *one.SubscribedTopicRegex == "" {
					m.topics = one.SubscribedTopics
				}
				for _, t := range one.Assignment.TopicPartitions {
					m.assign(t.Topic, t.Partitions)
				}
				g.members = append(g.members, m)
			}
		}
	})
}

func describeShare(ctx context.Context, conn client, some []*group, groups map[string]*group) {
	askCoordinators(ctx, conn, some, func(some []*group) kmsg.Request {
		return &kmsg.ShareGroupDescribeRequest{GroupIDs: names(some)}
	}, func(response *kmsg.ShareGroupDescribeResponse) {
		for _, told := range response.Groups {
			if g := groups[told.GroupID]; g != nil {
				g.described(told.ErrorCode, told.GroupState)
				for _, one := range told.Members {
					g.members = append(g.members, member{topics: one.SubscribedTopicNames})
				}
			}
		}
	})
}

func (g *group) isShare() bool { return g.found && g.kind == shareGroup }
