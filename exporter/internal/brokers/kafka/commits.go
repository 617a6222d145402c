package kafka

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// batchedCommitsVersion is the first OffsetFetch to take several groups. It came with Kafka 3.0.
const batchedCommitsVersion = 8

func indexes(partitions []*partition) []int32 {
	all := make([]int32, len(partitions))
	for i, p := range partitions {
		all[i] = p.index
	}
	return all
}

// fetchCommits asks about the partitions of each group's topics, or about all that it has if it has no topics.
func fetchCommits(ctx context.Context, conn client, groups map[string]*group) {
	askCoordinators(ctx, conn, healthy(groups, func(g *group) bool { return !g.isShare() }), func(some []*group) kmsg.Request {
		request := kmsg.NewPtrOffsetFetchRequest()
		for _, g := range some {
			asked := kmsg.NewOffsetFetchRequestGroup()
			asked.Group = g.name
			for _, t := range g.topics {
				asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: t.name, Partitions: indexes(t.partitions)})
			}
			request.Groups = append(request.Groups, asked)
		}
		return request
	}, func(response *kmsg.OffsetFetchResponse) {
		if response.Version < batchedCommitsVersion {
			for _, g := range groups {
				g.err = kerr.UnsupportedVersion
			}
		}
		for _, told := range response.Groups {
			if g := groups[told.Group]; g != nil {
				g.err, g.commits = kerr.ErrorForCode(told.ErrorCode), map[partitionID]commit{}
				for _, t := range told.Topics {
					for _, p := range t.Partitions {
						g.commits[partitionID{t.Topic, p.Partition}] = commit{p.Offset, none}
						g.err = cmp.Or(g.err, kerr.ErrorForCode(p.ErrorCode))
					}
				}
			}
		}
	})

	askCoordinators(ctx, conn, healthy(groups, (*group).isShare), func(some []*group) kmsg.Request {
		request := kmsg.NewPtrDescribeShareGroupOffsetsRequest()
		for _, g := range some {
			asked := kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: g.name}
			for _, t := range g.topics {
				asked.Topics = append(asked.Topics, kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: t.name, Partitions: indexes(t.partitions)})
			}
			request.Groups = append(request.Groups, asked)
		}
		return request
	}, func(response *kmsg.DescribeShareGroupOffsetsResponse) {
		for _, told := range response.Groups {
			if g := groups[told.GroupID]; g != nil {
				g.err, g.commits = kerr.ErrorForCode(told.ErrorCode), map[partitionID]commit{}
				for _, t := range told.Topics {
					for _, p := range t.Partitions {
						g.commits[partitionID{t.Topic, p.Partition}] = commit{p.StartOffset, p.Lag}
						g.err = cmp.Or(g.err, kerr.ErrorForCode(p.ErrorCode))
					}
				}
			}
		}
	})
}
