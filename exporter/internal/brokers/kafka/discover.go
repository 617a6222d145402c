package kafka

import (
	"cmp"
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirscale/weir/exporter/internal/source"
)

// Discover finds a queue for each topic in which a group has a commit, or which a member of it reads.
// A broker lists the groups that it coordinates, as far as the user may describe them.
func (c *cluster) Discover(ctx context.Context, pattern source.Pattern, found func(string, source.Queue)) error {
	conn, err := c.conn.Get(ctx)
	if err != nil {
		return err
	}
	response, err := conn.ask(ctx, anyBroker, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
	if err != nil {
		return explain(err, "the cluster")
	}
	var failure error
	for _, broker := range response.(*kmsg.MetadataResponse).Brokers {
		groups, err := listGroups(ctx, conn, broker.NodeID, pattern.Prefix)
		describeGroups(ctx, conn, groups)
		fetchCommits(ctx, conn, groups)
		for _, g := range groups {
			err = cmp.Or(err, g.err)
			for topic := range g.topicNames() {
				name := g.name + "/" + topic
				if queue, invalid := c.Locate(name); invalid == nil && pattern.Match(name) {
					found(name, queue)
				}
			}
		}
		failure = cmp.Or(failure, err)
	}
	return explain(failure, "the list of groups")
}

// listGroups returns one broker's groups whose queues' names could start with prefix.
func listGroups(ctx context.Context, conn client, node int32, prefix string) (map[string]*group, error) {
	response, err := conn.ask(ctx, node, kmsg.NewPtrListGroupsRequest())
	if err != nil {
		return nil, err
	}
	listing, groups := response.(*kmsg.ListGroupsResponse), map[string]*group{}
	kinds := map[string]kind{"consumer": consumerGroup, "share": shareGroup}
	for _, listed := range listing.Groups {
		if name := listed.Group + "/"; strings.HasPrefix(name, prefix) || strings.HasPrefix(prefix, name) {
			groups[listed.Group] = &group{name: listed.Group, address: address{node, true, kinds[strings.ToLower(listed.GroupType)]}}
		}
	}
	return groups, kerr.ErrorForCode(listing.ErrorCode)
}

func (g *group) topicNames() map[string]bool {
	topics := map[string]bool{}
	for id := range g.commits {
		topics[id.topic] = true
	}
	for _, m := range g.members {
		for _, id := range m.partitions {
			topics[id.topic] = true
		}
	}
	return topics
}
