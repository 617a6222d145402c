package metrics

import (
	dto "github.com/prometheus/client_model/go"

	"github.com/weirscale/weir/exporter/internal/poll"
)

// Past detailedQueues each queue keeps only the bucket at mainBound, since all of them would double the scrape.
const (
	detailedQueues = 2000
	mainBound      = 30
)

func gatherWaits(queues []poll.State, labels [][]*dto.LabelPair) *dto.MetricFamily {
	family := &dto.MetricFamily{
		Name: new("weir_queue_wait_seconds"), Type: dto.MetricType_HISTOGRAM.Enum(),
		Help: new("Estimated time that messages waited at the broker before a worker took them."),
	}
	for i := range queues {
		waits := &queues[i].Waits
		if waits.Count == 0 {
			continue
		}
		histogram := &dto.Histogram{SampleCount: new(uint64(waits.Count)), SampleSum: &waits.Seconds}
		for bucket, bound := range poll.WaitBounds {
			if len(queues) <= detailedQueues || bound == mainBound {
				histogram.Bucket = append(histogram.Bucket, &dto.Bucket{UpperBound: &poll.WaitBounds[bucket], CumulativeCount: new(uint64(waits.AtMost[bucket]))})
			}
		}
		family.Metric = append(family.Metric, &dto.Metric{Label: labels[i], Histogram: histogram})
	}
	return family
}
