package reading

import "math"

// Partitions is how a queue's work is spread, where each partition goes to one member of a group.
type Partitions struct {
	Count int32 `json:"count,omitempty"`
	// Active ones have lag, or have had some of the latest arrivals. HottestShare is the largest part of those that one had.
	Active       int32   `json:"active,omitempty"`
	HottestShare float64 `json:"hottestShare,omitempty"`
	// HottestLag is the largest lag of one partition, and MemberLag that of one member.
	HottestLag int64 `json:"hottestLag,omitempty"`
	MemberLag  int64 `json:"memberLag,omitempty"`
	// BusyMembers have lag. Crowded means that some member has several active partitions.
	BusyMembers int32 `json:"busyMembers,omitempty"`
	Crowded     bool  `json:"crowded,omitempty"`
	// Rebalancing means that partitions are changing hands.
	Rebalancing bool `json:"rebalancing,omitempty"`
}

// Partition is one of them, at one time.
type Partition struct {
	Lag int64
	// Arrived is the messages since the time before.
	Arrived int64
	// Member counts from 1, and is 0 for none.
	Member int
}

const (
	// recentArrivals is how many messages a partition's share is measured over, on average.
	recentArrivals = 200
	// activeShare is the least part of an even share that makes a partition active.
	activeShare = 0.05
	// With fewer than evidence messages for each active partition, the others may have had none by chance.
	evidence = 4
)

// Spread remembers where a queue's latest messages went. It counts messages and not time, so that a queue at rest reads the same.
type Spread struct{ recent []float64 }

// Observe takes in the partitions, always in the same order, and sums them up.
func (s *Spread) Observe(partitions []Partition) Partitions {
	if len(s.recent) != len(partitions) {
		s.recent = make([]float64, len(partitions))
	}
	var arrived, total float64
	members := 0
	for _, p := range partitions {
		arrived, members = arrived+float64(p.Arrived), max(members, p.Member)
	}
	kept := math.Exp(-arrived / recentArrivals / float64(len(partitions)))
	for i, p := range partitions {
		s.recent[i] = kept*s.recent[i] + float64(p.Arrived)
		total += s.recent[i]
	}
	sum := Partitions{Count: int32(len(partitions))}
	held := make([]struct{ lag, active int64 }, members+1)
	for i, p := range partitions {
		share := s.recent[i] / max(total, 1)
		sum.HottestShare, sum.HottestLag = max(sum.HottestShare, share), max(sum.HottestLag, p.Lag)
		if p.Lag > 0 || share*float64(len(partitions)) > activeShare {
			sum.Active++
			held[p.Member].active++
			held[p.Member].lag += p.Lag
		}
	}
	var lag int64
	for _, member := range held {
		lag += member.lag
	}
	if max(total, float64(lag)) < evidence*float64(sum.Active) {
		sum.Active = sum.Count
	}
	for _, member := range held[1:] {
		sum.MemberLag, sum.Crowded = max(sum.MemberLag, member.lag), sum.Crowded || member.active > 1
		if member.lag > 0 {
			sum.BusyMembers++
		}
	}
	return sum
}
