package runtime

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	dto "github.com/prometheus/client_model/go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Desc is a metric that is labelled with an object's namespace and name.
type Desc struct {
	name, help string
	labels     []string
}

// Describe returns a Desc with so many more labels.
func Describe(name, help string, labels ...string) *Desc { return &Desc{name, help, labels} }

// Metrics keeps one S for each object.
type Metrics[S interface{ Collect(*Samples) }] struct {
	mu     sync.Mutex
	series map[types.NamespacedName]*S
}

// Update calls change on an object's series.
func (m *Metrics[S]) Update(key types.NamespacedName, change func(*S)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.series == nil {
		m.series = map[types.NamespacedName]*S{}
	}
	if m.series[key] == nil {
		m.series[key] = new(S)
	}
	change(m.series[key])
}

// Forget drops an object's series.
func (m *Metrics[S]) Forget(key types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.series, key)
}

// Families is a serve.Families. It goes over the objects once to find their metrics, and then once for each.
func (m *Metrics[S]) Families(yield func(*dto.MetricFamily) bool) {
	m.mu.Lock()
	keys := slices.Collect(maps.Keys(m.series))
	m.mu.Unlock()
	slices.SortFunc(keys, func(a, b types.NamespacedName) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	})
	objects := make([]object, len(keys))
	for i, key := range keys {
		objects[i] = object{key, []*dto.LabelPair{{Name: &nameLabel, Value: &keys[i].Name}, {Name: &namespaceLabel, Value: &keys[i].Namespace}}}
	}
	var all Samples
	m.collect(objects, &all)
	for _, desc := range all.found {
		one := Samples{
			wanted: desc, family: &dto.MetricFamily{Name: &desc.name, Help: &desc.help, Type: new(dto.MetricType)},
			labels: map[[2]string]*dto.LabelPair{}, gauges: map[float64]*dto.Gauge{},
		}
		if m.collect(objects, &one); !yield(one.family) {
			return
		}
	}
}

var nameLabel, namespaceLabel = "name", "namespace"

// object is a key, and the labels that all its series have.
type object struct {
	key    types.NamespacedName
	labels []*dto.LabelPair
}

// collect locks for one object at a time, so that a scrape holds up no decision.
func (m *Metrics[S]) collect(objects []object, out *Samples) {
	for _, out.object = range objects {
		m.mu.Lock()
		if series := m.series[out.object.key]; series != nil {
			(*series).Collect(out)
		}
		m.mu.Unlock()
	}
}

// Samples keeps the series of the wanted metric. With none wanted, it notes which there are.
type Samples struct {
	object object
	wanted *Desc
	family *dto.MetricFamily
	found  []*Desc
	// Series share their labels and gauges, since the largest family sets the resident size.
	labels map[[2]string]*dto.LabelPair
	gauges map[float64]*dto.Gauge
}

func (s *Samples) add(desc *Desc, kind dto.MetricType, value float64, values ...string) {
	if s.wanted == nil && !slices.Contains(s.found, desc) {
		s.found = append(s.found, desc)
	}
	if desc != s.wanted {
		return
	}
	metric := &dto.Metric{Label: s.object.labels}
	for i := range values {
		pair := [2]string{desc.labels[i], values[i]}
		if s.labels[pair] == nil {
			s.labels[pair] = &dto.LabelPair{Name: new(pair[0]), Value: new(pair[1])}
		}
		at, _ := slices.BinarySearchFunc(metric.GetLabel(), pair[0], func(l *dto.LabelPair, name string) int { return cmp.Compare(l.GetName(), name) })
		metric.Label = slices.Insert(metric.GetLabel(), at, s.labels[pair])
	}
	if kind == dto.MetricType_COUNTER {
		metric.Counter = &dto.Counter{Value: new(value)}
	} else if metric.Gauge = s.gauges[value]; metric.GetGauge() == nil {
		metric.Gauge = &dto.Gauge{Value: new(value)}
		s.gauges[value] = metric.GetGauge()
	}
	*s.family.Type, s.family.Metric = kind, append(s.family.Metric, metric)
}

// Gauge adds a gauge.
func (s *Samples) Gauge(desc *Desc, value float64, labels ...string) {
	s.add(desc, dto.MetricType_GAUGE, value, labels...)
}

// Counter adds a counter.
func (s *Samples) Counter(desc *Desc, value float64, labels ...string) {
	s.add(desc, dto.MetricType_COUNTER, value, labels...)
}

// Conditions adds 1 for each true condition and 0 for each false one.
func (s *Samples) Conditions(desc *Desc, conditions []metav1.Condition) {
	for _, c := range conditions {
		if c.Status != metav1.ConditionUnknown {
			s.Gauge(desc, OneIf(c.Status == metav1.ConditionTrue), c.Type)
		}
	}
}

// Counters adds a counter for each value of the metric's one label.
func (s *Samples) Counters(desc *Desc, counts Counts) {
	for _, c := range counts {
		s.Counter(desc, c.value, c.label)
	}
}

// Counts are a few counters by label. The zero value is ready for use.
type Counts []count

type count struct {
	label string
	value float64
}

// Add adds n to one counter.
func (c *Counts) Add(label string, n float64) {
	if at := slices.IndexFunc(*c, func(one count) bool { return one.label == label }); at >= 0 {
		(*c)[at].value += n
	} else {
		*c = append(*c, count{label, n})
	}
}

// OneIf returns a truth as a metric gives it.
func OneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
