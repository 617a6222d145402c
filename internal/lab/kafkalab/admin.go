package kafkalab

import (
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirscale/weir/internal/lab"
)

// persist repeats a request while the cluster catches up with itself.
func persist(try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), lab.Patience)
	defer cancel()
	return lab.Wait(ctx, func() error { return try(ctx) })
}

func (c *Cluster) awaitCoordinator() error {
	return persist(func(ctx context.Context) error {
		response, err := (&kmsg.OffsetFetchRequest{Group: "absent"}).RequestWith(ctx, c.Client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
}

// CreateTopic returns once every partition answers. It has a copy on each node unless copies is above 0, and takes settings as NAME=VALUE.
func (c *Cluster) CreateTopic(name string, partitions, copies int, settings ...string) error {
	if copies == 0 {
		copies = len(c.Nodes)
	}
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: int32(partitions), ReplicationFactor: int16(copies)}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	ends := kmsg.NewPtrListOffsetsRequest()
	ends.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: name}}
	for i := range int32(partitions) {
		ends.Topics[0].Partitions = append(ends.Topics[0].Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: i, CurrentLeaderEpoch: -1, Timestamp: -1})
	}
	return persist(func(ctx context.Context) error {
		made, err := (&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, TimeoutMillis: 30_000}).RequestWith(ctx, c.Client)
		if err != nil {
			return err
		}
		if err := kerr.ErrorForCode(made.Topics[0].ErrorCode); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return err
		}
		// This replaces the client's note that there is no such topic.
		if _, err := c.Leaders(ctx, name); err != nil {
			return err
		}
		listed, err := ends.RequestWith(ctx, c.Client)
		if err != nil {
			return err
		}
		for _, p := range listed.Topics[0].Partitions {
			err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
		}
		return err
	})
}

// Leaders returns the node that leads each partition of a topic. It fails while a copy is out of sync.
func (c *Cluster) Leaders(ctx context.Context, topic string) ([]*Node, error) {
	response, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).RequestWith(ctx, c.Client)
	if err != nil {
		return nil, err
	}
	told := response.Topics[0]
	leaders := make([]*Node, len(told.Partitions))
	for _, p := range told.Partitions {
		if p.Leader < 0 || len(p.ISR) < len(p.Replicas) {
			return nil, errors.New("a partition lacks its leader or a copy")
		}
		leaders[p.Partition] = c.Nodes[p.Leader]
	}
	return leaders, kerr.ErrorForCode(told.ErrorCode)
}

// Produce writes n small records to one partition.
func (c *Cluster) Produce(topic string, partition, n int) error {
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: int32(partition), Key: []byte("key"), Value: []byte("0s")}
	}
	ctx, cancel := context.WithTimeout(context.Background(), lab.Patience)
	defer cancel()
	return c.Client.ProduceSync(ctx, records...).FirstErr()
}

// Commit sets the offsets of a group that has no members, from the first partition on.
func (c *Cluster) Commit(group, topic string, offsets ...int64) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.Topics = group, []kmsg.OffsetCommitRequestTopic{{Topic: topic}}
	for i, offset := range offsets {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: int32(i), Offset: offset, LeaderEpoch: -1})
	}
	return persist(func(ctx context.Context) error {
		// Newer versions of the request name a topic by its ID.
		metadata, err := c.Client.RequestCachedMetadata(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}, 0)
		if err != nil {
			return err
		}
		request.Topics[0].TopicID = metadata.Topics[0].TopicID
		response, err := request.RequestWith(ctx, c.Client)
		if err != nil {
			return err
		}
		for _, p := range response.Topics[0].Partitions {
			err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
		}
		return err
	})
}

// Allow gives a user one right on one group or topic.
func (c *Cluster) Allow(user string, operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) error {
	return persist(func(ctx context.Context) error {
		response, err := (&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
			ResourceType: kind, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:" + user, Host: "*", Operation: operation, PermissionType: kmsg.ACLPermissionTypeAllow,
		}}}).RequestWith(ctx, c.Client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.Results[0].ErrorCode)
	})
}
