package reading

import (
	"math"
	"testing"
)

func holdsEach[T Number](t *testing.T, numbers ...T) {
	t.Helper()
	for _, number := range numbers {
		if got, known := Known(number).Get(); !known || got != number {
			t.Errorf("%v came back as %v, known %t", number, got, known)
		}
	}
	if got, known := (Value[T]{}).Get(); known || got != 0 {
		t.Errorf("the zero Value gave %v, known %t", got, known)
	}
}

func TestNoNumberPassesForUnknown(t *testing.T) {
	holdsEach[int32](t, 0, 1, -1, math.MinInt32, math.MaxInt32)
	holdsEach[int64](t, 0, 1, -1, 1<<53+1, math.MinInt64+1, math.MaxInt64)
	holdsEach(t, 0, math.Copysign(0, -1), 0.1, -0.1, math.SmallestNonzeroFloat64, math.MaxFloat64, math.Inf(1), math.Inf(-1))
	if got := Known[int64](math.MinInt64); got.Or(0) >= 0 {
		t.Errorf("the least int64 came back as %v", got)
	}
	if got := Known(math.NaN()); !math.IsNaN(got.Or(0)) {
		t.Errorf("NaN came back as %v", got)
	}
}
