package history

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"io"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/tools/decide"
	"github.com/weirscale/weir/shared/reading"
)

const (
	maxObservationBytes = 512 << 10
	// maxBlockBytes of JSON are compressed at a time. More would gain little.
	maxBlockBytes = 16 << 10
)

// observationLog holds the latest observations as lines of JSON. The older ones are
// compressed in blocks, so that the oldest can be dropped. A block never changes.
type observationLog struct {
	blocks [][]byte
	open   []byte
	last   time.Time
}

func (l *observationLog) record(before, report *autoscaler.Report, limit int) {
	if !report.Decided && !before.Decided {
		return
	}
	// `decide` refuses a clock that goes back.
	if report.At.After(l.last) {
		l.last = report.At
	}
	line := Line{Line: decide.NewLine(nil, report.Observation, l.last), Decided: reading.Known(report.Decision.Replicas)}
	if !hasQueueTargets(report.Spec) {
		line.Queues = nil // Queues that share one target change no size.
	}
	text, err := json.Marshal(line)
	if !report.Decided || err != nil {
		// Without this, a replay would take the last observation to have held all along.
		text, _ = json.Marshal(Line{Line: decide.NewLine(nil, policy.Observation{Replicas: before.Observation.Replicas}, l.last)})
	}
	if len(l.open) > 0 && len(l.open)+len(text) > min(limit/4, maxBlockBytes) {
		l.blocks = append(l.blocks, compress(l.open))
		l.open = nil
	}
	l.open = append(l.open, text...)
	l.trim(limit)
}

func (l *observationLog) trim(limit int) {
	// The limit falls as autoscalers are added.
	if cap(l.open) > limit {
		l.blocks = append(l.blocks, compress(l.open))
		l.open = nil
	}
	room := limit - cap(l.open)
	for i, block := range slices.Backward(l.blocks) {
		if room -= cap(block); room < 0 {
			l.blocks = slices.Delete(l.blocks, 0, i+1)
			return
		}
	}
}

func hasQueueTargets(spec *v1alpha1.QueueAutoscalerSpec) bool {
	return slices.ContainsFunc(spec.Queues, func(q v1alpha1.QueueRef) bool { return q.TargetWait != nil || q.TargetMessagesPerWorker != nil })
}

// compressor is shared, since one takes about a megabyte.
var compressor struct {
	sync.Mutex
	*flate.Writer
}

// compress writes to memory at a valid level, which cannot fail.
func compress(text []byte) []byte {
	compressor.Lock()
	defer compressor.Unlock()
	if compressor.Writer == nil {
		compressor.Writer, _ = flate.NewWriter(nil, flate.BestSpeed)
	}
	var packed bytes.Buffer
	compressor.Reset(&packed)
	_, _ = compressor.Write(text)
	_ = compressor.Close()
	return slices.Clone(packed.Bytes())
}

// Line is a line for `weir-scaler decide`, which ignores Decided.
type Line struct {
	decide.Line
	// Decided is the size that the scaler chose at the time.
	Decided reading.Value[int32] `json:"decided,omitzero"`
}

// Recording is an autoscaler's latest observations.
type Recording struct {
	spec *v1alpha1.QueueAutoscalerSpec
	log  observationLog
}

// Lines yields the observations, oldest first. The first has the present spec.
func (r Recording) Lines() iter.Seq[Line] {
	return func(yield func(Line) bool) {
		spec := r.spec
		for i := range len(r.log.blocks) + 1 {
			var text io.Reader = bytes.NewReader(r.log.open)
			if i < len(r.log.blocks) {
				text = flate.NewReader(bytes.NewReader(r.log.blocks[i]))
			}
			for lines := json.NewDecoder(text); ; spec = nil {
				line := Line{Line: decide.Line{Spec: spec}}
				if lines.Decode(&line) != nil {
					break
				}
				if !yield(line) {
					return
				}
			}
		}
	}
}
