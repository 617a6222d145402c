package kafka

import (
	"slices"

	"github.com/weirscale/weir/shared/reading"
)

// spread sums up how the lag of each place lies among the partitions and the members.
func (q *queue) spread(members []member, lags []int64) reading.Partitions {
	if len(members) > 0 && !q.group.rebalancing {
		readsAll := func(m member) bool {
			return m.topics == nil || !slices.ContainsFunc(q.topics, func(t *topic) bool { return !slices.Contains(m.topics, t.name) })
		}
		q.memory.copartitioned = q.group.assignor == "range" && !slices.ContainsFunc(members, func(m member) bool { return !readsAll(m) })
	}
	owners := map[partitionID]int{}
	for i, m := range members {
		for _, id := range m.partitions {
			owners[id] = i + 1
		}
	}
	partitions := make([]reading.Partition, 0, len(q.places))
	for i, p := range q.places {
		at := len(partitions)
		if q.memory.copartitioned {
			at = int(p.index)
		}
		if at == len(partitions) {
			partitions = append(partitions, reading.Partition{Member: owners[p.id()]})
		}
		partitions[at].Lag += lags[i]
		if p.lastStable != none {
			partitions[at].Arrived += max(p.stable-p.lastStable, 0)
		}
		p.lastStable = p.stable
	}
	sum := q.memory.spread.Observe(partitions)
	sum.Rebalancing = q.group.rebalancing
	return sum
}
