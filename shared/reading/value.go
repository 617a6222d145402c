package reading

import (
	"encoding/json"
	"fmt"
	"math"
)

// Number is what a Value can hold.
type Number interface {
	~int32 | ~int64 | ~float64
}

// Value is a number that may be unknown. The zero Value is unknown, so a field
// that nobody filled in can never pass for an empty queue.
type Value[T Number] struct {
	// bits are the number's, with the sign flipped. A flag beside them would double the size of
	// every reading and observation, and several of those are kept for each queue.
	bits uint64
}

const signBit = 1 << 63

func isFloat[T Number]() bool { return T(1)/2 != 0 }

// Known returns a Value that holds number. The two that would pass for unknown are held as their
// neighbours: negative zero, and the least int64.
func Known[T Number](number T) Value[T] {
	if isFloat[T]() && number != 0 {
		return Value[T]{math.Float64bits(float64(number)) ^ signBit}
	}
	return Value[T]{uint64(max(int64(number), math.MinInt64+1)) ^ signBit}
}

// Get returns the number and whether it is known.
func (v Value[T]) Get() (T, bool) { return v.Or(0), v.IsKnown() }

// IsKnown reports whether v holds a number.
func (v Value[T]) IsKnown() bool { return v.bits != 0 }

// Or returns the number, or fallback where it is unknown.
func (v Value[T]) Or(fallback T) T {
	switch {
	case !v.IsKnown():
		return fallback
	case isFloat[T]():
		return T(math.Float64frombits(v.bits ^ signBit))
	}
	return T(int64(v.bits ^ signBit))
}

// Plus returns the sum, which is unknown if either term is.
func (v Value[T]) Plus(other Value[T]) Value[T] {
	if !v.IsKnown() || !other.IsKnown() {
		return Value[T]{}
	}
	return Known(v.Or(0) + other.Or(0))
}

func (v Value[T]) String() string {
	if !v.IsKnown() {
		return "unknown"
	}
	return fmt.Sprint(v.Or(0))
}

// Equal reports whether both are unknown or both hold the same number.
func (v Value[T]) Equal(other Value[T]) bool { return v == other }

// MarshalJSON writes the number, or null. Tag fields omitzero to leave them out.
func (v Value[T]) MarshalJSON() ([]byte, error) {
	if !v.IsKnown() {
		return []byte("null"), nil
	}
	return json.Marshal(v.Or(0))
}

// UnmarshalJSON reads a number, or null for unknown.
func (v *Value[T]) UnmarshalJSON(data []byte) error {
	*v = Value[T]{}
	if string(data) == "null" {
		return nil
	}
	var number T
	if err := json.Unmarshal(data, &number); err != nil {
		return err
	}
	*v = Known(number)
	return nil
}
